"""Group the detections that are one animal: as tracks in video, and by the overlap of their frames in stills."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mmhandfish.annotations import BOX
from mmhandfish.detections import Detections
from mmhandfish.results.ground import in_space
from mmhandfish.results.motion import motion, moved, read_sketch
from mmhandfish.results.overlays import find_overlays
from mmhandfish.results.scan import Scan
from mmhandfish.results.tracks import Tracker

STEPS = 3  # frames this close in order, in one folder or video, are compared
RADIUS = 5.0  # metres; frames that are further apart do not overlap
NEAREST = 4  # frames within RADIUS that are compared too
POINT_SIZE = 0.05  # of a frame's width: the length that a bare point is given
OVERLAY_SCORE = 0.01  # what is left of the score of a detection on an overlay


def find_sightings(scan: Scan) -> None:
    """Number a new scan's sightings from the best down, and lower the scores of what stays put in its videos.

    The scan's detections must be in frame order. `scan.info["overlays"]` gets the numbers of the lowered sightings.
    """
    groups, overlay = np.zeros(len(scan.scores), np.int32), np.zeros(len(scan.scores), bool)
    starts, count = np.searchsorted(scan.frame, np.arange(len(scan.frames) + 1)), 0
    for places in scan.frames.groupby("video").indices.values():
        frames, tracker = range(places[0], places[-1] + 1), Tracker()
        for frame, seconds in zip(frames, scan.frames["seconds"].iloc[frames], strict=True):
            rows = slice(starts[frame], starts[frame + 1])
            found = Detections(scan.boxes[rows], scan.scores[rows], scan.labels[rows])
            groups[rows] = tracker(found, scan.motion[frame], seconds) + count + 1
        rows = slice(starts[frames.start], starts[frames.stop])
        groups[rows], overlay[rows] = find_overlays(scan, frames, rows, groups[rows])
        count += tracker.count
    scan.scores[overlay] = (scan.scores[overlay] * OVERLAY_SCORE).round(6)

    # Stills are read again to be compared, so only a small share of them is.
    best = scan.ranking[groups[scan.ranking] == 0][: np.clip(len(scan.frames) // 50, 200, 1000)].copy()
    groups[best] = group_sightings(scan, scan.table(best)) + count
    grouped = scan.ranking[groups[scan.ranking] > 0]
    scan.sighting[grouped] = pd.factorize(groups[grouped])[0] + 1
    scan.info["overlays"] = np.unique(scan.sighting[overlay]).tolist()


def group_sightings(scan: Scan, table: pd.DataFrame) -> np.ndarray:
    """(n,) a sighting number for each row of `table`, from 1 in the order of the rows.

    Rows of one class join if the pictures show that they lie on the same spot of seafloor. A sighting gains at most
    one row in each frame. Position and order only say which frames to compare. The scan remembers each comparison.

    Args:
        table: `image`, `label`, and a box, or `x` and `y` where that is NaN. Rows that share a `sighting` other
            than 0, such as a track's, stay together.
    """
    table = table.reindex(columns=["image", "label", "x", "y", *BOX, "sighting"])
    frame, labels = scan.frames.index.get_indexer(table["image"]), pd.factorize(table["label"])[0]
    boxes, given = table[BOX].to_numpy(float), table["sighting"].fillna(0).to_numpy(int)
    bare = np.isnan(boxes[:, 0])
    centres = np.where(bare[:, None], table[["x", "y"]].to_numpy(float), (boxes[:, :2] + boxes[:, 2:]) / 2)
    sizes = np.where(bare, POINT_SIZE * scan.frames["width"].iloc[frame], (boxes[:, 2:] - boxes[:, :2]).max(axis=1))

    sightings, first = DisjointSet(range(len(table))), dict[int, int]()
    for row in np.flatnonzero(given).tolist():
        sightings.merge(first.setdefault(given[row], row), row)
    rows_in = table.groupby(frame).indices
    sketch_of, joins = lru_cache(64)(partial(read_sketch, scan)), []
    for one, other in sorted(set(_neighbours(scan, np.array(sorted(rows_in), int)))):
        these, those = rows_in[one], rows_in[other]
        possible = np.equal.outer(labels[these], labels[those]) & ~np.outer(given[these] > 0, given[those] > 0)
        if possible.any():
            if (one, other) not in scan.overlaps:
                scan.overlaps[one, other] = motion(sketch_of(one), sketch_of(other))
            gaps = cdist(moved(centres[these], scan.overlaps[one, other]), centres[those])
            gaps /= np.add.outer(sizes[these], sizes[those]).clip(min=1) / 4
            joins += [(gaps[i, j], these[i], those[j]) for i, j in np.argwhere(possible & (gaps <= 1))]
    for _, row, partner in sorted(joins):
        if not {frame[r] for r in sightings.subset(row)} & {frame[r] for r in sightings.subset(partner)}:
            sightings.merge(row, partner)
    return pd.factorize(np.array([sightings[row] for row in range(len(table))], int))[0] + 1


def _neighbours(scan: Scan, frames: np.ndarray) -> Iterator[tuple[int, int]]:
    """The pairs of ascending `frames` that may overlap, with the earlier of each first."""
    places = in_space(scan.frames[["lat", "lon"]].to_numpy()[frames])
    located = np.flatnonzero(~np.isnan(places[:, 0]))
    _, nearest = KDTree(places[located]).query(places[located], NEAREST + 1, distance_upper_bound=RADIUS)
    for place, others in zip(located, nearest, strict=True):
        for other in located[others[others < len(located)]]:
            # Frames with the very same position, such as one for a whole dive, are no nearer than any others.
            if (places[place] != places[other]).any():
                yield frames[min(place, other)], frames[max(place, other)]

    series, order = defaultdict(list), scan.order[frames]
    for place in np.argsort(order):
        video, name = scan.frames["video"].iat[frames[place]], scan.frames.index[frames[place]]
        series[name.rpartition("/")[0] if pd.isna(video) else video].append(place)
    for members in series.values():
        for at, place in enumerate(members):
            for other in members[at + 1 : at + 1 + STEPS]:
                if order[other] - order[place] <= STEPS and not np.linalg.norm(places[place] - places[other]) > RADIUS:
                    yield frames[min(place, other)], frames[max(place, other)]
