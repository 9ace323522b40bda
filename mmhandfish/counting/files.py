"""Write a count as a table, JSON and a figure."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from mmhandfish.counting.count import Count
from mmhandfish.counting.figure import plot
from mmhandfish.results.writers import write_table
from mmhandfish.utils.figures import save_figure
from mmhandfish.utils.outputs import claim

SUFFIXES = (".csv", ".json", ".png", ".pdf")


def count_file(count: Count, name: str) -> bytes:
    """The content of a file whose name ends in one of SUFFIXES."""
    with TemporaryDirectory() as folder:
        _write(count, Path(folder, name))
        return Path(folder, name).read_bytes()


def _write(count: Count, path: Path) -> None:
    if path.suffix == ".csv":
        write_table(path, count.table())
    elif path.suffix == ".json":
        path.write_text(json.dumps(count.to_dict(), indent=1, allow_nan=False), newline="")
    else:
        save_figure(plot(count), path)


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
            _write(count, together.enter_context(outputs.write(file)))
    return [Path(folder, file) for file in names]
