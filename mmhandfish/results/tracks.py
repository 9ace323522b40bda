"""Follow detections through the sampled frames of a video, allowing for the camera's motion.

Distances are in lengths of the animal's box.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mmhandfish.detections import Detections
from mmhandfish.results.motion import moved

ON = 0.5  # this close to where a track is expected, a box of any score continues it
NEAR = 1.0  # and this close, one of a like score
LEAP = 3.0  # how far a swimmer with no look-alike around is followed from one frame to the next
PUT = 0.3  # a box that moves less stays put
PATIENCE = 2.0  # seconds for which a track waits for its next detection
MISSED = 3, 25  # and the fewest and most frames
MAX_SECONDS = 10.0  # between two frames

TRACK = np.dtype(
    [
        ("number", int),
        ("label", int),
        ("score", float),
        ("size", float),  # the box's longer side, in pixels
        ("seen", float, 2),  # its last centre in the picture
        ("ground", float, 2),  # where that spot of seafloor is now
        ("velocity", float, 2),  # over the seafloor, in pixels a frame
        ("missed", int),
        ("put", bool),  # it may be keeping its place in the picture, like a fish that the pilot follows
        ("free", bool),  # it may be swimming
    ]
)


class Tracker:
    """Call it with each frame of one video, in order."""

    def __init__(self) -> None:
        self.tracks: np.ndarray = np.zeros(0, TRACK)
        self.count, self.seconds = 0, 0.0

    def __call__(self, found: Detections, motion: np.ndarray, seconds: float) -> np.ndarray:
        """(n,) each detection's track, from 0. `motion` is the seafloor's since the last call, NaN if unknown."""
        tracks = self.tracks if seconds - self.seconds <= MAX_SECONDS else self.tracks[:0]
        if np.isnan(motion).any():
            tracks["free"] = True
        else:
            tracks["ground"] = moved(tracks["ground"], motion)
        new = np.zeros(len(found.scores), TRACK)
        new["label"], new["score"], new["put"], new["free"] = found.labels, found.scores, True, True
        new["size"] = (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1).clip(min=1)
        new["seen"] = new["ground"] = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2

        gains = _gains(tracks, new)
        old_rows, rows = linear_sum_assignment(gains, maximize=True)
        joined = gains[old_rows, rows] > 0
        old_rows, rows = old_rows[joined], rows[joined]
        new[rows] = _continued(tracks[old_rows], new[rows])
        started = np.delete(np.arange(len(new)), rows)
        new["number"][started] = self.count + np.arange(len(started))

        waiting = np.delete(tracks, old_rows)
        waiting["missed"] += 1
        patience = np.clip(PATIENCE / max(seconds - self.seconds, 0.001), *MISSED)
        self.tracks = np.concatenate([new, waiting[waiting["missed"] <= patience]])
        self.count, self.seconds = self.count + len(started), seconds
        return new["number"]


def _gains(tracks: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(tracks, boxes) how well each box continues each track; 0 if it cannot. High scores get their choice first."""
    length = np.add.outer(tracks["size"], new["size"]) / 2
    swum = tracks["ground"] + tracks["velocity"] * (tracks["missed"][:, None] + 1)
    distance = np.minimum(cdist(tracks["ground"], new["seen"]), cdist(swum, new["seen"])) / length
    shift = cdist(tracks["seen"], new["seen"]) / length
    distance = np.where(tracks["put"][:, None] & (shift <= PUT), np.minimum(distance, shift + ON - PUT), distance)

    sizes, scores = _likeness(tracks["size"], new["size"]), _likeness(tracks["score"], new["score"])
    kin = np.equal.outer(tracks["label"], new["label"]) & (sizes >= 0.5)
    rivals = kin & (distance <= LEAP) & (scores >= 0.5)
    alone = rivals & (rivals.sum(axis=0) == 1) & (rivals.sum(axis=1) == 1)[:, None]
    leap = alone & (sizes >= 0.7) & (tracks["free"] & (tracks["missed"] == 0))[:, None]
    allowed = leap | kin & ((distance <= ON) | (distance <= NEAR) & (scores >= 0.25))
    return np.where(allowed, np.outer(tracks["score"], new["score"]) * sizes / (1 + (distance / ON) ** 2), 0)


def _likeness(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The smaller over the larger, for every pair."""
    return np.minimum.outer(these, those) / np.maximum.outer(these, those).clip(min=1e-9)


def _continued(tracks: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The `new` boxes as the latest of `tracks`."""
    new["number"] = tracks["number"]
    new["score"] = np.maximum(new["score"], 0.7 * tracks["score"])  # one poor view does not make a track weak
    new["velocity"] = (new["seen"] - tracks["ground"]) / (tracks["missed"][:, None] + 1)
    new["put"] = np.linalg.norm(new["seen"] - tracks["seen"], axis=1) <= PUT * new["size"]
    new["free"] = np.linalg.norm(new["velocity"], axis=1) > PUT * new["size"]
    return new
