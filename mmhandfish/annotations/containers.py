"""Open a file of any kind as parsed JSON or YAML, or as the texts that it holds."""

import io
import mmap
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from mmhandfish.annotations.tables import Utf8, decode
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size, read_json


def open_document(path: Path) -> Any:
    """The content of a JSON or YAML file, or None for any other."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    check_size(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        try:
            return yaml.safe_load(path.read_bytes())
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    with path.open("rb") as file:
        is_json = path.suffix.lower() == ".json" or re.match(rb'\s*(\[\s*)?\{\s*"', file.read(100))
    return read_json(path) if is_json else None


def open_texts(path: Path, document: Any) -> list[Utf8]:
    """A text file, each sheet of a workbook, each CSV in a ZIP, or a document's records, as delimited text."""
    if document is not None:
        records = document.get("objects") if isinstance(document, dict) else document
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            return []
        return [pd.json_normalize(records).to_csv(index=False).encode()]
    if not path.stat().st_size:
        return [b""]
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if data[:4] == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path}: an old or password-protected Excel file; save it as .xlsx or .csv")
    if data[:4] != b"PK\x03\x04":  # Copying a large export costs as much as parsing it, and ASCII needs no copy.
        return [data if np.frombuffer(data, np.uint8).max() < 128 else decode(data[:]).encode()]
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(path, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" in archive.namelist():
            sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=str, na_filter=False)
            return [sheet.to_csv(index=False, header=False).encode() for sheet in sheets.values()]
        names = [name for name in archive.namelist() if name.lower().endswith(".csv") and "__MACOSX" not in name]
        return [decode(archive.read(name)).encode() for name in sorted(names)]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, KeyError, SyntaxError) as error:
        raise InputError(f"{path}: a damaged ZIP or xlsx file: {error}") from None
