"""The one rule for outputs: a job replaces only what its kind of job made, never an input, and has one writer.

What was made is listed in ledgers in the output folder's `.mmhandfish/`, by name and digest. So a file that a person
has since edited or replaced is theirs, and a folder that was copied or moved is still ours.
"""

import errno
import json
import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, SoftFileLock, Timeout

from mmhandfish.utils import files
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.journal import append_line, read_lines

RECORDS = ".mmhandfish"
VERSION = 1
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)  # as on some network drives

Recogniser = Callable[[Path], bool]
Entry = dict[str, Any]  # version, kind and name, and a file's stamp, digest and source


def read_ledgers(folder: Path) -> Iterator[Entry]:
    """What mmhandfish has made in `folder`."""
    for path in folder.glob(f"{RECORDS}/*.jsonl"):
        if not os.access(path, os.R_OK):  # another user's
            continue
        for _, _, entry in read_lines(path):
            if entry["version"] > VERSION:
                raise InputError(f"{folder}: written by a newer mmhandfish; upgrade it")
            yield entry


def starts_with(*beginnings: bytes) -> Recogniser:
    """A `recognise` for files that start with one of these."""

    def recognise(path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(max(map(len, beginnings))).startswith(beginnings)

    return recognise


class _Batch(NamedTuple):
    """Nested writes, which replace their files together."""

    cleanup: ExitStack
    drafts: dict[Path, Path]
    entries: dict[str, Entry]


class Outputs:
    """The files and subfolders that a job writes in `folder`, by their POSIX paths under it. `claim` makes one."""

    def __init__(
        self, folder: Path, ledger: Path, kind: str, recognise: Recogniser | None, editable: Collection[str]
    ) -> None:
        self.folder, self._ledger, self._kind = folder, ledger, kind
        self._recognise, self._editable = recognise, editable
        self._batches: dict[int, _Batch] = {}  # by thread
        self._made: dict[str, list[Entry]] = {}
        self._written: dict[str, Entry] = {}
        for entry in read_ledgers(folder):
            self._made.setdefault(entry["name"], []).append(entry)

    def is_ours(self, name: str) -> bool:
        """Whether nothing of another's is at `name`: it is absent, or this kind of job made it."""
        path = self.folder / name
        if not path.exists():
            return not path.is_symlink()
        if self._is_listed(name) or (path.is_dir() and not any(path.iterdir())):
            return True
        ask = name not in self._made or name in self._editable
        return bool(ask and self._recognise and self._recognise(path))

    def is_current(self, name: str, source: str) -> bool:
        """Whether the file `name` is as it was written from `source`, so that a resumed job can keep it."""
        return self._is_listed(name, source)

    def _is_listed(self, name: str, source: str | None = None) -> bool:
        path = self.folder / name
        entries = [
            entry
            for entry in self._made.get(name, [])
            if entry["kind"] == self._kind and source in (None, entry.get("source"))
        ]
        listed_files = [entry for entry in entries if "digest" in entry]
        if path.is_dir():
            return len(entries) > len(listed_files)
        if not listed_files or not path.is_file():
            return False
        stamps, digests = ([entry[key] for entry in listed_files] for key in ("stamp", "digest"))
        return list(files.stamp(path)) in stamps or files.digest(path) in digests

    @contextmanager
    def write(self, name: str, source: str = "") -> Iterator[Path]:
        """Yield a temporary path, which replaces the file `name` once the block succeeds.

        Writes that are nested, as in one `ExitStack`, replace their files when the outermost ends: all or none.
        `source` is a fingerprint of what the file is made from, for `is_current`.
        """
        with self._joined_batch() as batch:
            temporary = batch.cleanup.enter_context(files.draft(self.folder / name))
            yield temporary
            content = {"stamp": list(files.stamp(temporary)), "digest": files.digest(temporary), "source": source}
            # The ledger comes first, so that after a kill it lists both the old file and the new.
            batch.entries[name] = self._record(name, **content)
            batch.drafts[self.folder / name] = temporary

    @contextmanager
    def _joined_batch(self) -> Iterator[_Batch]:
        """This thread's open batch, or else a new one that is published when the block ends."""
        thread = threading.get_ident()
        if thread in self._batches:
            yield self._batches[thread]
            return
        with ExitStack() as cleanup:
            self._batches[thread] = batch = _Batch(cleanup, {}, {})
            cleanup.callback(self._batches.pop, thread)
            yield batch
            files.publish(batch.drafts)
            self._written.update(batch.entries)

    def write_text(self, name: str, text: str) -> None:
        with self.write(name) as temporary:
            temporary.write_bytes(files.encode(text))

    def subfolder(self, name: str) -> Path:
        """Make the folder `name`. All that is in it then counts as ours."""
        path = self.folder / name
        if not (path.is_dir() and self._is_listed(name)):
            self._written[name] = self._record(name)
        with files.explained_full_disk(path):
            path.mkdir(parents=True, exist_ok=True)
        return path

    def remove(self, name: str) -> None:
        """Delete a file that is out of date, if this kind of job made it."""
        if self.is_ours(name):
            (self.folder / name).unlink(missing_ok=True)

    def _record(self, name: str, **content: Any) -> Entry:
        entry = {"version": VERSION, "kind": self._kind, "name": name, **content}
        append_line(self._ledger, entry)
        self._made.setdefault(name, []).append(entry)
        return entry

    def _forget_replaced(self) -> None:
        """Keep one line of the ledger for each name that was written, so that it does not grow with every run."""
        if any(len(self._made[name]) > 1 for name in self._written):
            others = [entry for _, _, entry in read_lines(self._ledger) if entry["name"] not in self._written]
            lines = [json.dumps(entry) + "\n" for entry in (*others, *self._written.values())]
            files.write_text(self._ledger, "".join(lines))


@contextmanager
def claim(
    folder: str | Path,
    names: Sequence[str],
    *,
    kind: str,
    inputs: Iterable[str | Path | None] = (),
    overwrite: bool = False,
    recognise: Recogniser | None = None,
    editable: Collection[str] = (),
) -> Iterator[Outputs]:
    """Check, before any work, that a job may write `names` in `folder`, and keep other writers out meanwhile.

    A job that is refused, or writes nothing, leaves nothing behind.

    Args:
        names: Every file and subfolder that the job may write. Jobs with the same first name exclude each other.
        kind: The sort of output, such as "scan". What was made under another kind is not this job's to replace.
        inputs: The job's own input files and folders, which are never replaced, even with `overwrite`.
        overwrite: Replace files that this kind of job did not make.
        recognise: Tells by its content a file or folder of ours that no ledger lists, such as one from release 0.1.
        editable: Names that `recognise` decides even after they were changed, because the job keeps the changes.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a folder is needed; choose another --out")
    _refuse_inputs(folder, names, [Path(path) for path in inputs if path and os.path.exists(path)])
    ledger = folder / RECORDS / f"{files.fingerprint(names[0])}.jsonl"
    with _records_folder(folder), _lock(ledger.with_suffix(".lock"), folder / names[0]):
        outputs = Outputs(folder, ledger, kind, recognise, editable)
        foreign = [] if overwrite else [name for name in names if not outputs.is_ours(name)]
        if foreign:
            more = f" (and {len(foreign) - 1} more)" if len(foreign) > 1 else ""
            raise InputError(
                f"{folder / foreign[0]}{more}: this command did not make it, or it has been changed since. "
                "Choose another --out, or replace it with --overwrite"
            )
        _remove_abandoned([folder / name for name in names])
        yield outputs
        with suppress(OSError):  # the job is done, and a long ledger does no harm
            outputs._forget_replaced()


@contextmanager
def _records_folder(folder: Path) -> Iterator[None]:
    """Make the folder of ledgers and those above it, and take back at the end whichever stayed empty."""
    records = folder / RECORDS
    first_job, new = not records.exists(), [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        try:
            with files.explained_full_disk(folder):
                records.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
                raise
            raise InputError(f"{folder}: cannot write there ({error.strerror}); choose another --out") from None
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot write there (read-only); choose another --out")
        if first_job:
            with suppress(OSError):  # whoever may write in a shared folder needs a ledger too
                shutil.copymode(folder, records)
        yield
    finally:
        with suppress(OSError):
            for path in (records, *new):
                path.rmdir()


@contextmanager
def _lock(path: Path, output: Path) -> Iterator[None]:
    """Hold the system's lock, which a kill releases, or a marker file where the file system has no locks."""
    advice = "Wait for that, or choose another --out"
    with ExitStack() as held:
        try:
            try:
                held.enter_context(FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False))
                held.callback(_remove_quietly, path)
            except OSError as error:
                if error.errno not in NO_LOCKS:
                    raise
                _remove_quietly(path)
                marker = path.with_suffix(".held")
                advice += f". If none is running, delete {marker}"
                held.enter_context(SoftFileLock(marker, blocking=False, thread_local=False))
        except Timeout:
            raise InputError(f"{output}: another mmhandfish job is writing it. {advice}") from None
        yield


def _remove_quietly(path: Path) -> None:
    with suppress(OSError):  # Windows cannot delete an open file
        path.unlink()


def _refuse_inputs(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    """An output may not be an input under any name, nor a folder that holds one."""
    places: dict[Path, Path] = {}
    for source in inputs:
        for place in (Path(os.path.abspath(source)), source.resolve()):
            while place not in places:
                places[place], place = source, place.parent
    taken = {_identity(place): source for place, source in places.items() if place.exists()}
    for name in names:
        if (folder / name).exists() and (held := taken.get(_identity(folder / name))):
            raise InputError(f"{folder / name}: the output would replace the input {held}; choose another --out")


def _identity(path: Path) -> tuple[int, int] | Path:
    """What all the names of one file share. Some network drives give their files no number."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _remove_abandoned(paths: Sequence[Path]) -> None:
    """Delete the drafts of `paths` that a killed job left."""
    found = [draft for folder in {path.parent for path in paths} for draft in folder.glob(f"{files.DRAFT}*")]
    if found:
        wanted = {path.with_name(files.draft_prefix(path)) for path in paths}
        length = len(files.draft_prefix(paths[0]))
        for draft in found:
            if draft.with_name(draft.name[:length]) in wanted:
                draft.unlink(missing_ok=True)
