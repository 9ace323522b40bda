"""The `split` command."""

from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import File, Format, Images, Labels, Overwrite
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def split(
    file: File,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets train.json and val.json, in COCO format.")],
    images: Images = None,
    format: Format = None,
    labels: Labels = None,
    val: Annotated[float, typer.Option(help="Validation images: a share, or a number.")] = 0.2,
    recent: Annotated[float, typer.Option(help="Put this share or number of the latest images in test.json.")] = 0,
    shots: Annotated[str, typer.Option(metavar="50,100,200", help="Sizes of nested training subsets.")] = "",
    group: Annotated[str, typer.Option(help="What stays on one side: auto, deployment, time or image.")] = "auto",
    gap: Annotated[float, typer.Option(help="Frames this many seconds apart, or less, are neighbours.")] = 10,
    seed: Annotated[int, typer.Option(help="The same seed gives the same split.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Split annotations 80:20 with equal class shares, keeping neighbouring frames on one side."""
    from mmhandfish.annotations import load_annotations
    from mmhandfish.splits import split_annotations
    from mmhandfish.splits.folder import claim_split

    sizes = shots.replace(",", " ").split()
    if not all(size.isdecimal() for size in sizes):
        raise InputError(f"--shots is '{shots}'; give whole numbers, such as 50,100,200")
    annotations = load_annotations(file, images, format=format, labels=labels or ())
    say(annotations.summary())
    parts = ["train", "val", *(["test"] if recent else []), *(f"train_{int(size)}" for size in sizes)]
    with claim_split(out, parts, annotations, overwrite):
        pass  # so that a refusal comes before the search
    result = split_annotations(
        annotations, val=val, recent=recent, shots=list(map(int, sizes)), group=group, gap=gap, seed=seed
    )
    result.write(out, overwrite)
    print(result.summary())
