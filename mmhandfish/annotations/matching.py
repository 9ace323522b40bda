"""Match the names in an annotation file to the images as people really store them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd

from mmhandfish.errors import InputError
from mmhandfish.images import SUFFIXES


def as_path(reference: str) -> str:
    """A URL, Windows path or POSIX path, as a POSIX path."""
    if "://" in reference:
        reference = unquote(urlsplit(reference).path)
    return reference.replace("\\", "/").rstrip("/").removeprefix("./")


def _fold(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def match_images(references: pd.DataFrame, files: Sequence[str], source: Path) -> list[str | None]:
    """The file that each reference means, or None.

    Args:
        references: Distinct rows of `image` (a key, name, path or URL), `url` and `deployment`; the last two may be "".
        files: POSIX paths under the image folder.
    """
    by_stem = defaultdict(list)
    for file in files:
        by_stem[_stem(_fold(file.rpartition("/")[2]))].append(file)
    stored_folders = {
        part for folder in {_fold(file.rpartition("/")[0]) for file in files} for part in folder.split("/")
    }

    @cache
    def fit(wanted: str, hints: str, stored: str) -> tuple[bool, int, int] | None:
        """How well two folders agree, or None if they are plainly different dives."""
        a, b = ([part for part in _fold(folder).split("/") if part] for folder in (wanted, stored))
        known = {*a, *_fold(hints).split("/")} - {""}
        only_a, only_b = known - set(b), set(b) - known
        if a != b and only_a and only_b:
            siblings = {re.sub(r"\d+", "0", part) for part in only_a} & {re.sub(r"\d+", "0", part) for part in only_b}
            if siblings or (a and a[-1] in only_a & stored_folders and not known & set(b)):
                return None
        tail = next((i for i, (p, q) in enumerate(zip(a[::-1], b[::-1], strict=False)) if p != q), min(len(a), len(b)))
        return bool(a) and a == b, len(known & set(b)), tail

    matches: list[str | None] = []
    claims = defaultdict(list)
    columns = (references[name].tolist() for name in ("image", "url", "deployment"))
    for index, (reference, url, deployment) in enumerate(zip(*columns, strict=True)):
        path = as_path(reference)
        folder, _, name = path.rpartition("/")
        url_folder, _, url_name = as_path(url).rpartition("/")
        candidates = by_stem.get(_stem(_fold(name))) or by_stem.get(_stem(_fold(url_name)), [])
        ranked = []
        for file in candidates:
            stored, _, stored_name = file.rpartition("/")
            agreement = fit(folder, f"{url_folder}/{deployment}", stored)
            if agreement or file == path:
                same_name = _fold(stored_name) in (_fold(name), _fold(url_name))
                ranked.append(((agreement or (), same_name, file == path), file))
        ranked.sort(reverse=True)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise InputError(
                f"{source}: row {references['row'].iloc[index]}: '{reference}' could be {ranked[1][1]} or "
                f"{ranked[0][1]}. Add the folder to the name, or give a narrower image folder"
            )
        matches.append(ranked[0][1] if ranked else None)
        if ranked:
            claims[ranked[0][1]].append((ranked[0][0][0], _fold(f"{deployment}/{folder or url_folder}"), index))
    return matches
