"""A map of the confirmed animals for a paper. By default it counts them in squares, and has no coordinates."""

import math
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from mmhandfish.records.export import Export, Files, NotPossible
from mmhandfish.results.findings import Findings
from mmhandfish.results.frames import Position
from mmhandfish.results.ground import EARTH_RADIUS, metres_from, scale_bar
from mmhandfish.results.report_map import MIN_SQUARE
from mmhandfish.utils.figures import save_figure

WIDTH = 6.7  # inches: a full page's 170 mm
SQUARES = 8  # along the map's longer side, at most
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for colour blindness
MARKERS = "os^Dv"
SQUARE: dict = {"fc": "0.92", "ec": "0.6", "lw": 0.5}
HATCH = "///"
SCANNED, EMPTY = "Scanned, not searched in full", "Searched in full, none found"


def map_figure(export: Export) -> Files:
    if export.findings.frames["lat"].isna().all():
        raise NotPossible("the frames have no position. Scan again with --positions; no frame is scanned twice")

    figure = draw_map(export.findings, export.options.exact_positions)
    return {name: partial(save_figure, figure, dpi=300, bbox_inches="tight") for name in ("map.png", "map.pdf")}


def draw_map(findings: Findings, exact: bool) -> Figure:
    """The map, in metres east and north of the first frame that has a position."""
    frames = findings.frames.dropna(subset=["lat", "lon"])
    origin = frames["lat"].iloc[0], frames["lon"].iloc[0]
    frames = frames.assign(empty=frames["finished"] & (frames["confirmed"] == 0))
    frames[["east", "north"]] = metres_from(origin, frames[["lat", "lon"]].to_numpy())
    sightings = findings.sightings[["image", "label"]].join(frames[["east", "north"]], on="image", how="inner")
    low, high = frames[["east", "north"]].min().to_numpy(), frames[["east", "north"]].max().to_numpy()
    extent = max(*(high - low), 10)

    figure = Figure((WIDTH, WIDTH * 0.8))
    axes = figure.add_subplot(aspect="equal")
    if exact:
        handles = _draw_points(axes, frames, sightings)
    else:
        side = max(MIN_SQUARE, math.ceil(extent / SQUARES / MIN_SQUARE) * MIN_SQUARE)
        sides = ((high - low) // side + 1) * side  # of the grid, which is centred on the survey
        low, high, extent = (low + high - sides) / 2, (low + high + sides) / 2, sides.max()
        handles = _draw_squares(axes, frames, sightings, low, side)
    centre, half = (low + high) / 2, np.maximum(high - low, extent / 2) / 2 + 0.12 * extent
    axes.set(xlim=(centre[0] - half[0], centre[0] + half[0]), ylim=(centre[1] - half[1], centre[1] + half[1]))
    if exact:
        _label_degrees(axes, origin)
    else:
        near = f"{_degrees(origin[0], 1, 'NS')}, {_degrees(origin[1], 1, 'EW')}"
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(f"Near {near}. Sightings are counted in squares of {side:,} m.", fontsize=8)
    _draw_scale(axes, 2 * half[0])
    unplaced = len(findings.sightings) - len(sightings)
    title = f"Not shown: {unplaced} without a position" if unplaced else None
    axes.legend(
        handles=handles,
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize=8,
        title_fontsize=8,
    )
    return figure


def _styles(sightings: pd.DataFrame) -> dict[str, dict]:
    """How each class is drawn. Matplotlib would take dollars in its name for mathematics."""
    counts = sightings["label"].value_counts().sort_index()
    return {
        label: {"color": colour, "marker": marker, "label": f"{label} (n = {count})".replace("$", r"\$"), "ls": ""}
        for (label, count), colour, marker in zip(counts.items(), cycle(COLOURS), cycle(MARKERS))
    }


def _draw_points(axes: Axes, frames: pd.DataFrame, sightings: pd.DataFrame) -> list:
    others, empty = frames[~frames["empty"]], frames[frames["empty"]]
    handles = axes.plot(others["east"], others["north"], ".", color="0.7", ms=2, label=SCANNED, rasterized=True)
    if len(empty):
        handles += axes.plot(empty["east"], empty["north"], "x", color="0.15", ms=4, mew=0.8, label=EMPTY)
    for label, style in _styles(sightings).items():
        own = sightings[sightings["label"] == label]
        handles += axes.plot(own["east"], own["north"], ms=6, mec="white", mew=0.5, **style)
    return handles


def _draw_squares(axes: Axes, frames: pd.DataFrame, sightings: pd.DataFrame, start: np.ndarray, side: int) -> list:
    def corners(table: pd.DataFrame) -> list[pd.Series]:
        return [
            first + (table[axis] - first) // side * side for axis, first in zip(("east", "north"), start, strict=True)
        ]

    squares = frames.groupby(corners(frames))[["empty", "confirmed"]].sum()
    empty = (squares["empty"] > 0) & (squares["confirmed"] == 0)
    for corner, hatched in empty.items():
        axes.add_patch(Rectangle(corner, side, side, hatch=HATCH if hatched else None, **SQUARE))
    handles: list = [Patch(label="Scanned", **SQUARE)]
    if empty.any():
        handles.append(Patch(label="Frames searched in full, none found", hatch=HATCH, **SQUARE))
    styles = _styles(sightings)
    for (east, north), labels in sightings.groupby(corners(sightings))["label"]:
        counts = labels.value_counts().sort_index()
        for slot, (label, count) in enumerate(counts.items()):
            place = east + side / 2, north + side * (1 - (slot + 1) / (len(counts) + 1))
            axes.plot(*place, ms=12, mec="white", mew=0.5, **styles[label])
            axes.text(*place, str(count), ha="center", va="center_baseline", fontsize=6, color="white", weight="bold")
    return handles + [axes.plot([], [], ms=6, **style)[0] for style in styles.values()]


def _label_degrees(axes: Axes, origin: Position) -> None:
    """Put ticks at round latitudes and longitudes."""
    per_degree = math.radians(EARTH_RADIUS)
    for axis, start, metres, signs in (
        (axes.xaxis, origin[1], per_degree * math.cos(math.radians(origin[0])), "EW"),
        (axes.yaxis, origin[0], per_degree, "NS"),
    ):
        low, high = (start + limit / metres for limit in axis.get_view_interval())
        ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high), float)
        digits = max(0, -math.floor(math.log10(1.01 * (ticks[1] - ticks[0]))))
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        axis.set_ticks((ticks - start) * metres, [_degrees(tick, digits, signs) for tick in ticks], fontsize=8)


def _degrees(value: float, digits: int, signs: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):.{digits}f}°{signs[int(value < 0)]}"


def _draw_scale(axes: Axes, width: float) -> None:
    """A scale bar and a north arrow, on axes that are `width` metres wide."""
    metres, label = scale_bar(width)
    axes.plot([0.04, 0.04 + metres / width], [0.035, 0.035], "k", lw=2, solid_capstyle="butt", transform=axes.transAxes)
    axes.text(0.055 + metres / width, 0.035, label, va="center", fontsize=8, transform=axes.transAxes)
    arrow = {"arrowstyle": "-|>", "color": "k", "lw": 0.8}
    axes.annotate("N", (0.96, 0.985), (0, -24), "axes fraction", "offset points", arrow, ha="center", fontsize=8)
