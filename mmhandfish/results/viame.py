"""VIAME CSV, which DIVE opens. A file is about one dataset: a set of stills, or one video."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import as_text
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.names import natural
from mmhandfish.utils.video import open_video

HEADER = "# id,image,frame,left,top,right,bottom,confidence,length,class,score\n"


def write_stills(path: Path, scan: Scan, parts: Iterable[pd.DataFrame]) -> None:
    """Write rows that have `image`, `label`, a box, `score`, `track` and the track's `best` score.

    DIVE numbers the files of a folder in natural order, so frames that could not be read are counted too.
    """
    unread = [name for name in scan.failed if name.lower().endswith(SUFFIXES)]
    names = sorted({*scan.frames.index[scan.frames["video"].isna()], *unread}, key=natural)
    numbers = pd.Index(names, dtype="str")
    paths = np.array([as_text(name, "./") for name in names], object)  # no formula, and still the same path
    numbered = (part.assign(frame=numbers.get_indexer(part["image"])) for part in parts)
    _write(path, HEADER, (part.assign(image=paths[part["frame"]]) for part in numbered))


def write_video(path: Path, scan: Scan, video: str, parts: Iterable[pd.DataFrame]) -> None:
    """Write such rows of one video. DIVE shows frame n at n / fps seconds, and takes fps from the file."""
    fps = _frame_rate(scan, video)
    numbered = (part.assign(frame=(part["seconds"] * fps).round().astype(int)) for part in parts)
    name = as_text(video, "./")
    _write(path, f"{HEADER}# metadata,fps: {fps:g}\n", (part.assign(image=name) for part in numbered))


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
