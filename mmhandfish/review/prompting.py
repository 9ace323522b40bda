"""Segment Anything for a reviewer: outlines for a first click, and a new outline for each further one."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mmhandfish.labelling.clicking import outline_click
from mmhandfish.labelling.outlines import Outline
from mmhandfish.labelling.views import View, Window
from mmhandfish.review.pictures import Pictures

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

CLICK_SIZE = 448  # px of model input
CONTEXT = 2.5  # a view's side over that of the mark and its clicks
SMALLEST_VIEW = 96  # px
WIDENINGS = 3
Points = Sequence[Sequence[float]]


class Prompter:
    """The model is loaded when it is first needed, and the last few embeddings are kept.

    What the model is shown depends on the animal and the clicks, and never on how far the page is zoomed in.
    """

    def __init__(self, load: Callable[[], Backend], pictures: Pictures) -> None:
        self._backend, self._pictures = cache(load), pictures
        self._views: deque[tuple[str, Window, View]] = deque(maxlen=16)
        self._model = threading.Lock()

    def _view(self, image: str, points: np.ndarray, context: float) -> View:
        """A view around (n, 2) points: one that is embedded already, if that holds them and is about as close."""
        picture, low, high = self._pictures.read(image), points.min(0), points.max(0)
        wanted = Window.around(
            (low + high) / 2, max((high - low).max() * context, SMALLEST_VIEW), *picture.shape[1::-1]
        )
        for name, (x, y, width, height), view in self._views:
            holds = (low >= (x, y)).all() and (high <= (x + width, y + height)).all()
            if name == image and holds and 0.6 <= max(width, height) / max(wanted[2:]) <= 1.7:
                return view
        self._views.appendleft((image, wanted, View(self._backend(), picture, wanted, CLICK_SIZE)))
        return self._views[0][2]

    def prepare(self, image: str | None = None, near: Points = ()) -> None:
        """Load the model, and embed the view around the corners `near`, ahead of the first click."""
        with self._model:
            self._backend()
            if image:
                self._view(image, np.array(near), CONTEXT)

    def candidates(self, image: str, point: Sequence[float], side: float | None) -> list[Outline]:
        """Distinct outlines for a lone click, best first. `side` is the usual size of such animals, in px."""
        with self._model:
            return outline_click(self._backend(), self._pictures.read(image), point, side)

    def outline(
        self, image: str, positive: Points, negative: Points, box: Sequence[float] | None, near: Points
    ) -> Outline | None:
        """For x, y clicks on and off the animal and an x1, y1, x2, y2 box. None if the model sees nothing.

        An outline that the view cuts is tried in a wider one. Clicks on a camouflaged animal often select all the
        seafloor; they are then tried inside the box around them and `near`, the corners of the mark that they correct.
        """
        animal = np.array([*positive, *(near if box is None else np.reshape(box, (2, 2)))])
        points = np.array([*animal, *negative])
        with self._model:
            for widening in range(WIDENINGS if box is None else 1):
                outlines = self._view(image, points, CONTEXT * 2**widening).prompt(positive, negative, box)
                if whole := [outline for outline in outlines if box or not outline.spills]:
                    return max(whole, key=lambda outline: outline.score)
            boxed = self._view(image, points, CONTEXT).prompt(positive, negative, [*animal.min(0), *animal.max(0)])
            return next(iter(boxed), None)
