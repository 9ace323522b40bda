"""The results folder that `scan` and `fuse` write."""

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd

from mmhandfish.results import viame, writers
from mmhandfish.results.findings import Findings
from mmhandfish.results.frames import Frame
from mmhandfish.results.motion import motion, read_sketch
from mmhandfish.results.reading import load_scan, write_cache
from mmhandfish.results.report import REPORT, SHARED_REPORT, reports
from mmhandfish.results.scan import DETECTIONS, LOOKS, NUMBERS, TEXTS, WHERE, Scan
from mmhandfish.results.sightings import find_sightings
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import say

RANKED = "detections.csv"
GEOJSON = "detections.geojson"
VIAME = "detections.viame.csv"
VIAME_VIDEOS = "detections.viame"
JOURNALS = ".journal"
MAX_FEATURES = 100_000
RELEASED = {  # how the files of release 0.1, which kept no ledger, begin
    DETECTIONS: rb'\{"info": \{"description": "Detections by mmhandfish 0\.1',
    RANKED: rb"(\xef\xbb\xbf)?rank,score,label,image,x1,y1,x2,y2,sighting,lat,lon,id\r\n",
    GEOJSON: rb'\{"type": "FeatureCollection",\n"features": \[(\]|\n\{"type":"Feature","id":\d+,"geometry")',
    VIAME: re.escape(viame.HEADER.encode()),
    REPORT: rb"(?s)<!doctype html>.*img-src data:; style-src 'unsafe-inline'\">\s*<title>Scan report",
}


@dataclass(frozen=True)
class ScanResult:
    """What a scan wrote."""

    out: Path
    frames: int
    detections: int
    failed: Mapping[str, str]  # frame name: why it was left out

    @property
    def path(self) -> Path:
        """The COCO file."""
        return self.out / DETECTIONS

    def table(self) -> pd.DataFrame:
        """Every detection, best first, with the columns of detections.csv."""
        return load_scan(self.path).table()

    def summary(self) -> str:
        left_out = f"; {len(self.failed):,} left out, as named above" if self.failed else ""
        return f"{self.detections:,} detections in {self.frames:,} frames{left_out}. Open {self.out / REPORT}"


def claim_results(
    out: Path, inputs: Iterable[Path | None] = (), overwrite: bool = False
) -> AbstractContextManager[Outputs]:
    """`claim` all that a results folder holds, except a review's files."""
    names = [DETECTIONS, RANKED, GEOJSON, VIAME, VIAME_VIDEOS, LOOKS, REPORT, SHARED_REPORT, JOURNALS]
    return claim(out, names, kind="scan", inputs=inputs, overwrite=overwrite, recognise=is_released)


def is_released(path: Path, beginnings: Mapping[str, bytes] = RELEASED) -> bool:
    """Whether release 0.1 wrote this file or folder of a results folder."""
    if path.is_dir():
        return path.name == JOURNALS
    with path.open("rb") as file:
        return path.name in beginnings and bool(re.match(beginnings[path.name], file.read(1000)))


def write_results(
    outputs: Outputs,
    frames: Iterable[Frame],
    classes: list[str],
    *,
    images: Path | None,
    failed: Mapping[str, str],
    source: Mapping[str, Any],
    exact_positions: bool = False,
) -> ScanResult:
    """Write every result file. Earlier files are replaced only once all the new ones are written.

    Args:
        outputs: From `claim_results`.
        frames: With those of each video together, and in order of time.
        source: What made the detections, for the COCO file's `info`.
    """
    with explained_full_disk(outputs.folder), TemporaryFile(dir=outputs.folder) as looks, ExitStack() as swaps:
        written = set()

        def create(name: str) -> Path:
            written.add(name)
            return swaps.enter_context(outputs.write(name))

        scan = _gather(outputs.folder / DETECTIONS, frames, classes, images and images.resolve(), looks)
        scan.failed, scan.info = dict(sorted(failed.items())), {**source, "exact_positions": exact_positions}
        find_sightings(scan)
        writers.write_coco(create(DETECTIONS), scan)
        plain = "".join(classes).isascii() and writers.is_ascii(scan.frames.reset_index())
        writers.write_csv(create(RANKED), scan.tables(scan.ranking), plain)
        if (located := scan.frames["lat"].notna().to_numpy()).any():
            best = scan.ranking[located[scan.frame][scan.ranking]][:MAX_FEATURES]
            columns = ["id", "rank", "score", "label", "image", "sighting", *WHERE]
            writers.write_geojson(create(GEOJSON), (part[columns] for part in scan.tables(best)))
        for name, write in _viame_files(scan, outputs):
            write(create(name))
        if looks.tell():
            _write_looks(create(LOOKS), looks, len(scan.scores))
        for name, page in reports(Findings(scan)).items():
            outputs.write_text(name, page)
    earlier = [path.relative_to(outputs.folder).as_posix() for path in outputs.folder.glob(f"{VIAME_VIDEOS}/**/*.csv")]
    for name in (GEOJSON, VIAME, LOOKS, *earlier):
        if name not in written:
            outputs.remove(name)
    write_cache(scan)
    return ScanResult(outputs.folder, len(scan.frames), len(scan.scores), failed)


def update_reports(findings: Findings, overwrite: bool = False) -> list[Path]:
    """Make a scan's reports follow its review, and return their paths. A page that someone has changed is left."""
    paths = {name: findings.scan.beside(name) for name in (REPORT, SHARED_REPORT)}
    names = [path.name for path in paths.values()]
    try:
        with claim(paths[REPORT].parent, names, kind="scan", overwrite=overwrite, recognise=is_released) as outputs:
            for name, page in reports(findings).items():
                outputs.write_text(paths[name].name, page)
    except InputError as error:
        say(f"The report does not follow the review. {error}")
        return []
    return list(paths.values())


def store_looks(scan: Scan, looks: np.ndarray) -> None:
    """Keep (n, d) descriptions of a scan's boxes, in their order, for a scan that has none."""
    name = scan.beside(LOOKS).name
    with claim(scan.source.parent, [name], kind="scan") as outputs, outputs.write(name) as temporary:
        np.save(temporary, looks.astype(np.float16))


def _gather(path: Path, frames: Iterable[Frame], classes: list[str], images: Path | None, looks: IO[bytes]) -> Scan:
    """The frames as a scan, with boxes to 0.01 px and scores to six decimals. Their looks go into the file `looks`."""
    boxes, scores, labels, motions = array("d"), array("d"), array("i"), array("d")
    rows, counts, unmeasured, described = [], [], [], True
    for frame in frames:
        found = frame.found
        boxes.frombytes(found.boxes.astype(float).round(2).tobytes())
        scores.frombytes(found.scores.astype(float).round(6).tobytes())
        labels.frombytes(found.labels.astype(np.intc).tobytes())
        motions.extend([np.nan] * 6 if frame.motion is None else np.ravel(frame.motion))
        if found.looks is not None:
            looks.write(found.looks.astype("<f2").tobytes())
        described &= found.looks is not None or not len(found.scores)
        counts.append(len(found.scores))
        unmeasured.append(frame.motion is None)
        where = *(frame.position or (None, None)), frame.depth, frame.altitude, frame.time, frame.deployment
        rows.append((frame.name, frame.width, frame.height, *where, frame.content))
    if not described:
        looks.seek(0)
    scan = Scan(
        path,
        classes,
        pd.DataFrame(rows, columns=["image", *NUMBERS, *TEXTS]).set_index("image"),
        np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        np.frombuffer(boxes).reshape(-1, 4),
        np.frombuffer(scores),
        np.frombuffer(labels, np.intc),
        images,
        motion=np.frombuffer(motions).reshape(-1, 2, 3),
    )
    sketch_of = lru_cache(2)(partial(read_sketch, scan))
    for row in np.flatnonzero((scan.frames["video"] == scan.frames["video"].shift()) & np.array(unmeasured)):
        scan.motion[row] = motion(sketch_of(row - 1), sketch_of(row))
    scan.motion = scan.motion.round(4)
    return scan


def _write_looks(path: Path, looks: IO[bytes], count: int) -> None:
    """Copy the float16 rows in the file `looks` to a NumPy file, without holding them in memory."""
    shape = count, looks.tell() // (2 * count)
    looks.seek(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        copyfileobj(looks, file)


def _viame_files(scan: Scan, outputs: Outputs) -> Iterator[tuple[str, partial]]:
    """The name and writer of each VIAME file: VIAME for the stills, or for a survey of one video; else one a video."""
    videos, in_stills = scan.frames.groupby("video").indices, scan.frames["video"].isna().to_numpy()
    if in_stills.any():
        stills = scan.tables(np.flatnonzero(in_stills[scan.frame]))
        parts = (table.assign(track=table["id"], best=table["score"]) for table in stills)
        yield VIAME, partial(viame.write_stills, scan=scan, parts=parts)
    best = np.zeros(scan.sighting.max(initial=0) + 1)
    np.maximum.at(best, scan.sighting, scan.scores)
    for video, frames in videos.items():
        tables = scan.tables(np.arange(*np.searchsorted(scan.frame, [frames[0], frames[-1] + 1])))
        parts = (table.assign(track=table["sighting"], best=best[table["sighting"].to_numpy(int)]) for table in tables)
        alone = len(frames) == len(scan.frames)
        name = VIAME if alone else f"{outputs.subfolder(VIAME_VIDEOS).name}/{scan.check_name(video)}.csv"
        if alone or outputs.is_ours(name):
            yield name, partial(viame.write_video, scan=scan, video=video, parts=parts)
        else:  # the claim, which came before the videos were known, covers only their folder
            say(f"{outputs.folder / name} has been edited, and is left as it is. Delete it to get the new tracks")
