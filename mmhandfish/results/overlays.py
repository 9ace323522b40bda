"""Find detections on burnt-in text and parts of the vehicle, which stay the same while the seafloor moves."""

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
EDGE = 0.3  # of the frame, on each side
MIN_COVER = 0.25  # of a box, by fixed pixels
MIN_REPEATS = 3  # detections in one place


def on_overlay(scan: Scan, frames: range, rows: slice, tracks: np.ndarray) -> np.ndarray:
    """(n,) bool for the `rows` of one video's `frames`: whether the track stays put, on pixels that never change."""
    boxes = scan.boxes[rows]
    masks = _masks(scan, frames) if len(boxes) >= MIN_REPEATS else None
    if masks is None:
        return np.zeros(len(boxes), bool)
    height, width = masks[0].shape
    corners = np.rint(boxes * width / scan.size(frames[0])[0]).astype(int).clip(0, [width, height, width, height])
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1).clip(min=1)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(axis=1)

    def track_means(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(tracks).transform("mean").to_numpy().reshape(values.shape)

    fixed, changing = (track_means(_sums(mask, corners) / areas) for mask in masks)
    put = track_means(np.linalg.norm(centres - track_means(centres), axis=1) - PUT * sizes) <= 0
    overlay = put & (fixed > changing) & (fixed >= MIN_COVER)
    # An animal that is seen once in front of the text has no repeats.
    gaps, _ = KDTree(boxes[overlay]).query(boxes[overlay], [MIN_REPEATS], p=np.inf)
    overlay[overlay] = gaps[:, 0] <= PUT * sizes[overlay]
    return track_means(overlay) > 0.5


def _masks(scan: Scan, frames: range) -> tuple[np.ndarray, np.ndarray] | None:
    """`_fixed_and_changing` of a video's frames, at SIDE pixels; None if the camera may have stood still."""
    width, height = scan.size(frames[0])
    size = [max(1, round(side * min(1, SIDE / max(width, height)))) for side in (width, height)]

    def read(place: int) -> np.ndarray:
        picture = read_image(scan.path_of(scan.frames.index[frames[place]]), at_least=(size[0], size[1]))
        return cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)

    places = _far_apart(scan.motion[frames], width, height)
    measured = len(places) >= MIN_PROBES
    if not measured:  # over bare mud or in open water
        unknown = np.flatnonzero(np.isnan(scan.motion[frames, 0, 0])).tolist()
        places = unknown[:: len(unknown) // PROBES + 1]
    loaded = ahead(read, places if len(places) >= MIN_PROBES else [])
    pictures = np.array([picture for _, picture in loaded if not isinstance(picture, Exception)])
    if len(pictures) < MIN_PROBES:
        return None
    fixed, changing = _fixed_and_changing(pictures)
    if not measured:
        # The camera probably moved if the shading changed. In case it did not, an animal in the middle is left alone.
        shading = np.array([cv2.blur(picture, (WINDOW, WINDOW)) for picture in pictures])
        if np.median(shading.std(axis=0)) <= NOISE:
            return None
        top, left = np.rint(EDGE * np.array(fixed.shape)).astype(int)
        fixed[top:-top, left:-left] = False
    return fixed, changing


def _far_apart(motions: np.ndarray, width: int, height: int) -> list[int]:
    """The places of up to PROBES frames between which the seafloor has moved the most."""
    corners = np.array([[0, 0], [width, height]])
    steps = np.nan_to_num([(moved(corners, by) - corners).ravel() for by in motions])
    path = np.cumsum(steps, axis=0) / np.sqrt(2)
    places, gaps = [], np.full(len(path), np.inf)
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
