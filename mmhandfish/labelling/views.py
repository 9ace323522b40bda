"""A window on an image, embedded once and then prompted in the image's own pixels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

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
    def around(cls, centre: Sequence[float], side: float, width: int, height: int) -> "Window":
        """A square of `side` px near `centre`, moved and trimmed to fit an image of `width` by `height`."""
        extent = np.clip(round(side), 1, (width, height))
        corner = np.clip(np.rint(centre - extent / 2), 0, (width, height) - extent)
        return cls(*map(int, corner), *map(int, extent))

    def crop(self, image: np.ndarray) -> np.ndarray:
        return image[self.y : self.y + self.height, self.x : self.x + self.width]


class View:
    """Embedding is the slow step, and happens here. Each prompt after it takes a tenth of the time.

    Example:
        view = View(load_backend(name), image, Window.around((x, y), 300, width, height))
        whole, part, smaller_part = view.prompt([(x, y)])  # in no fixed order; empty masks are left out
        [corrected] = view.prompt([(x, y)], negative=[(x + 40, y)])
    """

    def __init__(
        self, backend: "Backend", image: np.ndarray, window: Window, size: int = SIZE, mirror: bool = False
    ) -> None:
        """`image` is (height, width, 3) BGR. `mirror` shows the model a flipped picture, for a second opinion."""
        self.backend, self.mirror = backend, mirror
        self.corner, self.extent = np.array(window[:2]), np.array(window[2:])
        self.inner_edges = np.concatenate([self.corner > 0, self.corner + self.extent < image.shape[1::-1]])
        picture = window.crop(image)
        self.embedding = backend.embed(cv2.flip(picture, 1) if mirror else picture, size)

    def prompt(
        self,
        positive: Sequence[Sequence[float]] = (),
        negative: Sequence[Sequence[float]] = (),
        box: Sequence[float] | None = None,
    ) -> list[Outline]:
        """Outlines for x, y clicks on and off the animal and an x1, y1, x2, y2 box. Only a lone click has several."""
        clicks = self._fractions([*positive, *negative])
        corners = None if box is None else np.sort(self._fractions(box), axis=0).reshape(1, 4)
        signs = np.arange(len(clicks)) < len(positive)
        logits, scores = self.backend.predict(self.embedding, clicks[None], signs[None], corners)
        outlines = []
        for coarse, score in zip(logits[0], scores[0].tolist(), strict=True):
            size = len(coarse) * 4
            polygon = trace(cv2.resize(coarse, (size, size)) > 0, clicks[0] * size if signs.any() else None)
            if polygon is not None:
                polygon = self._mirrored(polygon / size)
                touched = np.concatenate([polygon.min(0), 1 - polygon.max(0)]) < 1.5 / size
                spills = bool((touched & self.inner_edges).any() or touched.sum() > 2)
                outlines.append(Outline(polygon * self.extent + self.corner, score, spills))
        return outlines

    def _fractions(self, pixels: Sequence) -> np.ndarray:
        return self._mirrored((np.reshape(pixels, (-1, 2)) - self.corner) / self.extent)

    def _mirrored(self, fractions: np.ndarray) -> np.ndarray:
        return fractions * (-1, 1) + (1, 0) if self.mirror else fractions
