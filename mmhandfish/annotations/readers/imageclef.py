"""ImageCLEFcoral: labels, one per line, and runs, one image per line."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.readers.reading import Reading, whole_file_reader
from mmhandfish.annotations.tables import HEAD

LABEL = re.compile(r"^[^\s,;]+[ \t,;]+\d+[ \t,;]+[^\s\d,;][^\s,;]*(?:[ \t,;]+-?[\d.]+){5}", re.MULTILINE)
RUN = re.compile(r"^[^;\n]+; *[^;\n:]+ [\d.eE-]+:-?[\d.]+[x+]", re.MULTILINE)


def _is_run(part: Part) -> bool:
    return bool(RUN.search(part.data[:HEAD].decode(errors="ignore")))


def _read(part: Part) -> Reading:
    is_run = _is_run(part)
    rows, frames = [], []
    for number, line in enumerate(part.text.splitlines(), 1):
        if line.strip(" \t,;"):
            try:
                image, found = parse_run_line(line) if is_run else _label(line)
                frames.append({"row": number, "image": image})
                rows += [frames[-1] | row for row in found]
            except ValueError:
                rows.append({"row": number, "problem": "not an ImageCLEFcoral line"})
    table = pd.DataFrame(rows)
    if is_run:
        return Reading("imageclef", table.assign(point_id=table.index + 1), pd.DataFrame(frames))
    return Reading("imageclef", table)


def _shape(values: list[float]) -> dict[str, Any]:
    if len(values) < 4:
        raise ValueError
    if values[:2] == values[2:]:  # a slip of the mouse: this format has no points
        return {"problem": "the box or outline has no area inside the image"}
    return dict(zip(BOX, values, strict=True)) if len(values) == 4 else {"outline": [values]}


def _label(line: str) -> tuple[str, list[dict[str, Any]]]:
    image, _, label, score, *values = re.findall(r'[^\s,;"]+', line)
    return image, [{"label": label, "score": float(score), **_shape(list(map(float, values)))}]


def parse_run_line(line: str) -> tuple[str, list[dict[str, Any]]]:
    """The image, and each detection's label, score and box or outline. Anything else raises ValueError."""
    image, *classes = (part.strip() for part in line.split(";"))
    if not image:
        raise ValueError
    return image, [row for part in classes if part for row in _detections(part)]


def _detections(part: str) -> Iterator[dict[str, Any]]:
    """A label, then "score:WxH+x+y" or a polygon's "score:x+y+x+y…" with commas between. The score may be left out."""
    label, detections = re.sub(r"\s*,\s*", ",", part).rsplit(maxsplit=1)
    for detection in filter(None, detections.lower().split(",")):
        score, _, geometry = detection.rpartition(":")
        values = list(map(float, re.split("[x+]", geometry)))
        if "x" in geometry:
            width, height, x, y = values
            values = [x, y, x + width, y + height]
        yield {"label": label, "score": float(score or 1), **_shape(values)}


READER = whole_file_reader("imageclef", lambda part: LABEL.search(part.head) or _is_run(part), _read)
