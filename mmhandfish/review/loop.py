"""What a review teaches. Nothing here needs torch or a server."""

from collections.abc import Sequence
from pathlib import Path

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.review.editing import Review
from mmhandfish.review.marks import Mark
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError


def reviewed_sets(scan: str | Path, images: str | Path | None = None) -> tuple[Annotations, Annotations]:
    """The positives and the hard negatives of a reviewed scan. `images` replaces the scanned folder if it has moved.

    The first set holds the confirmed and added animals: boxes where known, else bare points. It also lists the frames
    that were searched in full and left no doubt, which alone are `finished`. The second set is `hard_negatives`.
    """
    review = ScanReview(scan, images)
    if not review.decided() and not review.finished():
        raise InputError(f"{scan}: nothing has been reviewed yet: run `mmhandfish review` on it")
    searched = set(review.finished()) - {mark.image for mark in review.decided("unsure")}
    return as_annotations(review, review.animals(), searched), hard_negatives(review)


def hard_negatives(review: Review) -> Annotations:
    """The rejected detections, with their scores, in frames that have no confirmed, added or unsure animal.

    Of a track only the best box is taken. An added animal that was then rejected is a slip of the hand, not a mistake
    of the detector.
    """
    rejected = [mark for mark in review.listed("no") if mark.score is not None]
    alone = [mark for mark in rejected if all(other.verdict == "no" for other in review.marked(mark.image))]
    return as_annotations(review, alone)


def as_annotations(review: Review, marks: Sequence[Mark], finished: set[str] | None = None) -> Annotations:
    """The marks in their frames, and the `finished` frames. A confirmed animal has no score: a person has seen it."""
    rows = [
        {"image": mark.image, "label": mark.label, "outline": mark.outline or None}
        | {"score": None if mark.verdict == "yes" else mark.score}
        | dict(zip("xy", mark.point, strict=True))
        | (dict(zip(BOX, mark.box, strict=True)) if mark.box else {})
        for mark in marks
    ]
    names = sorted({mark.image for mark in marks} | (finished or set()))
    sizes = [review.frames.size(name) for name in names]
    frames = review.frames.table.loc[names].assign(
        image=names,
        width=[width for width, _ in sizes],
        height=[height for _, height in sizes],
        finished=[name in (finished or ()) for name in names],
    )
    return Annotations.from_rows(
        rows, frames, source=review.path, images=review.images, classes=review.classes, finished=False
    )
