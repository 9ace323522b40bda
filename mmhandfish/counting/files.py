"""Write a count as a table, JSON and a figure."""

import io
import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from matplotlib import rc_context

from mmhandfish.annotations.tables import without_formulas
from mmhandfish.counting.count import Count
from mmhandfish.counting.figure import plot
from mmhandfish.utils.outputs import claim

SUFFIXES = (".csv", ".json", ".png", ".pdf")


def count_file(count: Count, name: str) -> bytes:
    """The content of a file whose name ends in one of SUFFIXES."""
    if name.endswith(".csv"):
        text = without_formulas(count.table()).to_csv(index=False, lineterminator="\n", float_format="%.6g")
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")
    if name.endswith(".json"):
        return json.dumps(count.to_dict(), indent=1, allow_nan=False).encode()
    picture = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # Journals refuse the default Type 3 fonts.
        plot(count).savefig(picture, format=name.rpartition(".")[2])
    return picture.getvalue()


def write_count(
    count: Count,
    folder: str | Path,
    name: str = "estimate",
    *,
    inputs: Iterable[str | Path | None] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Write `name` with each of SUFFIXES, all or none, and return their paths. No file of `inputs` is replaced."""
    names = [name + suffix for suffix in SUFFIXES]
    with claim(folder, names, kind="count", inputs=inputs, overwrite=overwrite) as outputs, ExitStack() as together:
        for file in names:
            together.enter_context(outputs.write(file)).write_bytes(count_file(count, file))
    return [Path(folder, file) for file in names]
