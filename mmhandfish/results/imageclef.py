"""ImageCLEFcoral run files: one line per image, `image;class score:WxH+x+y,score:…;class …`."""

import re
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.annotations.readers.imageclef import parse_run_line
from mmhandfish.annotations.tables import decode
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size


def run_text(scan: Scan, threshold: float = 0.0) -> str:
    """The run file of the detections that score at least `threshold`. Images are named without their extension."""
    ids = pd.Index([name.removesuffix(PurePosixPath(name).suffix) for name in scan.frames.index], dtype=object)
    for name in (*ids, *scan.classes):
        if re.search(r"[;\r\n]", name):
            raise InputError(f"{scan.source}: a run file cannot hold the name {name!r}")
    if ids.has_duplicates:
        raise InputError(f"{scan.source}: two frames are called {ids[ids.duplicated()][0]} without their extension")
    lines: list[dict[str, list[str]]] = [{} for _ in ids]
    for index in scan.ranking[: np.count_nonzero(scan.scores >= threshold)]:
        x1, y1, x2, y2 = np.rint(scan.boxes[index]).astype(int).clip(0)
        boxes = lines[scan.frame[index]].setdefault(scan.classes[scan.labels[index]], [])
        boxes.append(f"{scan.scores[index]:.6f}:{x2 - x1}x{y2 - y1}+{x1}+{y1}")
    return "".join(
        ";".join([name, *(f"{label} {','.join(boxes)}" for label, boxes in line.items())]) + "\n"
        for name, line in zip(ids, lines, strict=True)
    )


def read_run(path: Path) -> Scan:
    """The scan in a run file. An outline becomes its box, and a box without a score gets 1."""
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
                corners = np.reshape(row["outline"] if "outline" in row else [row[side] for side in BOX], (-1, 2))
                label = classes.setdefault(row["label"], len(classes))
                rows.append((frame, label, row["score"], *corners.min(axis=0), *corners.max(axis=0)))
        except ValueError:
            raise InputError(
                f"{path}: line {number}: expected 'image;class score:WxH+x+y', not {line[:60]!r}"
            ) from None
    table = np.reshape(rows, (-1, 7))
    frames = pd.DataFrame(index=list(names))
    return Scan(
        path, list(classes), frames, table[:, 0].astype(int), table[:, 3:], table[:, 2], table[:, 1].astype(int)
    )
