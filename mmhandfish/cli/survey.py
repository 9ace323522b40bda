"""Commands that write a results folder."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.progress import say

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="Folder for the results.")]
ExactPositions = Annotated[
    bool, typer.Option("--exact-positions", help="Show exact positions in the HTML report, which coarsens them.")
]


@app.command()
def scan(
    run: Annotated[Path, typer.Argument(help="A folder that `fit` wrote.")],
    images: Annotated[Path, typer.Argument(help="A folder of frames, or one image.")],
    out: Out,
    frames: Annotated[Path | None, typer.Option(help="Scan only the frames that this annotation file lists.")] = None,
    positions: Annotated[
        Path | None, typer.Option(help="A table of image, latitude and longitude. EXIF GPS is used without it.")
    ] = None,
    exact_positions: ExactPositions = False,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. A GPU is used when there is one.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Frames to decode at once.")] = None,
) -> None:
    """Search a survey and rank what is found. Run it again to resume, or to add new frames."""
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import scan

    result = scan(
        load_detector(run, device=device),
        images,
        out,
        frames=frames,
        positions=positions,
        exact_positions=exact_positions,
        threads=threads,
    )
    if result:
        say(result.summary())


@app.command()
def fuse(
    scans: Annotated[list[Path], typer.Argument(help="Two or more results folders, or their detections.json.")],
    out: Out,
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
    exact_positions: ExactPositions = False,
) -> None:
    """Combine several models' scans of the same frames."""
    from mmhandfish.survey.fuse import fuse

    result = fuse(
        scans,
        out,
        method=method,
        thresholds=threshold or (),
        weights=weight or (),
        iou=iou,
        images=images,
        exact_positions=exact_positions,
    )
    say(result.summary())
