"""Find the files of a survey: each once, and with a word on whatever cannot be reached."""

import os
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.names import as_name
from mmhandfish.utils.outputs import RECORDS, read_ledgers

RUN = {"run.json", "model.safetensors"}  # these mark a run's folder, also one that has no ledger
PLOTS = {"evaluation.png": "evaluation.json", "table.png": "table.csv"}  # release 0.1's, and what lies beside each
UNREAD = re.compile(  # files that may hold frames, in forms that are not read
    r"(?i)\.(arw|cr2|cr3|dng|gpr|nef|orf|raf|raw|rw2|heic|avif|jp2|jxl|p[gp]m|gif|braw|r3d|vob|flv|dv|h264|zip|7z|tar)$"
)
FRAME_KINDS = {"enhanced", "download", "demo"}  # the kinds of output whose pictures are frames


class Listing(NamedTuple):
    names: list[str]  # sorted POSIX paths under the folder
    left_out: dict[str, str]  # what may hold frames but cannot be read: why


def find_files(folder: Path, suffixes: tuple[str, ...]) -> Listing:
    """The files below `folder` that have one of the lower-case `suffixes`.

    Hidden files are not among them, nor the pictures that mmhandfish drew.
    What several links lead to is listed once, under its real path if that is below `folder`.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    walk = _Walk(folder, suffixes)
    return Listing(sorted(map(as_name, walk.found)), walk.left_out)


class _Walk:
    """Gathers the files below `root`, and then those that links lead to."""

    def __init__(self, root: Path, suffixes: tuple[str, ...]) -> None:
        self.root, self.suffixes = root, suffixes
        self.found: list[str] = []
        self.left_out: dict[str, str] = {}
        self.made: set[str] = set()  # the files and folders that a ledger lists
        self.seen: set[Path] = set()  # the real paths of the folders entered, and of the files that links led to
        self.links: deque[str] = deque()
        self._enter("", root.resolve())
        while self.links:
            self._follow(self.links.popleft())

    def _enter(self, name: str, real: Path) -> None:
        if real in self.seen:
            return
        self.seen.add(real)
        prefix = name and f"{name}/"
        entries = self._entries(name)
        names = {entry.name for entry in entries}
        if name and names.issuperset(RUN):
            return
        if RECORDS in names:
            made = read_ledgers(self.root / name)
            self.made.update(prefix + entry["name"] for entry in made if entry["kind"] not in FRAME_KINDS)
        self._name_unread(prefix, names)
        for entry in entries:
            child = prefix + entry.name
            if entry.name.startswith(".") or as_name(child) in self.made or PLOTS.get(entry.name) in names:
                continue
            if entry.is_symlink():
                self.links.append(child)
            elif entry.is_dir():
                self._enter(child, real / entry.name)
            elif entry.is_file() and child.lower().endswith(self.suffixes):
                self.found.append(child)

    def _name_unread(self, prefix: str, names: set[str]) -> None:
        """Name the first of a folder's files that are in another form, and not unpacked or converted beside them."""
        unread = [name for name in names if UNREAD.search(name) and name[0] != "." and prefix + name not in self.made]
        if unread:
            copies = names | {os.path.splitext(name)[0] for name in names if name.lower().endswith(self.suffixes)}
            unread = sorted(name for name in unread if os.path.splitext(name)[0] not in copies)
        if unread:
            more = f", nor are {len(unread) - 1:,} more beside it" if unread[1:] else ""
            self.left_out[as_name(prefix + unread[0])] = (
                f"this kind of file is not read{more}. Unpack or convert any frames"
            )

    def _entries(self, name: str) -> list[os.DirEntry]:
        try:
            with os.scandir(self.root / name) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            if not name:
                raise InputError(f"{self.root}: the folder cannot be read: {error.strerror}") from None
            self.left_out[as_name(name)] = f"the folder cannot be read: {error.strerror}"
            return []

    def _follow(self, link: str) -> None:
        try:
            real = Path(os.path.realpath(self.root / link, strict=True))
        except OSError as error:
            self.left_out[as_name(link)] = f"the link leads nowhere. Is its drive plugged in? {error.strerror}"
            return
        if real.is_dir():
            if not self.root.resolve().is_relative_to(real):  # else it is a loop, which would take in all beside root
                self._enter(link, real)
        elif link.lower().endswith(self.suffixes) and not self._is_listed(real):
            self.seen.add(real)
            self.found.append(link)

    def _is_listed(self, real: Path) -> bool:
        return real in self.seen or (real.parent in self.seen and real.name.lower().endswith(self.suffixes))
