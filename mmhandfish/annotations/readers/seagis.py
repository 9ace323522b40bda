"""The point exports of SeaGIS's TransectMeasure and EventMeasure."""

from pathlib import Path

import pandas as pd

from mmhandfish.annotations.numbers import to_numbers
from mmhandfish.annotations.readers.layout import FRAME, MAX_COORDINATE, Layout, aliases
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.utils.errors import InputError

HABITAT = ["broad", "morphology", "type", "fine", *(f"level{number}" for number in range(1, 9))]
TAXON = ["family", "genus", "species"]
# Their column Time is minutes into a sequence of videos.
COLUMNS = FRAME | aliases(image="filename", x="imagecol", y="imagerow", frame="frame", time="datetime")


def _path(levels: list[pd.Series]) -> pd.Series:
    """Each row's levels as "a > b > c", without the blank ones."""
    path = levels[0]
    for level in levels[1:]:
        path = path.mask(level != "", path + " > " + level).str.removeprefix(" > ")
    return path


def _levels(rows: pd.DataFrame, names: list[str], source: Path) -> dict[str, pd.Series]:
    levels = {name: rows[name].fillna("").replace("NA", "") for name in names if name in rows}
    if not levels:
        raise InputError(f"{source}: no label column, such as Broad, Morphology, Type, level_2 or Species")
    return levels


def _transect(rows: pd.DataFrame, source: Path) -> Reading:
    """The label is the whole path, since its last level alone ("Brown", "Other") often says nothing."""
    label = _path(list(_levels(rows, HABITAT + TAXON, source).values()))
    return Reading("transectmeasure", rows.assign(label=label, lineage=label), sampled=True)


def _event(rows: pd.DataFrame, source: Path) -> Reading:
    """The label is the lowest rank that is given. A point with a rectangle is its top left corner."""
    ranks = _levels(rows, TAXON, source)
    if "genus" in ranks and "species" in ranks:
        genus, epithet = ranks["genus"], ranks["species"]
        bare = (epithet != "") & (genus != "") & (epithet.str.split().str[0] != genus)
        ranks["species"] = epithet.mask(bare, genus + " " + epithet)
    lineage = _path(list(ranks.values()))
    rows = rows.assign(label=lineage.str.replace(".* > ", "", regex=True), lineage=lineage)
    if "box_width" in rows and "box_height" in rows:
        sides = to_numbers(rows, ["box_width", "box_height"], source, MAX_COORDINATE)
        boxed = (sides > 0).all(axis=1)
        for axis, side in zip("xy", sides, strict=True):
            rows[f"{axis}1"], rows[f"{axis}2"] = rows[axis][boxed], (rows[axis] + sides[side])[boxed]
            rows[axis] = rows[axis].mask(boxed)
    return Reading("eventmeasure", rows, finished=False)


TRANSECTMEASURE = Layout(
    "transectmeasure", COLUMNS | {name: [name] for name in HABITAT + TAXON}, ["image", "x", "y"], _transect
)
EVENTMEASURE = Layout(
    "eventmeasure",
    COLUMNS | {name: [name] for name in TAXON} | aliases(box_width="rectwidth", box_height="rectheight"),
    ["image", "x", "y", "frame"],
    _event,
    unless=[*HABITAT, "radius%"],
)
