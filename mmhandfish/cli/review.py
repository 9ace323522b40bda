"""The commands that open a folder, an annotation file or a scan in the browser."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import EVERY, Bayer, Device, Every, Format, Overwrite
from mmhandfish.cli.squidle import HOST

app = typer.Typer()

Port = Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 8765, or any free port.")]
Browser = Annotated[
    bool, typer.Option("--browser/--no-browser", help="Open the page. Its address is printed either way.")
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME_OR_PATH", help="The SAM model that outlines clicks, as for convert.")
]
Reviewer = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides. It is stored with each decision. Default: your login.")
]


@app.command()
def annotate(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images or video, or one file.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The COCO file to write, or to go on with.")],
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Start with these annotations, in any format.")
    ] = None,
    format: Format = None,
    every: Every = EVERY,
    port: Port = None,
    browser: Browser = True,
    model: Model = None,
    reviewer: Reviewer = None,
    device: Device = None,
    bayer: Bayer = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a FILE.json that is not COCO, or did not start from --from.")
    ] = False,
) -> None:
    """Click animals in a bare folder on a local page, and let it find more. `fit` takes the file."""
    from mmhandfish.review import jobs, opening

    opened = opening.open_folder(
        images, out, source=source, format=format, every=every, overwrite=overwrite, reviewer=reviewer
    )
    session = jobs.Session(opened, device)
    jobs.say_set_aside(opened)
    jobs.run_review(session, jobs.page_app(session, model), port, browser)


@app.command()
def review(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="The folder from scan, or the COCO file from convert or annotate.")
    ],
    port: Port = None,
    browser: Browser = True,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of images, if it is not where PATH says.")
    ] = None,
    model: Model = None,
    squidle_host: Annotated[
        str, typer.Option(metavar="URL", envvar="SQUIDLE_HOST", help="The Squidle+ server that the page pushes to.")
    ] = HOST,
    export: Annotated[
        bool, typer.Option("--export", help="Only write a scan's confirmed animals as CSV, GeoJSON and COCO.")
    ] = False,
    reviewer: Reviewer = None,
    device: Device = None,
    bayer: Bayer = None,
    overwrite: Overwrite = False,
) -> None:
    """Confirm a scan's detections, or correct a conversion's outlines, on a local page."""
    from mmhandfish.review import jobs, opening
    from mmhandfish.utils.progress import say

    session = jobs.Session(opening.open_review(path, images, reviewer), device, overwrite)
    jobs.say_set_aside(session.review)
    if export:
        say(session.export())
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the exports are written then too
        jobs.run_review(session, jobs.page_app(session, model, squidle_host), port, browser)
