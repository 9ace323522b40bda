"""Which of a Squidle+ set's media each local frame is. Cameras reuse names, so a name alone may not be enough."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations.matching import as_path, folder_names, pattern, stems

SAME_PLACE = 0.001  # degrees, about 100 m
UNIQUE_NAME = re.compile(r"(\d.*){10}")  # with so many digits, a name holds the time and is not reused
NOT_IN_SET = "are not in the annotation set"
ELSEWHERE = "have a name that the set has only in another deployment or place"
UNSURE = "could be of another deployment than the set's frame of that name; give their --deployment"


def match_media(frames: pd.DataFrame, root: str, media: pd.DataFrame) -> pd.DataFrame:
    """For each frame, its `media_id` and `url`, or else `why` it has none.

    Args:
        frames: As in `Annotations`.
        root: The name of the folder that holds the frames, or "".
        media: From `media_table`.
    """
    by_stem: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for item, *names in zip(media.to_dict("records"), stems(media["key"]), stems(media["path_best"]), strict=True):
        for stem in set(names):
            by_stem[stem].append(item)
    known = {_key(name) for name in media["deployment.key"].unique()} - {""}

    results = []
    for (name, frame), stem in zip(frames.iterrows(), stems(frames.index.to_series()), strict=True):
        choice = _choose(PurePosixPath(str(name)), frame, root, by_stem[stem], known)
        results.append((None, "", choice) if isinstance(choice, str) else (choice["id"], choice["path_best"], ""))
    return pd.DataFrame(results, frames.index, ["media_id", "url", "why"])


def _key(name: str) -> str:
    return "/".join(folder_names(name))


def _choose(
    path: PurePosixPath, frame: pd.Series, root: str, namesakes: Sequence[dict[str, Any]], known: set[str]
) -> dict[str, Any] | str:
    """The one of `namesakes` that is this frame, or why none is. `known` has the set's deployments."""
    if not namesakes:
        return NOT_IN_SET
    stated = _key(frame["deployment"]) if pd.notna(frame["deployment"]) else ""
    folders = {stated} if stated else set(folder_names(f"{root}/{path.parent}"))
    is_unique = UNIQUE_NAME.search(path.stem)

    def agrees(item: dict[str, Any]) -> bool:
        return (_key(item["deployment.key"]) or _key(PurePosixPath(as_path(item["path_best"])).parent.name)) in folders

    def is_elsewhere(item: dict[str, Any]) -> bool:
        deployment = _key(item["deployment.key"])
        numbered_alike = pattern(deployment) in map(pattern, folders)
        differs = deployment and not is_unique and (stated or folders & known or numbered_alike)
        return bool(differs) or _degrees_apart(frame, item) > SAME_PLACE

    left = list(filter(agrees, namesakes))
    if not left:
        left = [item for item in namesakes if not is_elsewhere(item)]
        if not left:
            return ELSEWHERE
        in_dive_folder = path.parent.name and left[0]["deployment.key"]
        if in_dive_folder and not is_unique and np.isnan(_degrees_apart(frame, left[0])):
            return UNSURE
    return left[0] if len(left) == 1 else UNSURE


def _degrees_apart(frame: pd.Series, item: dict[str, Any]) -> float:
    """NaN unless both have a position."""
    lat, lon = (float(item[name] or "nan") for name in ("pose.lat", "pose.lon"))
    east = ((lon - frame["lon"] + 180) % 360 - 180) * np.cos(np.radians(lat))
    return np.hypot(lat - frame["lat"], east) if (lat, lon) != (0, 0) else np.nan
