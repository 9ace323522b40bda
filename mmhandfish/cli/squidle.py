"""The `squidle` commands."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from mmhandfish.cli.options import Images, Labels, Overwrite
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

app = typer.Typer(
    help="Download from Squidle+, and upload suggestions. The API token is read from SQUIDLE_API_TOKEN.",
    no_args_is_help=True,
)

Host = Annotated[str, typer.Option(metavar="URL", envvar="SQUIDLE_HOST", help="The Squidle+ server.")]
HOST = "https://squidle.org"


@app.command()
def pull(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets images/ and the CSV files.")],
    annotation_set: Annotated[int | None, typer.Option(metavar="ID", help="Its points and their images.")] = None,
    deployment: Annotated[int | None, typer.Option(metavar="ID", help="Its frames and their positions.")] = None,
    media_collection: Annotated[int | None, typer.Option(metavar="ID", help="Its frames and their positions.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="handfish", help="The paper's six sets.")] = None,
    workers: Annotated[int, typer.Option(min=1, max=32, help="Downloads at a time.")] = 8,
    host: Host = HOST,
    overwrite: Overwrite = False,
) -> None:
    """Download annotations or frames. Run it again to resume."""
    from mmhandfish import squidle
    from mmhandfish.squidle.download import claim_download
    from mmhandfish.squidle.exports import PRESETS

    if sum(choice is not None for choice in (annotation_set, deployment, media_collection, preset)) != 1:
        raise InputError("give one of --annotation-set, --deployment, --media-collection and --preset")
    names = PRESETS.get(preset, ()) if preset else ["media" if annotation_set is None else "annotations"]
    with claim_download(out, names, overwrite):
        pass  # so that a refusal comes before the server's export, which can take minutes
    with squidle.Client(host) as client:
        if annotation_set is not None:
            tables = {"annotations": squidle.annotation_table(client, annotation_set)}
        elif deployment is not None:
            tables = {"media": squidle.deployment_table(client, deployment)}
        elif media_collection is not None:
            tables = {"media": squidle.collection_table(client, media_collection)}
        else:
            tables = squidle.preset_tables(client, preset or "")
        paths = squidle.pull(client, tables, out, workers, overwrite)
    say(f"Wrote {', '.join(path.name for path in paths)} and images/ in {out}")
    if "media" not in tables:
        say("To turn the points into boxes:")
        for path in paths:
            arguments = path, "--images", out / "images", "--out", path.with_suffix(".json")
            print("mmhandfish convert", shlex.join(map(str, arguments)))


@app.command()
def push(
    detections: Annotated[
        Path, typer.Argument(help="A scan's folder or detections.json, or a review's confirmed.json.")
    ],
    annotation_set: Annotated[int, typer.Option(metavar="ID", help="The set that gets the suggestions.")],
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out detections below this.")] = 0.5,
    labels: Labels = None,
    label_id: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=ID", help="The Squidle+ label of a class. Default: the label with its name."),
    ] = None,
    name: Annotated[str, typer.Option(help="The name of the set of suggestions.")] = "mmhandfish",
    images: Images = None,
    deployment: Annotated[
        str | None, typer.Option(metavar="KEY", help="The frames' deployment, if their folders do not have its name.")
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Upload. Without this, nothing is changed.")] = False,
    host: Host = HOST,
) -> None:
    """Upload detections as suggestions that need review. Prints the new ones as CSV."""
    from mmhandfish import squidle
    from mmhandfish.annotations import load_annotations

    pairs = [pair.rpartition("=") for pair in label_id or []]
    if not all(label and number.strip().isdecimal() for label, _, number in pairs):
        raise InputError("--label-id takes CLASS=ID, such as handfish=13450")
    label_ids = {label.strip(): int(number) for label, _, number in pairs}
    path = detections / "detections.json" if detections.is_dir() else detections
    found = load_annotations(path, images, labels=labels or ())
    with squidle.Client(host) as client:
        result = squidle.push(
            client,
            found,
            annotation_set,
            min_score=min_score,
            label_ids=label_ids,
            name=name,
            deployment=deployment,
            send=send,
        )
    print(result.to_csv(), end="")
    say(result.summary())
