"""ImageCLEFcoral run files: one line per image, `image;class score:WxH+x+y,score:…;class …`."""

import re
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from mmhandfish.annotations.model import BOX
from mmhandfish.annotations.readers.imageclef import parse_run_line
from mmhandfish.annotations.tables import decode
from mmhandfish.results.reading import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size, write_text


def write_run(path: Path, scan: Scan, threshold: float = 0.0) -> None:
    """Write the detections that score at least `threshold`. Images are named without their extension."""
    ids = pd.Index([name.removesuffix(PurePosixPath(name).suffix) for name in scan.frames.index], dtype=object)
    for name in (*ids, *scan.classes):
        if re.search(r"[;\r\n]", name):
            raise InputError(f"{scan.source}: a run file cannot hold the name {name!r}")
    for name in ids[ids.duplicated()][:1]:
        raise InputError(f"{scan.source}: two frames are called {name} without their extension")
    lines: list[dict[str, list[str]]] = [{} for _ in ids]
    for index in np.argsort(-scan.scores, kind="stable")[: np.count_nonzero(scan.scores >= threshold)]:
        x1, y1, x2, y2 = np.rint(scan.boxes[index]).astype(int).clip(0)
        boxes = lines[scan.frame[index]].setdefault(scan.classes[scan.labels[index]], [])
        boxes.append(f"{scan.scores[index]:.6f}:{x2 - x1}x{y2 - y1}+{x1}+{y1}")
    text = (
        ";".join([name, *(f"{label} {','.join(boxes)}" for label, boxes in line.items())]) + "\n"
        for name, line in zip(ids, lines, strict=True)
    )
    write_text(path, "".join(text))


def read_run(path: Path) -> Scan:
    """A box without a score gets 1."""
    names: dict[str, int] = {}
    classes: dict[str, int] = {}
    rows = []
    for number, line in enumerate(decode(check_size(path).read_bytes()).splitlines(), 1):
        if not line.strip(" \t;"):
            continue
        try:
            name, found = parse_run_line(line)
            frame = names.setdefault(name, len(names))
            for row in found:
                rows.append(
                    (frame, classes.setdefault(row["label"], len(classes)), row["score"], *(row[side] for side in BOX))
                )
        except (ValueError, KeyError):
            raise InputError(
                f"{path}: line {number}: expected 'image;class score:WxH+x+y', not {line[:60]!r}"
            ) from None
    table = np.reshape(rows, (-1, 7))
    frames = pd.DataFrame(index=list(names), columns=["width", "height", "lat", "lon"], dtype=float)
    return Scan(
        path, list(classes), frames, table[:, 0].astype(int), table[:, 3:], table[:, 2], table[:, 1].astype(int)
    )
