"""Commands that work on results folders."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Device, Images, Overwrite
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


@app.command()
def records(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A results folder that has been reviewed.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: SCAN/records.")] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="dwca, yolo, coco, biigle, viame, crops, map or report. Can be repeated. Default: all possible.",
        ),
    ] = None,
    taxa: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Scientific names. Default: SCAN/taxa.csv, which is made for you to fill in."
        ),
    ] = None,
    exact_positions: Annotated[
        bool, typer.Option("--exact-positions", help="Do not generalise the archive and the map.")
    ] = False,
    grid: Annotated[float, typer.Option(metavar="DEGREES", help="What the archive's positions are rounded to.")] = 0.1,
    date: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The day of frames without a time.")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The dataset's title.")] = None,
    creator: Annotated[str | None, typer.Option(metavar="NAME", help="Its author and contact.")] = None,
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", metavar="NAME", help="cc0, cc-by or cc-by-nc.")
    ] = None,
    images: Images = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_PATH", help="The SAM model that gives clicks a box, as for convert.")
    ] = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the confirmed animals as a Darwin Core Archive, training sets, crops and a map."""
    from mmhandfish.records import Options, write_records
    from mmhandfish.review.scans import ScanReview

    findings = ScanReview(scan, images).findings()
    options = Options(taxa, exact_positions, grid, date, title, creator, licence, model, device)
    written = write_records(findings, out or findings.scan.beside("records"), formats or (), options, overwrite)
    say(findings.summary())
    for path in written:
        say(f"Wrote {path}")
