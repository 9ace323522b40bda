"""Find detections on burnt-in text and parts of the vehicle, which stay the same while the seafloor moves."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mmhandfish.results.motion import SIDE, detail, moved
from mmhandfish.results.scan import Scan
from mmhandfish.results.tracks import PUT
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import ahead

PROBES = 10  # frames of a video that are compared
MIN_PROBES = 4
APART = 0.03  # of the frame's width: how far the seafloor moves between any two of them
WINDOW = 13  # pixels, with the frame at SIDE
NOISE = 1.0  # grey levels
MIN_COVER = 0.25  # of a box, by fixed pixels
MIN_REPEATS = 3  # detections in one place


@dataclass
class _Place:
    box: np.ndarray
    label: int
    track: int
    end: int = 0  # the last frame in which it was detected


def find_overlays(scan: Scan, frames: range, rows: slice, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the `rows` of one video's `frames`: their (n,) `tracks` with each fixed thing as one, and which are overlays.

    Over bare mud or in open water no motion can be measured. The camera may then be parked in front of an animal
    that sits still, so what is fixed is joined, but is no overlay.
    """
    places = _far_apart(scan.motion[frames], *scan.size(frames[0]))
    travelled = len(places) >= MIN_PROBES
    if not travelled:
        unknown = np.flatnonzero(np.isnan(scan.motion[frames, 0, 0])).tolist()
        places = unknown[:: len(unknown) // PROBES + 1]
    pictures = _read(scan, [frames[place] for place in places]) if len(tracks) >= MIN_REPEATS else []
    if len(pictures) < MIN_PROBES:
        return tracks, np.zeros(len(tracks), bool)
    boxes = scan.boxes[rows] * pictures[0].shape[1] / scan.size(frames[0])[0]
    fixed, joined = _are_fixed(boxes, tracks, np.array(pictures)), tracks.copy()
    joined[fixed] = _joined_by_place(boxes[fixed], tracks[fixed], scan.frame[rows][fixed], scan.labels[rows][fixed])
    return joined, fixed & travelled


def _read(scan: Scan, frames: list[int]) -> list[np.ndarray]:
    """Those of the frames that can be read, in grey and at SIDE pixels; none if they are too few to compare."""
    if len(frames) < MIN_PROBES:
        return []
    size = scan.size(frames[0])
    width, height = (max(1, round(side * min(1, SIDE / max(size)))) for side in size)

    def read(frame: int) -> np.ndarray:
        picture = read_image(scan.path_of(scan.frames.index[frame]), at_least=(width, height))
        return cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (width, height), interpolation=cv2.INTER_AREA)

    return [picture for _, picture in ahead(read, frames) if not isinstance(picture, Exception)]


def _are_fixed(boxes: np.ndarray, tracks: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(n,) whether each box's track stays put, on pixels that are the same in all (k, height, width) `pictures`."""
    height, width = pictures.shape[1:]
    corners = np.rint(boxes).astype(int).clip(0, [width, height, width, height])
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1).clip(min=1)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(axis=1)

    def track_means(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(tracks).transform("mean").to_numpy().reshape(values.shape)

    same, changing = (track_means(_sums(mask, corners) / areas) for mask in _fixed_and_changing(pictures))
    put = track_means(np.linalg.norm(centres - track_means(centres), axis=1) - PUT * sizes) <= 0
    fixed = put & (same > changing) & (same >= MIN_COVER)
    # An animal that is seen once in front of the text has no repeats.
    gaps, _ = KDTree(boxes[fixed]).query(boxes[fixed], [MIN_REPEATS], p=np.inf)
    fixed[fixed] = gaps[:, 0] <= PUT * sizes[fixed]
    return track_means(fixed) > 0.5


def _joined_by_place(boxes: np.ndarray, tracks: np.ndarray, frames: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The `tracks` of rows in frame order, where each goes on with any that has ended in the same place."""
    joined, places = tracks.copy(), list[_Place]()
    for rows in pd.Series(tracks).groupby(tracks, sort=False).indices.values():
        box, label = boxes[rows].mean(axis=0), labels[rows[0]]
        reach = PUT * (box[2:] - box[:2]).max()
        free = (one for one in places if one.label == label and one.end < frames[rows[0]])
        place = next((one for one in free if np.abs(one.box - box).max() <= reach), None)
        if place is None:
            places.append(place := _Place(box, label, tracks[rows[0]]))
        joined[rows], place.end = place.track, frames[rows[-1]]
    return joined


def _far_apart(motions: np.ndarray, width: int, height: int) -> list[int]:
    """The places of up to PROBES frames between which the seafloor has moved the most."""
    corners = np.array([[0, 0], [width, height]])
    steps = np.nan_to_num([(moved(corners, by) - corners).ravel() for by in motions])
    path = np.cumsum(steps, axis=0) / np.sqrt(2)
    places: list[int] = []
    gaps = np.full(len(path), np.inf)
    while len(places) < PROBES and gaps.max() >= APART * width:
        places.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(path - path[places[-1]], axis=1))
    return sorted(places)


def _fixed_and_changing(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two masks: where most of the detail of (k, height, width) pictures is common to them, and where it is not."""
    details = np.array([detail(picture) for picture in pictures])
    common = cv2.blur(details.mean(axis=0) ** 2, (WINDOW, WINDOW))
    total = cv2.blur((details**2).mean(axis=0), (WINDOW, WINDOW))
    fixed, detailed = common > total / 2, total > NOISE**2
    return fixed & detailed, ~fixed & detailed


def _sums(mask: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """How many pixels of the mask are in each of (n, 4) boxes."""
    sums, (x1, y1, x2, y2) = cv2.integral(mask.astype(np.uint8)), corners.T
    return sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
