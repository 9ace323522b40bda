"""The one rule for outputs: a job replaces only what mmhandfish made, never an input, and has one writer.

What was made is listed in `.mmhandfish/made.jsonl` in the output folder, by name and digest. So a file that a person
has since edited or replaced is theirs, and a folder that was copied or moved is still ours.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, digest, explained_full_disk, fingerprint, stamp
from mmhandfish.utils.journal import append_line, read_lines

RECORDS = ".mmhandfish"
VERSION = 1

Recogniser = Callable[[Path], bool]


class Outputs:
    """The files and subfolders that a job writes in `folder`, by their POSIX paths under it. `claim` makes one."""

    def __init__(self, folder: Path, recognise: Recogniser | None = None) -> None:
        self.folder, self.recognise = folder, recognise
        self.ledger = folder / RECORDS / "made.jsonl"
        self.made: dict[str, list[dict[str, Any]]] = {}
        for _, _, entry in read_lines(self.ledger):
            if entry["version"] > VERSION:
                raise InputError(f"{folder}: written by a newer mmhandfish; upgrade it")
            self.made.setdefault(entry["name"], []).append(entry)

    def is_ours(self, name: str) -> bool:
        """Whether nothing of another's is at `name`: it is absent, or mmhandfish made it."""
        path, entries = self.folder / name, self.made.get(name, [])
        if not path.exists():
            return not path.is_symlink()
        if path.is_dir():
            known = any("digest" not in entry for entry in entries) or not any(path.iterdir())
        elif any(entry.get("stamp") == [*stamp(path)] for entry in entries):
            known = True
        else:
            known = bool(entries) and digest(path) in [entry.get("digest") for entry in entries]
        return known or bool(self.recognise and self.recognise(path))

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which replaces the file `name` once the block succeeds.

        Enter several in one `ExitStack`, and none is replaced until all are written.
        """
        with atomic(self.folder / name) as temporary:
            yield temporary
            self._record(name, stamp=stamp(temporary), digest=digest(temporary))

    def write_text(self, name: str, text: str) -> None:
        with self.write(name) as temporary:
            temporary.write_text(text, encoding="utf-8", newline="")

    def subfolder(self, name: str) -> Path:
        """Make the folder `name`. All that is in it then counts as ours."""
        if not any("digest" not in entry for entry in self.made.get(name, [])):
            self._record(name)
        with explained_full_disk(self.folder):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def remove(self, name: str) -> None:
        """Delete a file that is out of date, if mmhandfish made it."""
        if self.is_ours(name):
            (self.folder / name).unlink(missing_ok=True)

    def _record(self, name: str, **content: Any) -> None:
        entry = {"version": VERSION, "name": name, **content}
        append_line(self.ledger, entry)
        self.made.setdefault(name, []).append(entry)


@contextmanager
def claim(
    folder: Path,
    names: Sequence[str],
    *,
    inputs: Iterable[Path | None] = (),
    overwrite: bool = False,
    recognise: Recogniser | None = None,
) -> Iterator[Outputs]:
    """Check, before any work, that a job may write `names` in `folder`, and keep other writers out meanwhile.

    Args:
        names: Every file and subfolder that the job may write. Jobs with the same first name exclude each other.
        inputs: The job's own input files and folders, which are never replaced, even with `overwrite`.
        overwrite: Replace files that mmhandfish did not make.
        recognise: Tells by its content a file or folder of ours that the ledger lacks, such as one from release 0.1.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a folder is needed; choose another --out")
    _refuse_inputs(folder, names, [path for path in inputs if path and path.exists()])
    with ExitStack() as held:
        with explained_full_disk(folder):
            (folder / RECORDS).mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / RECORDS / f"{fingerprint(names[0])}.lock", blocking=False))
            except Timeout:
                raise InputError(
                    f"{folder / names[0]}: another mmhandfish job is writing it. Wait for that, or choose another --out"
                ) from None
        outputs = Outputs(folder, recognise)
        foreign = [] if overwrite else [name for name in names if not outputs.is_ours(name)]
        if foreign:
            more = f" (and {len(foreign) - 1} more)" if len(foreign) > 1 else ""
            raise InputError(
                f"{folder / foreign[0]}{more}: mmhandfish did not make this, or it has been changed since. "
                "Choose another --out, or replace it with --overwrite"
            )
        _remove_abandoned(folder, names)
        yield outputs


def _refuse_inputs(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    """An output may not be an input under any name, nor a folder that holds one."""
    taken = {_identity(place): path for path in inputs for place in (path.resolve(), *path.resolve().parents)}
    for name in names:
        if (folder / name).exists() and (source := taken.get(_identity(folder / name))):
            raise InputError(f"{folder / name}: the output would replace the input {source}; choose another --out")


def _identity(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _remove_abandoned(folder: Path, names: Sequence[str]) -> None:
    """Delete the temporary files that a killed job left in `folder` itself."""
    wanted = set(names)
    for path in folder.glob(".*.[0-9]*"):
        stem, _, process = path.stem.rpartition(".")
        if process.isdecimal() and stem[1:] + path.suffix in wanted:
            path.unlink(missing_ok=True)
