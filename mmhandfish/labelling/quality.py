"""The outline that is chosen for a point or a box, and how far it can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhandfish.labelling.outlines import Outline, box_ious, rectangle
from mmhandfish.labelling.selection import Evidence, Habits, plausibility

POOR_QUALITY = 0.25  # below this, an outline is more often wrong than right
DISTINCT = 0.6  # the IoU under which two boxes are different answers
MOST_ALTERNATIVES = 5
NEGLIGIBLE = 0.005  # share of all plausibility
EVEN_AGREEMENT, STEEPNESS = 0.49, 7.9  # a logistic curve: at this mean IoU with its rivals, half of the boxes are right


class Alternative(NamedTuple):
    """One of the distinct answers for a point."""

    outline: Outline
    box: np.ndarray  # x1, y1, x2, y2: the mean of the padded boxes that agree with the outline
    weight: float  # their share of all plausibility


class Choice(NamedTuple):
    """The result for one annotation."""

    outline: Outline
    quality: float  # from 0 to 1
    alternatives: Sequence[Alternative] = ()  # for a point; the chosen one is first


def alternatives(evidence: Evidence, weights: np.ndarray, most: int) -> list[Alternative]:
    """Distinct answers, given (n,) plausibilities. Each is the one that best overlaps what those before it leave."""
    found: list[Alternative] = []
    left = np.ones(len(weights), bool)
    while left.any() and len(found) < most:
        best = np.where(left, evidence.ious @ (weights * left), -1).argmax()
        votes = weights * left * evidence.ious[best] ** 2 + 1e-12 * (np.arange(len(weights)) == best)
        box = np.average(evidence.boxes, axis=0, weights=votes)
        covered = left & (evidence.ious[best] >= DISTINCT)
        found.append(Alternative(evidence.outlines[best], box, float(weights[covered].sum())))
        left &= ~covered
        left[best] = False
    return found


def choose_for_point(evidence: Evidence, habits: Habits) -> Choice:
    """The most plausible outline, cut to its box. Its quality is the square of the chance that the box is right."""
    weights = plausibility(evidence, habits)
    best, *others = alternatives(evidence, weights, MOST_ALTERNATIVES)
    agreement = np.average(box_ious(best.box, evidence.boxes), weights=np.sqrt(weights))  # unlikely rivals count too
    chance = 1 / (1 + np.exp(STEEPNESS * (EVEN_AGREEMENT - agreement)))
    rivals = [other for other in others if other.weight >= NEGLIGIBLE]
    return Choice(_cut(best.outline, best.box), float(chance**2), [best, *rivals])


def choose_in_box(outlines: Sequence[Outline], box: np.ndarray) -> Choice:
    """The outline for the user's x1, y1, x2, y2 box. It should be confident, and reach the box's sides."""
    inside = [Outline(rectangle(box), 0), *(_cut(outline, box) for outline in outlines)]
    choices = [Choice(outline, float(outline.score * np.sqrt(box_ious(outline.box, box)))) for outline in inside]
    return max(choices, key=lambda choice: choice.quality)


def _cut(outline: Outline, box: np.ndarray) -> Outline:
    return outline._replace(polygon=outline.polygon.clip(box[:2], box[2:]))
