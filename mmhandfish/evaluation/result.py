"""The result of an evaluation, and its wording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tabulate import tabulate

from mmhandfish.evaluation.effort import Effort, Projection
from mmhandfish.evaluation.metrics import OperatingPoint, Scores

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Evaluation:
    """Measures are in percent. Those that need a threshold use `threshold`."""

    ap50: float
    ap: float
    frames_found: float  # frames with an animal that are flagged when 5% of the empty frames are
    threshold: float
    suggested_threshold: float | None  # best F1; None if no detection is right
    precision: float  # over all classes' boxes together
    recall: float
    frames: int
    empty_frames: int
    overall: Scores
    classes: list[Scores]
    groups: list[Scores]
    sweep: list[OperatingPoint]
    effort: list[Effort]
    projection: Projection | None
    unscanned: list[str]  # frames of the truth that the detections do not cover
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"format_version": FORMAT_VERSION}

    def summary(self, *, sweep: bool = False) -> str:
        origin = "suggested: best F1 here" if self.threshold == self.suggested_threshold else "not tuned"
        parts = [
            f"AP50          {self.ap50:5.1f}\n"
            f"COCO AP       {self.ap:5.1f}\n"
            f"Frames found  {self.frames_found:5.1f}  (% of occupied frames, when 5% of empty ones are flagged)\n"
            f"Precision     {self.precision:5.1f}  at threshold {_floor(self.threshold)} ({origin})\n"
            f"Recall        {self.recall:5.1f}\n"
            f"{self.overall.animals:,} animals in {self.frames:,} frames, of which {self.empty_frames:,} are empty",
            _scores_table("Class", self.classes + [self.overall] * (len(self.classes) > 1)),
        ]
        if self.groups:
            parts.append(_scores_table("Group", self.groups))
        if sweep:
            rows = [(f"{p.threshold:.2f}", p.detections, p.precision, p.recall, p.f1) for p in self.sweep]
            parts.append(_table(("Threshold", "Detections", "Precision", "Recall", "F1"), rows))
        parts.append(self._review())
        return "\n\n".join(parts)

    def _review(self) -> str:
        survey = self.projection
        rows = [
            (f"{e.target}%", _floor(e.threshold) if e.threshold else "not reached", e.frames, e.survey_frames)
            for e in self.effort
        ]
        headings = ["To find", "Threshold", "Frames to look at"]
        if survey is None:
            return _table(headings, [row[:3] for row in rows])
        return (
            f"{_table([*headings, f'In a survey of {survey.frames:,}'], rows)}\n\n"
            f"If {survey.occupied:,} of a survey's {survey.frames:,} frames hold an animal, expect "
            f"{survey.expected:.1f} of them in the top {survey.top} (95% interval {survey.low} to {survey.high})."
        )


def _floor(threshold: float) -> str:
    """Rounded down, so that typing it back in keeps the same detections."""
    return f"{threshold:.6f}"[:-3]


def _scores_table(heading: str, scores: Sequence[Scores]) -> str:
    rows = [(s.name, s.animals, s.ap50, s.ap, s.precision, s.recall, s.presence_ap, s.pixel_accuracy) for s in scores]
    return _table((heading, "Animals", "AP50", "AP", "Precision", "Recall", "Presence AP", "Pixel accuracy"), rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def text(cell: object) -> str:
        return "-" if cell is None else format(cell, {float: ".1f", int: ","}.get(type(cell), ""))

    cells = [[text(cell) for cell in row] for row in rows]
    return tabulate(cells, headings, disable_numparse=True, colalign=["left"] + ["right"] * (len(headings) - 1))
