"""CPCe: one .cpc file per image."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.tables import decode
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size

COUNT_LINE = 5  # after the header and four corners


def read_cpce(path: Path) -> Reading:
    """Read a file, or every .cpc file below a folder. Points are numbered on from one file to the next."""
    folder = path if path.is_dir() else path.parent
    files = sorted(path.rglob("[!.]*.[cC][pP][cC]")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: a folder without CPCe files (.cpc); give the annotation file itself")
    rows = pd.DataFrame([row for file in files for row in _points(file, folder)])
    return Reading("cpce", rows.assign(row=rows.index + 1), units="stated", sampled=True)


def _points(path: Path, folder: Path) -> list[dict[str, Any]]:
    lines = [(n, line) for n, line in enumerate(decode(check_size(path).read_bytes()).splitlines(), 1) if line.strip()]
    number = 1

    def cells(index: int) -> list[str]:
        nonlocal number
        number, line = lines[index]
        return [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]

    try:
        _, image, width, height, *_ = cells(0)
        # CPCe names its file after the image, which finds images that were renamed or moved along with it.
        frame = {"image": image, "url": path.relative_to(folder).with_suffix("").as_posix()}
        size = {"width": float(width), "height": float(height)}
        count = int(cells(COUNT_LINE)[0])
        points = []
        for index in range(COUNT_LINE + 1, COUNT_LINE + 1 + count):
            x, y = map(float, cells(index))
            _, label, _, *_ = cells(index + count)
            points.append({**frame, **size, "x": x, "y": y, "label": label})
    except IndexError:
        raise InputError(f"{path}: the CPCe file ends before all its points and codes") from None
    except (ValueError, csv.Error):
        raise InputError(f"{path}: line {number}: not what a CPCe file has here") from None
    return points
