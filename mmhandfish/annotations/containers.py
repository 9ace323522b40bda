"""Open a file, folder, workbook or archive as the texts that it holds."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import yaml

from mmhandfish.annotations.tables import decode
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.listing import find_files
from mmhandfish.utils.names import VIDEO_SUFFIXES, as_name, locate
from mmhandfish.utils.progress import say

MAX_NESTING = 4  # archives in archives
HEAD = 1 << 13  # bytes by which a text is recognised
ZIP, GZIP, OLD_EXCEL = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"


@dataclass(eq=False)
class Part:
    """One text of a source: a file, a member of an archive, or a sheet of a workbook."""

    path: Path  # for messages; it may lead into an archive
    name: PurePosixPath  # under the source, if that is a folder or archive
    data: bytes  # UTF-8

    @property
    def text(self) -> str:
        return self.data.decode()

    @property
    def head(self) -> str:
        return self.data[:HEAD].decode(errors="ignore")

    @cached_property
    def document(self) -> Any:
        """The content of JSON or YAML, or the root element of XML. None for any other text."""
        suffix, kind = self.name.suffix.lower() if self.head.strip() else "", "JSON"
        try:
            if suffix in (".ndjson", ".jsonl"):
                return [json.loads(line) for line in self.data.splitlines() if line.strip()]
            if suffix == ".json" or re.match(r'\s*(\[\s*)?\{\s*"', self.head):
                return json.loads(self.data)
            if suffix in (".yaml", ".yml"):
                kind = "YAML"
                return yaml.safe_load(self.data)
            if re.match(r"\s*<(\?xml|!--|annotation|gpx)", self.head):
                kind = "XML"
                return ElementTree.fromstring(self.text.lstrip())
        except (ValueError, RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
            raise InputError(f"{self.path}: not valid {kind}: {' '.join(str(error).split())}") from None
        return None

    def has_key(self, key: str) -> bool:
        return isinstance(self.document, dict) and key in self.document

    @cached_property
    def table(self) -> bytes:
        """Delimited text: the part itself, or a document's records under a header. Empty if it has none."""
        records = self.document
        if records is None:
            return self.data
        if isinstance(records, dict):
            records = records.get("objects", records.get("features"))
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            return b""
        return pd.json_normalize([_flat_feature(record) for record in records]).to_csv(index=False).encode()


def _flat_feature(record: dict[str, Any]) -> dict[str, Any]:
    """A GeoJSON feature's properties, with its point as `lon` and `lat`. Other records stay as they are."""
    match record:
        case {"properties": dict(properties), "geometry": {"type": "Point", "coordinates": [lon, lat, *_]}}:
            return properties | {"lon": lon, "lat": lat}
        case {"properties": dict(properties), "geometry": _}:
            return properties
    return record


def open_parts(source: Path, suffixes: tuple[str, ...] = ("",)) -> list[Part]:
    """Every text in `source`, in order of name. Of a folder's files, only those with one of `suffixes` are opened."""
    if not source.exists():
        raise InputError(f"{source}: no such file")
    opener = _Opener(source)
    if not source.is_dir():
        return list(opener.parts(source, PurePosixPath(as_name(source.name)), check_size(source).read_bytes()))
    names, left_out = find_files(source, suffixes)
    files = {name: locate(source / name)[0] for name in names if _may_hold_text(name)}
    archives = [name for name in files if name.lower().endswith(".zip")]
    if len(archives) < len(files):
        left_out |= dict.fromkeys(archives, "it may be a copy of the files beside it")
    for name, why in left_out.items():
        say(f"{source}: {name} is not read: {why}")
    return [
        part
        for name, file in files.items()
        if name not in left_out and _is_readable(_start(file))
        for part in opener.parts(file, PurePosixPath(name), check_size(file).read_bytes())
    ]


def _may_hold_text(name: str) -> bool:
    return not name.lower().endswith(SUFFIXES + VIDEO_SUFFIXES) and not re.search(r"(^|/)(\.[^/]|__MACOSX|~\$)", name)


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(HEAD)


def _is_readable(start: bytes) -> bool:
    """Whether a file is text, in UTF-16 or without zero bytes, or may hold some."""
    return start.startswith((ZIP, GZIP, b"\xff\xfe", b"\xfe\xff")) or b"\0" not in start[:HEAD]


class _Opener:
    """Unpacks the files of one source, up to the limit of their total size."""

    def __init__(self, source: Path) -> None:
        self.source, self.size = source, 0

    def _count(self, size: int) -> None:
        self.size += size
        check_size(self.source, self.size)

    def parts(self, path: Path, name: PurePosixPath, data: bytes, nesting: int = 0) -> Iterator[Part]:
        if nesting > MAX_NESTING:
            raise InputError(f"{path}: archives lie more than {MAX_NESTING} deep in each other")
        if data.startswith(OLD_EXCEL):
            raise InputError(f"{path}: an old or password-protected Excel file; save it as .xlsx or .csv")
        try:
            if data.startswith(ZIP):
                yield from self._members(path, name, data, nesting)
            elif data.startswith(GZIP):
                yield from self.parts(path, name.with_suffix(""), self._gunzipped(data), nesting + 1)
            else:
                self._count(0 if nesting else len(data))
                yield Part(path, name, data if data.isascii() and b"\0" not in data[:2] else decode(data).encode())
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, KeyError, SyntaxError) as e:
            raise InputError(f"{path}: a damaged archive or xlsx file: {e}") from None

    def _gunzipped(self, data: bytes) -> bytes:
        blocks = []
        with gzip.open(io.BytesIO(data)) as file:
            while block := file.read(1 << 24):
                self._count(len(block))
                blocks.append(block)
        return b"".join(blocks)

    def _members(self, path: Path, name: PurePosixPath, data: bytes, nesting: int) -> Iterator[Part]:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [member for member in archive.infolist() if _may_hold_text(member.filename) and not member.is_dir()]
        self._count(sum(member.file_size for member in members))
        if "xl/workbook.xml" in archive.namelist():
            sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=str, na_filter=False)
            for title, sheet in sheets.items():
                text = sheet.to_csv(index=False, header=False).encode()
                yield Part(path, name.parent / f"{name.name} (sheet {title})", text)
            return
        folder = PurePosixPath() if path == self.source else name.with_suffix("")
        for member in sorted(members, key=lambda member: member.filename):
            inner = member.filename.replace("\\", "/").lstrip("/")
            if _is_readable(content := archive.read(member)):
                yield from self.parts(path / inner, folder / inner, content, nesting + 1)
