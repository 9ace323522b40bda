"""How plausible each of the model's many candidates for a point is.

Each cue about a candidate has a weight, and the weighted sum is the log of its plausibility. Some cues compare it with
what is usual for its class. That is learnt from the file itself, so a class of mixed sizes, a user who clicks
anywhere, or a handful of points makes those cues weak.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from mmhandfish.labelling.candidates import Candidate, Hint
from mmhandfish.labelling.outlines import Outline, box_ious, padded

# A softmax regression on people's boxes: see `weights` in tools/benchmarks/point_to_box.py.
WEIGHTS = {
    "confidence": 3.4,  # the model is sure of it, or of its like, with no hint
    "hold": 1.9,  # its mask holds the click firmly
    "contrast": 1.2,  # it looks unlike its surroundings
    "solidity": -4.7,  # a plain blob is more often a patch or a part than an animal
    "elongation": 1.4,  # and so is a square
    "intruders": -2.4,  # it holds other animals' points
    "likeness": 7.8,  # it stands out in the way that the class's other outlines do
    "odd size": -1.5,
    "off centre": -3.2,  # the click is far from its middle, where the user aims at the middle
}
ROUNDS = 3  # of weighing candidates and learning from them


class Evidence(NamedTuple):
    """What is known of a point's n candidates."""

    outlines: list[Outline]
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2, padded
    ious: np.ndarray  # (n, n) of those boxes
    cues: dict[str, np.ndarray]  # (n,) each: those that do not depend on the class
    sizes: np.ndarray  # (n,) log of the box's mean side over the image's longer side
    offsets: np.ndarray  # (n,) from the box's centre to the click, as a share of the box
    looks: np.ndarray  # (n, channels), of length 1


class Habits(NamedTuple):
    """What is usual for a class, in the units of `Evidence`. The defaults are what is assumed before looking."""

    size: float = 0.0
    size_spread: float = np.inf
    aim: float = 0.5  # 1 if the clicks lie in the middle of the animals, and 0 if they lie anywhere
    look: np.ndarray | None = None  # (channels,), longer the more alike the animals are


def gather(found: Sequence[Candidate], point: np.ndarray, others: np.ndarray, size: tuple[int, int]) -> Evidence | None:
    """Compare the candidates for an x, y `point`; None if there are none.

    `others` are the (m, 2) points on other animals, and `size` is the image's width and height.
    """
    if not found:
        return None
    outlines = [candidate.outline for candidate in found]
    hints, holds, contrasts, looks = (np.array(column) for column in list(zip(*found, strict=True))[1:])
    scores, solidity, tight = (
        np.array([getattr(outline, name) for outline in outlines]) for name in ("score", "solidity", "box")
    )
    boxes, extents = padded(tight, solidity).clip(0, size * 2), (tight[:, 2:] - tight[:, :2]).clip(1e-3)
    ious = box_ious(boxes[:, None], boxes)

    cues = {
        "confidence": (ious**2 * scores**4 * (hints == Hint.NONE)).max(1),
        "hold": holds,
        "contrast": np.log(contrasts + 1e-3),
        "solidity": solidity,
        "elongation": np.abs(np.log(extents[:, 0] / extents[:, 1])),
        "intruders": _points_inside(outlines, others).clip(0, 2),
    }
    return Evidence(
        outlines,
        boxes,
        ious,
        cues,
        sizes=np.log(np.sqrt(extents.prod(1)) / max(size)),
        offsets=np.linalg.norm((point - tight[:, :2]) / extents - 0.5, axis=1),
        looks=looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1),
    )


def _points_inside(outlines: Sequence[Outline], points: np.ndarray) -> np.ndarray:
    if not len(points):
        return np.zeros(len(outlines))
    polygons = np.array([shapely.polygons(outline.polygon) for outline in outlines])
    return shapely.contains_xy(polygons[:, None], points[:, 0], points[:, 1]).sum(1)


def cue_table(evidence: Evidence, habits: Habits) -> np.ndarray:
    """(n, cues) in the order of `WEIGHTS`. Each is averaged over candidates with nearly the same box, against noise."""
    cues = evidence.cues | {
        "likeness": np.zeros(len(evidence.looks)) if habits.look is None else evidence.looks @ habits.look,
        "odd size": np.log1p(((evidence.sizes - habits.size) / habits.size_spread) ** 2 / 4),
        "off centre": habits.aim * np.log1p((evidence.offsets / 0.2) ** 2),
    }
    alike = evidence.ious**4 + 1e-9
    return alike @ np.stack([cues[name] for name in WEIGHTS], axis=1) / alike.sum(1, keepdims=True)


def plausibility(evidence: Evidence, habits: Habits) -> np.ndarray:
    """(n,) weights that add up to 1."""
    logs = cue_table(evidence, habits) @ list(WEIGHTS.values())
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def learn_habits(points: Sequence[Evidence], aimed: bool) -> Habits:
    """Weigh a class's candidates and learn from them, in turn. Points that nobody `aimed` fall anywhere on an animal.

    Medians keep a few wrong outlines from setting the size, and few points leave its spread wide.
    """
    habits = Habits() if aimed else Habits(aim=0)
    if not points:
        return habits
    sizes, offsets, looks = (
        np.concatenate([getattr(p, name) for p in points]) for name in ("sizes", "offsets", "looks")
    )
    doubt = 1 + 5 / len(points)
    for _ in range(ROUNDS):
        weights = np.concatenate([plausibility(point, habits) for point in points])
        size = _median(sizes, weights)
        size_spread = float(np.hypot(1.48 * _median(np.abs(sizes - size), weights), 0.25 * doubt))
        stray = np.hypot(_median(offsets, weights) / 1.18, 0.03 * doubt)  # the standard deviation along one axis
        aim = float(np.interp(stray, (0.1, 0.2), (1, 0))) if aimed else 0
        habits = Habits(size, size_spread, aim, weights @ looks / (len(points) + 1))
    return habits


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
