"""Files of JSON lines that only grow, so that a kill or a full disk costs one line at most."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmhandfish.utils.files import explained_full_disk


def append_line(path: Path, value: Any) -> None:
    """Add one value. It starts on a new line, even after a line that was cut short."""
    with explained_full_disk(path), path.open("ab+") as file:
        if file.tell():
            file.seek(-1, 2)
        torn = file.read(1) not in (b"", b"\n")
        file.write((b"\n" if torn else b"") + json.dumps(value).encode() + b"\n")


def read_lines(path: Path, offset: int = 0) -> Iterator[tuple[int, int, Any]]:
    """The start and end in bytes, and the value, of each whole line from `offset` on. A missing file has none."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            start, offset = offset, offset + len(line)
            if line.endswith(b"\n"):
                try:
                    yield start, offset, json.loads(line)
                except ValueError:  # cut short by a crash
                    continue
