"""From the paths on a command line to a review."""

from itertools import count
from pathlib import Path

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.results.scan import DETECTIONS
from mmhandfish.review.editing import Review
from mmhandfish.review.files import FileReview, log_path
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.images import EVERY, frames_of, image_size, list_frames
from mmhandfish.utils.names import frame_order
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.progress import say

GO_ON = "To go on with annotations of another format: mmhandfish annotate IMAGES --from FILE --out NEW.json"


def _kind(path: Path) -> str | None:
    """ "scan" for a COCO file with scores, "file" for another COCO file, and None for anything else."""
    try:
        coco = read_json(path)
    except InputError:
        return None
    match coco:
        case {"info": {"conversion": _} | {"started_from": _}}:
            return "file"
        case {"annotations": [{"score": _}, *_]} | {"info": {"format_version": _}}:
            return "scan"
        case {"images": list(), "annotations": list(), "categories": list()}:
            return "file"
    return None


def open_review(path: str | Path, images: str | Path | None = None, reviewer: str | None = None) -> Review:
    """The review of a results folder, or of a COCO file with or without scores."""
    path = Path(path)
    if not path.exists() or (path.is_dir() and not (path / DETECTIONS).is_file()):
        raise InputError(f"{path}: neither the folder from `scan` nor the COCO file from `convert` or `annotate`")
    kind = "scan" if path.is_dir() or path.name == DETECTIONS else _kind(path)
    if kind is None:
        raise InputError(f"{path}: not a COCO file with images, annotations and categories. {GO_ON}")
    return (
        ScanReview(path, images, reviewer=reviewer) if kind == "scan" else FileReview(path, images, reviewer=reviewer)
    )


def open_folder(
    images: str | Path,
    out: str | Path,
    *,
    source: str | Path | None = None,
    format: str | None = None,
    every: float = EVERY,
    overwrite: bool = False,
    reviewer: str | None = None,
) -> FileReview:
    """The review of the COCO file `out` over every frame of `images`, a folder or one file.

    A new one starts empty, or with the annotations of `source`. A COCO file that is there already is gone on with,
    even with `overwrite`, unless it did not start from `source`.
    """
    images, out, source = Path(images), Path(out), Path(source) if source else None
    folder, names = _frames(images, every)
    if out.is_dir() or out.suffix.lower() != ".json":
        raise InputError(f"{out}: --out names a COCO file, such as clicks.json. {GO_ON}")
    is_coco = out.exists() and _kind(out) == "file"
    same_start = is_coco and (not source or source.resolve() == out.resolve() or _started_from(out) == source.name)
    if not out.exists() or (overwrite and not same_start):
        given = load_annotations(source, folder, format=format) if source else None
        _start(out, folder, given, overwrite)
    elif not is_coco:
        raise InputError(f"{out}: not COCO annotations. Choose another --out, or replace it with --overwrite. {GO_ON}")
    elif not same_start:
        raise InputError(f"{out}: holds other annotations. Go on without --from, or replace it with --overwrite")
    listed = (str(entry.get("file_name")) for entry in read_json(out)["images"])
    return FileReview(out, folder, sorted({*names, *listed}, key=frame_order), reviewer=reviewer)


def _started_from(path: Path) -> str | None:
    return (read_json(path).get("info") or {}).get("started_from")


def _frames(images: Path, every: float) -> tuple[Path, list[str]]:
    if not images.is_file():
        folder, names = images, list_frames(images, every)
    else:
        image_size(images)  # which names what is wrong with it
        folder, (names, left_out) = images.parent, frames_of(images.parent, [images.name], every)
        for why in left_out.values():
            say(f"{images}: {why}")
    if not names:
        raise InputError(f"{images}: no images or video that can be read")
    return folder, names


def _start(out: Path, folder: Path, given: Annotations | None, overwrite: bool) -> None:
    """Write a new annotation file. With `overwrite`, an earlier one's log is moved aside and not applied to it."""
    if given:
        say(given.summary())
        given.require_rows()
    coco = (given or Annotations.from_rows([])).to_coco()
    start = {"started_from": given.source.name} if given else {"started_from": "", "exhaustive": False}
    coco["info"] |= start | {"images": str(folder.resolve())} | ({} if given else {"sample_points": False})
    coco["info"].pop("conversion", None)
    inputs = [given.source] if given else []
    with claim(out.parent, [out.name], kind="clicks", inputs=inputs, overwrite=overwrite) as outputs:
        if overwrite and (log := log_path(out)).exists():
            log.rename(next(path for n in count(1) if not (path := log.with_suffix(f".{n}.sqlite")).exists()))
        with outputs.write(out.name) as temporary:
            write_json(temporary, coco)
