"""Run a detector over a survey, in one process or many, and write the results."""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from mmhandfish.survey.positions import exif_position, frame_placer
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
    folder, names, missing = _find_frames(images, frames)
    place = frame_placer(positions if rank == 0 else None, names)  # a bad table is reported before the long part
    key = fingerprint([VERSION, detector.fingerprint, detector.classes, folder.resolve()])
    journal_folder = out / JOURNALS / key
    with _explained_full_disk(out):
        if rank > 0:
            journal = Journal(journal_folder, folder, names[rank::size])
            _search(detector, journal, range(len(journal.names)), threads, f"Scanning (process {rank})", _ignore)
            say(f"Process {rank} has finished its share. Process 0 writes the results")
            return None

        if any(path != journal_folder for path in out.glob(f"{JOURNALS}/*")) and not journal_folder.is_dir():
            say(f"{out} was scanned with another model, setting or images folder: starting afresh")
        journal = Journal(journal_folder, folder, names)
        if journal.done:
            say(f"{journal.done:,} of {len(names):,} frames are already scanned")
        failed: dict[str, str] = {}

        def leave_out(name: str, reason: str) -> None:
            if name not in failed:
                failed[name] = reason
                say(f"Left out {name}: {reason}")

        for name in missing:
            leave_out(name, "not found, or not a readable image")
        # The first process goes on through the others' shares from the far end. So it never waits, a slow or dead
        # process delays nothing, and it meets every unreadable frame itself.
        others = (index for index in reversed(range(len(names))) if index % size)
        _search(detector, journal, chain(range(0, len(names), size), others), threads, "Scanning", leave_out)
        for index, name in enumerate(names):
            if index in journal:
                failed.pop(name, None)  # another process could read it
            else:
                leave_out(name, "it changed while it was being scanned")
        if not journal.done:
            raise InputError(f"{images}: no frame could be read")
        return write_results(
            out,
            map(place, journal.frames()),
            detector.classes,
            images=folder,
            failed=failed,
            source={"detector": detector.fingerprint},
            exact_positions=exact_positions,
        )


def _find_frames(images: Path, frames: Path | Sequence[str] | None) -> tuple[Path, list[str], list[str]]:
    """The images folder, the sorted paths under it to scan, and the listed frames that it lacks."""
    if images.is_file():
        return images.parent, [images.name], []
    if isinstance(frames, Path):
        from mmhandfish.annotations import load_annotations

        listed = load_annotations(frames, images)
        if listed.frames.empty:
            raise InputError(f"{frames}: none of its frames is under {images}")
        return images, sorted(listed.frames.index), listed.missing
    names = list_images(images) if frames is None else sorted(set(frames))
    if not names:
        raise InputError(f"{images}: no images to scan ({', '.join(SUFFIXES)})")
    return images, names, []


@contextmanager
def _explained_full_disk(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"{out}: the disk is full. Free some space; the same command carries on") from None


def _ignore(name: str, reason: str) -> None:
    """The first process reports unreadable frames, so that each is named once."""


def _search(
    detector: Detector,
    journal: Journal,
    order: Iterable[int],
    threads: int | None,
    description: str,
    unreadable: Callable[[str, str], None],
) -> None:
    """Scan the frames in `order` that no process has finished. `unreadable` gets a bad frame's name and the reason."""

    def load(name: str) -> tuple[list[int], np.ndarray, Position | None]:
        path = journal.images / name
        return stamp(path), read_image(path), exif_position(path)

    with progress(description, len(journal.names), journal.done) as advance:
        refreshed = time.monotonic()
        for name, loaded in ahead(load, (journal.names[index] for index in order if index not in journal), threads):
            if isinstance(loaded, Exception):
                path, reason = journal.images / name, getattr(loaded, "strerror", None) or str(loaded)
                unreadable(name, reason.removeprefix(f"{path}: ").replace(str(path), name))
                advance()
                continue
            frame_stamp, image, position = loaded
            found = detector(image)
            if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
                raise InputError(f"{name}: the model gave a box or score that is not a number; check its training loss")
            journal.append(Frame(name, image.shape[1], image.shape[0], position, found), frame_stamp)
            if time.monotonic() - refreshed > REFRESH_SECONDS:
                advance(journal.refresh())
                refreshed = time.monotonic()
        advance(journal.refresh())
