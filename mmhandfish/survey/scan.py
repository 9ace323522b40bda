"""Run a detector over a survey, in one process or many, and write the results."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmhandfish.annotations.logs import MAX_GAP
from mmhandfish.detections import Detector
from mmhandfish.results.folder import JOURNALS, ScanResult, claim_results, write_results
from mmhandfish.results.reading import load_scan
from mmhandfish.survey.frames import Chosen, Frames
from mmhandfish.survey.journal import VERSION, Journal
from mmhandfish.survey.navigation import Navigation
from mmhandfish.survey.scale import Scales, Stated
from mmhandfish.survey.search import CHANGED, Search
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk, fingerprint
from mmhandfish.utils.images import EVERY
from mmhandfish.utils.names import split_frame
from mmhandfish.utils.progress import progress, say
from mmhandfish.utils.ranks import rank_and_size
from mmhandfish.utils.sensor import bayer_pattern, demosaicing

TURNS = 8  # parts of the survey that each process gets: more spread a resumed scan better, fewer cut videos less


def scan(
    detector: Detector,
    images: str | Path,
    out: str | Path,
    *,
    frames: Chosen = None,
    every: float = EVERY,
    scale: Stated = None,
    positions: str | Path | None = None,
    time_pattern: str | None = None,
    time_zone: str | None = None,
    clock_offset: float = 0.0,
    max_gap: float = MAX_GAP,
    exact_positions: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
) -> ScanResult | None:
    """Search `images`, a folder, still or video, and write the results folder `out`. Finished frames are not repeated.

    Under torchrun or Slurm every process calls this. The first writes the results, and the others return None.

    Args:
        frames: Only the frames that these annotations list, or these names under `images`.
        every: Seconds between the frames taken from a video.
        scale: By how much to enlarge frames, or that for each of some folders and videos. By default it is measured.
        positions: A table of frames or a log of times, with positions and altitudes. It takes precedence over EXIF.
        time_pattern: How names give times, such as "%Y%m%d_%H%M%S". It takes precedence over what files say.
        time_zone: Of the camera's clock, such as "Australia/Hobart" or "+10". By default UTC.
        clock_offset: Seconds to add to the camera's clock.
        max_gap: The most seconds between two rows of a log that are interpolated.
        exact_positions: Do not coarsen the positions in the report.
        threads: How many stills, or stretches of video, are decoded at once.
        overwrite: Replace files in `out` that no scan made.
    """
    images, out, positions = Path(images), Path(out), Path(positions) if positions else None
    clock: dict[str, Any] = {
        "time_pattern": time_pattern,
        "time_zone": time_zone,
        "clock_offset": clock_offset,
        "max_gap": max_gap,
    }
    rank, size = rank_and_size()
    with ExitStack() as held, explained_full_disk(out):
        inputs = [images, positions, Path(frames) if isinstance(frames, str | Path) else None]
        outputs = None if rank else held.enter_context(claim_results(out, inputs, overwrite))
        survey = Frames.find(images, frames, every)
        navigation = Navigation(survey, positions, **clock)
        journals = outputs.subfolder(JOURNALS) if outputs else out / JOURNALS
        folder = journals / fingerprint([VERSION, detector.fingerprint, detector.classes, bayer_pattern()])
        if outputs and any(journals.iterdir()) and not folder.is_dir():
            say(f"{out} was scanned with another model, setting or release: starting afresh")
        scales = Scales(detector, survey, navigation.altitudes, scale, folder / "scales", rank / size)
        journal = Journal(folder, survey.folder, survey.names, scales.zooms)
        own, others = _shares(survey.stretches(), rank, size)
        if not outputs:
            with progress(f"Scanning (process {rank})", len(survey.names), len(journal.done)) as advance:
                Search(detector, survey, journal, lambda name, reason: None).run(own, threads, advance)
            say(f"Process {rank} has finished its share. Process 0 writes the results")
            return None

        navigation.report_gaps()
        scales.report()
        # The first process goes on through the others' shares from the far end. So it never waits, a slow or dead
        # process delays nothing, and it meets every unreadable frame itself.
        failed = _search_all(detector, survey, journal, own + others[::-1], threads)
        if not journal.done:
            raise InputError(f"{images}: no frame could be read")
        options = clock | {
            "images": str(images.resolve()),
            "limited": frames is not None,
            "every": every,
            "scale": dict(scale) if isinstance(scale, Mapping) else scale,
            "positions": positions and str(positions.resolve()),
        }
        source = {"detector": detector.fingerprint, "run": detector.source and str(detector.source.resolve())}
        return write_results(
            outputs,
            navigation.placed(journal.frames()),
            detector.classes,
            images=survey.folder,
            failed=failed,
            source=source | {"options": options, "bayer": bayer_pattern(), "scales": scales.chosen},
            exact_positions=exact_positions,
        )


def rescan(out: str | Path, detector: Detector) -> ScanResult | None:
    """Scan again into the results folder `out` with another detector, but the same frames and options."""
    before = load_scan(Path(out))
    options: dict[str, Any] = {"images": before.images, "limited": True, **before.info.get("options", {})}
    if options.pop("limited"):
        options["frames"] = list(before.frames.index)
    with demosaicing(before.info.get("bayer")):
        return scan(detector, out=out, exact_positions=before.info.get("exact_positions", False), **options)


def _shares(stretches: list[range], rank: int, size: int) -> tuple[list[range], list[range]]:
    """The stretches of process number `rank` among `size`, and those of the others."""
    in_a_row = max(1, len(stretches) // (size * TURNS))
    own: list[range] = []
    others: list[range] = []
    for number, stretch in enumerate(stretches):
        (own if number // in_a_row % size == rank else others).append(stretch)
    return own, others


def _search_all(
    detector: Detector, survey: Frames, journal: Journal, stretches: list[range], threads: int | None
) -> dict[str, str]:
    """Finish every frame, and return what was left out with the reasons, which are also said."""
    failed: dict[str, str] = {}
    said = set()

    def leave_out(name: str, reason: str) -> None:
        failed[name] = reason
        if (cause := (split_frame(name)[0], reason)) not in said:  # a damaged video can lose thousands of frames
            said.add(cause)
            say(f"Left out {name}: {reason}")

    if journal.done:
        say(f"{len(journal.done):,} of {len(survey.names):,} frames are already scanned")
    for name, reason in survey.left_out.items():
        leave_out(name, reason)
    with progress("Scanning", len(survey.names), len(journal.done)) as advance:
        Search(detector, survey, journal, leave_out).run(stretches, threads, advance)
    if journal.adopted:
        say(f"{journal.adopted:,} frames were moved, renamed or copied, and did not need scanning again")
    for index, name in enumerate(survey.names):
        if index in journal.done:
            failed.pop(name, None)  # another process could read it
        elif name not in failed:
            leave_out(name, CHANGED)
    return failed
