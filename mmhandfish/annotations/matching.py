"""Match the names in an annotation file to the images as people really store them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.names import VIDEO_SUFFIXES

FEW = 8  # files of one name that are all ranked
REFERENCE = ["image", "url", "deployment"]
Agreement = tuple[bool, int, int]  # the same folders; how many they share; how many of the last ones


def as_path(reference: str) -> str:
    """A URL, Windows path or POSIX path, as a POSIX path."""
    if "://" in reference:
        reference = unquote(reference.partition("://")[2].partition("/")[2].partition("?")[0])
    return reference.replace("\\", "/").rstrip("/").removeprefix("./")


def _spelt(name: str) -> str:
    """A file's name as Windows would have shown its bytes that are not UTF-8: `r%E9cif` is `récif`."""
    return re.sub("%[89A-F][0-9A-F]", lambda byte: unquote(byte[0], "windows-1252"), name) if "%" in name else name


def _fold(name: str) -> str:
    name = _spelt(name)
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def _split(references: pd.Series) -> tuple[pd.Series, pd.Series]:
    """What comes before each reference's name, and that name in lower case without an image or video suffix."""
    unusual = references.str.contains(r"[\\%?]|/$")
    paths = references.mask(unusual, references[unusual].map(as_path).map(_spelt)) if unusual.any() else references
    parts = pc.split_pattern(pa.array("/" + paths), "/", max_splits=1, reverse=True)
    names = pc.utf8_lower(pc.utf8_normalize(pc.list_element(parts, 1), "NFC"))
    stems = pc.list_element(pc.split_pattern(names, ".", max_splits=1, reverse=True), 0)
    has_suffix = pc.match_substring_regex(names, f"({'|'.join(map(re.escape, SUFFIXES + VIDEO_SUFFIXES))})$")
    columns = pc.list_element(parts, 0), pc.if_else(has_suffix, stems, names)
    return pd.Series(columns[0], dtype="str"), pd.Series(columns[1], dtype="str")


def stems(references: pd.Series) -> list[str]:
    """The name in each path or URL, without what copies of an image may differ in: letter case and suffix."""
    return _split(references.astype("str"))[1].tolist() if len(references) else []


@lru_cache(1 << 14)
def folder_names(folder: str) -> list[str]:
    """Folder names, such that "Dive_01" and "dive 1" are the same."""
    parts = (re.sub(r"(?<!\d)0+(?=\d)|(?<!\d)[\W_]|[\W_](?!\d)", "", part) for part in _fold(folder).split("/"))
    return [re.sub(r"[\W_]", "-", part) for part in parts if part]


def pattern(part: str) -> str:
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
        return f"'{self.url if '://' in self.url else self.image}'" + (
            f" of {self.deployment}" if self.deployment else ""
        )


class _Matcher:
    def __init__(self, folders: Iterable[str], source: Path) -> None:
        self.source = source
        self.folders = {part for folder in folders for part in folder_names(folder)}
        self.agreement = cache(self._agreement)

    def _agreement(self, wanted: str, hints: str, stored: str) -> Agreement | None:
        """How well two folders agree, or None if they are plainly different dives."""
        a, b = folder_names(wanted), folder_names(stored)
        known = {*a, *folder_names(hints)}
        if a != b and b and a[-len(b) :] != b:
            siblings = {*map(pattern, known - {*b})} & {*map(pattern, {*b} - known)}
            elsewhere = {*a[-1:], *folder_names(hints)[-1:]} & self.folders and not known & {*b}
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

    def choose(self, reference: _Reference, namesakes: dict[str, list[str]]) -> str | None:
        """`namesakes` lists files under each of their folders' names, and all of them under ""."""
        # With a thousand dives that each start at IMG_0001, only those in the rarest named folder are worth ranking.
        named = (namesakes[part] for part in folder_names("/".join(reference.place())) if part in namesakes)
        candidates = min(named, key=len, default=namesakes[""]) if len(namesakes[""]) > FEW else namesakes[""]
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
        return (
            folder_names(reference.place()[0]),
            folder_names(reference.deployment),
            [suffix[:3]] if suffix in SUFFIXES else [],
        )

    return all(
        p == q for x, y in zip(traits(a), traits(b), strict=True) for p, q in zip(x[::-1], y[::-1], strict=False)
    )


def match_references(rows: pd.DataFrame, files: Sequence[str], source: Path) -> pd.Series:
    """`match_images` for rows whose references may repeat."""
    groups = rows.groupby(REFERENCE, sort=False).ngroup().to_numpy()
    distinct = rows.take(np.unique(groups, return_index=True)[1])
    return pd.Series(pd.array(match_images(distinct, files, source), "str").take(groups), rows.index)


def match_images(references: pd.DataFrame, files: Sequence[str], source: Path) -> list[str | None]:
    """The file that each reference means, or None. A reference that fits two files equally well is an error.

    Args:
        references: `row`, and distinct `image` (a key, name, path or URL), `url` and `deployment`, which may be "".
        files: POSIX paths under the image folder.
    """
    table = references[["row", *REFERENCE]].astype(dict.fromkeys(REFERENCE, "str")).reset_index(drop=True)
    stored, named = pd.Series(files, dtype="str"), table["image"][table["image"] != ""]
    if stored.empty:
        return [None] * len(table)
    if pc.all(pc.is_in(pa.array(named), pa.array(stored)), min_count=0).as_py() and named.is_unique:
        return [image or None for image in table["image"].tolist()]
    (stored_folders, stored_stems), (folders, stems), (url_folders, url_stems) = map(
        _split, (stored, table["image"], table["url"])
    )
    matcher = _Matcher(stored_folders.unique(), source)

    def each(indices: np.ndarray) -> Iterable[tuple[int, _Reference]]:
        return zip(indices, map(_Reference._make, table.take(indices).itertuples(index=False)), strict=True)

    # Number the stems; a reference whose own is not stored falls back on its URL's.
    stored_codes, known = stored_stems.factorize()
    codes = pc.coalesce(*(pc.index_in(pa.array(s), pa.array(known)) for s in (stems, url_stems))).fill_null(len(known))
    codes, counts = np.asarray(codes), np.bincount(stored_codes, minlength=len(known) + 1)
    by_stem, starts = np.argsort(stored_codes, kind="stable"), counts.cumsum() - counts
    matches = np.where(counts[codes] == 1, by_stem[starts[codes].clip(max=len(files) - 1)], -1)

    # A stem that only one file has needs just its folders checked, once for all the images that share them.
    single = np.flatnonzero(matches >= 0)
    places = [column.array.take(single) for column in (folders, url_folders, table["deployment"])]
    places = pd.DataFrame(dict(enumerate([*places, stored_folders.array.take(matches[single])])))
    place_of = places.groupby(list(places), sort=False).ngroup().to_numpy()
    examples = each(single[np.unique(place_of, return_index=True)[1]])
    elsewhere = np.array([not matcher.rank(reference, files[matches[i]]) for i, reference in examples], bool)
    matches[single[elsewhere[place_of]]] = -1

    @cache
    def namesakes(code: int) -> dict[str, list[str]]:
        by_folder = defaultdict(list)
        for i in by_stem[starts[code] :][: counts[code]]:
            for part in {"", *folder_names(files[i].rpartition("/")[0])}:
                by_folder[part].append(files[i])
        return by_folder

    result = [files[i] if i >= 0 else None for i in matches.tolist()]
    for i, reference in each(np.flatnonzero(counts[codes] > 1)):
        result[i] = matcher.choose(reference, namesakes(codes[i]))

    rivals: dict[str | None, dict[_Reference, int]] = defaultdict(dict)
    for i, reference in each(np.flatnonzero((np.bincount(codes)[codes] > 1) & (codes < len(known)))):
        rivals[result[i]][reference] = i
    for file, claims in rivals.items():
        if file and len(claims) > 1:
            for loser in claims.keys() - matcher.owners(file, list(claims)):
                result[claims[loser]] = None
    return result
