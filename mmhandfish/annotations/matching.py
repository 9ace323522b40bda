"""Match the names in an annotation file to the images as people really store them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd

from mmhandfish.errors import InputError
from mmhandfish.images import SUFFIXES

REFERENCE = ["image", "url", "deployment"]
Agreement = tuple[bool, int, int]  # the same folders; how many they share; how many of the last ones


def as_path(reference: str) -> str:
    """A URL, Windows path or POSIX path, as a POSIX path."""
    if "://" in reference:
        reference = unquote(reference.partition("://")[2].partition("/")[2].partition("?")[0])
    return reference.replace("\\", "/").rstrip("/").removeprefix("./")


def _fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def _stem(name: str) -> str:
    name = _fold(name)
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def _parts(folder: str) -> list[str]:
    """Folder names, such that "Dive_01" and "dive 1" are the same."""
    parts = (re.sub(r"(?<!\d)0+(?=\d)|(?<!\d)[\W_]|[\W_](?!\d)", "", part) for part in _fold(folder).split("/"))
    return [re.sub(r"[\W_]", "-", part) for part in parts if part]


def _pattern(part: str) -> str:
    """What "dive1" and "dive2" have in common, or "2019" and "2020"."""
    return "0" * len(part) if part.isdigit() else re.sub(r"\d+", "0", part)


class _Reference(NamedTuple):
    row: int
    image: str
    url: str
    deployment: str

    def place(self) -> tuple[str, str]:
        """The folder that it names, and other folders that may hold it."""
        folder, second = as_path(self.image).rpartition("/")[0], as_path(self.url).rpartition("/")[0]
        return folder or second, f"{second}/{self.deployment}"

    def __str__(self) -> str:
        return f"'{self.url if '://' in self.url else self.image}'" + (f" of {self.deployment}" * bool(self.deployment))


class _Files:
    def __init__(self, files: Sequence[str], source: Path) -> None:
        self.source = source
        self.by_stem: dict[str, list[str]] = {}
        folders = set()
        for file in files:
            folder, _, name = file.rpartition("/")
            folders.add(folder)
            self.by_stem.setdefault(_stem(name), []).append(file)
        self.folders = {part for folder in folders for part in _parts(folder)}
        self.agreement = cache(self._agreement)

    def _agreement(self, wanted: str, hints: str, stored: str) -> Agreement | None:
        """How well two folders agree, or None if they are plainly different dives."""
        a, b = _parts(wanted), _parts(stored)
        known = {*a, *_parts(hints)}
        if a != b and b and a[-len(b) :] != b:
            siblings = {*map(_pattern, known - {*b})} & {*map(_pattern, {*b} - known)}
            elsewhere = {*a[-1:], *_parts(hints)[-1:]} & self.folders and not known & {*b}
            if siblings or elsewhere:
                return None
        tail = next((i for i, (p, q) in enumerate(zip(a[::-1], b[::-1], strict=False)) if p != q), min(len(a), len(b)))
        return bool(a) and a == b, len(known & {*b}), tail

    def rank(self, reference: _Reference, file: str) -> tuple[Agreement, bool, bool] | None:
        folder, _, name = file.rpartition("/")
        path = as_path(reference.image)
        agreement = self.agreement(*reference.place(), folder)
        if agreement is None and file != path:
            return None
        names = (_fold(known.rpartition("/")[2]) for known in (path, as_path(reference.url)))
        return agreement or (False, 0, 0), _fold(name) in names, file == path

    def choose(self, reference: _Reference, candidates: list[str]) -> str | None:
        ranked = sorted((rank, file) for file in candidates if (rank := self.rank(reference, file)))
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise InputError(
                f"{self.source}: row {reference.row}: {reference} could be {ranked[-2][1]} or {ranked[-1][1]}. "
                "Give its folder and extension in the file, or a narrower image folder"
            )
        return ranked[-1][1] if ranked else None

    def owners(self, file: str, claims: list[_Reference]) -> list[_Reference]:
        """Those of several references to one file that can be the same image as the one that fits it best."""
        best = max(claims, key=lambda claim: self.rank(claim, file) or ())
        rank = self.rank(best, file)
        owners = []
        for claim in claims:
            tied = self.rank(claim, file) == rank
            if _same_image(claim, best) or (tied and rank and rank[0][1]):
                owners.append(claim)
            elif tied:
                raise InputError(
                    f"{self.source}: rows {best.row} and {claim.row}: {best} and {claim} both match {file}. "
                    "Keep each dive's images in a folder of that name"
                )
        return owners


def _same_image(a: _Reference, b: _Reference) -> bool:
    def traits(reference: _Reference) -> tuple[list[str], ...]:
        suffix = Path(_fold(as_path(reference.image))).suffix
        return _parts(reference.place()[0]), _parts(reference.deployment), [suffix[:3]] * (suffix in SUFFIXES)

    return all(
        p == q for x, y in zip(traits(a), traits(b), strict=True) for p, q in zip(x[::-1], y[::-1], strict=False)
    )


def match_images(references: pd.DataFrame, files: Sequence[str], source: Path) -> list[str | None]:
    """The file that each reference means, or None. A reference that fits two files equally well is an error.

    Args:
        references: `row`, and distinct `image` (a key, name, path or URL), `url` and `deployment`, which may be "".
        files: POSIX paths under the image folder.
    """
    columns = [references[name].tolist() for name in ("row", *REFERENCE)]
    if not any(columns[2]) and not any(columns[3]) and set(files).issuperset(filter(None, columns[1])):
        return [image or None for image in columns[1]]

    index = _Files(files, source)
    matches: list[str | None] = []
    for row, image, url, deployment in zip(*columns, strict=True):
        folder, _, name = as_path(image).rpartition("/")
        second, _, second_name = as_path(url).rpartition("/") if url else ("", "", "")
        candidates = index.by_stem.get(_stem(name)) or index.by_stem.get(_stem(second_name), [])
        if len(candidates) == 1 and (
            not (folder or second or deployment)
            or index.agreement(folder or second, f"{second}/{deployment}", candidates[0].rpartition("/")[0])
        ):
            matches.append(candidates[0])
        else:
            matches.append(index.choose(_Reference(int(row), image, url, deployment), candidates))

    matched = pd.Series(matches, dtype=object)
    rivals: dict[str, dict[_Reference, int]] = defaultdict(dict)
    for i, file in matched[matched.duplicated(keep=False)].dropna().items():
        rivals[file][_Reference(int(columns[0][i]), *(column[i] for column in columns[1:]))] = i
    for file, claims in rivals.items():
        for loser in claims.keys() - index.owners(file, list(claims)):
            matches[claims[loser]] = None
    return matches
