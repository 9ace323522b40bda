"""The formats of records, written into a folder or as one file for a download."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mmhandfish.records import darwin_core, datasets
from mmhandfish.records.confirmed import FRAMES, confirmed_files, effort
from mmhandfish.records.export import Export, Files, NotPossible, Options, Writer, text
from mmhandfish.results.findings import Findings
from mmhandfish.results.report import SHARED_REPORT, reports
from mmhandfish.results.writers import write_table
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.progress import progress, say
from mmhandfish.utils.sensor import demosaicing


class Format(NamedTuple):
    files: Callable[[Export], Files]
    output: str  # its main file, or with a closing / the folder of all its files
    description: str


def _map(export: Export) -> Files:
    from mmhandfish.records.figure import map_figure  # Matplotlib takes a while to import

    return map_figure(export)


def _report(export: Export) -> Files:
    return {SHARED_REPORT: text(reports(export.findings)[SHARED_REPORT])}


FORMATS = {
    "dwca": Format(darwin_core.archive, darwin_core.ARCHIVE, "Darwin Core Archive for OBIS and GBIF, generalised"),
    "yolo": Format(datasets.yolo, "yolo/", "YOLO training set, with its frames"),
    "coco": Format(datasets.coco, "coco/", "COCO training set, with its frames"),
    "biigle": Format(datasets.biigle, "biigle/", "BIIGLE import, with its frames"),
    "viame": Format(datasets.viame, "viame/", "VIAME CSV for DIVE, with a track for each sighting"),
    "crops": Format(datasets.crops, "crops/", "A crop of each animal"),
    "map": Format(_map, "map.png", "Map for a paper, generalised"),
    "report": Format(_report, SHARED_REPORT, "Report for sharing, without names of frames"),
}
TABLES = {
    "confirmed.csv": "Table of the animals, with exact positions",
    "confirmed.geojson": "The same for a GIS",
    "confirmed.json": "The same as COCO",
    FRAMES: "Every frame: searched in full, partly checked or not looked at",
}
_DOWNLOADED = {form.output.replace("/", ".zip"): form for form in FORMATS.values()}
DOWNLOADS = TABLES | {name: form.description for name, form in _DOWNLOADED.items()}


def write_records(
    findings: Findings,
    out: Path | str,
    formats: Sequence[str] = (),
    options: Options = Options(),  # noqa: B008 - it is frozen
    overwrite: bool = False,
) -> list[Path]:
    """Write these FORMATS and frames.csv into the folder `out`, and return each format's file or folder.

    Without `formats` it writes all that the review allows, and says why it leaves any out.
    """
    out, export = Path(out), Export(findings, options)
    if unknown := [name for name in formats if name.lower() not in FORMATS]:
        raise InputError(f"no format '{unknown[0]}'; choose from {', '.join(FORMATS)}")
    if findings.marks.empty and not findings.searched:
        raise InputError(f"{findings.scan.source}: nothing has been reviewed yet: run `mmhandfish review` on it")
    files: Files = {FRAMES: partial(write_table, table=effort(findings).reset_index())}
    made = []
    with demosaicing(findings.scan.info.get("bayer")):
        for name in dict.fromkeys(map(str.lower, formats or FORMATS)):
            form = FORMATS[name]
            try:
                prefix = form.output if form.output.endswith("/") else ""
                files |= {prefix + file: write for file, write in form.files(export).items()}
                made.append(out / form.output)
            except NotPossible as error:
                if formats:
                    raise InputError(f"no {name}: {error}") from None
                say(f"No {name}: {error}")
        inputs = [findings.scan.source, options.taxa]
        with claim(out, list(files), kind="records", inputs=inputs, overwrite=overwrite) as outputs:
            with ExitStack() as together:
                _write_all({together.enter_context(outputs.write(name)): write for name, write in files.items()})
            for folder in filter(Path.is_dir, made):
                for name in {path.relative_to(out).as_posix() for path in folder.rglob("*") if path.is_file()}:
                    if name not in files:
                        outputs.remove(name)
    return made


def download(findings: Findings, name: str) -> bytes:
    """One of DOWNLOADS, with the default options."""
    with TemporaryDirectory() as temporary, demosaicing(findings.scan.info.get("bayer")):
        files = confirmed_files(findings) if name in TABLES else _DOWNLOADED[name].files(Export(findings))
        path = Path(temporary, name)
        if name in files:
            files[name](path)
        else:
            _write_all({path.with_suffix("") / file: write for file, write in files.items()})
            shutil.make_archive(str(path.with_suffix("")), "zip", temporary, path.stem)
        return path.read_bytes()


def _write_all(files: dict[Path, Writer]) -> None:
    """Write the files. A frame that several formats hold is read and compressed once."""
    copies = defaultdict(list)
    for path, write in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        copies[write].append(path)
    with progress("Writing records", len(copies)) as advance:
        for write, (path, *others) in copies.items():
            write(path)
            for other in others:
                shutil.copyfile(path, other)
            advance()
