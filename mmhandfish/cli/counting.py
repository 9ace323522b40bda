"""The command that turns a review into a count."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Images, Overwrite
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def estimate(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A results folder that has been reviewed.")],
    by: Annotated[
        str | None,
        typer.Option(
            metavar="GROUPS",
            help="Count by 'folder', 'deployment' or a table of image and region. "
            "Default: a frame's deployment, else its video, else its folder.",
        ),
    ] = None,
    footprint: Annotated[
        float | None, typer.Option(metavar="M2", help="Square metres in every frame, for a density.")
    ] = None,
    field_of_view: Annotated[
        float | None,
        typer.Option(metavar="DEGREES", help="Across a frame's width, in water. With altitudes it gives a density."),
    ] = None,
    recall: Annotated[
        list[float] | None,
        typer.Option(metavar="SHARE", help="Say what finding this share would take. Default: 0.8, 0.9 and 0.95."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for the table and the plot. Default: SCAN.")
    ] = None,
    images: Images = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate how many animals a reviewed survey holds, with a 95% interval."""
    from mmhandfish.counting.estimator import RECALLS, count_animals
    from mmhandfish.counting.files import write_count
    from mmhandfish.review.scans import ScanReview

    review = ScanReview(scan, images)
    count = count_animals(review.tally(), by, footprint, field_of_view, recall or RECALLS)
    beside = review.scan.beside("estimate")
    if out or os.access(beside.parent, os.W_OK):  # someone else's review can be counted too
        table, *_ = write_count(count, out or beside.parent, beside.name, inputs=[scan, by], overwrite=overwrite)
        say(f"Table and plot: {table}, with .json, .png and .pdf beside it")
    print(json.dumps(count.to_dict()) if as_json else count.summary())
