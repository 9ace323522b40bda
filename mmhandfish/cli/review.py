"""The command that opens a scan or a conversion in the browser."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.squidle import HOST

app = typer.Typer()


@app.command()
def review(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The folder from scan, or the COCO file from convert.")],
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 8765, or any free port.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page. Its address is printed either way.")] = True,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of images, if it is not where PATH says.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_PATH", help="The SAM model that answers clicks, as for convert.")
    ] = None,
    squidle_host: Annotated[
        str, typer.Option(metavar="URL", envvar="SQUIDLE_HOST", help="The Squidle+ server that the page pushes to.")
    ] = HOST,
    export: Annotated[
        bool, typer.Option("--export", help="Only write a scan's confirmed animals as CSV, GeoJSON and COCO.")
    ] = False,
) -> None:
    """Confirm a scan's detections, or correct a conversion's outlines, on a local page."""
    from mmhandfish.review import jobs

    opened = jobs.open_review(path, images)
    if export:
        jobs.export(opened)
    else:
        jobs.run_review(opened, jobs.review_app(opened, model, squidle_host), port, browser)
