"""Recognise a source's format, and hand it to that format's reader."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mmhandfish.annotations.containers import Part, open_parts
from mmhandfish.annotations.model import some
from mmhandfish.annotations.readers import (
    biigle,
    coco,
    coralnet,
    cpce,
    cvat,
    ifdo,
    imageclef,
    plain,
    seagis,
    squidle,
    viame,
    voc,
    yolo,
)
from mmhandfish.annotations.readers.layout import missing_columns
from mmhandfish.annotations.readers.reading import Reader, Reading
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

# Each list is in the order in which formats are tried.
ONE_FILE_PER_IMAGE = [cpce.READER, yolo.READER, voc.READER]
LAYOUTS = [
    squidle.EXPORT,
    biigle.CSV_REPORT,
    biigle.FULL_REPORT,
    seagis.EVENTMEASURE,
    seagis.TRANSECTMEASURE,
    coralnet.EXPORT,
    plain.PIXELS,
]
HEADERLESS = [viame.READER, imageclef.READER]
READERS = [*ONE_FILE_PER_IMAGE, coco.READER, ifdo.READER, cvat.READER, *(x.reader() for x in LAYOUTS), *HEADERLESS]
ON_REQUEST = [plain.FRACTIONS.reader()]
FORMATS = sorted({reader.name for reader in READERS + ON_REQUEST})
VIEWS = {"upright": True, "stored": False}  # after a format's name and a colon: whether EXIF orientation was applied


def read_source(path: Path, format: str | None = None) -> Reading:
    name, _, view = (format or "").lower().replace("+", "").partition(":")
    if (name and name not in FORMATS) or (view and view not in VIEWS):
        raise InputError(
            f"unknown format '{format}'. The formats are: {', '.join(FORMATS)}. Each may end in :upright or :stored"
        )
    readers = [reader for reader in READERS + ON_REQUEST if reader.name == name] if name else READERS
    reading = _read(path, yolo.with_labels(open_parts(path), path), readers, name)
    return replace(reading, upright=VIEWS[view]) if view else reading


def _read(path: Path, parts: list[Part], readers: list[Reader], name: str) -> Reading:
    for number, reader in enumerate(readers, 1):
        if picked := reader.pick(parts):
            taken = set(picked)
            others = [part for part in parts if part not in taken and part.data.strip()]
            if reader not in ONE_FILE_PER_IMAGE:
                _refuse_a_mixture(path, reader, others, readers[number:])
            if others:
                say(f"{path}: not in the {reader.name} format, and so not read: {some([part.name for part in others])}")
            return reader.read(path, picked)

    if len(parts) == 1 and not path.is_dir():
        if not parts[0].data.strip():
            raise InputError(f"{path}: the file is empty")
        if parts[0].document == [] or (parts[0].has_key("objects") and not parts[0].document["objects"]):
            return Reading("squidle", pd.DataFrame())
        if name and readers[0] in (*HEADERLESS, cpce.READER):
            return readers[0].read(path, parts)
    cause = missing_columns(parts, [layout for layout in [*LAYOUTS, plain.FRACTIONS] if name in ("", layout.name)])
    if name:
        cause = cause or f"not in the {name} format"
    elif path.is_dir():
        cause = "a folder without annotation files; give the annotation file itself"
    raise InputError(
        f"{path}: {cause or 'not a known annotation format. A plain table needs the headings image, label, x and y'}"
    )


def _refuse_a_mixture(path: Path, chosen: Reader, others: list[Part], readers: list[Reader]) -> None:
    for reader in readers:
        if picked := reader.pick(others):
            raise InputError(
                f"{path}: holds {chosen.name} annotations, and {reader.name} in {picked[0].name}. "
                "Give one file, or choose with --format"
            )
