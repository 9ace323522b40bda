"""Atomic output, and input of limited size, with errors that name the file."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmhandfish.utils.errors import InputError

MAX_BYTES = 4 * 10**9
FORMULA = re.compile(r"\s*[-=+@]|[\t\r\n]")  # how a cell starts that a spreadsheet would run


@contextmanager
def explained_full_disk(path: Path) -> Iterator[None]:
    """The system's own error does not say which disk."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"{path}: the disk is full. Free some space; the same command carries on") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path with the same suffix, which replaces `path` once the block succeeds."""
    temporary = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    with explained_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False))


def check_size(path: Path, size: int | None = None, limit: int = MAX_BYTES) -> Path:
    """Refuse a file, or this `size` of its contents, that is too large to hold in memory."""
    if (path.stat().st_size if size is None else size) > limit:
        raise InputError(f"{path}: over the limit of {limit / 10**9:g} GB for such a file")
    return path


def read_json(path: Path) -> Any:
    data = check_size(path).read_bytes()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def fingerprint(value: Any) -> str:
    """A short digest of settings, so that work done under other settings is never resumed."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def stamp(path: Path) -> tuple[int, int]:
    """A file's size and modification time in ns, which change when it is written."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def digest(path: Path) -> str:
    """A short digest of all of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def as_text(cell: str, prefix: str = "'") -> str:
    """The cell, with `prefix` before it if a spreadsheet would run it as a formula."""
    return prefix + cell if FORMULA.match(cell) else cell
