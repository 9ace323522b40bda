"""Which views each annotation gets, and the outline that comes of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.labelling.answers import Answers, UnreadableImage
from mmhandfish.labelling.candidates import OCTAVE, Candidate, Question, zoom_of, zooms
from mmhandfish.labelling.outlines import Outline, rectangle
from mmhandfish.labelling.quality import POOR_QUALITY, Choice, choose_for_point, choose_in_box
from mmhandfish.labelling.selection import Evidence, Habits, gather, learn_habits
from mmhandfish.utils.names import frame_order
from mmhandfish.utils.progress import progress

EFFORTS = "auto", "fast", "thorough"
CAREFUL_POINTS = 500  # the most that "auto" treats with care
RARE_POINTS = 100  # in a larger file, the most that a rare class has
CAREFUL_SCOUTS, FAST_SCOUTS = 200, 16  # points of a class from which its habits are learnt
CONTEXT = 2.8  # a view's side over the animal's: where the model does best
FAST_SIZE = 128  # px of model input for a fast look: two such views do as well as two of 224 px, and better than one
UNKNOWN_SHARE = 0.05  # of the image's longer side: the square for a point, if its whole class gave no outline


def careful_classes(counts: Mapping[str, int], effort: str) -> set[str]:
    """The classes whose every point is seen at every scale, given each one's number of points."""
    if effort != "auto":
        return set(counts) if effort == "thorough" else set()
    rarest = pd.Series(counts, dtype=int).sort_values(kind="stable")
    if rarest.sum() > CAREFUL_POINTS:
        rarest = rarest[(rarest <= RARE_POINTS) & (rarest.cumsum() <= CAREFUL_POINTS)]
    return set(rarest.index)


class Task(NamedTuple):
    """A point or box that needs an outline."""

    row: int  # its position in `Annotations.rows`
    image: str
    size: tuple[int, int]  # the image's width and height
    label: str
    prompt: tuple[float, ...]  # as in `Question`

    @property
    def is_box(self) -> bool:
        return len(self.prompt) == 4


class Outliner:
    """Outlines the rows that have none. `unreadable` collects the images that could not be decoded, and why.

    It learns each class's habits from some of its points, the scouts, and then goes through the images one by one.
    """

    def __init__(self, annotations: Annotations, answers: Answers, effort: str) -> None:
        self.answers, self.effort, self.aimed = answers, effort, not annotations.sampled
        self.unreadable: dict[str, str] = {}
        rows = annotations.rows
        self.points, self.labels = rows[["x", "y"]].to_numpy(float), rows["label"].to_numpy(object)
        self.rows_of = rows.groupby("image").indices
        frames = annotations.frames.loc[rows["image"], ["width", "height"]].to_numpy(int).tolist()
        self.tasks: list[Task] = []
        table = zip(rows["image"], frames, rows[BOX].to_numpy(float), rows["outline"], strict=True)
        for row, (image, (width, height), box, outline) in enumerate(table):
            if outline is None:
                prompt = tuple((self.points[row] if np.isnan(box).any() else box).round(2).tolist())
                self.tasks.append(Task(row, image, (width, height), self.labels[row], prompt))

        classes = _grouped((task for task in self.tasks if not task.is_box), "label")
        self.careful = careful_classes({label: len(tasks) for label, tasks in classes.items()}, effort)
        self.scouts: set[Task] = set()
        for label, tasks in classes.items():
            most = min(len(tasks), CAREFUL_SCOUTS if label in self.careful else FAST_SCOUTS)
            self.scouts |= {tasks[number * len(tasks) // most] for number in range(most)}

    def expected_views(self) -> float:
        """About how many views are still to be seen. A fast look costs one; an image with any answers is done."""
        views = 0.0
        for image, tasks in _grouped(self.tasks, "image").items():
            try:
                if self.answers.journal(image).exists():
                    continue
            except UnreadableImage:
                continue
            for task in tasks:
                views += len(self._scales(task)) if self._is_searched(task) else 1
        return views

    def scouted(self) -> dict[str, dict[Task, Evidence]]:
        """For each class of points, the evidence of those scouts that have any."""
        found: dict[str, dict[Task, Evidence]] = {task.label: {} for task in self.scouts}
        for task, evidence in self._by_image("Outlining", sorted(self.scouts), self._scout):
            if evidence:
                found[task.label][task] = evidence
        return found

    def choices(self) -> Iterator[tuple[Task, Choice]]:
        """Yield the result for each row that had no outline."""
        habits = {label: learn_habits([*found.values()], self.aimed) for label, found in self.scouted().items()}
        yield from self._by_image("Choosing outlines", self.tasks, partial(self._choose, habits))

    def _by_image[Result](
        self, description: str, tasks: Sequence[Task], work: Callable[[Sequence[Task]], Mapping[Task, Result]]
    ) -> Iterator[tuple[Task, Result]]:
        """Yield what `work` makes of each image's tasks. A video's frames come in order, as it is decoded."""
        if not tasks:
            return
        by_image = _grouped(tasks, "image")
        with progress(description, len(tasks)) as advance:
            for image in sorted(by_image, key=frame_order):
                try:
                    yield from work(by_image[image]).items()
                except UnreadableImage as error:
                    self.unreadable[image] = str(error)
                advance(len(by_image[image]))

    def _scout(self, tasks: Sequence[Task]) -> dict[Task, Evidence | None]:
        found = self._ask({task: self._scales(task) for task in tasks})
        return {task: self._gather(task, found[task]) for task in tasks}

    def _choose(self, habits: Mapping[str, Habits], tasks: Sequence[Task]) -> dict[Task, Choice]:
        """Choose for the tasks of one image. A fast look that fails gets every scale after all."""
        plan = {task: self._first_views(task, habits) for task in tasks}
        choices = {task: self._choice(task, found, habits) for task, found in self._ask(plan).items()}
        failed = POOR_QUALITY if self.aimed else 0  # random points on sand have no good outline at any scale
        again = {
            task: [*plan[task], *self._scales(task)]
            for task, choice in choices.items()
            if choice.quality <= failed and not task.is_box and not self._is_searched(task)
        }
        return choices | {task: self._choice(task, found, habits) for task, found in self._ask(again).items()}

    def _is_searched(self, task: Task) -> bool:
        """Whether it is a point that is seen at every scale."""
        return task in self.scouts or (task.label in self.careful and not task.is_box)

    def _scales(self, task: Task) -> list[Question]:
        """Views that cover every size of animal."""
        return [
            Question(task.prompt, zoom) for zoom in zooms(*task.size)[:: 1 if self.effort == "thorough" else OCTAVE]
        ]

    def _first_views(self, task: Task, habits: Mapping[str, Habits]) -> list[Question]:
        """For a box, one view. For a fast look, two around its class's usual size, and more if sizes vary widely."""
        if task.is_box:
            x1, y1, x2, y2 = task.prompt
            return [Question(task.prompt, zoom_of(2 * max(x2 - x1, y2 - y1, 1) / max(task.size), *task.size))]
        usual = habits[task.label]
        if self._is_searched(task) or np.isinf(usual.size_spread):
            return self._scales(task)
        count = max(2, round(3.2 * usual.size_spread))
        shares = CONTEXT * np.exp(usual.size) * 2 ** (np.arange(count) - (count - 1) / 2)
        return [Question(task.prompt, zoom, FAST_SIZE) for zoom in sorted({zoom_of(s, *task.size) for s in shares})]

    def _ask(self, plan: Mapping[Task, Sequence[Question]]) -> dict[Task, list[Candidate]]:
        """The candidates from these views for each of one image's tasks."""
        if not plan:
            return {}
        if not self.answers.backend.resizable:  # every view would cost as much as the whole image
            plan = {task: [Question(task.prompt, 0)] for task in plan}
        answers = self.answers.get(next(iter(plan)).image, [question for some in plan.values() for question in some])
        return {task: [one for question in some for one in answers[question]] for task, some in plan.items()}

    def _gather(self, task: Task, found: Sequence[Candidate]) -> Evidence | None:
        near = self.rows_of[task.image]
        # Random points of one label often share an animal. Aimed ones are each on their own, unless they coincide.
        others = near if self.aimed else near[self.labels[near] != task.label]
        points = self.points[others]
        return gather(found, np.array(task.prompt), points[(points != self.points[task.row]).any(1)], task.size)

    def _choice(self, task: Task, found: Sequence[Candidate], habits: Mapping[str, Habits]) -> Choice:
        if task.is_box:
            return choose_in_box([candidate.outline for candidate in found], np.array(task.prompt))
        usual = habits[task.label]
        if evidence := self._gather(task, found):
            return choose_for_point(evidence, usual)
        side = max(task.size) * (UNKNOWN_SHARE if np.isinf(usual.size_spread) else np.exp(usual.size))
        return Choice(Outline(rectangle(np.tile(task.prompt, 2) + np.array([-1, -1, 1, 1]) * side / 2), 0), 0)


def _grouped(tasks: Iterable[Task], field: str) -> dict[str, list[Task]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[getattr(task, field)].append(task)
    return groups
