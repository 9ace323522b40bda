"""Tables that people type, and the product's own."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mmhandfish.annotations.readers.layout import FRAME, NO, POINTS, Layout, aliases, flag, says
from mmhandfish.annotations.readers.reading import MACHINE_GUESS, Reading

COLUMNS = FRAME | aliases(
    label="label labelname class classname category species taxon scientificname",
    x="x pointx pixelx xpx xpixel xcoord xcoordinate column col",
    y="y pointy pixely ypx ypixel ycoord ycoordinate row",
    x1="x1 xmin",
    y1="y1 ymin",
    x2="x2 xmax",
    y2="y2 ymax",
    frame="frame framenumber frameno frameindex",
    seconds="seconds times timesec timeseconds videotime t",
    point_id="pointid annotationid",
    lineage="lineage hierarchy labellineagenames",
    score="score",
    verified="verified",
    sighting="sighting",
    origin="origin",
)


def _pixels(rows: pd.DataFrame, source: Path) -> Reading:
    """Typed labels that differ only in case or spacing take their most common spelling."""
    spellings: dict[str, str] = {}
    labels = {
        label: spellings.setdefault(" ".join(label.casefold().split()), " ".join(label.split()))
        for label in rows["label"].value_counts().index
    }
    if any(typed != label for typed, label in labels.items()):
        rows["label"] = rows["label"].map(labels)
    flag(rows, says(rows, "verified", NO), MACHINE_GUESS)
    if "sighting" not in rows:
        return Reading("table", rows, upright=None, sampled=None)
    if "origin" not in rows:
        return Reading("table", rows)
    # A review's confirmed.csv. A person has seen each animal, and nobody vouched for the rest of its frame.
    return Reading("table", rows.drop(columns="score", errors="ignore"), finished=False)


def _fractions(rows: pd.DataFrame, source: Path) -> Reading:
    return replace(_pixels(rows, source), format="fractions", units="fractions")


PIXELS = Layout("table", COLUMNS, POINTS, _pixels)
FRACTIONS = Layout("fractions", COLUMNS, POINTS, _fractions)
