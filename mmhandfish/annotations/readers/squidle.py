"""Squidle+ exports. Positions are fractions of the upright picture."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.readers.layout import FRAME, NO, POINTS, YES, Layout, aliases, flag, json_cell, says
from mmhandfish.annotations.readers.reading import NEEDS_REVIEW, Reading

COLUMNS = FRAME | aliases(
    image="localimage pointmediakey mediakey pointmediapathbest mediapathbest",
    label="labelname labellineagenames labelid",
    x="pointx",
    y="pointy",
    seconds="pointt",
    point_id="pointid",
    lineage="labellineagenames",
    polygon="pointpolygon",
    old_polygon="pointdatapolygon",
    data="pointdata",
    needs_review="needsreview",
    targeted="pointistargeted istargeted",
)


def _finish(rows: pd.DataFrame, source: Path) -> Reading:
    flag(rows, says(rows, "needs_review", YES), NEEDS_REVIEW)
    placed = rows["x"].notna() & rows["y"].notna()
    if "data" in rows:
        rows["data"] = rows["data"].str.extract(r"""["']polygon["']:\s*(\[[^:}]*\])""")[0].fillna("")
    outlines, broken = np.full(len(rows), None), np.zeros(len(rows), bool)
    points = rows[["x", "y"]].to_numpy()
    for name in [name for name in ("data", "old_polygon", "polygon") if name in rows]:
        for i, text in rows[name][placed & (rows[name].str.len() > len("null"))].items():
            try:  # Vertices are offsets from the point.
                vertices = np.asarray(json_cell(text), float).reshape(-1, 2) + points[i]
                outlines[i], broken[i] = [vertices.ravel().tolist()], not np.isfinite(vertices).all()
            except ValueError, TypeError:
                broken[i] = True
    flag(rows, pd.Series(broken), "the polygon is not a list of x, y pairs")
    aimed, random = (says(rows, "targeted", words)[placed] for words in (YES, NO))
    sampled = True if random.any() else False if aimed.all() else None
    return Reading("squidle", rows.assign(outline=outlines), units="fractions", upright=True, sampled=sampled)


EXPORT = Layout("squidle", COLUMNS, POINTS, _finish)
