"""What a reviewed scan teaches. Nothing here needs torch or a server."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.frames import SIZE, with_columns
from mmhandfish.annotations.load import ROWS
from mmhandfish.annotations.model import BOX, POSITION
from mmhandfish.review.scans import Mark, ScanReview
from mmhandfish.utils.errors import InputError


def reviewed_sets(scan: Path, images: Path | None = None) -> tuple[Annotations, Annotations]:
    """The positives and the hard negatives of a reviewed scan. `images` replaces the scanned folder if it has moved.

    The first set holds the confirmed and added animals: boxes where known, else bare points. The second holds the
    rejected boxes, with their scores, in frames that have no confirmed, added or unsure animal. Each lists only the
    frames of its rows, and neither is `exhaustive`, since nobody vouched for the rest of a frame.
    """
    review = ScanReview(scan, images)
    decided = review.decided()
    if not decided:
        raise InputError(f"{scan}: nothing has been reviewed yet: run `mmhandfish review` on it")
    occupied = {mark.image for mark in decided if mark.verdict != "no"}
    # An added animal that was then rejected is a slip of the hand, not a mistake of the detector.
    rejected = [mark for mark in decided if mark.image not in occupied and mark.score is not None]
    return confirmed_set(review), _annotations(review, rejected)


def confirmed_set(review: ScanReview) -> Annotations:
    """The confirmed and added animals. They have no score: a person has seen them."""
    return _annotations(review, [mark._replace(score=None) for mark in review.animals()])


def _annotations(review: ScanReview, marks: Sequence[Mark]) -> Annotations:
    rows = [
        {"row": number, "point_id": number, "image": mark.image, "label": mark.label, "score": mark.score}
        | dict(zip("xy", mark.point, strict=True))
        | (dict(zip(BOX, mark.place, strict=True)) if len(mark.place) == 4 else {})
        for number, mark in enumerate(marks, 1)
    ]
    names = sorted({mark.image for mark in marks})
    frames = pd.DataFrame(
        [{"image": name, **review.frame(name)} for name in names], columns=["image", *SIZE, "lat", "lon"]
    )
    frames = frames.astype({"lat": float, "lon": float}).set_index("image").reindex(columns=[*SIZE, *POSITION])
    return Annotations(
        review.path,
        "review",
        review.images,
        with_columns(
            pd.DataFrame(rows).reindex(columns=ROWS).astype({"score": float}).drop(columns="lineage"), ROWS, review.path
        ),
        frames.astype(dict.fromkeys(SIZE, "Int64")).assign(extra=None),
        pd.DataFrame({"row": [], "reason": []}),
        list(dict.fromkeys([*review.classes, *(mark.label for mark in marks)])),
        exhaustive=False,
    )
