"""Run a detector over a survey, in one process or many, and write the results."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mmhandfish.detections import Detector
from mmhandfish.results.folder import ScanResult, write_results
from mmhandfish.results.frames import Frame, Position
from mmhandfish.survey.journal import VERSION, Journal
from mmhandfish.survey.navigation import Navigation, exif_position
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk, fingerprint
from mmhandfish.utils.images import SUFFIXES, image_size, list_images
from mmhandfish.utils.parallel import ahead
from mmhandfish.utils.progress import progress, say
from mmhandfish.utils.ranks import rank_and_size

if TYPE_CHECKING:
    from mmhandfish.annotations import Annotations

JOURNALS = ".journal"
REFRESH_SECONDS = 1.0


def scan(
    detector: Detector,
    images: Path,
    out: Path,
    *,
    frames: "Path | Annotations | Sequence[str] | None" = None,
    positions: Path | None = None,
    exact_positions: bool = False,
    threads: int | None = None,
) -> ScanResult | None:
    """Search `images`, a folder or one image, and write the results folder `out`. Finished frames are not repeated.

    `frames` limits the scan to the frames that annotations list, or to these paths under `images`.
    `positions` is a table of the frames' positions, which takes precedence over EXIF, and of their altitudes.
    `exact_positions` puts them in the report uncoarsened. `threads` is the number of frames decoded at once.

    Under torchrun or Slurm every process calls this. The first writes the results, and the others return None.
    """
    rank, size = rank_and_size()
    folder, names, listed = _find_frames(images, frames)
    navigation = Navigation(positions, names, listed)  # a bad table is reported before the long part

    def zoom(name: str) -> float:
        return detector.view.zoom(navigation.altitude(name))

    key = fingerprint([VERSION, detector.fingerprint, detector.classes, folder.resolve()])
    journal_folder = out / JOURNALS / key
    with explained_full_disk(out):
        if rank > 0:
            journal = Journal(journal_folder, folder, names[rank::size], zoom)
            share = range(len(journal.names))
            _search(detector, journal, navigation, share, threads, f"Scanning (process {rank})", _ignore)
            say(f"Process {rank} has finished its share. Process 0 writes the results")
            return None

        navigation.report_gaps(altitudes=bool(detector.view.altitude))
        if any(path != journal_folder for path in out.glob(f"{JOURNALS}/*")) and not journal_folder.is_dir():
            say(f"{out} was scanned with another model, setting or images folder: starting afresh")
        journal = Journal(journal_folder, folder, names, zoom)
        if journal.done:
            say(f"{journal.done:,} of {len(names):,} frames are already scanned")
        failed: dict[str, str] = {}

        def leave_out(name: str, reason: str) -> None:
            if name not in failed:
                failed[name] = reason
                say(f"Left out {name}: {reason}")

        for name in listed.missing if listed else ():
            leave_out(name, "not found, or not a readable image")
        # The first process goes on through the others' shares from the far end. So it never waits, a slow or dead
        # process delays nothing, and it meets every unreadable frame itself.
        others = (index for index in reversed(range(len(names))) if index % size)
        order = chain(range(0, len(names), size), others)
        _search(detector, journal, navigation, order, threads, "Scanning", leave_out)
        for index, name in enumerate(names):
            if index in journal:
                failed.pop(name, None)  # another process could read it
            else:
                leave_out(name, "it changed while it was being scanned")
        if not journal.done:
            raise InputError(f"{images}: no frame could be read")
        return write_results(
            out,
            map(navigation.place, journal.frames()),
            detector.classes,
            images=folder,
            failed=failed,
            source={"detector": detector.fingerprint},
            exact_positions=exact_positions,
        )


def _find_frames(
    images: Path, frames: "Path | Annotations | Sequence[str] | None"
) -> "tuple[Path, list[str], Annotations | None]":
    """The images folder, the sorted paths under it to scan, and any annotations that list them."""
    if images.is_file():
        return images.parent, [images.name], None
    if isinstance(frames, Path):
        from mmhandfish.annotations import load_annotations

        frames = load_annotations(frames, images)
    if frames is not None and not isinstance(frames, Sequence):
        if frames.frames.empty:
            raise InputError(f"{frames.source}: none of its frames is under {images}")
        return images, sorted(frames.frames.index), frames
    names = list_images(images) if frames is None else sorted(set(frames))
    if not names:
        raise InputError(f"{images}: no images to scan ({', '.join(SUFFIXES)})")
    return images, names, None


def _ignore(name: str, reason: str) -> None:
    """The first process reports unreadable frames, so that each is named once."""


class _Loaded(NamedTuple):
    name: str
    stamp: list[float]
    size: tuple[int, int]  # as stored
    position: Position | None
    picture: np.ndarray  # as the detector sees it


def _search(
    detector: Detector,
    journal: Journal,
    navigation: Navigation,
    order: Iterable[int],
    threads: int | None,
    description: str,
    unreadable: Callable[[str, str], None],
) -> None:
    """Scan the frames in `order` that no process has finished. `unreadable` gets a bad frame's name and the reason."""

    def load(name: str) -> _Loaded:
        path, stamp = journal.images / name, journal.stamp(name)
        picture = detector.view.read(path, navigation.altitude(name))
        return _Loaded(name, stamp, image_size(path), exif_position(path), picture)

    def readable(advance: Callable[[], None]) -> Iterator[_Loaded]:
        names = (journal.names[index] for index in order if index not in journal)
        for name, loaded in ahead(load, names, threads, spare=detector.batch - 1):
            if isinstance(loaded, Exception):
                path, reason = journal.images / name, getattr(loaded, "strerror", None) or str(loaded)
                unreadable(name, reason.removeprefix(f"{path}: ").replace(str(path), name))
                advance()
            else:
                yield loaded

    with progress(description, len(journal.names), journal.done) as advance:
        refreshed, frames, remark = time.monotonic(), readable(advance), None
        while batch := list(islice(frames, detector.batch)):
            for frame, found in zip(batch, detector.detect([frame.picture for frame in batch]), strict=True):
                if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
                    raise InputError(f"{frame.name}: the model gave a box or score that is not a number")
                found = found.rescaled(frame.picture, frame.size)
                journal.append(Frame(frame.name, *frame.size, frame.position, found), frame.stamp)
                if not remark and (remark := detector.remark(*frame.size)):
                    say(f"Note: {remark}")
            if time.monotonic() - refreshed > REFRESH_SECONDS:
                advance(journal.refresh())
                refreshed = time.monotonic()
        advance(journal.refresh())
