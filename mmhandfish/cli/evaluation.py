"""Commands that score detections."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Overwrite
from mmhandfish.utils.progress import say

app = typer.Typer()


@app.command()
def evaluate(
    truth: Annotated[Path, typer.Argument(help="Annotations, in any supported format.")],
    detections: Annotated[
        Path, typer.Argument(help="A results folder, a COCO file or results list, or an ImageCLEFcoral run (.txt).")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Folder for the plots and evaluation.json.", show_default="beside DETECTIONS")
    ] = None,
    plots: Annotated[bool, typer.Option("--plots/--no-plots", help="Write the plots and evaluation.json.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print every measure as JSON.")] = False,
    images: Annotated[Path | None, typer.Option(help="The truth's images, if they have moved since the scan.")] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="Keep a label of the truth, or merge some: 'urchin=Echinus,Diadema'.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Score for precision and recall.", show_default="best F1")
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Print precision and recall at each threshold.")] = False,
    by: Annotated[
        str | None, typer.Option(help="Break down by 'dive', 'deployment', 'folder' or a table of image and region.")
    ] = None,
    survey_frames: Annotated[int, typer.Option(min=1, max=10**7, help="Frames in the projected survey.")] = 11_000,
    prevalence: Annotated[float, typer.Option(help="Share of its frames that hold an animal.")] = 0.002,
    overwrite: Overwrite = False,
) -> None:
    """Score detections, and say how many frames must be looked at to find the animals."""
    from mmhandfish.evaluation import evaluate

    if out is None:
        out = detections if detections.is_dir() else detections.parent
        plots = plots and os.access(out, os.W_OK)  # someone else's results can be scored too
    result = evaluate(
        truth,
        detections,
        out if plots else None,
        images=images,
        labels=labels or (),
        threshold=threshold,
        by=by,
        survey_frames=survey_frames,
        prevalence=prevalence,
        overwrite=overwrite,
    )
    print(json.dumps(result.to_dict()) if as_json else result.summary(sweep=sweep))
    if plots:
        say(f"Plots: {out / 'evaluation.png'}")


@app.command()
def imageclef(
    detections: Annotated[Path, typer.Argument(help="A results folder or its detections.json.")],
    out: Annotated[Path, typer.Option(help="The run file to write (.txt).")],
    threshold: Annotated[float, typer.Option(min=0, max=1, help="Leave out lower scores.")] = 0.0,
    overwrite: Overwrite = False,
) -> None:
    """Write detections as an ImageCLEFcoral run file."""
    from mmhandfish.results.imageclef import run_text
    from mmhandfish.results.reading import load_scan
    from mmhandfish.utils.errors import InputError
    from mmhandfish.utils.outputs import claim

    if out.suffix.lower() != ".txt":
        raise InputError(f"{out}: a run file's name must end in .txt")
    with claim(
        out.parent, [out.name], kind="imageclef", inputs=[detections], overwrite=overwrite, recognise=_is_run
    ) as outputs:
        scan = load_scan(detections)
        outputs.write_text(out.name, run_text(scan, threshold))
    say(f"Wrote {out}: {(scan.scores >= threshold).sum():,} of {len(scan.scores):,} detections")


def _is_run(path: Path) -> bool:
    """Whether release 0.1 wrote this run file: it has boxes, and every score has six decimals."""
    box = r"[01]\.\d{6}:\d+x\d+\+\d+\+\d+"
    text = path.read_text(errors="replace") if path.is_file() else ""
    return ";" in text and all(re.fullmatch(rf"[^;]+(;[^;]+ {box}(,{box})*)*", line) for line in text.splitlines())
