"""A mark on a frame, and when two marks are on one animal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from mmhandfish.labelling.outlines import box_ious
from mmhandfish.utils.errors import InputError

Verdict = Literal["yes", "no", "unsure", "deleted"]
Place = tuple[float, ...]  # x1, y1, x2, y2 of a box, or x, y of a bare point, in the frame's pixels
Polygons = list[list[float]]  # each x, y, x, y, …
SAME_BOX = 0.5  # IoU
SAME_POINT = 4  # px
UNSTORED = ("image", "item", "rank", "version", "quality")


class Original(NamedTuple):
    """A mark as a model, a file or the first click gave it."""

    label: str
    place: Place
    outline: Polygons


@dataclass(frozen=True)
class Mark:
    """A detection, an annotation of a file, or an animal that the reviewer added."""

    image: str
    label: str
    place: Place
    score: float | None = None  # the detector's
    verdict: Verdict | None = None
    rank: int | None = None  # by score, from 0; None if it is not a detection of the present scan
    item: str = ""  # names it within its frame, through every edit
    outline: Polygons = field(default_factory=list, compare=False)
    prompt: dict[str, Any] | None = field(default=None, compare=False)  # the clicks that made the outline
    original: Original | None = field(default=None, compare=False)  # from its first decision on
    quality: float | None = None  # of a conversion's outline
    track: str = ""  # shared by the boxes of one track in a video
    sighting: str = ""  # shared by marks that the reviewer has joined, or split from others
    after_draws: int = 0  # frames that had been drawn for the count when it was confirmed
    reviewer: str = ""
    decided: str = ""  # the time of its first decision, in UTC
    version: int = 0  # of the decision in the log; 0 without one

    @property
    def key(self) -> str:
        """What names it in a review. A new scan changes ids and ranks, and leaves this as it was."""
        return json.dumps([self.image, self.item])

    @property
    def point(self) -> tuple[float, float]:
        """x, y of the centre."""
        return round((self.place[0] + self.place[-2]) / 2, 2), round((self.place[1] + self.place[-1]) / 2, 2)

    @property
    def box(self) -> Place | None:
        return self.place if len(self.place) == 4 else None

    @property
    def reshaped(self) -> bool:
        """Whether its box or outline differs from the original."""
        return self.original is not None and (self.place, self.outline) != self.original[1:]

    @property
    def by_hand(self) -> bool:
        """Whether it is not a detector's own box."""
        return self.score is None or self.reshaped

    def to_value(self) -> dict[str, Any]:
        """What the log stores."""
        return {name: value for name, value in vars(self).items() if name not in UNSTORED}

    @classmethod
    def from_value(cls, image: str, item: str, value: Mapping[str, Any], version: int = 0) -> Mark:
        label, place, outline = value["original"]
        fields = {**value, "place": tuple(value["place"]), "original": Original(label, tuple(place), outline)}
        return cls(image=image, item=item, version=version, **fields)


def detection_item(label: str, place: Sequence[float]) -> str:
    """The `Mark.item` of a detection."""
    return json.dumps([label, *place])


def checked_place(place: Sequence[float], width: int, height: int) -> Place:
    """x, y inside the image, or x1, y1, x2, y2 of the part of a box that is inside it."""
    corners = np.array(place, float)
    if corners.shape in ((2,), (4,)) and np.isfinite(corners).all():
        corners = corners.reshape(-1, 2)
        inside = np.sort(corners.clip(0, (width, height)), axis=0)
        if (inside == corners).all() if len(corners) == 1 else (np.ptp(inside, axis=0) >= 1).all():
            return tuple(inside.round(2).ravel().tolist())
    raise InputError(f"{list(place)} is not a point or a box in an image of {width}×{height} px")


def checked_outline(outline: Iterable[Sequence[float]]) -> Polygons:
    polygons = [list(polygon) for polygon in outline]
    if any(len(polygon) < 6 or len(polygon) % 2 or not np.isfinite(polygon).all() for polygon in polygons):
        raise InputError("an outline is at least three pairs of numbers")
    return polygons


def same_animal(one: Mark, other: Mark) -> bool:
    """Whether two marks of one frame are on one animal.

    Boxes that mostly overlap are, whatever their classes. A mark made by hand may also correct a detection that fits
    badly: it is of that class and on its middle, or fills a good part of it. Where both have an outline, those decide,
    since the boxes of two thin animals that cross are much the same.
    """
    if not one.box and not other.box:
        return bool(np.hypot(*np.subtract(one.place, other.place)) <= SAME_POINT)
    if not one.box or not other.box:
        dot, boxed = (other, one) if one.box else (one, other)
        return _holds(boxed.place, dot.place, 1 if one.label == other.label else 0.5)
    iou = float(box_ious(np.array(one.place), np.array(other.place)))
    if iou > 0 and one.outline and other.outline:
        first, second = _region(one.outline), _region(other.outline)
        shared = first.intersection(second).area
        return bool(shared > SAME_BOX * (min if one.label == other.label else max)(first.area, second.area))
    if iou > SAME_BOX or one.label != other.label or one.by_hand == other.by_hand:
        return iou > SAME_BOX
    smaller, larger = sorted(np.ptp(np.reshape(mark.place, (2, 2)), axis=0).prod() for mark in (one, other))
    shared = iou * (smaller + larger) / (1 + iou)
    centred = _holds(one.place, other.point) and _holds(other.place, one.point)
    return bool(centred or (shared > 0.9 * smaller and smaller > 0.2 * larger))


def _region(outline: Polygons) -> shapely.Geometry:
    return shapely.union_all([shapely.Polygon(np.reshape(polygon, (-1, 2))).buffer(0) for polygon in outline])


def _holds(box: Place, point: Sequence[float], share: float = 1) -> bool:
    """Whether the point lies in the middle `share` of the box's width and height."""
    corners = np.reshape(box, (2, 2))
    return bool((np.abs(point - corners.mean(0)) <= share * np.ptp(corners, axis=0) / 2).all())


def distinct(marks: Iterable[Mark]) -> list[Mark]:
    """One mark for each animal among those of one frame.

    It is the latest box made by hand, else the best detection, with the class that was decided last.
    A box stands for one click only, since a second click in it is on another animal.
    """
    groups: list[list[Mark]] = []
    for mark in sorted(marks, key=lambda m: (not m.box, not m.by_hand, -m.version if m.by_hand else -(m.score or 0))):
        for group in groups:
            clicked = [member for member in group if not member.box]
            if same_animal(clicked[0] if clicked and not mark.box else group[0], mark):
                group.append(mark)
                break
        else:
            groups.append([mark])
    return [_merged(group) if len(group) > 1 else group[0] for group in groups]


def repeated(marks: Iterable[Mark]) -> set[str]:
    """The items of those confirmed marks of a frame that `distinct` leaves out."""
    confirmed = [mark for mark in marks if mark.verdict == "yes"]
    return {mark.item for mark in confirmed} - {mark.item for mark in distinct(confirmed)}


def _merged(group: Sequence[Mark]) -> Mark:
    return replace(
        group[0],
        label=max(group, key=lambda mark: (mark.version, mark.score or 0)).label,
        track=next((mark.track for mark in group if mark.track), ""),
        after_draws=min(mark.after_draws for mark in group),
    )
