"""The order in which to judge detections, learnt from the verdicts so far.

A detection's log odds of being an animal start at what its score suggests, and gain two terms:

- look: a Gaussian process on the likeness to every judged detection;
- locality: how far the verdicts in the frames around it surprised that process, above all for boxes like it.

Each verdict is then predicted from the others, and the weight of each term follows from how well it did there.
"""

import numpy as np
from scipy.special import expit, logit

from mmhandfish.counting.likeness import Likeness, Neighbours

POOL = 200_000  # of the best detections can move; the others keep the order of their scores
SLOPE = 2.0  # of the log odds against the score's, before any verdict
# Prior variances, in log odds: of their level, of that slope, of each term, and of each term's weight.
LEVEL, TILT, LOOK, LOCALITY, WEIGHT = 9.0, 0.1, 3.0, 3.0, 0.25
ON_CONFIRMED, ON_REJECTED = 6.0, 2.4  # the log odds that a box loses by lying on one with that verdict
STEPS = 6  # of Newton's method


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
        odds = logit(np.clip(scores, 1e-7, 1 - 1e-7, dtype=float))
        self.prior, self.basis = SLOPE * odds, np.column_stack([np.ones(len(odds)), odds + 1]) * np.sqrt([LEVEL, TILT])
        best = np.argsort(-scores, kind="stable")[:POOL]
        self.pool = pool = best[np.argsort(frame[best], kind="stable")]
        self.place = np.full(len(scores), -1)  # each detection's row in `likeness`
        self.place[pool] = range(len(pool))
        if len(pool):
            looks = None if looks is None else looks[pool]
            self.likeness = Likeness(frame[pool].astype(int), boxes[pool], scores[pool], labels[pool], looks)

    def upcoming(self, yes: np.ndarray, no: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """The indices of the `count` likeliest detections of those that the (n,) mask `among` picks, best first."""
        return _best(self._log_odds(yes, no), among, count)

    def chances(self, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
        """(n,) each detection's chance of being an animal that is not yet found, given the indices of those judged."""
        return expit(self._log_odds(yes, no))

    def alike(self, index: int, among: np.ndarray, count: int) -> np.ndarray:
        """The indices of the `count` detections that look most like this one, of those that `among` picks."""
        looks, closeness = self.likeness.looks, np.zeros(len(among))
        if self.place[index] >= 0:
            closeness[self.pool] = looks @ looks[self.place[index]]
        closeness[index] = 0
        return _best(closeness, among & (closeness > 0), count)

    def _log_odds(self, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
        judged = np.union1d(yes, no).astype(int)
        judged = judged[self.place[judged] >= 0]
        if not len(judged):
            return self.prior
        right, rows = np.isin(judged, yes), self.place[judged]
        neighbours = [self.likeness.neighbours(row) for row in rows.tolist()]

        features = np.hstack([self.basis[judged], np.sqrt(LOOK) * self.likeness.features[rows]], dtype=np.float32)
        weights, own_pull = _fit(features, right, self.prior[judged])
        odds, terms = self.prior + self.basis @ weights[:2], np.zeros((len(self.prior), 2))
        terms[self.pool, 0] = self.likeness.features @ (LOOK**0.5 * weights[2:])
        terms[judged, 0] -= own_pull
        terms[self.pool, 1] = self._locality(neighbours, right, expit(odds[judged] + terms[judged, 0]))

        features = np.hstack([self.basis[judged], np.sqrt(WEIGHT) * terms[judged]])
        changes, _ = _fit(features, right, odds[judged] + terms[judged].sum(axis=1))
        odds += self.basis @ changes[:2] + terms @ (1 + np.sqrt(WEIGHT) * changes[2:]).clip(0)
        odds[self.pool] -= self._repeats(neighbours, right)
        return odds

    def _locality(self, neighbours: list[Neighbours], right: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """For each of the pool, the log odds that the verdicts near it add to the chances that were `expected`."""
        near, likeness = np.concatenate([n.near for n in neighbours]), np.concatenate([n.likeness for n in neighbours])
        lengths = [len(n.near) for n in neighbours]
        surprise, information = (
            np.bincount(near, likeness * np.repeat(values, lengths), len(self.pool))
            for values in (right - expected, expected * (1 - expected))
        )
        return surprise / (information + 1 / LOCALITY)

    def _repeats(self, neighbours: list[Neighbours], right: np.ndarray) -> np.ndarray:
        """For each of the pool, the log odds that it loses by showing what a judged box shows."""
        losses = [
            ON_CONFIRMED * (n.cover > 0.5) if is_right else ON_REJECTED * n.iou
            for n, is_right in zip(neighbours, right, strict=True)
        ]
        repeats = np.zeros(len(self.pool))
        np.maximum.at(repeats, np.concatenate([n.overlapping for n in neighbours]), np.concatenate(losses))
        return repeats


def _fit(features: np.ndarray, right: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression under a standard normal prior: the weights, and how far each verdict moved its own odds."""
    weights, identity = np.zeros_like(features[0]), np.eye(features.shape[1], dtype=features.dtype)

    def loss(weights: np.ndarray) -> float:
        odds = offsets + features @ weights
        return np.logaddexp(0, np.where(right, -odds, odds)).sum() + weights @ weights / 2

    for _ in range(STEPS):
        chances = expit(offsets + features @ weights).astype(features.dtype)
        scaled = features * np.sqrt(chances * (1 - chances))[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + identity)
        step = covariance @ (features.T @ (right - chances) - weights)
        weights = min((weights + step / shortening for shortening in (1, 4, 16, 256)), key=loss)
    variances = (features @ covariance * features).sum(axis=1)
    return weights, variances * (right - chances) / (1 - variances * chances * (1 - chances))


def _best(values: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """The indices of the highest values. Equal ones keep their order."""
    indices = np.flatnonzero(among)
    if 0 < count < len(indices):
        indices = indices[values[indices] >= np.partition(values[indices], -count)[-count]]
    return indices[np.argsort(-values[indices], kind="stable")[:count]]
