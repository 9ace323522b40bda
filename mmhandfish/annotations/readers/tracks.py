"""Animals that are followed through a video by key frames, as in BIIGLE and iFDO."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmhandfish.annotations.readers.shapes import shape_columns


class Track(NamedTuple):
    columns: dict[str, Any]  # of `Reading.rows`, the same in all its frames
    shape: str
    coordinates: Any  # a flat list for each key frame
    times: Any  # each key frame's seconds; None stands for a gap


def track_rows(tracks: list[Track]) -> tuple[pd.DataFrame, bool]:
    """A row for each key frame, and whether any animal is followed for more than one.

    A track also gets a row, interpolated, wherever another has a key frame: its animal would else be unmarked there.
    """
    rows, spans = [], []
    marked: dict[object, set[float]] = defaultdict(set)
    for track in tracks:
        video = track.columns["image"], track.columns.get("deployment")
        try:
            times = np.array(track.times, float).ravel()
            keys = list(zip(times, track.coordinates or [[]] * len(times), strict=True))
        except ValueError, TypeError:
            rows.append(track.columns | {"problem": "the key frames do not fit the points"})
            continue
        shapes = [(time, shape_columns(track.shape, values)) for time, values in keys if not np.isnan(time)]
        rows += [track.columns | {"seconds": time} | shape for time, shape in shapes] or [track.columns]
        if all(shape and "problem" not in shape for _, shape in shapes):
            marked[video].update(time for time, _ in shapes)
            spans += [(track, video, first, last) for first, last in pairwise(keys) if first[0] < last[0]]

    ordered = {video: np.array(sorted(times)) for video, times in marked.items()}
    for track, video, first, last in spans:
        moments = ordered[video]
        inside = moments[moments.searchsorted(first[0], "right") : moments.searchsorted(last[0])]
        rows += [track.columns | row for row in _between(track.shape, first, last, inside)]
    return pd.DataFrame(rows), bool(spans)


def _between(shape: str, first: tuple[float, Any], last: tuple[float, Any], times: np.ndarray) -> Iterator[dict]:
    """The shape at `times` between two key frames; its box if they have different numbers of vertices."""
    start, end = np.ravel(first[1]).astype(float), np.ravel(last[1]).astype(float)
    if len(start) != len(end):
        shape = "rectangle"
        start, end = (np.array([v.reshape(-1, 2).min(axis=0), v.reshape(-1, 2).max(axis=0)]) for v in (start, end))
    for time in times:
        share = (time - first[0]) / (last[0] - first[0])
        yield {"seconds": time, **shape_columns(shape, (start + share * (end - start)).round(3))}
