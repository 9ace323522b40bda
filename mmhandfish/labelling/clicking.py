"""Outlines for one click, while the user waits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mmhandfish.labelling.candidates import OCTAVE, Question, ask, zooms
from mmhandfish.labelling.outlines import Outline
from mmhandfish.labelling.quality import alternatives
from mmhandfish.labelling.selection import Habits, gather, plausibility

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

MOST_OUTLINES = 9
SIZE_SPREAD = 0.7  # of the log of a class's sizes, as assumed from a few animals
SQUARENESS = 0.7  # an animal's mean side over its long one


def outline_click(
    backend: Backend, image: np.ndarray, point: Sequence[float], side: float | None = None
) -> list[Outline]:
    """Distinct outlines for an x, y click on a BGR image, best first. None of them is cut by the edge of a view.

    `side` is the usual long side of such animals in px, if it is known.
    """
    width, height = image.shape[1::-1]
    questions = [
        Question(tuple(point), zoom) for zoom in (zooms(width, height)[::OCTAVE] if backend.resizable else [0])
    ]
    found = [one for answers in ask(backend, image, questions) for some in answers.values() for one in some]
    evidence = gather(found, np.array(point), np.empty((0, 2)), (width, height))
    if evidence is None:
        return []
    habits = Habits(np.log(SQUARENESS * side / max(width, height)), SIZE_SPREAD) if side else Habits()
    return [one.outline for one in alternatives(evidence, plausibility(evidence, habits), MOST_OUTLINES)]
