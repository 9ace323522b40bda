"""Open a file of any kind as parsed JSON or YAML, or as the texts that it holds."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from mmhandfish.annotations.tables import decode
from mmhandfish.errors import InputError
from mmhandfish.files import read_json

MAX_BYTES = 4 * 10**9


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES // 10**9} GB; export it in parts")


def open_document(path: Path) -> Any:
    """The content of a JSON or YAML file, or None for any other."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".yaml", ".yml"):
        try:
            return yaml.safe_load(path.read_bytes())
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    with path.open("rb") as file:
        is_json = path.suffix.lower() == ".json" or re.match(rb'\s*(\[\s*)?\{\s*"', file.read(100))
    return read_json(path) if is_json else None


def open_texts(path: Path, document: Any) -> list[str]:
    """A text file, each sheet of a workbook, each CSV in a ZIP, or a document's records, as delimited text."""
    if document is not None:
        records = document.get("objects") if isinstance(document, dict) else document
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            return []
        return [pd.json_normalize(records).to_csv(index=False)]
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: an old or password-protected Excel file; save it as .xlsx or .csv")
    if not data.startswith(b"PK\x03\x04"):
        return [decode(data)]
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_size(path, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" in archive.namelist():
            sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=str, na_filter=False)
            return [sheet.to_csv(index=False, header=False) for sheet in sheets.values()]
        names = [name for name in archive.namelist() if name.lower().endswith(".csv") and "__MACOSX" not in name]
        return [decode(archive.read(name)) for name in sorted(names)]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, KeyError, SyntaxError) as error:
        raise InputError(f"{path}: a damaged ZIP or xlsx file: {error}") from None
