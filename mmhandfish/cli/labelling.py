"""The command that turns points into boxes and outlines."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Bayer, Device, Format, Images, Labels, Overwrite
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Points, boxes or outlines in any supported format.")],
    images: Images,
    out: Annotated[Path, typer.Option(metavar="OUT.json", help="The COCO file to write.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="A SAM or SAM 2 model: a Hugging Face name or folder, or an official ViT-B, L or H .pth file. "
            "Default: SAM 2.1 tiny.",
        ),
    ] = None,
    effort: Annotated[
        str, typer.Option(metavar="LEVEL", help="fast, thorough, or auto: careful with the few, fast for the many.")
    ] = "auto",
    format: Format = None,
    labels: Labels = None,
    device: Device = None,
    bayer: Bayer = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn points into COCO boxes and outlines with Segment Anything. Run it again to resume."""
    from mmhandfish.annotations import load_annotations
    from mmhandfish.labelling.converter import DEFAULT_MODEL, SAMPointToBox

    converter = SAMPointToBox(model or DEFAULT_MODEL, effort, device)
    annotations = load_annotations(file, images, format=format, labels=labels or ())
    say(annotations.summary())
    converter.convert(annotations, out, overwrite=overwrite)
