"""Commands that write a results folder."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.utils.progress import say

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="Folder for the results.")]
ExactPositions = Annotated[
    bool, typer.Option("--exact-positions", help="Show exact positions in the HTML report, which coarsens them.")
]


@app.command()
def scan(
    run: Annotated[Path, typer.Argument(help="A folder that `fit` wrote, or a config with --checkpoint.")],
    images: Annotated[Path, typer.Argument(help="A folder of frames, or one image.")],
    out: Out,
    frames: Annotated[Path | None, typer.Option(help="Scan only the frames that this annotation file lists.")] = None,
    positions: Annotated[
        Path | None, typer.Option(help="A table of image, latitude, longitude and altitude. Else EXIF GPS is used.")
    ] = None,
    exact_positions: ExactPositions = False,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. A GPU is used when there is one.")] = None,
    runtime: Annotated[
        str, typer.Option(help="auto is the fastest that agrees with PyTorch; half and float are PyTorch's own.")
    ] = "auto",
    checkpoint: Annotated[Path | None, typer.Option(help="Weights, if RUN is any MMDetection config.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Frames to decode at once.")] = None,
) -> None:
    """Search a survey and rank what is found. Run it again to resume, or to add new frames."""
    say("Loading the libraries")
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import scan

    result = scan(
        load_detector(run, checkpoint=checkpoint, device=device, runtime=runtime),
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
def export(
    run: Annotated[Path, typer.Argument(help="A folder that `fit` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    frame_size: Annotated[
        tuple[int, int] | None,
        typer.Option(min=1, max=20_000, metavar="WIDTH HEIGHT", help="The camera's. Default: the training frames'."),
    ] = None,
) -> None:
    """Write a run as ONNX, for use on a vehicle."""
    say("Loading the libraries")
    from mmhandfish.survey.export import export

    say(f"Wrote {out}: {export(run, out, frame_size)}")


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
    from mmhandfish.results.fuse import fuse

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
