"""A conversion's review in its own words: outlines that are accepted, corrected or rejected."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mmhandfish.review.coco_records import verdict_word
from mmhandfish.review.files import FileReview
from mmhandfish.review.marks import Mark, Place
from mmhandfish.utils.errors import InputError


class Item(NamedTuple):
    """One annotation."""

    key: str
    image: str
    label: str
    point: tuple[float, float]  # x, y, for which the outline was made
    place: Place
    quality: float | None  # the model's, so that the list keeps its order during a review
    verdict: str | None


class ConversionReview:
    """The review of a COCO file from `convert`. `editor` can do the rest of what the page does.

    Example:
        review = ConversionReview("novel.json")
        worst, *others = review.items()
        review.correct(worst, (410, 220, 520, 300))
        review.decide(others[0], "rejected")
    """

    def __init__(self, path: str | Path, images: str | Path | None = None) -> None:
        self.editor = FileReview(path, images)

    def _item(self, mark: Mark) -> Item:
        point = self.editor.source_point(mark)
        return Item(mark.key, mark.image, mark.label, point, mark.place, mark.quality, verdict_word(mark))

    def items(self) -> list[Item]:
        """Worst first."""
        return [self._item(mark) for mark in self.editor.annotations()]

    def decide(self, item: Item, verdict: Literal["accepted", "rejected"]) -> None:
        """Accept the outline as it is now, or keep it out of training."""
        if verdict not in ("accepted", "rejected"):
            raise InputError(f"unknown verdict {verdict!r}: choose accepted or rejected")
        self.editor.decide([self.editor.find(item.key)], "yes" if verdict == "accepted" else "no")

    def correct(self, item: Item, box: Sequence[float], outline: Sequence[float] | None = None) -> None:
        """Give an annotation the box x1, y1, x2, y2 and the polygon x, y, x, y, …."""
        self.editor.reshape(self.editor.find(item.key), box, [outline] if outline else [])

    def undo(self) -> Item | None:
        """Take back the last decision, and return the annotation that it was about."""
        return next(map(self._item, self.editor.undo()), None)
