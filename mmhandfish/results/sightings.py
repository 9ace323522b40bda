"""Group detections in neighbouring frames that are likely to be one animal."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mmhandfish.results.ground import metres_from
from mmhandfish.results.overlap import features, register
from mmhandfish.results.store import Row
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import ahead

STEPS = 3  # frames this close in name order, in one folder, follow each other
RADIUS = 2.0  # metres; about the width of a survey frame
NEAREST = 6  # neighbours compared with each frame


def grouped_count(frames: int) -> int:
    """How many of a scan's best detections are grouped. Grouping reads frames again, so it stays a small share."""
    return min(max(frames // 50, 200), 1000)


def group_sightings(ranked: Sequence[Row], images: Path | None) -> list[list[Row]]:
    """Sightings from the best down, each starting with its best detection and holding one detection per frame.

    Where the pixels show how two neighbouring frames overlap, detections of a class join if they lie on the same
    spot of seafloor. Where they do not, the frames must follow each other and lie within RADIUS of the best one.
    """
    free: dict[int, list[Row]] = defaultdict(list)
    for row in ranked:
        free[row.frame].append(row)
    frames = {frame: rows[0] for frame, rows in free.items()}
    neighbours = _neighbours(list(frames.values()))
    compared = [frames[frame] for frame in frames if images and neighbours[frame]]
    loaded = ahead(lambda row: features(read_image(Path(images or "", row.name))), compared)
    seen = {row.frame: found for row, found in loaded if not isinstance(found, Exception)}

    @cache
    def transform(one: int, other: int) -> np.ndarray | None:
        return register(seen[one], seen[other]) if one in seen and other in seen else None

    def same(best: Row, member: Row, row: Row) -> bool:
        if row.label != best.label:
            return False
        if (matrix := transform(member.frame, row.frame)) is not None:
            gap = np.linalg.norm(matrix @ [*_centre(member), 1] - _centre(row))
            return bool(gap <= (_size(member) + _size(row)) / 4)
        return _follows(member, row) and bool(_distances(best, [row])[0] <= RADIUS)

    sightings = []
    for best in ranked:
        if best not in free[best.frame]:
            continue
        free[best.frame].remove(best)
        members, visited = [best], {best.frame}
        for member in members:  # grows as the animal is followed from frame to frame
            for frame in neighbours[member.frame]:
                if frame not in visited and (match := next((r for r in free[frame] if same(best, member, r)), None)):
                    free[frame].remove(match)
                    members.append(match)
                    visited.add(frame)
        sightings.append(members)
    return sightings


def _neighbours(frames: list[Row]) -> dict[int, list[int]]:
    """The frames near each frame: by position where both have one, else by their order."""
    neighbours = {}
    for frame in frames:
        near = [
            (0 if np.isnan(distance) else distance, abs(other.frame - frame.frame), other.frame)
            for other, distance in zip(frames, _distances(frame, frames).tolist(), strict=True)
            if other.frame != frame.frame and (distance <= RADIUS or (_follows(frame, other) and np.isnan(distance)))
        ]
        neighbours[frame.frame] = [number for *_, number in sorted(near)[:NEAREST]]
    return neighbours


def _distances(origin: Row, rows: Sequence[Row]) -> np.ndarray:
    """Metres, or NaN without both positions."""
    if origin.lat is None or origin.lon is None:
        return np.full(len(rows), np.nan)
    positions = np.array([(row.lat, row.lon) for row in rows], float)
    return np.linalg.norm(metres_from((origin.lat, origin.lon), positions), axis=1)


def _follows(one: Row, other: Row) -> bool:
    return abs(one.frame - other.frame) <= STEPS and one.name.rpartition("/")[0] == other.name.rpartition("/")[0]


def _centre(row: Row) -> tuple[float, float]:
    return (row.x1 + row.x2) / 2, (row.y1 + row.y2) / 2


def _size(row: Row) -> float:
    return max(row.x2 - row.x1, row.y2 - row.y1)
