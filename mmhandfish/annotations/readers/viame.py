"""VIAME and DIVE detections: ragged CSV without a header."""

import csv
import io
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.tables import HEAD
from mmhandfish.utils.errors import InputError

# An id, an image, then the frame, four edges, confidence and length. The group is the separator.
ROW = re.compile(r'(?:^|\r)[ "]*\d+[ "]*([,;\t]).*?(?:\1[ "]*-?\d+(?:[.,]\d+)?(?:[eE]-?\d+)?[ "]*){7}', re.MULTILINE)


def is_viame(text: str) -> bool:
    return text.lstrip('"').startswith("# 1: Detection or Track-id") or bool(ROW.search(text[: HEAD // 16]))


def read_viame(path: Path, text: str) -> Reading:
    first = ROW.search(text[:HEAD])
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=first[1] if first else ",", skipinitialspace=True)
    try:
        rows = [
            {"row": lines.line_num, **_detection([cell.strip() for cell in cells])}
            for cells in lines
            if any(cell.strip() for cell in cells) and not cells[0].startswith("#")
        ]
    except csv.Error as error:
        raise InputError(f"{path}: line {lines.line_num}: {error}") from None
    return Reading("viame", pd.DataFrame(rows))


def _detection(cells: list[str]) -> dict[str, Any]:
    def number(cell: str) -> float:
        return float(cell.replace(",", "."))

    try:
        row: dict[str, Any] = {"image": cells[1], **dict(zip(BOX, map(number, cells[3:7]), strict=True))}
        pairs = list(takewhile(lambda cell: cell and not cell.startswith("("), cells[9:]))
        scores = dict(zip(pairs[::2], map(number, pairs[1::2]), strict=False))  # A note may follow.
        polygons = [list(map(float, cell.split()[1:])) for cell in cells[9:] if cell.startswith("(poly)")]
    except (ValueError, IndexError):
        return {"problem": "not a VIAME row"}
    if scores:
        row["label"], row["score"] = max(scores.items(), key=lambda pair: pair[1])
    return row | {"outline": polygons or None}
