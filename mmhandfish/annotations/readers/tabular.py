"""Formats with a header: Squidle+, CoralNet, BIIGLE, TransectMeasure and plain tables."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.numbers import not_numbers, to_numbers
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.readers.shapes import shape_columns
from mmhandfish.annotations.tables import Aliases, Table, Utf8, as_text, find_columns
from mmhandfish.utils.errors import InputError

MAX_COORDINATE = 20_000


def _aliases(**columns: str) -> dict[str, list[str]]:
    return {name: headings.split() for name, headings in columns.items()}


FRAME = _aliases(
    image="localimage image imagename imagefile imagefilename imagepath filename file filepath path photo photoname "
    "picture pointmediakey mediakey pointmediapathbest",
    url="pointmediapathbest mediapathbest pathbest",
    lat="pointposelat poselat lat latitude imagelatitude decimallatitude",
    lon="pointposelon poselon lon long lng longitude imagelongitude decimallongitude",
    depth="pointposedep posedep depth depthm dep",
    altitude="pointposealt posealt altitude altitudem alt",
    time="pointposetimestamp posetimestamp pointmediatimestampstart timestamp timestampstart datetime time",
    date="date",
    deployment="pointmediadeploymentkey deploymentkey pointmediadeploymentname deployment dive opcode",
)
PLAIN = FRAME | _aliases(
    label="label labelname class classname category species taxon scientificname",
    x="x pointx pixelx xpx xpixel xcoord xcoordinate column col",
    y="y pointy pixely ypx ypixel ycoord ycoordinate row",
    x1="x1 xmin",
    y1="y1 ymin",
    x2="x2 xmax",
    y2="y2 ymax",
    point_id="pointid annotationid",
    lineage="lineage hierarchy labellineagenames",
    score="score",
)
SQUIDLE = FRAME | _aliases(
    image="localimage pointmediakey mediakey pointmediapathbest mediapathbest",
    label="labelname labellineagenames labelid",
    x="pointx",
    y="pointy",
    point_id="pointid",
    lineage="labellineagenames",
    polygon="pointpolygon",
    old_polygon="pointdatapolygon",
    needs_review="needsreview",
)
CORALNET = FRAME | _aliases(image="name", label="label labelcode labelid", x="column", y="row", annotator="annotator")
LEVELS = ["broad", "morphology", "type", "fine", *(f"level{n}" for n in range(1, 9)), "family", "genus", "species"]
TRANSECTMEASURE = FRAME | _aliases(image="filename", x="imagecol", y="imagerow", **{name: name for name in LEVELS})
BIIGLE = FRAME | _aliases(
    image="filename",
    label="labelname",
    shape="shapename",
    points="points",
    point_id="annotationid",
    lineage="labelhierarchy",
    attributes="attributes",
)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _flag(rows: pd.DataFrame, where: pd.Series, problem: str) -> None:
    if where.any():
        rows["problem"] = rows["problem"].mask(where & (rows["problem"] == ""), problem)


def _squidle(rows: pd.DataFrame, path: Path) -> Reading:
    if "needs_review" in rows:
        _flag(rows, rows["needs_review"].str.lower().isin(["true", "1", "1.0", "yes"]), "flagged as needing review")
    outlines, broken = np.full(len(rows), None), np.zeros(len(rows), bool)
    points = rows[["x", "y"]].to_numpy()
    for name in rows.columns.intersection(["old_polygon", "polygon"]).sort_values():
        drawn = (rows[name].str.len() > len("null")) & rows["x"].notna() & rows["y"].notna()
        for i, text in rows[name][drawn].items():
            try:  # Vertices are offsets from the point.
                vertices = np.asarray(_json(text), float).reshape(-1, 2) + points[i]
                outlines[i], broken[i] = [vertices.ravel().tolist()], not np.isfinite(vertices).all()
            except (ValueError, TypeError):
                broken[i] = True
    _flag(rows, pd.Series(broken), "the polygon is not a list of x, y pairs")
    return Reading("squidle", rows.assign(outline=outlines), units="fractions", sampled=None)


def _coralnet(rows: pd.DataFrame, path: Path) -> Reading:
    if "annotator" in rows:
        _flag(rows, rows["annotator"].str.lower() == "robot", "an unconfirmed label from CoralNet's robot")
    return Reading("coralnet", rows, sampled=True)


def _transectmeasure(rows: pd.DataFrame, path: Path) -> Reading:
    """The label is the whole path, since its last level alone ("Brown", "Other") often says nothing."""
    levels = [rows[name].mask(rows[name] == "NA", "") for name in LEVELS if name in rows]
    if not levels:
        raise InputError(f"{path}: no label column, such as Broad, Morphology, Type or level_2")
    label = levels[0]
    for level in levels[1:]:
        label = label.mask(level != "", label + " > " + level).str.removeprefix(" > ")
    return Reading("transectmeasure", rows.assign(label=label, lineage=label), sampled=True)


def _biigle(rows: pd.DataFrame, path: Path) -> Reading:
    shapes = pd.DataFrame([shape_columns(s, _json(p)) for s, p in zip(rows["shape"], rows["points"], strict=True)])
    if "problem" in shapes:
        rows["problem"] = shapes.pop("problem").fillna(rows["problem"])
    if "attributes" in rows:
        attributes = {text: _json(text) for text in rows["attributes"].unique()}
        for name in ("width", "height"):
            rows[name] = rows["attributes"].map({k: v.get(name) for k, v in attributes.items() if isinstance(v, dict)})
    return Reading("biigle", rows.join(shapes), sampled=None)


def _plain(rows: pd.DataFrame, path: Path) -> Reading:
    """Typed labels that differ only in case or spacing take their most common spelling."""
    spellings: dict[str, str] = {}
    labels = {
        label: spellings.setdefault(" ".join(label.casefold().split()), " ".join(label.split()))
        for label in rows["label"].value_counts().index
    }
    if any(typed != label for typed, label in labels.items()):
        rows["label"] = rows["label"].map(labels)
    return Reading("table", rows, sampled=None)


def _fractions(rows: pd.DataFrame, path: Path) -> Reading:
    return Reading("fractions", _plain(rows, path).rows, units="fractions", sampled=None)


@dataclass
class Layout:
    columns: Aliases
    required: list[str]
    finish: Callable[[pd.DataFrame, Path], Reading]

    def lacks(self, headings: list[str]) -> list[str]:
        found = find_columns(headings, self.columns).keys()
        return [name for name in self.required if name not in found and not (name in "xy" and found >= {*BOX})]

    def read(self, tables: list[Table]) -> Reading:
        """The rows of several tables are numbered on from one to the next."""
        parts: list[pd.DataFrame] = []
        before = 0
        for table in tables:
            rows = table.read(self.columns, repetitive=FRAME)
            names = [name for name in ("x", "y", *BOX) if name in rows]
            if names:
                values = to_numbers(rows, names, table.path, MAX_COORDINATE, dotted=table.separator == ";")
                _flag(rows, not_numbers(rows, values), "a coordinate is not a number")
                rows[names] = values
            rows["row"] += before
            before = rows["row"].max() if len(rows) else before
            parts.append(rows)
        if len(parts) > 1 and self.finish is not _biigle:
            names = pd.concat([as_text(rows["image"]).drop_duplicates() for rows in parts])
            for name in names[names.duplicated()]:
                raise InputError(f"{table.path}: '{name}' is on two sheets; save the one to use as its own file")
        return self.finish(pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0], table.path)


POINTS = ["image", "label", "x", "y"]
LAYOUTS = {  # in the order in which they are tried
    "squidle": Layout(SQUIDLE, POINTS, _squidle),
    "biigle": Layout(BIIGLE, ["image", "label", "shape", "points"], _biigle),
    "transectmeasure": Layout(TRANSECTMEASURE, ["image", "x", "y"], _transectmeasure),
    "coralnet": Layout(CORALNET, POINTS, _coralnet),
    "table": Layout(PLAIN, POINTS, _plain),
    "fractions": Layout(PLAIN, POINTS, _fractions),
}


def read_tables(path: Path, texts: list[Utf8], formats: list[str]) -> Reading | None:
    """Read the texts that have the header of the first of `formats` that any has."""
    for layout in (LAYOUTS[name] for name in formats):
        tables = [table for text in texts if (table := Table.find(path, text, lambda h: not layout.lacks(h)))]  # noqa: B023
        if tables:
            return layout.read(tables)
    return None


def missing_columns(path: Path, texts: list[Utf8], formats: list[str]) -> str | None:
    """What the line that comes closest to a header lacks, if any comes close."""
    for most in (1, 2):
        for name, text in ((name, text) for name in formats for text in texts):
            layout = LAYOUTS[name]
            table = Table.find(path, text, lambda h: len(layout.lacks(h)) <= min(most, len(layout.required) - 2))  # noqa: B023
            if table:
                wanted = ", ".join(
                    f"{n} ('{layout.columns[n][0]}')" if layout.columns[n][0] != n else n
                    for n in layout.lacks(table.headings)
                )
                return f"row {table.header_row}: no column for {wanted} among: {', '.join(table.header)[:300]}"
    return None
