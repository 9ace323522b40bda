"""The result of an evaluation, and its wording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mmhandfish.evaluation.effort import Effort, Projection
from mmhandfish.evaluation.metrics import OperatingPoint, Scores, SizeRecall
from mmhandfish.utils.wording import shown, text_table

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Evaluation:
    """Measures are in percent, and None where they are undefined. Those that need a threshold use `threshold`."""

    ap50: float
    ap: float | None
    centre_ap: float  # over all classes' detections together
    frames_found: float | None  # frames with an animal that are flagged when 5% of the empty frames are
    threshold: float
    suggested_threshold: float | None  # best F1; None if no detection is right
    precision: float | None  # over all classes' boxes together
    recall: float
    boxed: float  # animals that a detection of any score finds at IoU 0.5
    centred: float  # animals that the centre of a detection of any score finds
    frames: int
    empty_frames: int
    overall: Scores
    classes: list[Scores]
    groups: list[Scores]
    sizes: list[SizeRecall]
    sweep: list[OperatingPoint]
    effort: list[Effort]
    projection: Projection | None
    unscanned: list[str]  # frames of the truth that the detections do not cover
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"format_version": FORMAT_VERSION}

    def summary(self, *, sweep: bool = False) -> str:
        origin = "suggested: best F1 here" if self.threshold == self.suggested_threshold else "not tuned"
        flagged = (
            "% of occupied frames, when 5% of empty ones are flagged" if self.empty_frames else "no frame is empty"
        )
        measures = [
            ("AP50", self.ap50, ""),
            ("COCO AP", self.ap, "(the truth has bare points)" if self.ap is None else ""),
            ("Centre AP", self.centre_ap, "(a detection need only lie on the animal)"),
            ("Frames found", self.frames_found, f"({flagged})"),
            ("Precision", self.precision, f"at threshold {_floor(self.threshold)} ({origin})"),
            ("Recall", self.recall, ""),
            ("With a box", self.boxed, f"(% of animals, at any score; {self.centred:.1f} have a detection on them)"),
        ]
        lines = [f"{name:<13}{shown(value):>9}  {remark}".rstrip() for name, value, remark in measures]
        lines.append(
            f"{self.overall.animals:,} animals in {self.frames:,} frames, of which {self.empty_frames:,} are empty"
        )
        classes = [*self.classes, self.overall] if len(self.classes) > 1 else self.classes
        parts = ["\n".join(lines), _scores_table("Class", classes)]
        if self.sizes:
            parts.append(_sizes_table(self.sizes))
        if self.groups:
            parts.append(_scores_table("Group", self.groups))
        if sweep:
            rows = [(f"{p.threshold:.2f}", p.detections, p.precision, p.recall, p.f1) for p in self.sweep]
            parts.append(text_table(("Threshold", "Detections", "Precision", "Recall", "F1"), rows))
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
            return text_table(headings, [row[:3] for row in rows])
        return (
            f"{text_table([*headings, f'In a survey of {survey.frames:,}'], rows)}\n\n"
            f"If {survey.occupied:,} of a survey's {survey.frames:,} frames hold an animal, expect "
            f"{survey.expected:.1f} of them in the top {survey.top} (95% interval {survey.low} to {survey.high})."
        )


def _floor(threshold: float) -> str:
    """Rounded down, so that typing it back in keeps the same detections."""
    return f"{threshold:.6f}"[:-3]


def _scores_table(heading: str, scores: Sequence[Scores]) -> str:
    return text_table(
        (heading, "Animals", "AP50", "AP", "Centre AP", "Precision", "Recall", "Presence AP", "Pixel accuracy"),
        [
            (s.name, s.animals, s.ap50, s.ap, s.centre_ap, s.precision, s.recall, s.presence_ap, s.pixel_accuracy)
            for s in scores
        ],
    )


def _sizes_table(sizes: Sequence[SizeRecall]) -> str:
    return text_table(
        ("Size (px)", "Animals", "Recall", "With a box", "With a detection on it"),
        [
            (f"{s.over} to {s.up_to}" if s.up_to else f"over {s.over}", s.animals, s.recall, s.boxed, s.centred)
            for s in sizes
        ],
    )
