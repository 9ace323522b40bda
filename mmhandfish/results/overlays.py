"""Find detections on burnt-in text and parts of the vehicle, which stay the same while the seafloor moves."""

import cv2
import numpy as np
import pandas as pd

from mmhandfish.results.motion import SIDE, detail, moved
from mmhandfish.results.scan import Scan
from mmhandfish.results.tracks import PUT
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import ahead

PROBES = 10  # frames of a video that are compared
MIN_PROBES = 4
APART = 0.03  # of the frame's width: how far the seafloor moves between any two of them
WINDOW = 13  # pixels, with the frame at SIDE
NOISE = 1.0  # grey levels, squared


def on_overlay(scan: Scan, frames: range, rows: slice, tracks: np.ndarray) -> np.ndarray:
    """(n,) bool for the `rows` of one video's `frames`: whether the track stays put, on pixels that never change."""
    boxes, (width, height) = scan.boxes[rows], scan.size(frames[0])
    size = [max(1, round(side * min(1, SIDE / max(width, height)))) for side in (width, height)]

    def read(frame: int) -> np.ndarray:
        picture = read_image(scan.path_of(scan.frames.index[frame]), at_least=(size[0], size[1]))
        return detail(cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA))

    probes = [frames[place] for place in _far_apart(scan.motion[frames], width, height)]
    loaded = ahead(read, probes if len(probes) >= MIN_PROBES and len(boxes) else [])
    details = [picture for _, picture in loaded if not isinstance(picture, Exception)]
    if len(details) < MIN_PROBES:
        return np.zeros(len(boxes), bool)
    fixed, changing = _fixed_and_changing(np.array(details))
    corners = np.rint(boxes * size[0] / width).astype(int).clip(0, size * 2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    table = pd.DataFrame(
        {
            "fixed": _sums(fixed, corners),
            "changing": _sums(changing, corners),
            "size": (boxes[:, 2:] - boxes[:, :2]).max(axis=1),
            "wander": np.linalg.norm(centres - pd.DataFrame(centres).groupby(tracks).transform("mean"), axis=1),
        }
    )
    means = table.groupby(tracks).transform("mean")
    return ((means["fixed"] > means["changing"]) & (means["wander"] <= PUT * means["size"])).to_numpy()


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


def _fixed_and_changing(details: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two masks: where most of the detail of (k, height, width) pictures is common to them, and where it is not."""
    common = cv2.blur(details.mean(axis=0) ** 2, (WINDOW, WINDOW))
    total = cv2.blur((details**2).mean(axis=0), (WINDOW, WINDOW))
    fixed = common > total / 2
    return fixed & (total > NOISE), ~fixed & (total > NOISE)


def _sums(mask: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """How many pixels of the mask are in each of (n, 4) boxes."""
    sums, (x1, y1, x2, y2) = cv2.integral(mask.astype(np.uint8)), corners.T
    return sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
