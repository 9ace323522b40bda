"""Write a count as a table, JSON and a figure."""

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
        table, data, *pictures = (together.enter_context(outputs.write(name)) for name in names)
        text = without_formulas(count.table()).to_csv(index=False, lineterminator="\n", float_format="%.6g")
        table.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
        data.write_text(json.dumps(count.to_dict(), indent=1, allow_nan=False))
        figure = plot(count)
        with rc_context({"pdf.fonttype": 42}):  # Journals refuse the default Type 3 fonts.
            for picture in pictures:
                figure.savefig(picture)
    return [Path(folder, name) for name in names]
