"""Recognise a file's format, and hand it to that format's reader."""

from pathlib import Path

import pandas as pd

from mmhandfish.annotations.containers import open_document, open_texts
from mmhandfish.annotations.readers.coco import read_coco
from mmhandfish.annotations.readers.cpce import read_cpce
from mmhandfish.annotations.readers.ifdo import read_ifdo
from mmhandfish.annotations.readers.imageclef import is_imageclef, read_imageclef
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.readers.tabular import LAYOUTS, missing_columns, read_tables
from mmhandfish.annotations.readers.viame import is_viame, read_viame
from mmhandfish.utils.errors import InputError

DOCUMENTS = {"coco": ("images", read_coco), "ifdo": ("image-set-items", read_ifdo)}  # by a top-level key
HEADERLESS = {"viame": (is_viame, read_viame), "imageclef": (is_imageclef, read_imageclef)}
FORMATS = ["cpce", *DOCUMENTS, *LAYOUTS, *HEADERLESS]


def read_source(path: Path, format: str | None = None) -> Reading:
    format = format and format.lower().rstrip("+")
    if format and format not in FORMATS:
        raise InputError(f"unknown format '{format}'. The formats are: {', '.join(sorted(FORMATS))}")
    if path.is_dir() or format == "cpce" or (not format and path.suffix.lower() == ".cpc"):
        return read_cpce(path)

    allowed = [format] if format else FORMATS
    document = open_document(path)
    for name, (key, read_document) in DOCUMENTS.items():
        if name in allowed and isinstance(document, dict) and key in document:
            return read_document(path, document)
    if document == [] or (isinstance(document, dict) and document.get("objects") == []):
        return Reading("squidle", pd.DataFrame())

    texts = open_texts(path, document)
    layouts = [name for name in LAYOUTS if name in allowed]
    if reading := read_tables(path, texts, layouts):
        if document is not None:
            reading.rows["row"] -= 1  # Records have no header row.
        return reading
    text = texts[0][:].decode() if document is None and len(texts) == 1 else None
    if text is not None and not text.strip():
        raise InputError(f"{path}: the file is empty")
    for name, (recognise, read_text) in HEADERLESS.items():
        if name in allowed and text and (format or recognise(text)):
            return read_text(path, text)

    cause = missing_columns(path, texts, layouts)
    if format:
        cause = cause or f"not in the {format} format"
    raise InputError(
        f"{path}: {cause or 'not a known annotation format. A plain table needs the headings image, label, x and y'}"
    )
