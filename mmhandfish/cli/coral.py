"""Commands from the coral paper: enhancement, image quality, anchors and the classical baseline."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import EVERY, Bayer, Every, Format, Images, Labels, Overwrite
from mmhandfish.utils.progress import say

TILE_SCORES = "tiles.json"

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images. Its subfolders are read too.")]
Boxes = Annotated[Path, typer.Argument(metavar="FILE", help="Annotations with boxes or outlines.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Images worked on at once. Default: one a core, up to 8.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


@app.command()
def enhance(
    images: Folder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or that of an interrupted job.")],
    method: Annotated[str, typer.Option(metavar="rd|fusion", help="RD is stronger; Fusion looks natural.")] = "rd",
    workers: Workers = None,
    bayer: Bayer = None,
    overwrite: Overwrite = False,
) -> None:
    """Correct the colour and contrast of a folder of images, keeping their names and metadata."""
    from mmhandfish.enhancement.folders import enhance_folder

    result = enhance_folder(images, out, method, workers, overwrite)
    say(f"{len(result.names)} enhanced images are in {out}. Before and after: {result.sheet}")
    for failure in result.failures:
        say(f"Left out {failure}")
    if result.failures:
        raise typer.Exit(1)


@app.command()
def quality(
    images: Folder,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Default: standard output.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Also score each image after RD and Fusion.")] = False,
    pristine: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your best images, to replace NIQE's published model.")
    ] = None,
    workers: Workers = None,
    every: Every = EVERY,
    bayer: Bayer = None,
    overwrite: Overwrite = False,
) -> None:
    """Score each image by BRISQUE, NIQE and PIQE (lower is better), and UIQM and UCIQE (higher is better)."""
    from mmhandfish.enhancement import METHODS
    from mmhandfish.enhancement.measures import RAW, as_csv, measure_folder

    methods = [RAW, *METHODS] if compare else [RAW]
    table = measure_folder(
        images, out, methods=methods, pristine=pristine, every=every, workers=workers, overwrite=overwrite
    )
    if not out:
        print(as_csv(table), end="")
    means = table.groupby("method", sort=False).mean(numeric_only=True).rename_axis(None)
    say(f"Means of {table['image'].nunique()} images:\n{means.round(3)}")


@app.command()
def anchors(
    file: Boxes,
    out: Annotated[Path, typer.Option(metavar="FILE.py", help="The config to write.")],
    base: Annotated[str | None, typer.Option(metavar="CONFIG", help="A RetinaNet config for it to inherit.")] = None,
    scale: Annotated[
        tuple[int, int], typer.Option(min=1, metavar="LONG SHORT", help="The size that training fits images into.")
    ] = (1333, 800),
    resize: Annotated[bool, typer.Option(help="Turn off when training on unscaled tiles.")] = True,
    image_size: Annotated[
        tuple[int, int] | None, typer.Option(min=1, metavar="WIDTH HEIGHT", help="When FILE does not give it.")
    ] = None,
    images: Images = None,
    format: Format = None,
    labels: Labels = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit RetinaNet's anchors to your boxes, and write them as a config override."""
    from mmhandfish.anchors import STOCK, best_overlaps, cfg_options, training_sizes, write_anchors
    from mmhandfish.annotations import load_annotations

    annotations = load_annotations(file, images, format=format, labels=labels or ())
    say(annotations.summary())
    sizes = training_sizes(annotations, scale if resize else None, image_size)
    fitted = write_anchors(sizes, out, base, seed=seed, source=file, overwrite=overwrite)
    for name, generator in (("Stock", STOCK), ("Fitted", fitted)):
        overlaps = best_overlaps(sizes, generator)
        print(
            f"{name} anchors: {(overlaps < 0.5).sum()} of {len(sizes)} boxes have none at IoU 0.5; "
            f"mean best IoU {overlaps.mean():.3f}"
        )
    say(f"Wrote {out}. On a command line, the same is:\n--cfg-options {cfg_options(fitted)}")


@app.command()
def classical(
    file: Boxes,
    survey: Annotated[
        Path, typer.Argument(metavar="SURVEY", help="A folder to scan, or annotations whose images to scan and score.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results folder, as `scan` writes it.")],
    images: Images = None,
    tile_model: Annotated[str, typer.Option(metavar="knn|bayes", help="Tells tiles in boxes from others.")] = "knn",
    box_model: Annotated[str, typer.Option(metavar="knn|bayes|statistical", help="Names each box.")] = "knn",
    pca: Annotated[bool, typer.Option("--pca", help="Keep the components with 95% of the variance.")] = False,
    k: Annotated[int, typer.Option(min=1, help="Neighbours that vote.")] = 15,
    tile: Annotated[int, typer.Option(min=4, max=512, help="A tile's side in px.")] = 12,
    threshold: Annotated[
        float | None, typer.Option(min=0.001, max=1, help="On tile scores. Default: by cross-validation.")
    ] = None,
    min_tiles: Annotated[int, typer.Option(min=1, help="The fewest tiles in a detection.")] = 4,
    samples: Annotated[int, typer.Option(min=100, help="Tiles to train on.")] = 10_000,
    enhance: Annotated[str | None, typer.Option(metavar="rd|fusion", help="Enhance every image first.")] = None,
    format: Format = None,
    labels: Labels = None,
    seed: Seed = 0,
    every: Every = EVERY,
    bayer: Bayer = None,
    overwrite: Overwrite = False,
) -> None:
    """Train the baseline without a neural network on FILE, and scan SURVEY with it."""
    from mmhandfish.annotations import load_annotations
    from mmhandfish.classical import ClassicalDetector, Settings, score_tiles
    from mmhandfish.results.folder import claim_results
    from mmhandfish.survey.scan import scan
    from mmhandfish.utils.images import SUFFIXES
    from mmhandfish.utils.names import is_video
    from mmhandfish.utils.outputs import claim, starts_with

    settings = Settings(tile_model, box_model, pca, k, tile, threshold, min_tiles, samples, enhance, seed)
    inputs, ours = [file, survey, images], starts_with(b'{\n  "version": 1,\n  "accuracy"')
    with claim(out, [TILE_SCORES], kind="tile scores", inputs=inputs, overwrite=overwrite, recognise=ours) as outputs:
        with claim_results(out, inputs, overwrite):  # so that `scan` will not refuse the folder after the training
            training = load_annotations(file, images, format=format, labels=labels or ())
            say(training.summary())
            truth = None
            if not (survey.is_dir() or is_video(survey) or survey.suffix.lower() in SUFFIXES):
                truth = load_annotations(survey, images, format=format, labels=labels or ())
                say(truth.summary())
            detector = ClassicalDetector(training, settings)
        if truth is None or truth.images is None:
            scan(detector, survey, out, every=every, overwrite=overwrite)
            outputs.remove(TILE_SCORES)  # an earlier model's
        else:
            tiles = score_tiles(detector, truth)
            scan(detector, truth.images, out, frames=truth, overwrite=overwrite)
            outputs.write_text(TILE_SCORES, json.dumps({"version": 1, **tiles}, indent=2))
            print(
                "Tiles: accuracy {accuracy:.1%}, precision {precision:.1%}, recall {recall:.1%} "
                "({inside:.1%} of {tiles:,} are inside a box)".format(**tiles)
            )
    say(f"Wrote {out / 'detections.json'}")
