"""The model's answers for a point at each zoom. They are kept on disk, so no work is ever done twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mmhandfish.labelling.outlines import Outline
from mmhandfish.labelling.views import SIZE, View, Window
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json
from mmhandfish.utils.images import read_image

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

VERSION = 1  # of the answers: a change to the views or their storage needs a new one
OCTAVE = 4  # zoom levels that halve a view's side
SMALLEST_VIEW = 56  # px


class UnreadableImage(InputError):
    """One image's fault, which need not stop the others."""


class Zoom(NamedTuple):
    """How close a view is, and how finely the model sees it."""

    level: int  # 0 is the whole image
    size: int = SIZE  # px of model input
    second: bool = False  # whether it is the second model that looks

    def side(self, image_side: int) -> float:
        return image_side / 2 ** (self.level / OCTAVE)


FULL_VIEW = Zoom(0, 1024)  # the whole image as the model was trained to see it


class Question(NamedTuple):
    """One prompt in one view."""

    prompt: tuple[float, ...]  # x, y of a click, or x1, y1, x2, y2 of a box
    zoom: Zoom


def zooms(width: int, height: int) -> list[Zoom]:
    """Every level of an image, from the widest: 15 at 640 px and 26 at 4112 px."""
    closest = round(OCTAVE * np.log2(max(width, height, SMALLEST_VIEW) / SMALLEST_VIEW))
    return [Zoom(level) for level in range(closest + 1)]


def zoom_of(share: float, width: int, height: int) -> Zoom:
    """The level whose views are nearest to this share of the image's longer side."""
    return min(Zoom(max(0, round(-OCTAVE * np.log2(share)))), zooms(width, height)[-1])


def window_of(question: Question, width: int, height: int) -> Window:
    """Windows lie on a grid of a quarter of their side, so that points close together share one."""
    side = question.zoom.side(max(width, height))
    centre = np.reshape(question.prompt, (-1, 2)).mean(0)
    return Window.around(np.rint(centre / side * 4) * side / 4, side, width, height)


def stamp(path: Path) -> list[tuple[str, int, int]]:
    """Changes when a file, or a file in a folder, is replaced."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


class Candidates:
    """Asks `model` about the files under `images`, and keeps one file of answers per image in `cache`."""

    def __init__(self, model: str, images: Path, cache: Path) -> None:
        self.model, self.images, self.cache = model, images, cache
        self.settings = [VERSION, model, stamp(Path(model))]

    @cached_property
    def backend(self) -> "Backend":
        from mmhandfish.labelling.backends import load_backend

        return load_backend(self.model)

    def answers(
        self, name: str, questions: Iterable[Question], advance: Callable[[int], None] = lambda _: None
    ) -> dict[Question, list[Outline]]:
        """The outlines for each question about one image, without those that spill out of their view."""
        keys = {question: " ".join(map(str, (*question.prompt, *question.zoom[:2]))) for question in questions}
        file = self.cache / f"{fingerprint(name)}.json"
        settings = fingerprint([self.settings, stamp(self.images / name)])
        stored = read_json(file) if file.exists() else {}
        known = stored["answers"] if stored.get("settings") == settings else {}
        new = [question for question, key in keys.items() if key not in known]
        advance(len(keys) - len(new))
        if new:
            try:
                image = read_image(self.images / name)
            except InputError as error:
                raise UnreadableImage(error) from None
            views = defaultdict(list)
            for question in new:
                views[window_of(question, *image.shape[1::-1]), question.zoom].append(question)
            try:
                for (window, zoom), asked in views.items():
                    view = View(self.backend, image, window, zoom.size, mirror=zoom.level % 2 == 1)
                    for question in asked:
                        known[keys[question]] = _ask(view, question.prompt)
                        advance(1)
            finally:
                write_json(file, {"settings": settings, "answers": known})
        return {
            question: [Outline(np.reshape(polygon, (-1, 2)), score) for score, polygon in known[key]]
            for question, key in keys.items()
        }


def _ask(view: View, prompt: tuple[float, ...]) -> list[tuple[float, list[float]]]:
    outlines = view.prompt(box=prompt) if len(prompt) == 4 else [o for o in view.prompt([prompt]) if not o.spills]
    return [(round(outline.score, 3), outline.polygon.round(2).ravel().tolist()) for outline in outlines]
