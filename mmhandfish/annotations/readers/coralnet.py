"""The annotation exports of CoralNet and CoralNet-Toolbox."""

from pathlib import Path

import pandas as pd

from mmhandfish.annotations.readers.layout import FRAME, NO, POINTS, Layout, aliases, flag, says
from mmhandfish.annotations.readers.reading import MACHINE_GUESS, Reading

COLUMNS = FRAME | aliases(
    image="name",
    label="label labelcode labelid",
    x="column",
    y="row",
    annotator="annotator",
    verified="verified confirmed",
)


def _finish(rows: pd.DataFrame, source: Path) -> Reading:
    flag(rows, says(rows, "annotator", ["robot"]), "an unconfirmed label from CoralNet's robot")
    flag(rows, says(rows, "verified", NO), MACHINE_GUESS)
    return Reading("coralnet", rows, sampled=True)


EXPORT = Layout("coralnet", COLUMNS, POINTS, _finish)
