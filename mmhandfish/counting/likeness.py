"""How alike detections are: in look, shape and class, and in when they were seen."""

from typing import NamedTuple

import numpy as np

LANDMARKS = 160  # detections whose likeness to each other one stands for all likenesses
TYPICAL = 4000  # of the best detections set the scale of looks, and give the landmarks
SHAPE, CLASS = 0.6, 0.7  # weights of a box's log sides and of its class, beside a look of length 1
STRETCH = 6  # frames over which what is near fades by a factor of e
NEIGHBOURS, REACH = 256, 2000  # a verdict bears on the likest of the detections this far before and after it
ANY_NEIGHBOUR = 0.15  # the likeness of any two boxes in frames that follow each other


class Neighbours(NamedTuple):
    """The detections that a verdict on one of them bears on most."""

    near: np.ndarray  # (k,) those elsewhere in its frame, or in the frames around it
    likeness: np.ndarray  # (k,) from 0 to about 1
    overlapping: np.ndarray  # (j,) those that overlap it in its own frame
    iou: np.ndarray  # (j,)
    cover: np.ndarray  # (j,) the share of the smaller box that the other covers


class Likeness:
    """n detections, in the order of their frames. The arguments are as for `Ordering`.

    The likeness of two is exp(-d²), where d is the distance between their descriptions.
    """

    def __init__(
        self, frame: np.ndarray, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, looks: np.ndarray | None
    ) -> None:
        self.frame, self.boxes, self.known = frame, boxes, dict[int, Neighbours]()
        best = np.argsort(-scores, kind="stable")[:TYPICAL]
        self.looks = np.zeros((len(frame), 0), np.float32) if looks is None else _standardised(looks, best)
        shapes = np.log((boxes[:, 2:] - boxes[:, :2]).clip(1))
        classes = labels[:, None] == np.unique(labels)
        self.descriptions = np.hstack([self.looks, SHAPE * shapes, CLASS * classes], dtype=np.float32)

        # Nyström's method, with most landmarks among the highest scores.
        landmarks = best[np.unique((np.linspace(0, 1, LANDMARKS, endpoint=False) ** 1.5 * len(best)).astype(int))]
        to_landmarks = _gaussian(self.descriptions, self.descriptions[landmarks])
        variances, axes = np.linalg.eigh(to_landmarks[landmarks])
        # (n, LANDMARKS): the product of two rows is about their likeness.
        self.features = to_landmarks @ (axes / np.sqrt(variances.clip(1e-2)))

    def neighbours(self, index: int) -> Neighbours:
        if index not in self.known:
            overlapping, iou, cover = self._overlaps(index)
            around = self._in_frames(self.frame[index] - 3 * STRETCH, self.frame[index] + 3 * STRETCH)
            near = np.setdiff1d(around[np.abs(around - index) <= REACH], overlapping, assume_unique=True)
            alike = _gaussian(self.descriptions[near], self.descriptions[[index]])[:, 0]
            likeness = np.exp(-np.abs(self.frame[near] - self.frame[index]) / STRETCH) * (ANY_NEIGHBOUR + alike)
            most = np.argsort(-likeness)[:NEIGHBOURS]
            self.known[index] = Neighbours(near[most], likeness[most], overlapping, iou, cover)
        return self.known[index]

    def _in_frames(self, first: int, last: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.frame, [first, last + 1]))

    def _overlaps(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`overlapping`, `iou` and `cover` of its `Neighbours`. It overlaps itself."""
        beside = self._in_frames(self.frame[index], self.frame[index])
        box, others = self.boxes[index], self.boxes[beside]
        shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
        area, areas = (box[2:] - box[:2]).prod().clip(1e-6), (others[:, 2:] - others[:, :2]).prod(axis=1).clip(1e-6)
        iou, cover = shared / (area + areas - shared), shared / np.minimum(area, areas)
        same = (iou > 0.1) | (beside == index)
        return beside[same], iou[same], cover[same]


def _standardised(looks: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Looks of length 1 around the mean of the `typical` ones, partly whitened. A missing one is 0."""
    looks = np.asarray(looks, np.float32)
    sample = looks[typical][np.isfinite(looks[typical]).all(axis=1)]
    if len(sample) < 2:
        return np.zeros((len(looks), 0), np.float32)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, dtype=np.float32)))
    looks = (looks - sample.mean(axis=0)) @ (axes * variances.clip(1e-9 + variances[-1] / 1e4) ** -0.25)
    looks[~np.isfinite(looks).all(axis=1)] = 0
    return looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-9)


def _gaussian(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """exp(-d²) for each pair of rows."""
    exponents = these @ (2 * those.T)
    exponents -= (these**2).sum(axis=1, keepdims=True)
    exponents -= (those**2).sum(axis=1)
    return np.exp(exponents, out=exponents)
