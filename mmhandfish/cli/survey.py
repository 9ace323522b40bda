"""Commands that run a trained detector."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import EVERY, Bayer, Device, Every, Overwrite
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

app = typer.Typer()

WHERE = "Where and when"


@app.command()
def scan(
    run: Annotated[Path, typer.Argument(help="A folder that `fit` wrote, or a config with --checkpoint.")],
    images: Annotated[Path, typer.Argument(help="A folder of stills and videos, or one of them.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    frames: Annotated[Path | None, typer.Option(help="Scan only the frames that this annotation file lists.")] = None,
    every: Every = EVERY,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FOLDER=]FACTOR",
            help="Enlarge frames, or those of one folder or video: 2 if they span twice as many metres as the "
            "training frames. Can be repeated. Default: by altitude, or else measured.",
        ),
    ] = None,
    bayer: Bayer = None,
    checkpoint: Annotated[Path | None, typer.Option(help="Weights, if RUN is any MMDetection config.")] = None,
    overwrite: Overwrite = False,
    positions: Annotated[
        Path | None,
        typer.Option(
            help="A table of frames, or a CSV or GPX log of times, with position, depth and altitude. Else EXIF GPS.",
            rich_help_panel=WHERE,
        ),
    ] = None,
    time_pattern: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERN",
            help="How names give times, such as %Y%m%d_%H%M%S. Default: EXIF, or a video's recording time.",
            rich_help_panel=WHERE,
        ),
    ] = None,
    time_zone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE",
            help="Of the camera's clock, such as Australia/Hobart or +10. Default: UTC.",
            rich_help_panel=WHERE,
        ),
    ] = None,
    clock_offset: Annotated[
        float, typer.Option(metavar="SECONDS", help="Added to the camera's clock.", rich_help_panel=WHERE)
    ] = 0.0,
    max_gap: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="The longest gap in a log that is bridged.", rich_help_panel=WHERE),
    ] = 60.0,
    exact_positions: Annotated[
        bool,
        typer.Option(
            "--exact-positions", help="Show them in the HTML report, which coarsens them.", rich_help_panel=WHERE
        ),
    ] = False,
    device: Device = None,
    runtime: Annotated[
        str, typer.Option(help="auto is the fastest that agrees with PyTorch; half and float are PyTorch's own.")
    ] = "auto",
    threads: Annotated[
        int | None, typer.Option(min=1, help="Stills, or stretches of video, to decode at once.")
    ] = None,
) -> None:
    """Search a survey and rank what is found. Run it again to resume, or to add new frames."""
    stated = dict(map(_scale_rule, scale)) if scale else None
    say("Loading the libraries")
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import scan

    result = scan(
        load_detector(run, checkpoint=checkpoint, device=device, runtime=runtime),
        images,
        out,
        frames=frames,
        every=every,
        scale=stated,
        positions=positions,
        time_pattern=time_pattern,
        time_zone=time_zone,
        clock_offset=clock_offset,
        max_gap=max_gap,
        exact_positions=exact_positions,
        threads=threads,
        overwrite=overwrite,
    )
    if result:
        say(result.summary())
    if result and (result.out / "review.sqlite").exists():
        from mmhandfish.results.folder import update_reports
        from mmhandfish.review.scans import ScanReview

        update_reports(ScanReview(result.out).findings())


def _scale_rule(text: str) -> tuple[str, float]:
    """The folder and factor of `dive2=1.5`, or of a bare `1.5`."""
    place, _, factor = text.rpartition("=")
    try:
        return place or ".", float(factor.replace(",", "."))
    except ValueError:
        raise InputError(f"--scale {text}: give a factor, such as 2, or a folder and its factor: dive3=2") from None


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="A folder that `fit` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    frame_size: Annotated[
        tuple[int, int] | None,
        typer.Option(min=1, max=20_000, metavar="WIDTH HEIGHT", help="The camera's. Default: the training frames'."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a run as ONNX, for use on a vehicle."""
    say("Loading the libraries")
    from mmhandfish.survey.export import export

    about = export(run, out, frame_size, overwrite=overwrite)
    sizes = ("{}×{} px".format(*about[name]) for name in ("frame_size", "picture_size"))
    say("Wrote {}, for frames of {} that are resized to {}".format(out, *sizes))
