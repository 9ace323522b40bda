"""Write files atomically, read them within limits, and tell them apart. Errors name the file."""

import errno
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from mmhandfish.utils.errors import InputError

MAX_BYTES = 4 * 10**9
DRAFT = ".mmhandfish-"  # how the name of an unfinished file starts
FORMULA = re.compile(r"\s*[-=+@]|[\t\r\n]")  # how a cell starts that a spreadsheet would run


@contextmanager
def explained_full_disk(path: Path) -> Iterator[None]:
    """Name `path` in the error of a full disk, as the system does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"{path}: the disk is full. Free some space; the same command carries on") from None


def draft_prefix(path: Path) -> str:
    """How the name of every draft of `path` starts."""
    return f"{DRAFT}{fingerprint(path.name)}-"


@contextmanager
def draft(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its suffix. What is still there after the block is deleted."""
    temporary = path.with_name(f"{draft_prefix(path)}{secrets.token_hex(4)}{path.suffix}")
    with explained_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
        except OSError as error:
            if error.filename != str(temporary) and error.errno != errno.EFBIG:
                raise
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            with suppress(OSError):
                temporary.unlink()


def publish(drafts: Mapping[Path, Path]) -> None:
    """Replace each path by its draft: all, or after a failure none. A private file stays private."""
    for path, temporary in drafts.items():
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if path.is_file():
            with suppress(OSError):  # some file systems have no permissions
                temporary.chmod(temporary.stat().st_mode & path.stat().st_mode)
    *others, last = drafts
    with ExitStack() as discard, ExitStack() as undo:
        for path in others:
            if path.is_file():
                old = path.replace(discard.enter_context(draft(path)))
                undo.callback(old.replace, path)
            drafts[path].replace(path)
            undo.callback(path.unlink)
        drafts[last].replace(last)
        undo.pop_all()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path with the same suffix, which replaces `path` once the block succeeds."""
    with draft(path) as temporary:
        yield temporary
        publish({path: temporary})


def encode(text: str) -> bytes:
    """UTF-8 with the line ends as they are. A file name's bytes that are not UTF-8 are spelt out."""
    return text.encode("utf-8", "backslashreplace")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(encode(text))


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False))


def check_size(path: Path, size: int | None = None, limit: int = MAX_BYTES) -> Path:
    """Refuse a file, or this `size` of its contents, that is too large to hold in memory."""
    if (path.stat().st_size if size is None else size) > limit:
        raise InputError(f"{path}: over the limit of {limit / 10**9:g} GB for such a file")
    return path


def read_json(path: Path) -> Any:
    """The value in a JSON file; `InputError` if it is too large or is not JSON."""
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


def relative_path(path: Path, start: Path) -> str:
    """The POSIX path that leads from the folder `start` to `path`. It is absolute if they are on two drives."""
    path, start = path.resolve(), start.resolve()
    return (Path(os.path.relpath(path, start)) if path.drive == start.drive else path).as_posix()


def as_text(cell: str, prefix: str = "'") -> str:
    """The cell, with `prefix` before it if a spreadsheet would run it as a formula."""
    return prefix + cell if FORMULA.match(cell) else cell
