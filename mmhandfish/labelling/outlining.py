"""Which views each annotation gets, and the outline that comes of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.model import BOX
from mmhandfish.labelling.candidates import (
    FULL_VIEW,
    OCTAVE,
    Candidates,
    Question,
    UnreadableImage,
    Zoom,
    zoom_of,
    zooms,
)
from mmhandfish.labelling.outlines import Outline, rectangle
from mmhandfish.labelling.quality import best_for_point, quality_in_box
from mmhandfish.labelling.selection import Evidence, Habits, learn_habits, weigh
from mmhandfish.utils.progress import progress

EFFORTS = "auto", "fast", "thorough"
THOROUGH_POINTS = 500  # the most that "auto" treats thoroughly
RARE_POINTS = 100  # in a larger file, the most that a rare class has
SCOUTS = 24  # points of a common class that are seen at every scale, to learn its size
CONTEXT = 2.5  # a view's side over the animal's: where the model does best
UNKNOWN_SHARE = 0.05  # of the image's longer side: the square for a point, if its whole class gave no outline


def thorough_classes(counts: Mapping[str, int], effort: str) -> set[str]:
    """The classes that get every view, given each one's number of points."""
    if effort != "auto":
        return set(counts) if effort == "thorough" else set()
    rarest = pd.Series(counts, dtype=int).sort_values(kind="stable")
    if rarest.sum() > THOROUGH_POINTS:
        rarest = rarest[(rarest <= RARE_POINTS) & (rarest.cumsum() <= THOROUGH_POINTS)]
    return set(rarest.index)


@dataclass
class Task:
    """A point or box that needs an outline."""

    index: int  # in `Annotations.rows`
    image: str
    size: tuple[int, int]  # the image's width and height
    label: str
    prompt: tuple[float, ...]  # as in `Question`
    answers: dict[Zoom, list[Outline]] = field(default_factory=dict)


class Outliner:
    """Outlines the rows that have none. `unreadable` collects the images that could not be decoded, and why.

    A `second` model also answers for the points that are treated thoroughly.
    """

    def __init__(
        self, annotations: Annotations, candidates: Candidates, second: Candidates | None, effort: str
    ) -> None:
        self.candidates, self.second, self.effort, self.aimed = candidates, second, effort, annotations.exhaustive
        self.unreadable: dict[str, str] = {}
        rows = annotations.rows
        self.points, self.labels = rows[["x", "y"]].to_numpy(float), rows["label"].to_numpy(object)
        self.rows_of = rows.groupby("image").indices
        frames = annotations.frames.loc[rows["image"], ["width", "height"]].to_numpy(int).tolist()
        self.classes: dict[str, list[Task]] = defaultdict(list)
        self.boxes: list[Task] = []
        table = zip(rows["image"], frames, rows[BOX].to_numpy(float), rows["outline"], strict=True)
        for index, (image, (width, height), box, outline) in enumerate(table):
            if outline is None:
                label, bare = self.labels[index], np.isnan(box).any()
                prompt = tuple((self.points[index] if bare else box).round(2).tolist())
                (self.classes[label] if bare else self.boxes).append(Task(index, image, (width, height), label, prompt))

    def outlines(self) -> Iterator[tuple[int, Outline, float]]:
        """Yield each row's position, outline and quality."""
        self._search()
        for tasks in self.classes.values():
            evidence = [self._weigh(task) for task in tasks]
            habits = learn_habits([found for found in evidence if found], self.aimed)
            share = np.exp(habits.size) if any(evidence) else UNKNOWN_SHARE
            for task, found in zip(tasks, evidence, strict=True):
                if found:
                    yield task.index, *best_for_point(found, habits)
                else:
                    corners = task.prompt + np.array([[-0.5], [0.5]]) * share * max(task.size)
                    yield task.index, Outline(rectangle(corners.ravel()), 0), 0
        for task in self.boxes:
            box = np.array(task.prompt)
            found_in_box = [outline for outlines in task.answers.values() for outline in outlines]
            inside = [outline._replace(polygon=outline.polygon.clip(box[:2], box[2:])) for outline in found_in_box]
            best = max([Outline(rectangle(box), 0), *inside], key=lambda outline: quality_in_box(outline, box))
            yield task.index, best, quality_in_box(best, box)

    def _search(self) -> None:
        everything = [*self.boxes, *chain(*self.classes.values())]
        if everything and not self.candidates.backend.resizable:  # every view would cost as much as the whole image
            self._ask("Outlining", [(task, [FULL_VIEW]) for task in everything])
            return

        thorough = thorough_classes({label: len(tasks) for label, tasks in self.classes.items()}, self.effort)
        common = [tasks for label, tasks in self.classes.items() if label not in thorough]
        scouts = [tasks[:: -(-len(tasks) // SCOUTS)] for tasks in common]
        self._ask("Measuring each class", [(task, zooms(*task.size)[::OCTAVE]) for some in scouts for task in some])

        plan: list[tuple[Task, Sequence[Zoom]]] = [(task, _zooms_for_box(task)) for task in self.boxes]
        rare = [task for label in sorted(thorough) for task in self.classes[label]]
        plan += [(task, [FULL_VIEW, *zooms(*task.size)]) for task in rare]
        for tasks, some in zip(common, scouts, strict=True):
            habits = learn_habits([found for task in some if (found := self._weigh(task))], self.aimed)
            plan += [(task, _zooms_for_class(task, habits)) for task in tasks]
        self._ask("Outlining", plan)
        if self.second:
            again = [(task, [zoom._replace(second=True) for zoom in zooms(*task.size)]) for task in rare]
            self._ask("Asking a second model", again, self.second)

        unusual = [task for tasks in common for task in tasks if not any(task.answers.values())]
        self._ask("Looking again", [(task, zooms(*task.size)[::OCTAVE]) for task in unusual])

    def _ask(
        self, description: str, plan: Sequence[tuple[Task, Sequence[Zoom]]], model: Candidates | None = None
    ) -> None:
        """Add the answers at these zooms to each task, an image at a time."""
        if not plan:
            return
        by_image: dict[str, list[tuple[Task, Question]]] = defaultdict(list)
        for task, wanted in plan:
            by_image[task.image] += [(task, Question(task.prompt, zoom)) for zoom in wanted]
        with progress(description, sum(len({question for _, question in asked}) for asked in by_image.values())) as add:
            for image, asked in by_image.items():
                try:
                    answers = (model or self.candidates).answers(image, [question for _, question in asked], add)
                except UnreadableImage as error:
                    self.unreadable[image] = str(error)
                    continue
                for task, question in asked:
                    task.answers[question.zoom] = answers[question]

    def _weigh(self, task: Task) -> Evidence | None:
        near = self.rows_of[task.image]
        # Random points of one label often share an animal. Aimed ones are each on their own.
        others = near[near != task.index] if self.aimed else near[self.labels[near] != task.label]
        return weigh(task.answers, np.array(task.prompt), self.points[others], max(task.size))


def _zooms_for_class(task: Task, habits: Habits) -> list[Zoom]:
    """Two views around the class's usual size, and more if its sizes vary widely."""
    if np.isinf(habits.size_spread):
        return zooms(*task.size)[::OCTAVE]
    count = max(2, round(3.5 * habits.size_spread))
    shares = CONTEXT * np.exp(habits.size) * 2 ** (0.75 * (np.arange(count) - (count - 1) / 2))
    return [zoom_of(share, *task.size) for share in shares]


def _zooms_for_box(task: Task) -> list[Zoom]:
    x1, y1, x2, y2 = task.prompt
    return [zoom_of(2 * max(x2 - x1, y2 - y1, 1) / max(task.size), *task.size)]
