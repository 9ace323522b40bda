"""The model's candidate outlines for a point or a box, in views at several zooms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from mmhandfish.labelling.outlines import Outline
from mmhandfish.labelling.views import SIZE, Window

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend, Embedding

OCTAVE = 2  # zooms that halve a view's side; zoom 0 is the whole image
SMALLEST_VIEW = 56  # px
CORNERS = np.array([[0.08, 0.08], [0.92, 0.08], [0.08, 0.92], [0.92, 0.92]])  # of a view, as shares of its side
SURROUNDINGS = np.ones((13, 13), np.uint8)  # dilates a mask by one and a half of the model's cells


class Hint(IntEnum):
    """What the model is told besides the click. Without a hint, it often takes the seafloor for a cryptic animal."""

    NONE = 0
    CORNERS = 1  # the view's corners are not the animal
    BOX = 2  # the animal is about half as wide as the view


class Question(NamedTuple):
    """One prompt in one view."""

    prompt: tuple[float, ...]  # x, y of a click, or x1, y1, x2, y2 of a box
    zoom: int
    size: int = SIZE  # px of model input


class Candidate(NamedTuple):
    """An outline, and what else the model says about it."""

    outline: Outline
    hint: int
    hold: float  # from -1 to 1: how firmly the mask holds the click
    contrast: float  # the distance between the mean features inside the outline and around it
    look: np.ndarray  # (channels,) int8: the direction of that difference


def zooms(width: int, height: int) -> range:
    """Every zoom of an image, from the widest: 8 at 640 px and 13 at 4112 px."""
    return range(round(OCTAVE * np.log2(max(width, height, SMALLEST_VIEW) / SMALLEST_VIEW)) + 1)


def zoom_of(share: float, width: int, height: int) -> int:
    """The zoom whose views are nearest to this share of the image's longer side."""
    return int(np.clip(round(-OCTAVE * np.log2(share)), 0, zooms(width, height)[-1]))


def window_of(question: Question, width: int, height: int) -> Window:
    """The question's view. Views lie on a grid of a quarter of their side, so that points close together share one."""
    side = max(width, height) * 2 ** (-question.zoom / OCTAVE)
    centre = np.reshape(question.prompt, (-1, 2)).mean(0)
    return Window.around(np.rint(centre / side * 4) * side / 4, side, width, height)


def ask(
    backend: Backend, image: np.ndarray, questions: Sequence[Question]
) -> Iterator[dict[Question, list[Candidate]]]:
    """Yield the candidates for questions about a BGR image, a batch of views at a time. A full GPU halves the batch."""
    from torch import OutOfMemoryError

    views: dict[int, dict[Window, list[Question]]] = defaultdict(lambda: defaultdict(list))
    for question in questions:
        views[question.size][window_of(question, *image.shape[1::-1])].append(question)
    for size, by_window in views.items():
        waiting = list(by_window.items())
        while waiting:
            batch = dict(waiting[: backend.batch])
            try:
                answers = _answer(backend, image, batch, size)
            except OutOfMemoryError:
                if backend.batch == 1:
                    raise
                backend.batch //= 2
            else:
                del waiting[: len(batch)]
                yield answers


def _answer(
    backend: Backend, image: np.ndarray, by_window: Mapping[Window, Sequence[Question]], size: int
) -> dict[Question, list[Candidate]]:
    """The candidates for one batch of views. Those for a click that spill out of their view are left out."""
    windows = list(by_window)
    embedding = backend.embed([window.crop(image) for window in windows], size)
    features = backend.features(embedding)
    asked = [(view, question) for view, window in enumerate(windows) for question in by_window[window]]
    answers: dict[Question, list[Candidate]] = {question: [] for _, question in asked}
    for (view, question), hint, logits, scores in _masks(backend, embedding, windows, asked):
        window = windows[view]
        place = window.fractions(question.prompt)
        click = place[0] if len(place) == 1 else None
        for mask, score in zip(logits, scores.tolist(), strict=True):
            outline = window.outline(mask, round(score, 3), click, image.shape[1::-1])
            if outline and (click is None or not outline.spills):
                answers[question].append(describe(outline, hint, mask, place.mean(0), window, features[view]))
    return answers


def _masks(
    backend: Backend, embedding: Embedding, windows: Sequence[Window], asked: Sequence[tuple[int, Question]]
) -> Iterator[tuple[tuple[int, Question], Hint, np.ndarray, np.ndarray]]:
    """Yield each (view, question) with a hint, its (m, h, h) mask logits and their (m,) scores.

    Hints are sized for a view of the animal, so a model that only sees whole images gets none.
    """
    clicks, boxes = ([pair for pair in asked if len(pair[1].prompt) == count] for count in (2, 4))
    hints = list(Hint) if backend.resizable else [Hint.NONE]
    for pairs, hint in [*((clicks, hint) for hint in hints), (boxes, Hint.NONE)]:
        for start in range(0, len(pairs), backend.batch):
            batch = pairs[start : start + backend.batch]
            places = np.stack([windows[view].fractions(question.prompt) for view, question in batch])
            answers = backend.predict(embedding, [view for view, _ in batch], *_prompts(places, hint), pairs is clicks)
            for pair, logits, scores in zip(batch, *answers, strict=True):
                yield pair, hint, logits, scores


def _prompts(places: np.ndarray, hint: Hint) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The model's clicks, their signs and its boxes, for (n, 1, 2) clicks or the (n, 2, 2) corners of boxes."""
    clicks = places
    boxes: np.ndarray | None = None
    if places.shape[1] == 2:
        clicks, boxes = places[:, :0], places.reshape(-1, 4)
    elif hint == Hint.CORNERS:
        clicks = np.concatenate([places, np.broadcast_to(CORNERS, (len(places), 4, 2))], axis=1)
    elif hint == Hint.BOX:
        boxes = np.hstack([places[:, 0] - 0.25, places[:, 0] + 0.25]).clip(0, 1)
    return clicks, np.broadcast_to(np.arange(clicks.shape[1]) == 0, clicks.shape[:2]), boxes


def describe(
    outline: Outline, hint: int, logits: np.ndarray, click: np.ndarray, window: Window, features: np.ndarray
) -> Candidate:
    """The candidate for an outline, from its window's (h, h) `logits` and (h/4, h/4, channels) `features`."""
    side = len(logits)
    corners = np.rint(window.fractions(outline.polygon) * side - 0.5).astype(np.int32)
    inside = cv2.fillPoly(np.zeros((side, side), np.float32), [corners], (1,))
    around = cv2.dilate(inside, SURROUNDINGS) - inside
    weights = inside / max(inside.sum(), 1) - around / max(around.sum(), 1)
    look = 16 * np.tensordot(cv2.resize(weights, features.shape[:2], interpolation=cv2.INTER_AREA), features)
    x, y = (click * side).astype(int).clip(0, side - 1)
    return Candidate(
        outline._replace(polygon=outline.polygon.round(2)),
        int(hint),
        round(float(np.tanh(logits[y, x] / 3)), 3),
        round(float(np.linalg.norm(look)), 3),
        np.rint(look * 127 / max(np.abs(look).max(), 1e-6)).astype(np.int8),
    )
