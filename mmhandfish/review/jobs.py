"""Serve a review until the user stops it."""

from __future__ import annotations

import threading
from contextlib import nullcontext, suppress
from itertools import islice
from typing import TYPE_CHECKING

from fastapi import FastAPI

from mmhandfish.review.api import review_app
from mmhandfish.review.api.session import Session
from mmhandfish.review.editing import Review
from mmhandfish.review.files import FileReview
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import address, http_server, listen, opened_in_browser
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import frame_exists
from mmhandfish.utils.progress import say
from mmhandfish.utils.sensor import demosaicing

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

QUIET = 5  # s without a decision, after which a scan's exports and report are brought up to date


def page_app(session: Session, model: str | None = None, squidle_host: str | None = None) -> FastAPI:
    """The page of a review whose frames are at hand. `model` outlines clicks; by default, a conversion's own."""
    review = session.review
    _check_images(review)

    def load_model() -> Backend:
        from mmhandfish.labelling.backends import load_backend
        from mmhandfish.labelling.converter import DEFAULT_MODEL

        own = review.info.get("model") if isinstance(review, FileReview) else None
        return load_backend(model or str(own or DEFAULT_MODEL), session.background.device)

    if isinstance(review, ScanReview):
        review.describes = False
    return review_app(session, load_model, squidle_host)


def _check_images(review: Review) -> None:
    """Refuse a folder that lacks the frames, or that holds another dive under their names."""
    if review.images is None:
        raise InputError(f"{review.path}: it does not say where its images are; give their folder with --images")
    if review.names and not any(frame_exists(review.images / name) for name in review.names):
        raise InputError(
            f"{review.path}: {review.names[0]} is not under {review.images}; give the folder with --images"
        )
    recorded = (name for name in review.names if review.frames.recorded(name) and frame_exists(review.images / name))
    some = list(islice(recorded, 20))
    if some and not any(map(review.frames.matches, some)):
        review.frames.check(some[0])


def say_set_aside(review: Review) -> None:
    if pictures := {subject[:2] for subject in review.set_aside}:
        say(
            f"{review.decisions.path}: its decisions on {len(pictures):,} pictures, such as {min(pictures)[0]}, do not "
            "count, since those are not among these frames. They are kept, and count again when the pictures return."
        )


def run_review(session: Session, app: FastAPI, port: int | None = None, browser: bool = True) -> None:
    """Print the page's address and serve it until Ctrl+C. A scan's exports follow its review, and are written last."""
    review, stopped = session.review, threading.Event()
    is_scan = isinstance(review, ScanReview)
    bayer = review.scan.info.get("bayer") if isinstance(review, ScanReview) else None
    with listen(port) as listener, demosaicing(bayer):
        url = address(app, listener)
        say(f"Reviewing {review.path}. Each decision is saved as you make it; press Ctrl+C to stop.")
        session.background.resume()
        print(url, flush=True)
        if is_scan:
            threading.Thread(target=_keep_exporting, args=(session, stopped), daemon=True).start()
        try:
            with opened_in_browser(url) if browser else nullcontext(), suppress(KeyboardInterrupt):
                http_server(app).run([listener])
        finally:
            stopped.set()
            session.background.stop()
        if is_scan and review.revision:
            session.reload()
            say(session.export())


def _keep_exporting(session: Session, stopped: threading.Event) -> None:
    seen, tried = None, 0
    while not stopped.wait(QUIET):
        quiet, seen = seen == session.review.revision, session.review.revision
        if quiet and seen not in (tried, session.exported) and not session.review.outdated():
            tried = seen
            try:
                session.export()
            except (InputError, OSError) as error:
                session.export_problem = str(error)
