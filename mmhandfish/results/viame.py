"""VIAME CSV, which DIVE opens. A file is about one dataset: a set of stills, or one video."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.annotations.headers import image_headers
from mmhandfish.annotations.orientation import upright_boxes
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import as_text
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.names import natural
from mmhandfish.utils.video import open_video

HEADER = "# id,image,frame,left,top,right,bottom,confidence,length,class,score\n"
UPRIGHT = "# metadata,exported_by: mmhandfish for DIVE\n"  # tells our own reader that the boxes were turned


def write_stills(path: Path, scan: Scan, parts: Iterable[pd.DataFrame]) -> None:
    """Write rows that have `image`, `label`, a box, `score`, `track` and the track's `best` score.

    DIVE numbers the files of a folder in natural order, so frames that could not be read are counted too.
    It turns pictures as their EXIF blocks say, so boxes are turned with them.
    """
    unread = [name for name in scan.failed if name.lower().endswith(SUFFIXES)]
    names = sorted({*scan.frames.index[scan.frames["video"].isna()], *unread}, key=natural)
    numbers = pd.Index(names, dtype="str")
    paths = np.array([_as_path(name) for name in names], object)
    headers = image_headers(scan.images, names) if scan.images else np.ones((len(names), 3), int)
    turned = (headers[:, 2] != 1).any()

    def for_dive(part: pd.DataFrame) -> pd.DataFrame:
        frame = numbers.get_indexer(part["image"])
        part = part.assign(frame=frame, image=paths[frame])
        if turned:
            part[BOX] = upright_boxes(part[BOX], headers[frame, :2], headers[frame, 2]).round(2)
        return part

    _write(path, HEADER + (UPRIGHT if turned else ""), map(for_dive, parts))


def write_video(path: Path, scan: Scan, video: str, parts: Iterable[pd.DataFrame]) -> None:
    """Write such rows of one video. DIVE shows frame n at n / fps seconds, and takes fps from the file."""
    fps = _frame_rate(scan, video)
    numbered = (
        part.assign(frame=(part["seconds"] * fps).round().astype(int), image=part["image"].map(_as_path))
        for part in parts
    )
    _write(path, f"{HEADER}# metadata,fps: {fps:g}\n", numbered)


def _as_path(name: str) -> str:
    """The same path, but no formula to a spreadsheet."""
    return as_text(name, "./")


def _frame_rate(scan: Scan, video: str) -> float:
    """The video's usual frames a second, or without its file the rate at which it was sampled."""
    try:
        times = open_video(scan.path_of(video)).times()
    except InputError:
        times = np.sort(scan.frames.loc[scan.frames["video"] == video, "seconds"])
    steps = np.diff(times) if len(times) > 1 else np.ones(1)
    return round(1 / steps[steps < 1.5 * np.median(steps)].mean(), 3)  # some containers round times to 1 ms


def _write(path: Path, header: str, parts: Iterable[pd.DataFrame]) -> None:
    """DIVE takes a track's class and score from its last row, so every row has the track's best."""
    columns = ["track", "image", "frame", *BOX, "score", "length", "label", "best"]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header)
        for part in parts:
            rows = without_formulas(part.assign(length=-1)[columns])
            rows.to_csv(file, index=False, header=False, lineterminator="\n")
