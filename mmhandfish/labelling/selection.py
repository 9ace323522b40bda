"""Which of the model's many answers for a point is the animal.

An outline is plausible when other zooms confidently find it too, when it holds no other animal's point, and when its
size and the click's place in it are usual for its class. What is usual is learnt from the file's own confident
outlines, so a class of mixed sizes, or a user who clicks on heads, makes that evidence weak by itself.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from mmhandfish.labelling.candidates import OCTAVE
from mmhandfish.labelling.outlines import Outline, box_ious

FRAMING = 1.2, 6  # a view can judge an outline when its side is this many times the outline's
DOUBT = 2  # views that saw nothing, added to every vote so that one lucky view cannot win it
SHARED = 0.2  # plausibility of an outline that holds another animal's point
ROUNDS = 3  # of choosing outlines and learning from them


class Evidence(NamedTuple):
    """What is known of a point's n candidates."""

    outlines: list[Outline]
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    support: np.ndarray  # (n,) in [0, 1]: the mean over views of the best score × IoU
    intruders: np.ndarray  # (n,) other animals' points inside
    sizes: np.ndarray  # (n,) log of the box's mean side over the image's longer side
    offsets: np.ndarray  # (n, 2) from the box's centre to the click, as a share of its width and height


class Habits(NamedTuple):
    """What is usual for a class, in the units of `Evidence`. The defaults are what is assumed before looking."""

    size: float = 0.0
    size_spread: float = np.inf
    offset_spread: float = 0.2


def weigh(answers: Mapping[int, list[Outline]], point: np.ndarray, others: np.ndarray, side: int) -> Evidence | None:
    """Compare the answers at each zoom level for an x, y `point`; None if there are none.

    `others` are the (m, 2) points on other animals, and `side` is the image's longer side.
    """
    outlines = [outline for found in answers.values() for outline in found]
    if not outlines:
        return None
    levels = np.array(list(answers))
    seen_in = np.repeat(levels, [len(found) for found in answers.values()])[:, None] == levels  # (n, views)
    boxes = np.array([outline.box for outline in outlines])
    extents = (boxes[:, 2:] - boxes[:, :2]).clip(1e-3)
    matches = box_ious(boxes[:, None], boxes) * [max(outline.score, 1e-3) for outline in outlines]
    votes = (matches[..., None] * seen_in).max(1)
    framing = side / 2 ** (levels / OCTAVE) / extents.max(1, keepdims=True)
    judges = seen_in | ((framing > FRAMING[0]) & (framing < FRAMING[1]))
    return Evidence(
        outlines,
        boxes,
        support=(votes * judges).sum(1) / (judges.sum(1) + DOUBT),
        intruders=np.array([shapely.contains_xy(shapely.polygons(o.polygon), others).sum() for o in outlines]),
        sizes=np.log(np.sqrt(extents.prod(1)) / side),
        offsets=(point - boxes[:, :2]) / extents - 0.5,
    )


def plausibility(evidence: Evidence, habits: Habits) -> np.ndarray:
    """(n,) in [0, 1]. Size and offset follow Student's t with 4 degrees of freedom, so a clear outlier still wins."""
    size = (1 + ((evidence.sizes - habits.size) / habits.size_spread) ** 2 / 4) ** -2.5
    return evidence.support**2 * SHARED ** evidence.intruders.clip(0, 2) * size * centring(evidence, habits) ** 3


def centring(evidence: Evidence, habits: Habits) -> np.ndarray:
    """(n,): 1 for a click in the middle, and a half at twice the usual offset."""
    return 1 / (1 + ((evidence.offsets / habits.offset_spread) ** 2).sum(1) / 4)


def learn_habits(points: Sequence[Evidence], aimed: bool) -> Habits:
    """Learn from the better supported half of a class. Points that nobody `aimed` fall anywhere on an animal."""
    habits = Habits() if aimed else Habits(offset_spread=np.inf)
    for _ in range(ROUNDS if points else 0):
        chosen = [(point, plausibility(point, habits).argmax()) for point in points]
        confident = sorted(chosen, key=lambda pair: pair[0].support[pair[1]])[len(chosen) // 2 :]
        sizes = np.array([point.sizes[best] for point, best in confident])
        offsets = np.array([point.offsets[best] for point, best in confident])
        size = float(np.median(sizes))
        offset_spread = _spread(offsets, 0.1, len(confident)) if aimed else np.inf
        habits = Habits(size, _spread(sizes - size, 0.3, len(confident)), offset_spread)
    return habits


def _spread(deviations: np.ndarray, least: float, count: int) -> float:
    """A robust standard deviation. Choosing by habit narrows it, and few points say little, so it is widened."""
    return float(np.hypot(1.48 * np.median(np.abs(deviations)), least * (1 + 2 / count)))
