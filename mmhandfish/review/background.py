"""Training, scanning and describing for a page, in a process of their own so that no decision waits for them."""

import random
import shutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmhandfish.review.editing import Review
from mmhandfish.review.files import FileReview
from mmhandfish.review.loop import hard_negatives
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import write_json

WORKER = [sys.executable, "-W", "ignore", "-m", "mmhandfish.review.worker"]
FEWEST_ANIMALS = 3
MOST_FRAMES = 500  # that one Find more searches, so that it takes minutes in a folder of any size


class Background:
    """At most one task at a time. It ends with the page's server."""

    def __init__(self, review: Review, device: str | None) -> None:
        self.review, self.device = review, device
        self._process: subprocess.Popen[str] | None = None
        self._task: dict[str, Any] | None = None
        self._starting = threading.Lock()

    def status(self) -> dict[str, Any] | None:
        """The latest task's `name`, its `state` (running, done, failed or stopped) and its last `line` of output."""
        return self._task and dict(self._task)

    def resume(self) -> None:
        """Take up the suggestions of an earlier Find more, or describe the detections of a scan that has not."""
        review = self.review
        if review.outdated():
            review.reload()
        if isinstance(review, ScanReview) and review.scan.looks is None and len(review.queue):
            self._start("describe", review.path, review.queue.look_again)

    def can_train(self) -> bool:
        if isinstance(self.review, ScanReview):
            run = self.review.scan.info.get("run")
            return run is not None and Path(run).is_dir()
        return isinstance(self.review, FileReview) and self.review.whole_folder

    def train(self) -> None:
        """Find more in an annotation file's folder, or train a scan's run again and scan with it."""
        with self._starting:
            if self._task and self._task["state"] == "running":
                raise InputError("wait for the work in the background, or stop it")
            if isinstance(self.review, FileReview):
                self._find_more(self.review)
            elif not self.can_train():
                raise InputError("the run that made this scan is not at hand; use `mmhandfish fit --reviewed`")
            elif not self.review.counts()["yes"]:
                raise InputError("confirm some animals first")
            else:
                self._start("train_again", self.review.path.parent)

    def _find_more(self, review: FileReview) -> None:
        folder = review.find_more_folder
        with review.current():
            if review.counts()["yes"] + len(review.unchecked()) < FEWEST_ANIMALS:
                raise InputError(f"mark at least {FEWEST_ANIMALS} animals first")
            folder.mkdir(mode=0o700, exist_ok=True)
            shutil.copyfile(review.path, folder / "examples.json")
            write_json(folder / "rejected.json", hard_negatives(review).to_coco())
            unfinished = [name for name in review.names if not review.is_finished(name)]
        if not unfinished:
            raise InputError(
                "every frame is finished. To search other frames, use `mmhandfish annotate` on their folder"
            )
        chosen = random.sample(unfinished, min(len(unfinished), MOST_FRAMES))
        write_json(folder / "frames.json", sorted(chosen, key=review.frames.number))
        self._start("find_more", folder)

    def _start(self, name: str, path: Path, then: Callable[[], None] = lambda: None) -> None:
        self._task = {"name": name, "state": "running", "line": "Starting"}
        self._process = subprocess.Popen(
            [*WORKER, name, path, str(self.review.images), self.device or ""],
            stdin=subprocess.PIPE,  # the worker ends when this closes, even if the server is killed
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        threading.Thread(target=_follow, args=(self._process, self._task, then), daemon=True).start()

    def stop(self) -> None:
        if self._process and self._task and self._task["state"] == "running":
            self._task["state"] = "stopped"
            self._process.kill()
            self._process.wait()


def _follow(process: subprocess.Popen[str], task: dict[str, Any], then: Callable[[], None]) -> None:
    """Keep `task` up to date until the process ends."""
    lines = deque[str](maxlen=40)
    with process:
        for line in filter(str.strip, process.stdout or ()):
            lines.append(line)
            task["line"] = line.strip()
        failed = process.wait()
    if task["state"] == "stopped":
        return
    if failed:
        sys.stderr.writelines(lines)
        task["state"] = "failed"
        return
    then()
    task["state"] = "done"
