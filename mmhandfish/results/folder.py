"""The results folder that `scan` and `fuse` write."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from mmhandfish import __version__
from mmhandfish.results import writers
from mmhandfish.results.frames import Frame
from mmhandfish.results.report import write_report
from mmhandfish.results.sightings import group_sightings, grouped_count
from mmhandfish.results.store import stored
from mmhandfish.utils.files import atomic

FORMAT_VERSION = 1
DETECTIONS = "detections.json"
RANKED = "detections.csv"
GEOJSON = "detections.geojson"
VIAME = "detections.viame.csv"
REPORT = "report.html"


@dataclass(frozen=True)
class ScanResult:
    out: Path
    frames: int
    detections: int
    failed: Mapping[str, str]  # frame name: why it was left out

    @property
    def path(self) -> Path:
        """The COCO file."""
        return self.out / DETECTIONS

    def summary(self) -> str:
        left_out = f"; {len(self.failed):,} left out, as named above" if self.failed else ""
        return f"{self.detections:,} detections in {self.frames:,} frames{left_out}. Open {self.out / REPORT}"


def write_results(
    out: Path,
    frames: Iterable[Frame],
    classes: list[str],
    *,
    images: Path | None,
    failed: Mapping[str, str],
    source: Mapping[str, Any],
    exact_positions: bool = False,
) -> ScanResult:
    """Write every result file for `frames`, which come in name order. `source` says what made them, for `info`.

    Earlier files are replaced only once all the new ones are written.
    """
    info = {
        "description": f"Detections by mmhandfish {__version__}",
        "format_version": FORMAT_VERSION,
        "images": images and str(images.resolve()),
        **source,
        "failed": dict(sorted(failed.items())),
    }
    with stored(frames, classes) as store, ExitStack() as swaps, ExitStack() as files:

        def create(name: str, encoding: str = "utf-8") -> TextIO:
            for abandoned in out.glob(f".{Path(name).stem}.[0-9]*{Path(name).suffix}"):
                abandoned.unlink(missing_ok=True)  # half written by a process that was killed
            temporary = swaps.enter_context(atomic(out / name))
            return files.enter_context(temporary.open("w", encoding=encoding, errors="backslashreplace", newline=""))

        best = list(islice(store.detections(ranked=True), grouped_count(store.frame_count)))
        groups = group_sightings(best, images)
        sightings = {row.id: number for number, group in enumerate(groups, 1) for row in group}
        writers.write_coco(create(DETECTIONS), store, sightings, info)
        # Excel needs a byte-order mark to read accents. Some scripts trip over it, so plain names go without.
        writers.write_ranked(create(RANKED, "utf-8" if store.ascii else "utf-8-sig"), store, sightings)
        writers.write_viame(create(VIAME), store)
        write_report(create(REPORT), store, groups, images, failed, exact_positions)
        if store.located:
            writers.write_geojson(create(GEOJSON), store, sightings)
    if not store.located:
        (out / GEOJSON).unlink(missing_ok=True)
    return ScanResult(out, store.frame_count, store.detection_count, failed)
