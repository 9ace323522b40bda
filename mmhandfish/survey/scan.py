"""Run a detector over a survey, in one process or many, and write the results."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from mmhandfish.detections import Detector
from mmhandfish.errors import InputError
from mmhandfish.files import fingerprint
from mmhandfish.images import SUFFIXES, list_images, read_image
from mmhandfish.progress import progress, say
from mmhandfish.survey.frames import Frame, Position, ahead
from mmhandfish.survey.journal import VERSION, Journal, stamp
from mmhandfish.survey.positions import exif_position
from mmhandfish.survey.results import ScanResult, write_results

JOURNALS = ".journal"
REFRESH_SECONDS = 1.0


def rank_and_size(environment: Mapping[str, str] = os.environ) -> tuple[int, int]:
    """This process's number and how many there are, as torchrun or Slurm states them."""
    for rank, size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")):
        if rank in environment and size in environment:
            number, count = environment[rank], environment[size]
            if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
                raise InputError(f"{rank}={number} and {size}={count} do not describe a process of a job")
            return int(number), int(count)
    return 0, 1


def scan(
    detector: Detector,
    images: Path,
    out: Path,
    *,
    frames: Path | Sequence[str] | None = None,
    positions: Path | None = None,
    exact_positions: bool = False,
    threads: int | None = None,
) -> ScanResult | None:
    """Search `images`, a folder or one image, and write the results folder `out`. Finished frames are not repeated.

    `frames` limits the scan to the frames that an annotation file lists, or to these paths under `images`.
    `positions` is a table of the frames' positions, which takes precedence over EXIF.
    `exact_positions` puts them in the report uncoarsened. `threads` is the number of frames decoded at once.

    Under torchrun or Slurm every process calls this. The first writes the results, and the others return None.
    """
    rank, size = rank_and_size()
    folder, names = _find_frames(images, frames)
    key = fingerprint([VERSION, detector.fingerprint, detector.classes, folder.resolve()])
    journal_folder = out / JOURNALS / key
    if rank > 0:
        share = names[rank::size]
        journal = Journal(journal_folder, folder, share)
        _search(detector, journal, iter(range(len(share))), threads, f"Scanning (process {rank})")
        return None

    if (out / JOURNALS).is_dir() and not journal_folder.is_dir():
        say(f"{out} was scanned with another model, setting or images folder: starting afresh")
    journal = Journal(journal_folder, folder, names)
    if journal.done:
        say(f"{journal.done:,} of {len(names):,} frames are already scanned")
    # The first process goes on through the others' shares from the far end. So it never waits, a slow or dead
    # process delays nothing, and it meets every unreadable frame itself.
    others = (index for index in reversed(range(len(names))) if index % size)
    failed = _search(detector, journal, chain(range(0, len(names), size), others), threads, "Scanning")
    if not journal.done:
        raise InputError(f"{images}: none of the {len(names):,} frames could be read")
    return write_results(
        out,
        journal.frames(),
        detector.classes,
        images=folder,
        failed=failed,
        source={"detector": detector.fingerprint},
        exact_positions=exact_positions,
    )


def _find_frames(images: Path, frames: Path | Sequence[str] | None) -> tuple[Path, list[str]]:
    """The images folder and the sorted paths under it to scan."""
    if images.is_file():
        return images.parent, [images.name]
    if isinstance(frames, Path):
        from mmhandfish.annotations import load_annotations

        frames = load_annotations(frames, images).frames.index.tolist()
    names = list_images(images) if frames is None else sorted(set(frames))
    if not names:
        raise InputError(f"{images}: no images to scan ({', '.join(SUFFIXES)})")
    return images, names


def _search(
    detector: Detector, journal: Journal, order: Iterator[int], threads: int | None, description: str
) -> dict[str, str]:
    """Scan the frames in `order` that no process has finished. Return the unreadable ones, with the reasons."""

    def load(name: str) -> tuple[list[int], np.ndarray, Position | None]:
        path = journal.images / name
        return stamp(path), read_image(path), exif_position(path)

    failed = {}
    with progress(description, len(journal.names), journal.done) as advance:
        refreshed = time.monotonic()
        for name, loaded in ahead(load, (journal.names[index] for index in order if index not in journal), threads):
            if isinstance(loaded, Exception):
                reason = getattr(loaded, "strerror", None) or str(loaded)
                failed[name] = reason.replace(f"{journal.images / name}: ", "").replace(
                    str(journal.images / name), name
                )
                say(f"Left out {name}: {failed[name]}")
                continue
            frame_stamp, image, position = loaded
            found = detector(image)
            if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
                raise InputError(f"{name}: the model gave a box or score that is not a number; its weights are damaged")
            journal.append(Frame(name, image.shape[1], image.shape[0], position, found), frame_stamp)
            if time.monotonic() - refreshed > REFRESH_SECONDS:
                before = journal.done
                journal.refresh()
                advance(journal.done - before)
                refreshed = time.monotonic()
        before = journal.done
        journal.refresh()
        advance(journal.done - before + len(failed))
    return failed
