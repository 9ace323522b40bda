"""Options that every command which takes annotations shares."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="Annotations in any supported format.")]
Images = Annotated[
    Path | None, typer.Option("--images", metavar="DIR", help="The folder of images. Its subfolders are searched too.")
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="Override the recognised format: squidle, coralnet, cpce, biigle, transectmeasure, viame, ifdo, "
        "imageclef, coco, table (pixels) or fractions (a table in fractions of the image).",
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
