"""A window on an image, embedded once and then prompted in the image's own pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmhandfish.labelling.outlines import Outline, trace

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

SIZE = 224  # px of model input: one attention window of SAM 2, and as accurate on a crop as four times the pixels


class Window(NamedTuple):
    """Whole pixels, inside the image."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, centre: ArrayLike, side: float, width: int, height: int) -> Window:
        """A square of `side` px near `centre`, moved and trimmed to fit an image of `width` by `height`."""
        extent = np.clip(round(side), 1, (width, height))
        corner = np.clip(np.rint(np.subtract(centre, extent / 2)), 0, (width, height) - extent)
        return cls(*map(int, corner), *map(int, extent))

    def crop(self, image: np.ndarray) -> np.ndarray:
        return image[self.y : self.y + self.height, self.x : self.x + self.width]

    def fractions(self, pixels: ArrayLike) -> np.ndarray:
        """(n, 2) x, y from 0 to 1 across the window, for x, y in the image."""
        return (np.reshape(pixels, (-1, 2)) - self[:2]) / self[2:]

    def outline(
        self, logits: np.ndarray, score: float, click: np.ndarray | None, image_size: Sequence[int]
    ) -> Outline | None:
        """The outline, in the image, of the model's (h, h) mask of this window. `click` is in `fractions`."""
        size = len(logits) * 4
        polygon = trace(cv2.resize(logits, (size, size)) > 0, None if click is None else click * size)
        if polygon is None:
            return None
        touched = np.concatenate([polygon.min(0), size - polygon.max(0)]) < 2
        inner = self.x > 0, self.y > 0, self.x + self.width < image_size[0], self.y + self.height < image_size[1]
        spills = bool((touched & inner).any() or touched.sum() > 2)
        return Outline(polygon / size * self[2:] + self[:2], score, spills)


class View:
    """A window that is ready for prompts. Embedding it is the slow step; each prompt takes a tenth of that time.

    Example:
        view = View(load_backend(name), image, Window.around((x, y), 300, width, height))
        whole, part, smaller_part = view.prompt([(x, y)])  # in no fixed order; empty masks are left out
        [corrected] = view.prompt([(x, y)], negative=[(x + 40, y)])
    """

    def __init__(self, backend: Backend, image: np.ndarray, window: Window, size: int = SIZE) -> None:
        """`image` is (height, width, 3) BGR."""
        self.backend, self.window, self.image_size = backend, window, image.shape[1::-1]
        self.embedding = backend.embed([window.crop(image)], size)

    def prompt(
        self,
        positive: Sequence[Sequence[float]] = (),
        negative: Sequence[Sequence[float]] = (),
        box: Sequence[float] | None = None,
    ) -> list[Outline]:
        """Outlines for x, y clicks on and off the animal and an x1, y1, x2, y2 box. Only a lone click has several."""
        clicks = self.window.fractions([*positive, *negative])
        corners = None if box is None else np.sort(self.window.fractions(box), axis=0).reshape(1, 4)
        signs = np.arange(len(clicks)) < len(positive)
        lone = box is None and len(clicks) == 1
        [logits], [scores] = self.backend.predict(self.embedding, [0], clicks[None], signs[None], corners, lone)
        outlines = (
            self.window.outline(mask, score, clicks[0] if signs.any() else None, self.image_size)
            for mask, score in zip(logits, scores.tolist(), strict=True)
        )
        return [outline for outline in outlines if outline]
