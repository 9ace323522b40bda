"""Draw frames to search in full: the likely ones more often, and every one with a known chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

EVEN_SHARE = 0.5  # of each draw's chance, spread evenly so that animals without a box are counted too
COMPANY, STRETCH = 0.25, 2  # animals expected near each one found, and within about how many frames of it


class Draw(NamedTuple):
    """One frame drawn at random, with what the estimate needs to know about that moment."""

    image: str
    chance: float  # that this frame would be drawn
    least: float  # the smallest chance that any frame had
    among: int  # frames that could be drawn
    frames: int  # in the whole scan


def draw_frames(
    names: Sequence[str],
    expected: np.ndarray,
    found: np.ndarray,
    closed: np.ndarray,
    count: int,
    seed: int | np.random.Generator | None = None,
) -> list[Draw]:
    """Up to `count` frames, drawn one after another without replacement.

    Args:
        names: The scan's m frames, in the order in which they were taken.
        expected: (m,) the sum of the chances of each frame's undecided detections.
        found: (m,) the animals confirmed in each frame.
        closed: (m,) whether a frame was searched or drawn before.
    """
    random = np.random.default_rng(seed)
    promise = expected + COMPANY * gaussian_filter1d(found.astype(float), STRETCH) + 1e-12
    left, draws = np.flatnonzero(~closed), []
    for _ in range(min(count, len(left))):
        chances = EVEN_SHARE / len(left) + (1 - EVEN_SHARE) * promise[left] / promise[left].sum()
        place = random.choice(len(left), p=chances)
        draws.append(Draw(names[left[place]], float(chances[place]), float(chances.min()), len(left), len(names)))
        left = np.delete(left, place)
    return draws
