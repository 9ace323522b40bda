"""A review while it is served: what the page is told of it, and its work in the background."""

import shlex
import threading
from collections.abc import Iterable
from typing import Any

from fastapi import HTTPException
from pydantic import BaseModel

from mmhandfish import records
from mmhandfish.review.background import Background
from mmhandfish.review.editing import Review
from mmhandfish.review.files import FileReview
from mmhandfish.review.marks import Mark
from mmhandfish.review.pictures import Pictures
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import Json
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, stamp
from mmhandfish.utils.names import split_frame

SHOWN = ("key", "label", "place", "score", "verdict", "rank", "outline", "prompt", "quality", "track", "reshaped")
WORDS = {"yes": "confirmed", "no": "rejected", "unsure": "marked unsure", "deleted": "deleted", None: "taken back"}


class Seen(BaseModel):
    """A mark, as the page last showed it."""

    key: str
    version: int


class Session:
    """`overwrite` lets a scan's exports replace files that the user has changed."""

    def __init__(self, review: Review, device: str | None = None, overwrite: bool = False) -> None:
        self.review, self.pictures, self.background = review, Pictures(review), Background(review, device)
        self.overwrite = overwrite
        self.exported, self.export_problem = 0, ""  # the revision that the exports show, or why they do not
        self._exporting = threading.Lock()
        self._identify()

    def _identify(self) -> None:
        review = self.review
        source = review.stamp if isinstance(review, ScanReview) else review.names
        self.id = fingerprint([review.path.resolve(), review.images, source])

    def description(self) -> dict[str, Any]:
        """What stays the same while the page is open."""
        review = self.review
        is_scan = isinstance(review, ScanReview)
        return {
            "id": self.id,
            "kind": "scan" if is_scan else "file",
            "title": review.path.resolve().parent.name if review.path.name == "detections.json" else review.path.name,
            "wholeFolder": isinstance(review, FileReview) and review.whole_folder,
            "fit": shlex.join(["mmhandfish", "fit", str(review.path), "--images", str(review.images), "--out", "run"]),
            "reviewer": review.reviewer,
            "downloads": records.DOWNLOADS if is_scan else {},
            "trainable": self.background.can_train(),
        }

    def reload(self) -> None:
        if self.review.outdated():
            self.review.reload()
            self.pictures.read.cache_clear()
            if isinstance(self.review, ScanReview):
                self._identify()

    def export(self) -> str:
        """Write a scan's exports and its report, and return a line about them."""
        if not isinstance(self.review, ScanReview):
            raise InputError(f"{self.review.path}: only a scan has exports; these decisions are in the file itself")
        with self._exporting:
            with self.review.current():
                revision = self.review.revision
            findings = self.review.findings()
            written = records.write_confirmed(findings, overwrite=self.overwrite)
            self.exported, self.export_problem = revision, ""
        wrote = f". Wrote {', '.join(path.name for path in written)} in {self.review.path.parent}"
        return findings.summary() + (wrote if written else "")

    def status(self) -> dict[str, Any]:
        """What is saved and what is left."""
        review = self.review
        with review.current():
            return {
                "revision": f"{review.revision} {stamp(review.path) if isinstance(review, FileReview) else ''}",
                "classes": review.classes,
                "counts": review.counts(),
                "upcoming": None if review.queue is None else int(review.queue.waiting().sum()),
                "unchecked": len(review.unchecked()),
                "frames": len(review.names),
                "finished": len(review.finished()),
                "sampled": sum(map(review.is_finished, review.drawn())),
                "task": self.background.status(),
                "outdated": review.outdated(),
                "exportProblem": self.export_problem,
            }

    def frame(self, image: str) -> dict[str, Any]:
        """A frame that cannot be read has a size of 0, so that it does not take the rest of a page with it."""
        frames = self.review.frames
        try:
            width, height = frames.size(image)
        except InputError:
            width = height = 0
        return {
            "number": frames.number(image),
            "name": image,
            "width": width,
            "height": height,
            "position": frames.position(image),
            "seconds": split_frame(image)[1],
            "finished": self.review.is_finished(image),
        }

    def click(self, mark: Mark) -> tuple[float, float]:
        """x, y of the point that the mark was made for, if that is still in its box, and else of its centre."""
        given = self.review.source_point(mark) if isinstance(self.review, FileReview) else mark.point
        x, y = next(iter((mark.prompt or {}).get("positive", ())), given)
        (x1, y1), (x2, y2) = mark.place[:2], mark.place[-2:]
        return (x, y) if x1 <= x <= x2 and y1 <= y <= y2 else mark.point

    def marks(self, marks: Iterable[Mark]) -> list[dict[str, Any]]:
        marks = list(marks)
        frames = {image: self.frame(image) for image in {mark.image for mark in marks}}
        return [
            {name: getattr(mark, name) for name in (*SHOWN, "reviewer", "version")}
            | {"frame": frames[mark.image], "click": self.click(mark)}
            for mark in marks
        ]

    def answer(self, marks: Iterable[Mark] = (), **more: Any) -> Json:
        """What every request for or about marks returns."""
        with self.review.current():
            return Json({"status": self.status(), "marks": self.marks(map(self.review.latest, marks)), **more})

    def existing(self, key: str) -> Mark:
        mark = self.review.find(key)
        if mark.verdict == "deleted":
            raise HTTPException(409, "that mark is gone")
        return mark

    def unchanged(self, seen: Seen) -> Mark:
        """The mark, unless it has changed since the page showed it."""
        mark = self.existing(seen.key)
        if mark.version != seen.version:
            who = f" by {mark.reviewer}" if mark.reviewer else ""
            raise HTTPException(409, f"this was just {WORDS[mark.verdict]}{who} in another tab. Look, and decide again")
        return mark
