"""The order in which to judge detections, learnt from the verdicts so far."""

import numpy as np
from scipy.special import expit, logit


class Ordering:
    """The order of n detections. It depends only on which have which verdict, so undo and restarts need no state.

    Args:
        frame: (n,) the number of each one's frame, in the order in which the frames were taken.
        boxes: (n, 4) x1, y1, x2, y2 in pixels.
        scores, labels: (n,) each.
        looks: (n, d), alike for boxes that look alike. A row of NaN is a box without a description.
    """

    def __init__(
        self, frame: np.ndarray, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, looks: np.ndarray | None
    ) -> None:
        self.frame, self.boxes, self.labels = frame, boxes, labels
        self.odds = logit(scores.clip(1e-4, 1 - 1e-4))
        looks = np.zeros((len(scores), 1), np.float32) if looks is None else np.array(looks, np.float32)
        described = np.isfinite(looks[:, 0])
        looks = np.nan_to_num(looks - looks[described].sum(axis=0) / max(described.sum(), 1))
        self.looks = (looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-6)).astype(np.float32)

    def chances(self, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
        """(n,) each detection's chance of being an animal that is not yet found, given the indices of those judged."""
        judged = np.concatenate([yes, no]).astype(int)
        right, looks = np.arange(len(judged)) < len(yes), self.looks[judged]
        weights = np.zeros(looks.shape[1])
        for _ in range(8):
            fitted = expit(self.odds[judged] + looks @ weights)
            curvature = (looks.T * fitted * (1 - fitted)) @ looks + np.eye(len(weights))
            weights += np.linalg.solve(curvature, looks.T @ (right - fitted) - weights)
        return expit(self.odds + self.looks @ weights.astype(np.float32))

    def upcoming(self, yes: np.ndarray, no: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """The indices of the `count` likeliest detections of those that the (n,) mask `among` picks, best first."""
        return _best(self.chances(yes, no), among, count)

    def alike(self, index: int, among: np.ndarray, count: int) -> np.ndarray:
        """The indices of the `count` detections that look most like this one, of those that `among` picks."""
        if not self.looks[index].any():
            return np.empty(0, int)
        return _best(self.looks @ self.looks[index], among & (np.arange(len(among)) != index), count)


def _best(values: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """The indices of the highest values. Equal ones keep their order."""
    indices = np.flatnonzero(among)
    if 0 < count < len(indices):
        indices = indices[values[indices] >= np.partition(values[indices], -count)[-count]]
    return indices[np.argsort(-values[indices], kind="stable")[:count]]
