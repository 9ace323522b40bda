"""A count as a figure for a paper."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmhandfish.counting.count import ALL, Count

WIDTH = 7.0  # inches: two columns of a journal
MOST_ROWS = 60
BLUE, GREY = "#0b5c8e", "#d0d4d8"


def plot(count: Count) -> Figure:
    """The animals found and estimated in each class and dive, with 95% intervals, and their density if it is known.

    Of more than MOST_ROWS rows, it shows the totals and then the dives in which most were found.
    """
    table = count.table()
    ranked = table.assign(total=table["dive"] == ALL).sort_values(["total", "found"], ascending=False, kind="stable")
    shown = table.loc[ranked.index[:MOST_ROWS].sort_values()]
    gaps = (shown["label"] != shown["label"].shift()) & (table["dive"] != ALL).any()
    shown = shown.assign(place=(1 + 0.6 * gaps).cumsum())

    figure = Figure(figsize=(WIDTH, 1.25 + 0.22 * shown["place"].max()), dpi=300, layout="constrained")
    panels = figure.subplots(
        1, 2 if shown["area"].notna().any() else 1, sharey=True, squeeze=False, gridspec_kw={"wspace": 0.06}
    )[0]
    _panel(panels[0], shown, ["found", "estimate", "low", "high"], "Animals")
    panels[0].xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if len(panels) > 1:
        shown["density_found"] = shown["appearances_found"] / shown["area"].astype(float)
        _panel(panels[1], shown, ["density_found", "density", "density_low", "density_high"], "Animals per m²")
        panels[1].ticklabel_format(axis="x", scilimits=(-2, 4), useMathText=True)

    names = shown["dive"].where(shown["dive"] != ALL, shown["label"].replace(ALL, "All classes"))
    panels[0].set_yticks(shown["place"], names, parse_math=False)
    panels[0].set_ylim(shown["place"].max() + 0.7, shown["place"].min() - 0.7)
    for text, dive in zip(panels[0].get_yticklabels(), shown["dive"], strict=True):
        text.set_fontweight("bold" if dive == ALL else "normal")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    effort = f"{count.rows[0].searched:,} of {count.rows[0].frames:,} frames searched in full."
    left_out = f" {len(table) - len(shown):,} rows with fewer animals are not shown." if len(table) > len(shown) else ""
    figure.supxlabel(effort + left_out, fontsize=7, color="dimgrey")
    return figure


def _panel(axes: Axes, table: pd.DataFrame, columns: list[str], title: str) -> None:
    """`columns` name what was found, the estimate and its two ends."""
    found, estimate, low, high = table[columns].to_numpy(float, na_value=np.nan).T
    places, minimum = table["place"].to_numpy(), np.isnan(estimate) & ~np.isnan(found)
    axes.barh(places, found, 0.62, color=GREY, label="Found")
    style: dict[str, Any] = {"markersize": 4, "clip_on": False}
    if np.isfinite(estimate).any():
        errors = np.clip([estimate - low, high - estimate], 0, None)
        label = "Estimate, with 95% interval"
        axes.errorbar(estimate, places, xerr=errors, fmt="o", color=BLUE, elinewidth=1, capsize=2, label=label, **style)
    if minimum.any():
        axes.plot(found[minimum], places[minimum], ">", color="dimgrey", label="A minimum: not sampled", **style)
    axes.set_xlim(0, 1.04 * np.nanmax([*found, *high]) or 1)
    axes.set_xlabel(title, fontsize=9)
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.xaxis.get_offset_text().set_fontsize(8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", color="#ececec", linewidth=0.6)
    axes.set_axisbelow(True)
