"""Commands that read, split and exchange annotations."""

import sys

import typer

from mmhandfish.cli import split, squidle
from mmhandfish.cli.options import File, Format, Images, Labels
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def points(file: File, images: Images = None, format: Format = None, labels: Labels = None) -> None:
    """Show how an annotation file is read: image,label,x,y in pixels, and a summary on standard error."""
    from mmhandfish.annotations import load_annotations

    annotations = load_annotations(file, images, format=format, labels=labels or ())
    annotations.write_points(sys.stdout)
    say(annotations.summary())
    if not annotations.skipped.empty:
        annotations.require_rows()


app.add_typer(split.app)
app.add_typer(squidle.app, name="squidle")
