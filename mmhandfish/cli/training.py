"""Commands that train."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from mmhandfish.cli.options import Format
from mmhandfish.progress import say

app = typer.Typer()


class ManyOptions(TyperCommand):
    """Let `--cfg-options` take several KEY=VALUE words, as it does in MMDetection."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if words[-2:-1] == ["--cfg-options"] and "=" in word and not word.startswith("-"):
                words.append("--cfg-options")
            words.append(word)
        return super().parse_args(ctx, words)


@app.command()
def demo(out: Annotated[Path, typer.Option(help="Folder for everything.")] = Path("mmhandfish-demo")) -> None:
    """Run the whole job on a small generated survey, with the real models."""
    say("Loading the libraries")
    from mmhandfish.demo.job import demo

    print(demo(out).summary())


@app.command(cls=ManyOptions)
def fit(
    novel: Annotated[Path, typer.Argument(help="Points, boxes or outlines of the rare animal, in any format.")],
    images: Annotated[Path, typer.Option(metavar="DIR", help="The folder of images, searched with its subfolders.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="Folder for the run.")],
    base: Annotated[Path | None, typer.Option(help="Annotations of common species.")] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="A rare class: a label, a parent, or name=A,B. Repeatable.")
    ] = None,
    base_class: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="A common class, from --base or else NOVEL. Repeatable.")
    ] = None,
    val: Annotated[Path | None, typer.Option(help="Annotations of other frames, to score the run on.")] = None,
    recipe: Annotated[str, typer.Option(help="default, paper-fcos or paper-faster-rcnn.")] = "default",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH", help="The SAM model, as in `convert`.")] = None,
    cfg_options: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE...", help="Config overrides. Start a key with pretrain. or finetune. for one."),
    ] = None,
    format: Format = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a different, finished run in RUN.")] = False,
) -> None:
    """Train a detector: outline the points, pre-train on common species, fine-tune. Run it again to resume."""
    say("Loading the libraries")
    from mmhandfish.engine.config import parse_options
    from mmhandfish.engine.fit import fit
    from mmhandfish.labelling import SAMPointToBox

    fit(
        novel,
        images,
        out,
        base=base,
        targets=target or (),
        base_classes=base_class or (),
        val=val,
        recipe=recipe,
        seed=seed,
        cfg_options=parse_options(cfg_options or ()),
        format=format,
        converter=SAMPointToBox(model) if model else None,
        overwrite=overwrite,
    )
