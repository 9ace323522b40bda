"""What a reader is, and what it hands over."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.tables import cell_text
from mmhandfish.utils.errors import InputError

# The problems of rows that may well be animals, so that their frames are not finished.
MACHINE_GUESS, NEEDS_REVIEW = "a machine's guess that nobody has confirmed", "flagged as needing review"


@dataclass
class Reading:
    """A source's content, before its images are matched.

    Attributes:
        rows: `row`, `image` (as the source names it) and `label`, with whichever other columns of `Annotations.rows`
            and `Annotations.frames` the source has. `url` is a second name for the image. `seconds`, or else `frame`
            from 0, picks a frame of a video. A row may give these without an image if it has `about`: the name of its
            own file, which may hold the video's. `problem` is "" or why the row cannot be used.
        frames: Images that the source lists apart from its rows: `row`, their names, and columns of
            `Annotations.frames`.
        units: "fractions" of the image, or "stated" if the image spans the source's own `width` and `height`.
        upright: Whether the tool shows images with their EXIF orientation applied; None if that is not known.
        sampled: Whether these are sample points; None if the format is used for both kinds of survey.
        finished: False if the tool's users leave animals unmarked in the frames that they mark.
        tracked: Whether rows with one `point_id` are one animal in several frames.
        classes: The source's own list, if it has one.
        images: Where the images lie if the user does not say.
    """

    format: str
    rows: pd.DataFrame
    frames: pd.DataFrame | None = None
    units: Literal["pixels", "fractions", "stated"] = "pixels"
    upright: bool | None = False
    sampled: bool | None = False
    finished: bool = True
    tracked: bool = False
    classes: list[str] = field(default_factory=list)
    images: Path | None = None
    info: dict[str, Any] = field(default_factory=dict)


class Reader(NamedTuple):
    """A format: `pick` chooses the parts of a source that are in it, and `read` takes the source and those parts."""

    name: str
    pick: Callable[[list[Part]], list[Part]]
    read: Callable[[Path, list[Part]], Reading]


def whole_file_reader(
    name: str, recognise: Callable[[Part], object], read: Callable[[Part], Reading], shared: bool = False
) -> Reader:
    """The reader of a format that holds many images in one file. If `shared`, an image may be in several files."""

    def read_all(source: Path, parts: list[Part]) -> Reading:
        readings = [read(part) for part in parts]
        if len(parts) == 1:
            return readings[0]
        tables = [[reading.rows, reading.frames] for reading in readings]
        tell_apart(parts, [[table for table in pair if table is not None] for pair in tables], shared)
        listed = [reading.frames for reading in readings if reading.frames is not None]
        rows = numbered_on([reading.rows.assign(part=number) for number, reading in enumerate(readings)])
        if tracked := any(reading.tracked for reading in readings):  # Each file numbers its own tracks.
            ids = rows["point_id"].astype("str").fillna("row " + rows["row"].astype("str"))
            rows["point_id"] = ids.groupby([rows["part"], ids], sort=False).ngroup() + 1
        classes = [label for reading in readings for label in reading.classes]
        frames = numbered_on(listed) if listed else None
        return replace(readings[0], rows=rows, frames=frames, classes=classes, tracked=tracked)

    return Reader(name, lambda parts: list(filter(recognise, parts)), read_all)


def numbered_on(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, whose `row` numbers run on from each to the next."""
    tables, before = [table for table in tables if len(table)] or tables[:1], 0
    for table in tables[1:]:
        before = max(before, tables[0]["row"].max())
        table["row"] += before
        before = table["row"].max()
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def tell_apart(parts: list[Part], tables: list[list[pd.DataFrame]], shared: bool) -> None:
    """Where several parts name an image, put each part's folder before the names in its `tables`.

    Parts in one folder can only name the same image if it may be `shared`; else one is likely a copy of the other.
    """
    named = [[table for table in group if "image" in table] for group in tables]
    owners: dict[str, Part] = {}
    ambiguous = False
    for part, group in zip(parts, named, strict=True):
        for image in sorted({image for table in group for image in cell_text(table["image"]).unique() if image}):
            other = owners.setdefault(image, part)
            ambiguous |= other.name.parent != part.name.parent
            if other is not part and other.name.parent == part.name.parent and not shared:
                where = "on two sheets" if other.path == part.path else f"also in {other.name}"
                raise InputError(f"{part.path}: '{image}' is {where}; save the one to use as its own file")
    if ambiguous:
        for part, group in zip(parts, named, strict=True):
            for table in group:
                names = cell_text(table["image"])
                table["image"] = names.mask(names != "", f"{part.name.parent}/" + names)


@contextmanager
def record(path: Path, name: str) -> Iterator[None]:
    """Report a part of a document that does not have the structure that its reader expects."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: {name} has no {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path}: {name} is malformed: {error}") from None
