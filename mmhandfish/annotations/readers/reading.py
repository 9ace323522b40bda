"""What a reader is, and what it hands over."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.tables import as_text
from mmhandfish.utils.errors import InputError

MACHINE_GUESS = "a machine's guess that nobody has confirmed"


@dataclass
class Reading:
    """A source's content, before its images are matched.

    Attributes:
        rows: `row`, `image` (as the source names it) and `label`, with whichever other columns of `Annotations.rows`
            and `Annotations.frames` the source has. `url` is a second name for the image. `seconds`, or else `frame`
            from 0, picks a frame of a video. `problem` is "" or why the row cannot be used.
        frames: Images that the source lists apart from its rows: `row`, their names, and columns of
            `Annotations.frames`.
        units: "fractions" of the image, or "stated" if the image spans the source's own `width` and `height`.
        upright: Whether the tool shows images with their EXIF orientation applied; None if that is not known.
        sampled: Whether these are sample points; None if the format is used for both kinds of survey.
        finished: False if the tool's users leave animals unmarked in the frames that they mark.
        tracked: Whether rows with one `point_id` are one animal in several frames.
        numbered: Whether a row may give its frame's number or time alone, as the source is about one video or folder.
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
    numbered: bool = False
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
        return replace(
            readings[0],
            rows=numbered_on([reading.rows for reading in readings]),
            frames=numbered_on(listed) if listed else None,
            classes=[label for reading in readings for label in reading.classes],
            tracked=False,  # Each file numbers its tracks from 1.
            numbered=False,
        )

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
        for image in {image for table in group for image in as_text(table["image"]).unique() if image}:
            other = owners.setdefault(image, part)
            ambiguous |= other.name.parent != part.name.parent
            if other is not part and other.name.parent == part.name.parent and not shared:
                where = "on two sheets" if other.path == part.path else f"also in {other.name}"
                raise InputError(f"{part.path}: '{image}' is {where}; save the one to use as its own file")
    if ambiguous:
        for part, group in zip(parts, named, strict=True):
            for table in group:
                table["image"] = f"{part.name.parent}/" + as_text(table["image"])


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
