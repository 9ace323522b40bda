"""An experiment's results as the paper lays them out, with the published figures kept apart."""

import pandas as pd
from matplotlib.figure import Figure

from mmhandfish.engine.experiment.grid import MASKS, Grid
from mmhandfish.utils.outputs import Outputs

FILES = ("table.md", "table.csv", "table.png", "runs.csv")
AXES = ["pretrained", "masks", "recipe", "size"]
# Doig et al., Table I: AP50 on their handfish test set, mean and deviation of five runs, in the order of `Grid`.
PUBLISHED = """
13.8±2.5 18.7±1.0 19.1±1.9 16.7±1.8 19.5±1.7 21.0±1.3
11.8±2.8 15.2±2.1 20.1±3.5 18.2±3.1 19.8±2.9 22.8±3.8
11.5±2.5 16.0±2.1 19.1±2.4 17.2±4.1 22.5±2.6 21.6±3.8
7.7±1.7 9.9±2.9 18.0±2.0 19.5±4.8 17.5±3.8 24.4±2.5
15.9±1.6 19.6±3.5 21.1±3.6 17.5±3.1 18.2±2.7 23.4±2.3
16.4±5.8 17.4±3.8 22.0±3.3 24.8±4.8 24.9±3.9 21.0±3.2
10.3±4.2 13.7±3.4 20.3±3.0 21.1±3.2 16.5±4.5 22.8±3.6
11.3±3.3 14.0±5.3 19.0±3.3 18.7±6.8 14.7±3.8 26.0±2.3
"""


def write_table(outputs: Outputs, runs: pd.DataFrame) -> None:
    """From one row per run, write the `FILES`."""
    runs = runs.astype({"AP50": float})
    summary = runs.groupby(AXES, sort=False)["AP50"].agg(mean="mean", std="std", seeds="count")
    paper = Grid()
    cells = pd.MultiIndex.from_product([paper.pretraining, paper.masks, paper.recipes, paper.sizes], names=AXES)
    published = pd.DataFrame([map(float, cell.split("±")) for cell in PUBLISHED.split()], cells, ["mean", "std"])
    outputs.write_text("runs.csv", runs.to_csv(index=False, float_format="%.2f", lineterminator="\n"))
    outputs.write_text("table.csv", summary.to_csv(float_format="%.2f", lineterminator="\n"))
    outputs.write_text(
        "table.md",
        f"## Measured\n\nAP50, mean ± standard deviation. Seeds per cell: {_span(summary['seeds'])}. "
        f"Fine-tuning iterations: {_span(runs['iterations'])}.\n\n{_markdown(summary)}\n\n"
        "## Published\n\nDoig et al., Table I, on their handfish images. These were not measured here.\n\n"
        f"{_markdown(published)}\n",
    )

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    axes = figure.subplots()
    means, deviations = _wide(summary["mean"]), _wide(summary["std"])
    means.plot.bar(ax=axes, yerr=deviations, rot=0, ylabel="AP50, measured", capsize=2)
    axes.set_xticklabels(["\n".join(row) for row in means.index])
    axes.set_xlabel("Pre-training, novel mask, base mask")
    with outputs.write("table.png") as temporary:
        figure.savefig(temporary)


def _span(values: pd.Series) -> str:
    return " to ".join(f"{value:,}" for value in sorted({values.min(), values.max()}))


def _wide(values: pd.Series) -> pd.DataFrame:
    table: dict[tuple[str, ...], dict[str, object]] = {}
    for (pretrained, masks, recipe, size), value in values.items():
        row = ("yes" if pretrained else "no", *(mask or "none" for mask in MASKS[masks]))
        table.setdefault(row, {})[f"{recipe.removeprefix('paper-')} {size}"] = value
    rows = pd.MultiIndex.from_tuples(table, names=["Pre-training", "Novel mask", "Base mask"])
    return pd.DataFrame(table.values(), rows)


def _markdown(summary: pd.DataFrame) -> str:
    cells = summary["mean"].map("{:.1f}".format) + summary["std"].map(" ± {:.1f}".format).replace(" ± nan", "")
    return (
        _wide(cells.replace("nan", "undefined"))
        .fillna("")
        .reset_index()
        .to_markdown(index=False, disable_numparse=True)
    )
