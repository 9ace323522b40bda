"""The total that a sample of frames implies, with a 95% interval.

Each draw gives an unbiased estimate of the total, whatever was learnt before it: the animals known by then, plus the
new ones in its frame over that frame's chance (Des Raj's estimator). These estimates are averaged.

The interval is Fay and Feuer's: quantiles of a gamma distribution with the sample's mean and variance, after adding
one imagined draw. For the upper end, it finds a clump of animals in the least likely frame; for the lower, nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from mmhandfish.counting.sampling import Draw

TAIL = 0.015  # not 0.025: the difference pays for stopping when the interval looks narrow


class Finds(NamedTuple):
    """What n draws found."""

    known: np.ndarray  # (n,) animals that were known before each draw
    new: np.ndarray  # (n,) others in its frame
    clumps: np.ndarray  # the number of animals in each frame that is known to hold any; [1] if none is


class Sample:
    """n frames that were drawn and searched, in the order of their draws."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        self.chances = np.array([draw.chance for draw in draws])
        self.among = np.array([draw.among for draw in draws], float)
        # Later draws count more, since less is unknown. With even chances this gives the plain mean of the frames.
        weights = 1 / (self.among * np.maximum(self.among - 1, 1))
        self.weights = weights / weights.sum()
        self.rarest = self.weights @ [1 / draw.least for draw in draws]

    def estimate(self, finds: Finds) -> float:
        return float(self.weights @ (finds.known + finds.new / self.chances))

    def low(self, finds: Finds, precision: float = 1) -> float:
        """The interval's lower end; or what it would be, were the sample `precision` times as informative."""
        return self._quantile(finds, 0, 0, TAIL, precision)

    def high(self, finds: Finds, precision: float = 1) -> float:
        """The interval's upper end, likewise."""
        clumps = finds.clumps * self.rarest
        imagined = max(clumps.mean(), (finds.new / self.chances).max())
        return self._quantile(finds, imagined, max((clumps**2).mean() - imagined**2, 0), 1 - TAIL, precision)

    def _quantile(self, finds: Finds, imagined: float, its_variance: float, level: float, precision: float) -> float:
        values, one_draw = finds.new / self.chances, self.weights @ self.weights / precision
        mean = (self.weights @ values + one_draw * imagined) / (1 + one_draw)
        spread = self.weights**2 @ (values - mean) ** 2 / precision
        spread += one_draw**2 * ((imagined - mean) ** 2 + its_variance)
        variance = spread / (1 + one_draw) ** 2
        unknown = gammaincinv(mean**2 / variance, level) * variance / mean if variance > 0 else mean
        return float(self.weights @ finds.known + unknown)
