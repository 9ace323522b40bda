"""The total that a sample of frames implies, with a 95% interval.

Each draw gives an unbiased estimate of the total, whatever was learnt before it: the animals known by then, plus the
new ones in its frame over that frame's chance (Des Raj's estimator). These estimates are averaged.

The interval is Fay and Feuer's: quantiles of a gamma distribution with the sample's mean and variance, after adding
one imagined draw. For the upper end, it finds a clump of animals in the least likely frame; for the lower, nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv

from mmhandfish.counting.sampling import Draw

TAIL = 0.025


class Sample:
    """n frames that were drawn and searched, in the order of their draws."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        self.chances = np.array([draw.chance for draw in draws])
        among = np.array([draw.among for draw in draws], float)
        # Later draws count more, since less is unknown. With even chances this gives the plain mean of the frames.
        weights = 1 / (among * np.maximum(among - 1, 1))
        self.weights = weights / weights.sum()
        self.rarest = self.weights @ [1 / draw.least for draw in draws]

    def estimate(self, known: np.ndarray, new: np.ndarray) -> float:
        """The total, from the (n,) animals that were `known` before each draw and the (n,) `new` ones in its frame."""
        return float(self.weights @ (known + new / self.chances))

    def low(self, known: np.ndarray, new: np.ndarray) -> float:
        return float(self.weights @ known + self._quantile(new, 0, TAIL))

    def high(self, known: np.ndarray, new: np.ndarray, clump: float) -> float:
        """`clump` is the number of animals that a frame which the sample missed may hold."""
        return float(self.weights @ known + self._quantile(new, clump * self.rarest, 1 - TAIL))

    def _quantile(self, new: np.ndarray, imagined: float, level: float) -> float:
        values = np.append(new / self.chances, imagined)
        weights = np.append(self.weights, self.weights @ self.weights)
        weights /= weights.sum()
        mean = weights @ values
        variance = weights**2 @ (values - mean) ** 2
        return gammaincinv(mean**2 / variance, level) * variance / mean if variance > 0 else mean
