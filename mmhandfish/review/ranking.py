"""A scan's detections from the best down. They are kept as arrays, so that only the first opening parses the JSON."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mmhandfish.results.reading import load_scan
from mmhandfish.utils.files import atomic, fingerprint

VERSION = 1


def stamp_of(path: Path) -> str:
    """Changes whenever the file is written."""
    status = path.stat()
    return fingerprint([VERSION, path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns])


@dataclass(frozen=True)
class Ranking:
    """n detections by falling score, in m frames by name."""

    stamp: str
    images: str  # the folder that was scanned; "" if unknown
    classes: list[str]
    names: list[str]
    frames: np.ndarray  # (m, 4) width, height, lat, lon; NaN where not given
    frame: np.ndarray  # (n,) each detection's row in `frames`
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    labels: np.ndarray  # (n,) indexing `classes`


def load_ranking(path: Path) -> Ranking:
    """`path` is a COCO file with scores. The arrays are a hidden file beside it, which is safe to delete."""
    cache, stamp = path.with_name(f".{path.stem}.ranking.npz"), stamp_of(path)
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(cache) as stored:
        if stored["stamp"] == stamp:
            return Ranking(**{name: a.tolist() if a.dtype.kind == "U" else a for name, a in stored.items()})
    scan = load_scan(path)
    order, frames = np.argsort(-scan.scores, kind="stable"), scan.frames.sort_index()
    ranking = Ranking(
        stamp,
        str(scan.images or ""),
        scan.classes,
        frames.index.tolist(),
        frames[["width", "height", "lat", "lon"]].to_numpy(),
        frames.index.get_indexer(scan.frames.index)[scan.frame[order]],
        scan.boxes[order].round(2),
        scan.scores[order],
        scan.labels[order],
    )
    if len(order):
        with suppress(OSError), atomic(cache) as temporary:  # a folder that is read-only can still be looked at
            np.savez(temporary, **vars(ranking))
    return ranking
