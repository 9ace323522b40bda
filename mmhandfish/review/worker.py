"""The process that `Background` starts: python -m mmhandfish.review.worker TASK PATH IMAGES DEVICE."""

import os
import sys
import threading
from itertools import count
from pathlib import Path

from mmhandfish.annotations import load_annotations
from mmhandfish.review.loop import reviewed_sets
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils import progress
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json

WORTH_CONVERTING = 200  # frames; for fewer, choosing the fastest runtime takes longer than it saves


def describe(scan: Path, images: Path, device: str | None) -> None:
    ScanReview(scan, images).describe(device)


def find_more(folder: Path, images: Path, device: str | None) -> None:
    """Train the instant recipe on the examples in `folder`, and scan the frames that it lists."""
    from mmhandfish.engine.fit import fit
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import scan

    rejected = load_annotations(folder / "rejected.json", images)
    reviewed = [(rejected.subset([]), rejected)] if len(rejected.rows) else []
    examples, run = folder / "examples.json", folder / "run"
    fit(examples, images, run, recipe="instant", reviewed=reviewed, device=device, overwrite=True)
    frames = read_json(folder / "frames.json")
    detector = load_detector(run, device=device, runtime="auto" if len(frames) > WORTH_CONVERTING else "half")
    scan(detector, images, folder / "scan", frames=frames)


def train_again(scan: Path, images: Path, device: str | None) -> None:
    """Go on from the scan's run with its review, into a new run in the scan's folder, and scan with that."""
    from mmhandfish.engine.fit import refit
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import rescan

    earlier = Path(ScanReview(scan, images).scan.info["run"])
    run = next(path for number in count(2) if not (path := scan / f"run-{number}").exists())
    refit(earlier, [reviewed_sets(scan, images)], run, device=device)
    rescan(scan, load_detector(run, device=device))


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(name: str, path: str, images: str, device: str) -> None:
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)
    progress.LOG_SECONDS = 1
    progress.say("Loading the libraries")
    task = {"describe": describe, "find_more": find_more, "train_again": train_again}[name]
    try:
        task(Path(path), Path(images), device or None)
    except (InputError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
