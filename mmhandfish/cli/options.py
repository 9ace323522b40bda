"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer


def _demosaic(context: typer.Context, pattern: str | None) -> str | None:
    """Read single-channel stills as mosaics of `pattern` until the command ends."""
    if pattern:
        from mmhandfish.utils.sensor import demosaicing

        context.with_resource(demosaicing(pattern))
    return pattern


File = Annotated[Path, typer.Argument(metavar="FILE", help="Annotations in any supported format.")]
Images = Annotated[
    Path | None, typer.Option("--images", metavar="DIR", help="The folder of images. Its subfolders are searched too.")
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The annotations' format, such as coco or table, if it is not recognised. An unknown name lists them all.",
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        "--labels",
        metavar="RULE",
        help="Keep a label or everything under a parent (Echinus), or merge and rename (urchin=Echinus,Diadema). "
        "Can be repeated. Default: every label.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace files that mmhandfish did not make, or that you have changed.")
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="NAME", help="cpu, cuda, cuda:N or mps (Apple; untested). Default: a GPU, if there is one."
    ),
]
Bayer = Annotated[
    str | None,
    typer.Option(
        "--bayer",
        metavar="PATTERN",
        callback=_demosaic,
        help="The frames are raw Bayer mosaics whose top left pixels are rggb, bggr, grbg or gbrg.",
    ),
]
Every = Annotated[float, typer.Option("--every", metavar="SECONDS", help="The time between frames taken from a video.")]
EVERY = 0.5  # as in utils.images, which is too slow to import for --help
