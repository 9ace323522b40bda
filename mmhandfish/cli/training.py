"""Commands that train."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from mmhandfish.cli.options import Bayer, Device, Format, Overwrite
from mmhandfish.utils.progress import say

app = typer.Typer()

Novel = Annotated[Path, typer.Argument(help="Points, boxes or outlines of the rare animal, in any format.")]
Images = Annotated[Path, typer.Option(metavar="DIR", help="The folder of images, searched with its subfolders.")]
Targets = Annotated[
    list[str] | None, typer.Option(metavar="RULE", help="A rare class: a label, a parent, or name=A,B. Repeatable.")
]
BaseClasses = Annotated[
    list[str] | None, typer.Option(metavar="RULE", help="A common class, from --base or else NOVEL. Repeatable.")
]
CfgOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE...", help="Config overrides. Start a key with pretrain. or finetune. for one."),
]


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
def demo(
    out: Annotated[Path, typer.Option(help="Folder for everything.")] = Path("mmhandfish-demo"),
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the whole job on a small generated survey, with the real models."""
    say("Loading the libraries")
    from mmhandfish.demo.job import demo

    print(demo(out, device=device, overwrite=overwrite).summary())


@app.command()
def weights() -> None:
    """Download every model that the commands need, so that they then work offline."""
    say("Loading the libraries")
    from mmhandfish.engine.weights import fetch_weights

    for name, path in fetch_weights().items():
        print(f"{name}: {path}")


@app.command(cls=ManyOptions)
def fit(
    novel: Novel,
    images: Images,
    out: Annotated[Path, typer.Option(metavar="RUN", help="Folder for the run.")],
    base: Annotated[Path | None, typer.Option(help="Annotations of common species.")] = None,
    target: Targets = None,
    base_class: BaseClasses = None,
    val: Annotated[Path | None, typer.Option(help="Annotations of other frames, to score the run on.")] = None,
    reviewed: Annotated[
        list[Path] | None, typer.Option(metavar="SCAN", help="A reviewed scan to learn from as well. Repeatable.")
    ] = None,
    survey: Annotated[
        Path | None, typer.Option(metavar="IMAGES", help="The unlabelled frames to be searched, to learn from as well.")
    ] = None,
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="default, instant, fast, paper-fcos, paper-faster-rcnn, coral-retinanet, …, or a config file.",
        ),
    ] = "default",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH", help="The SAM model, as in `convert`.")] = None,
    effort: Annotated[str, typer.Option(help="Of outlining, as in `convert`: auto, fast or thorough.")] = "auto",
    cfg_options: CfgOptions = None,
    format: Format = None,
    bayer: Bayer = None,
    device: Device = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace another finished run in RUN, and files that `fit` did not make."),
    ] = False,
) -> None:
    """Train a detector: outline the points, pre-train on common species, fine-tune. Run it again to resume."""
    say("Loading the libraries")
    from mmhandfish.engine.fit import fit
    from mmhandfish.labelling.converter import DEFAULT_MODEL, SAMPointToBox
    from mmhandfish.results.reading import load_scan
    from mmhandfish.review.loop import reviewed_sets
    from mmhandfish.utils.config import parse_options

    fit(
        novel,
        images,
        out,
        base=base,
        targets=target or (),
        base_classes=base_class or (),
        val=val,
        reviewed=[reviewed_sets(scan) for scan in reviewed or ()],
        survey=survey,
        earlier=load_scan(reviewed[-1]).info.get("run") if reviewed else None,
        recipe=recipe,
        seed=seed,
        cfg_options=parse_options(cfg_options or ()),
        format=format,
        converter=SAMPointToBox(model or DEFAULT_MODEL, effort, device),
        device=device,
        overwrite=overwrite,
    )


@app.command(cls=ManyOptions)
def experiment(
    novel: Novel,
    base: Annotated[Path, typer.Option(help="Annotations of common species.")],
    test: Annotated[Path, typer.Option(help="Boxes of the rare animal in other frames.")],
    images: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the runs and the table.")],
    recipes: Annotated[str, typer.Option(help="Recipes of `fit` to compare.")] = "paper-faster-rcnn,paper-fcos",
    pretraining: Annotated[str, typer.Option(help="Without pre-training, with it, or both.")] = "no,yes",
    masks: Annotated[
        str, typer.Option(help="Copy-paste: none, base outlines only, and those with novel boxes or outlines.")
    ] = "none,base,box,outline",
    sizes: Annotated[str, typer.Option(help="Numbers of novel images.")] = "50,100,200",
    seeds: Annotated[int, typer.Option(min=1, help="Runs per cell.")] = 5,
    gpus: Annotated[str, typer.Option(help="GPUs to spread the cells over, such as 0,1,2,3.")] = "",
    target: Targets = None,
    base_class: BaseClasses = None,
    cfg_options: CfgOptions = None,
    bayer: Bayer = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the handfish paper's Table I, or a part of it, on your data. Run it again to resume."""
    switches = [{"no": False, "yes": True}.get(word) for word in _words(pretraining)]
    if not switches or None in switches:
        raise typer.BadParameter("--pretraining is no, yes or no,yes")
    if not all(word.isdecimal() for word in _words(f"{sizes},{gpus}")) or min(map(int, _words(sizes)), default=0) < 1:
        raise typer.BadParameter("--sizes and --gpus are whole numbers with commas between them")
    say("Loading the libraries")
    from mmhandfish.engine.experiment.grid import Grid
    from mmhandfish.engine.experiment.running import experiment
    from mmhandfish.utils.config import parse_options

    experiment(
        novel,
        base,
        test,
        images,
        out,
        grid=Grid(_words(recipes), [*map(bool, switches)], _words(masks), [*map(int, _words(sizes))], range(seeds)),
        gpus=[*map(int, _words(gpus))],
        targets=target or (),
        base_classes=base_class or (),
        cfg_options=parse_options(cfg_options or ()),
        device=device,
        overwrite=overwrite,
    )
    print((out / "table.md").read_text(encoding="utf-8"))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
