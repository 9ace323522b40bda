"""From a path to a review, and from a review to its page."""

from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import FastAPI

from mmhandfish.labelling.converter import DEFAULT_MODEL
from mmhandfish.results.folder import DETECTIONS
from mmhandfish.review.conversion_app import conversion_app
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.exports import write_exports
from mmhandfish.review.scan_app import scan_app
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import address, listen, serve
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json
from mmhandfish.utils.progress import say

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

Review = ScanReview | ConversionReview


def open_review(path: Path, images: Path | None = None) -> Review:
    """A results folder or a COCO file with scores is a scan, and any other COCO file a conversion."""
    if not path.exists() or (path.is_dir() and not (path / DETECTIONS).is_file()):
        raise InputError(f"{path}: neither the folder from `scan` nor the COCO file from `convert`")
    if path.is_dir() or path.name == DETECTIONS:
        return ScanReview(path, images)
    match read_json(path):
        case {"info": {"conversion": _}}:
            return ConversionReview(path, images)
        case {"annotations": [{"score": _}, *_]}:
            return ScanReview(path, images)
    return ConversionReview(path, images)


def review_app(review: Review, model: str | None = None, squidle_host: str | None = None) -> FastAPI:
    """The page and its requests. `model` outlines a conversion's clicks, and is loaded when it is first needed."""
    if review.images is None:
        raise InputError(f"{review.path}: it does not say where its images are; give their folder with --images")
    if review.names and not any((review.images / name).is_file() for name in review.names):
        raise InputError(
            f"{review.path}: {review.names[0]} is not under {review.images}; give the folder with --images"
        )
    if isinstance(review, ScanReview):
        return scan_app(review, squidle_host)
    name = model or str(review.info.get("model") or DEFAULT_MODEL)

    def load_model() -> "Backend":
        from mmhandfish.labelling.backends import load_backend

        return load_backend(name)

    return conversion_app(review, load_model)


def export(review: Review) -> None:
    if not isinstance(review, ScanReview):
        raise InputError(f"{review.path}: only a scan has exports; a conversion's decisions are in the file itself")
    say(f"Confirmed: {len(review.animals()):,}. Wrote {', '.join(map(str, write_exports(review)))}")


def run_review(review: Review, app: FastAPI, port: int | None = None, browser: bool = True) -> None:
    """Print the page's address and serve it until Ctrl+C. Then write a scan's exports."""
    with listen(port) as listener:
        say(f"Reviewing {review.path}. Each decision is saved as you make it; press Ctrl+C to stop.")
        print(address(listener), flush=True)
        serve(app, listener, browser)
    if isinstance(review, ScanReview) and review.decisions.revision():
        export(review)
