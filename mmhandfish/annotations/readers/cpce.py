"""CPCe: one file per image, usually .cpc."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.readers.reading import Reader, Reading
from mmhandfish.utils.errors import InputError

COUNT_LINE = 5  # after the header and four corners
START = re.compile(r"\s*[^\r\n]+(,[ \d.]+){4}(\s+-?[\d.]+ *, *-?[\d.]+){4}\s+\d+\s")


def _pick(parts: list[Part]) -> list[Part]:
    return [part for part in parts if part.name.suffix.lower() == ".cpc" or START.match(part.head[:1000])]


def _read(source: Path, parts: list[Part]) -> Reading:
    """Points are numbered on from one file to the next."""
    owners: dict[object, Part] = {}
    for part in parts:
        if (other := owners.setdefault(part.name.with_suffix(""), part)) is not part and other.data != part.data:
            raise InputError(f"{part.path}: differs from {other.name}, and is for the same image; remove one")
    rows = pd.DataFrame([row for part in owners.values() for row in _points(part)])
    folder = source if source.is_dir() else source.parent
    return Reading("cpce", rows.assign(row=rows.index + 1), units="stated", sampled=True, images=folder)


def _points(part: Part) -> list[dict[str, Any]]:
    lines = [(number, line) for number, line in enumerate(part.text.splitlines(), 1) if line.strip()]
    number = 1

    def cells(index: int) -> list[str]:
        nonlocal number
        number, line = lines[index]
        return [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]

    try:
        _, image, width, height, *_ = cells(0)
        # CPCe names its file after the image, which finds images that were renamed or moved along with it.
        frame = {"image": image, "url": str(part.name.with_suffix(""))}
        size = {"width": float(width), "height": float(height)}
        count = int(cells(COUNT_LINE)[0])
        points = []
        for index in range(COUNT_LINE + 1, COUNT_LINE + 1 + count):
            x, y = map(float, cells(index))
            _, label, _, *_ = cells(index + count)
            points.append({**frame, **size, "x": x, "y": y, "label": label})
    except IndexError:
        raise InputError(f"{part.path}: the CPCe file ends before all its points and codes") from None
    except ValueError, csv.Error:
        raise InputError(f"{part.path}: line {number}: not what a CPCe file has here") from None
    return points


READER = Reader("cpce", _pick, _read)
