"""How the seafloor moved from one frame to another, from the pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

SIDE = 400  # frames are compared at this many pixels along their long side
BORDER = 15  # pixels without keypoints
CELLS = 6  # along each side
PER_CELL = 14  # keypoints, so that burnt-in text cannot take them all
PATCH = 16  # pixels along a cell's side, when cells are compared
TOLERANCE = 5  # pixels, for relief and tilt
STILL = 2  # pixels; a keypoint that moves less may be burnt in
MIN_MATCHES = 12
MIN_SPREAD = 0.025  # of SIDE²; one swimming animal covers less


class Sketch(NamedTuple):
    """What is kept of a frame to compare it with others."""

    points: np.ndarray  # (n, 2) x, y in the frame's own pixels
    descriptors: np.ndarray  # (n, 32) uint8
    cells: np.ndarray  # (CELLS², PATCH²) each cell's fine detail, of length 1, or near 0 if it has none
    scale: float  # the frame's pixels per compared pixel


def sketch(picture: np.ndarray, size: tuple[int, int]) -> Sketch:
    """The sketch of a frame of this width and height, from a BGR picture of it at any scale."""
    scale = max(1.0, max(size) / SIDE)
    width, height = (max(1, round(side / scale)) for side in size)
    step = max(1, picture.shape[1] // (2 * width))  # averaging every pixel of a large picture would take the longest
    grey = cv2.cvtColor(
        cv2.resize(picture, None, fx=1 / step, fy=1 / step) if step > 1 else picture, cv2.COLOR_BGR2GRAY
    )
    grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    points, descriptors = _keypoints(grey)
    return Sketch(points * scale, descriptors, _cells(grey), scale)


def read_sketch(scan: Scan, frame: int) -> Sketch | None:
    """The sketch of the frame in this row of `scan.frames`; None if it cannot be read."""
    try:
        return sketch(read_image(scan.path_of(scan.frames.index[frame]), at_least=(SIDE, SIDE // 2)), scan.size(frame))
    except InputError, OSError:
        return None


def motion(one: Sketch | None, other: Sketch | None) -> np.ndarray:
    """The (2, 3) shift, turn and zoom that takes the seafloor in one frame to the other; NaN if none is found."""
    unknown = np.full((2, 3), np.nan)
    if one is None or other is None:
        return unknown
    starts, ends = _matches(one, other)
    if _is_still(one, other):
        fallback = np.eye(2, 3)
    else:
        fallback, moving = unknown, np.linalg.norm(ends - starts, axis=1) > STILL * other.scale
        starts, ends = starts[moving], ends[moving]
    if len(starts) < MIN_MATCHES:
        return fallback
    found, inliers = cv2.estimateAffinePartial2D(
        starts, ends, ransacReprojThreshold=TOLERANCE * other.scale, maxIters=500
    )
    if found is None or inliers.sum() < MIN_MATCHES:
        return fallback
    agreed = starts[inliers.ravel() > 0] / one.scale
    spread = cv2.contourArea(cv2.convexHull(agreed.astype(np.float32))) / SIDE**2
    zoom = np.hypot(*found[0, :2]) * one.scale / other.scale
    return found if spread >= MIN_SPREAD and 0.5 < zoom < 2 else fallback


def moved(points: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Where a (2, 3) motion takes (n, 2) points."""
    return points @ by[:, :2].T + by[:, 2]


def detail(grey: np.ndarray) -> np.ndarray:
    """A grey picture's finest detail, as float32 around 0. Unlike its lighting, that belongs to what it shows."""
    return grey - cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)


def _keypoints(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) ORB keypoints, the strongest of each cell once the lighting is evened out, and their descriptors."""
    none = np.empty((0, 2)), np.empty((0, 32), np.uint8)
    if min(grey.shape) <= 2 * BORDER:
        return none
    even = cv2.createCLAHE(3, (4, 4)).apply(grey)
    orb = cv2.ORB.create(3 * PER_CELL * CELLS**2, nlevels=3, edgeThreshold=BORDER, fastThreshold=12)
    by_cell: dict[tuple[float, float], list[cv2.KeyPoint]] = {}
    for point in sorted(orb.detect(even), key=lambda point: -point.response):
        x, y = point.pt
        by_cell.setdefault((x * CELLS // grey.shape[1], y * CELLS // grey.shape[0]), []).append(point)
    kept, descriptors = orb.compute(even, [point for points in by_cell.values() for point in points[:PER_CELL]])
    return (np.array([point.pt for point in kept]), descriptors) if kept else none


def _cells(grey: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey, (CELLS * PATCH, CELLS * PATCH), interpolation=cv2.INTER_AREA)
    cells = detail(small).reshape(CELLS, PATCH, CELLS, PATCH).swapaxes(1, 2).reshape(CELLS**2, -1)
    return cells / np.linalg.norm(cells, axis=1, keepdims=True).clip(min=PATCH / 2)


def _is_still(one: Sketch, other: Sketch) -> bool:
    """Whether most of the picture stays put, also across its middle.

    Burnt-in text, black bars and parts of the vehicle agree in any two frames, and lie along the edges.
    """
    agreement = (one.cells * other.cells).sum(axis=1).reshape(CELLS, CELLS)
    middle = agreement[CELLS // 3 : -CELLS // 3]
    return one.scale == other.scale and min(np.median(agreement), np.median(middle)) > 0.6


def _matches(one: Sketch, other: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) points of one sketch, and the points of the other that look like them."""
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(one.descriptors, other.descriptors) if len(one.points) and len(other.points) else ()
    return one.points[[match.queryIdx for match in matches]], other.points[[match.trainIdx for match in matches]]
