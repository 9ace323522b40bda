"""Segment Anything for a reviewer: other outlines for a point, and a new outline for each click."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from mmhandfish.labelling.candidates import OCTAVE, Question, window_of, zooms
from mmhandfish.labelling.outlines import Outline, box_ious
from mmhandfish.labelling.views import SIZE, View, Window
from mmhandfish.review.pictures import Pictures

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

CLICK_SIZE = 640  # px of model input for clicks: about what the screen shows
MOST_CANDIDATES = 9
ALIKE = 0.85  # box IoU
Points = Sequence[Sequence[float]]


class Prompter:
    """The model is loaded when it is first needed, and the last few embeddings are kept."""

    def __init__(self, load: Callable[[], "Backend"], pictures: Pictures) -> None:
        self.backend, self.pictures = cache(load), pictures
        self._view = lru_cache(24)(self._embed)
        self._model = threading.Lock()

    def _embed(self, frame: int, window: Window, size: int) -> View:
        return View(self.backend(), self.pictures.read(frame, ""), window, size)

    def prepare(self, frame: int, window: Window) -> None:
        """Embed ahead of the first click."""
        with self._model:
            self._view(frame, window, CLICK_SIZE)

    def outline(
        self, frame: int, window: Window, positive: Points, negative: Points, box: Sequence[float] | None, near: Points
    ) -> Outline | None:
        """For x, y clicks on and off the animal and an x1, y1, x2, y2 box. None if the model sees nothing.

        Clicks on a camouflaged animal often select all the seafloor in view. They are then tried again inside the box
        around them and `near`, the corners of the outline that they correct.
        """
        with self._model:
            view = self._view(frame, window, CLICK_SIZE)
            outlines = view.prompt(positive, negative, box)
            if box is None and all(outline.spills for outline in outlines):
                points = np.array([*positive, *near])
                outlines = view.prompt(positive, negative, [*points.min(0), *points.max(0)])
        return max(outlines, key=lambda outline: (not outline.spills, outline.score), default=None)

    def candidates(self, frame: int, point: tuple[float, float]) -> list[Outline]:
        """The most confident distinct outlines for a lone click, over all zooms, from small to large."""
        width, height = self.pictures.read(frame, "").shape[1::-1]
        levels = zooms(width, height)[:: OCTAVE - 1]
        with self._model:
            if not self.backend().resizable:  # every zoom would cost as much as the whole image
                levels = levels[len(levels) // 2 :][:1]
        found = []
        for level in levels:
            with self._model:  # given up between zooms, so that a click need not wait for them all
                found += self._view(frame, window_of(Question(point, level), width, height), SIZE).prompt([point])
        distinct: list[Outline] = []
        for outline in sorted(found, key=lambda outline: -outline.score):
            if not outline.spills and all(box_ious(outline.box, other.box) < ALIKE for other in distinct):
                distinct.append(outline)
        return sorted(distinct[:MOST_CANDIDATES], key=lambda outline: (outline.box[2:] - outline.box[:2]).prod())
