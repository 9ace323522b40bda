"""VIAME and DIVE detections: ragged CSV without a header."""

import csv
import io
import re
from itertools import takewhile
from typing import Any

import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.geometry import with_holes
from mmhandfish.annotations.readers.reading import Reading, whole_file_reader
from mmhandfish.annotations.readers.shapes import key_points, rotated_box
from mmhandfish.annotations.tables import cell_text
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import SUFFIXES

# An id, an image, then the frame, four edges, confidence and length. The group is the separator.
ROW = re.compile(
    r'(?:^|\r)[ "]*\d+(?:\.0)?[ "]*([,;\t]).*?(?:\1[ "]*-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?[ "]*){7}', re.MULTILINE
)
TIMESTAMP = re.compile(r"\d+:\d\d:\d\d([.,]\d*)?")


def _recognise(part: Part) -> bool:
    return part.head.lstrip('"').startswith("# 1: Detection or Track-id") or bool(ROW.search(part.head))


def _read(part: Part) -> Reading:
    first = ROW.search(part.head)
    lines = csv.reader(io.StringIO(part.text, newline=""), delimiter=first[1] if first else ",", skipinitialspace=True)
    try:
        filled = [(lines.line_num, [cell.strip() for cell in cells]) for cells in lines if "".join(cells).strip()]
    except csv.Error as error:
        raise InputError(f"{part.path}: line {lines.line_num}: {error}") from None
    comments = " ".join(cell for _, cells in filled if cells[0].startswith("#") for cell in cells)
    stated = re.search(r'(?i)\bfps: *"?(\d+[.,]?\d*)', comments)
    rate = _number(stated[1]) if stated else 0
    rows = pd.DataFrame([{"row": row, **_detection(cells, rate)} for row, cells in filled if cells[0][:1] != "#"])
    rows = rows.assign(label=cell_text(rows["label"])) if "label" in rows else rows
    # An id that returns in other frames is a track's. Some programs give every detection the same.
    places = rows.filter(["point_id", "image", "frame", "seconds"]).dropna(axis=1, how="all")
    tracked = "point_id" in places and not places["point_id"].is_unique and not places.duplicated().any()
    # DIVE shows images upright, and VIAME's own programs do not.
    from_dive = bool(re.search(r"(?i)(exported_by|written).*(dive|viame_web)", comments))
    rows = rows if tracked else rows.drop(columns="point_id", errors="ignore")
    return Reading("viame", rows.assign(about=str(part.name)), upright=from_dive, tracked=tracked)


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _detection(cells: list[str], rate: float) -> dict[str, Any]:
    try:
        pairs = list(takewhile(lambda cell: cell and not cell.startswith("("), cells[9:]))
        scores = dict(zip(pairs[::2], map(_number, pairs[1::2]), strict=False))  # A note may follow.
        row = {"point_id": cells[0], **_frame(cells[1], _number(cells[2]), rate), **_shape(cells[3:7], cells[9:])}
    except ValueError, IndexError:
        return {"problem": "not a VIAME row"}
    if scores:
        row["label"], row["score"] = max(scores.items(), key=lambda pair: pair[1])
    return row


def _frame(name: str, number: float, rate: float) -> dict[str, Any]:
    """The second cell is an image, a video, a time or nothing. DIVE numbers frames at its own `rate`, if it has one."""
    if TIMESTAMP.fullmatch(name):
        return {"image": "", "seconds": name}
    if name.lower().endswith(SUFFIXES):
        return {"image": name}
    return {"image": name, "frame": number} | ({"seconds": str(number / rate)} if rate else {})


def _shape(edges: list[str], details: list[str]) -> dict[str, Any]:
    rings: list[list[list[float]]] = []  # each polygon, followed by its holes
    points, angle = [], 0.0
    for kind, *words in (cell.split() for cell in details if cell.startswith("(")):
        if kind == "(poly)":
            rings.append([])
        if kind in ("(poly)", "(hole)") and rings:
            rings[-1].append(list(map(float, words)))
        elif kind == "(kp)":
            points.append(list(map(float, words[-2:])))
        elif kind == "(atr)" and words[:1] == ["rotation"]:
            angle = _number(words[1])
    outline = [piece for outer, *holes in rings for piece in (with_holes(outer, holes) if holes else [outer])]
    x1, y1, x2, y2 = box = [_number(cell or "0") for cell in edges]
    if (x1, y1) == (x2, y2) and (points or outline):
        return {"outline": outline} if outline else key_points(points)
    return rotated_box(box, angle) | {"outline": outline or None}


READER = whole_file_reader("viame", _recognise, _read)
