"""Commands that work on results folders."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Overwrite
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def fuse(
    scans: Annotated[list[Path], typer.Argument(help="Two or more results folders or COCO files.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    method: Annotated[
        str, typer.Option(help="wbf averages overlapping boxes, nms keeps the best of them, union keeps them all.")
    ] = "wbf",
    threshold: Annotated[
        list[float] | None,
        typer.Option(min=0, max=1, help="Lowest score to take. Repeat it for each scan.", show_default="0; union 0.1"),
    ] = None,
    weight: Annotated[list[float] | None, typer.Option(help="A scan's say in wbf. Repeat it for each scan.")] = None,
    iou: Annotated[float, typer.Option(min=0, max=1, help="Boxes that overlap by more are one object.")] = 0.55,
    images: Annotated[Path | None, typer.Option(help="The frames, if they have moved since the scans.")] = None,
    ids: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="The COCO file that bare results lists were made for.")
    ] = None,
    exact_positions: Annotated[
        bool, typer.Option("--exact-positions", help="Show exact positions in report.html, which coarsens them.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Combine several models' scans of the same frames."""
    from mmhandfish.results.fuse import fuse

    result = fuse(
        scans,
        out,
        method=method,
        thresholds=threshold or (),
        weights=weight or (),
        iou=iou,
        images=images,
        ids=ids,
        exact_positions=exact_positions,
        overwrite=overwrite,
    )
    say(result.summary())
