"""Formats that are a table with a header: the headings that they share, and how such a table is read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.numbers import not_numbers, to_numbers
from mmhandfish.annotations.readers.reading import Reader, Reading, numbered_on, tell_apart
from mmhandfish.annotations.tables import Aliases, Table, find_columns

MAX_COORDINATE = 20_000
YES, NO = ["true", "1", "1.0", "yes", "y"], ["false", "0", "0.0", "no", "n"]


def aliases(**columns: str) -> dict[str, list[str]]:
    """For each of our columns, its headings as `tables.heading` spells them, best first."""
    return {name: headings.split() for name, headings in columns.items()}


FRAME = aliases(
    image="localimage image imagename imagefile imagefilename imagepath sourcefile filename file filepath path photo "
    "photoname picture pointmediakey mediakey pointmediapathbest video videofilename videofile videoname clip movie",
    url="pointmediapathbest mediapathbest pathbest",
    lat="pointposelat poselat lat latitude imagelatitude decimallatitude compositegpslatitude gpslatitude "
    "gpsgpslatitude exifgpslatitude",
    lon="pointposelon poselon lon long lng longitude imagelongitude decimallongitude compositegpslongitude "
    "gpslongitude gpsgpslongitude exifgpslongitude",
    lat_side="gpslatituderef gpsgpslatituderef exifgpslatituderef latituderef latref latdir ns",
    lon_side="gpslongituderef gpsgpslongituderef exifgpslongituderef longituderef lonref londir ew",
    depth="pointposedep posedep depth depthm depthmetres depthmeters dep",
    altitude="pointposealt posealt altitude altitudem altitudemetres altitudemeters alt altm distancetoground",
    time="pointposetimestamp posetimestamp pointmediatimestampstart timestamp timestampstart datetime takenat "
    "subsecdatetimeoriginal datetimeoriginal exifdatetimeoriginal exififddatetimeoriginal gpsdatetime time",
    date="date",
    deployment="pointmediadeploymentkey deploymentkey pointmediadeploymentname deployment dive opcode",
)
POINTS = ["image", "label", "x", "y"]


@dataclass
class Layout:
    """A table format.

    Attributes:
        required: The columns by which it is recognised. A box can stand in for `x` and `y`.
        finish: Makes the reading from rows of text, whose coordinates are numbers already.
        unless: Headings that show a table to be of another format.
        shared: Whether an image may be in several files of one report.
    """

    name: str
    columns: Aliases
    required: Sequence[str]
    finish: Callable[[pd.DataFrame, Path], Reading]
    unless: Sequence[str] = ()
    shared: bool = False

    def reader(self) -> Reader:
        return Reader(self.name, lambda parts: list(filter(self.find, parts)), self._read)

    def lacks(self, headings: list[str]) -> list[str]:
        found = set(find_columns(headings, self.columns))
        return [name for name in self.required if name not in found | ({"x", "y"} if found >= {*BOX} else set())]

    def find(self, part: Part, missing: int = 0) -> Table | None:
        """The table in `part` that lacks at most this many required columns."""
        return Table.find(
            part.path, part.table, lambda h: len(self.lacks(h)) <= missing and not set(h).intersection(self.unless)
        )

    def _read(self, source: Path, parts: list[Part]) -> Reading:
        tables = [self._rows(part) for part in parts]
        if len(parts) > 1 and self.shared:
            tables = [rows.assign(file=part.name.stem) for part, rows in zip(parts, tables, strict=True)]
        elif len(parts) > 1:
            tell_apart(parts, [[rows] for rows in tables], shared=False)
        return self.finish(numbered_on(tables), source)

    def _rows(self, part: Part) -> pd.DataFrame:
        table = self.find(part)
        assert table
        rows = table.read(self.columns, repetitive=FRAME)
        if names := [name for name in ("x", "y", *BOX) if name in rows]:
            values = to_numbers(rows, names, table.path, MAX_COORDINATE, dotted=table.separator == ";")
            flag(rows, not_numbers(rows, values), "a coordinate is not a number")
            rows[names] = values
        if part.document is not None:
            rows["row"] -= 1  # Records have no header row.
        return rows


def missing_columns(parts: list[Part], layouts: list[Layout]) -> str | None:
    """What the line that comes closest to a header lacks, if any comes close."""
    for most in (1, 2):
        for layout in layouts:
            find = partial(layout.find, missing=min(most, len(layout.required) - 2))
            if table := next(filter(None, map(find, parts)), None):
                usual = {name: layout.columns[name][0] for name in layout.lacks(table.headings)}
                wanted = ", ".join(
                    name if name == heading else f"{name} ('{heading}')" for name, heading in usual.items()
                )
                return f"row {table.header_row}: no column for {wanted} among: {', '.join(table.header)[:300]}"
    return None


def flag(rows: pd.DataFrame, where: pd.Series, problem: str) -> None:
    """Give those rows that have none this `problem`."""
    if where.any():
        rows["problem"] = rows["problem"].mask(where & (rows["problem"] == ""), problem)


def says(rows: pd.DataFrame, name: str, words: list[str]) -> pd.Series:
    """The rows whose cell in an optional column is one of `words`."""
    return rows[name].str.lower().isin(words) if name in rows else pd.Series(False, rows.index)


def json_cell(text: str) -> Any:
    """A cell's JSON, or None if it holds none."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None
