"""Which region or deployment each frame belongs to."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.matching import match_images
from mmhandfish.annotations.tables import Table, decode, find_columns
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size

COLUMNS = {
    "image": ["image", "filename", "file", "name", "key", "frame"],
    "group": ["region", "group", "site", "deployment", "dive"],
}
UNGROUPED = "(none)"


def frame_groups(truth: Annotations, by: str | Path) -> np.ndarray:
    """A name for each of the truth's frames. `by` is "deployment", "folder", or a table of image and region."""
    names = truth.frames.index
    if by == "deployment":
        groups = truth.frames["deployment"].fillna("").tolist()
    elif by == "folder":
        groups = [name.rpartition("/")[0] for name in names]
    elif Path(by).is_file():
        groups = _from_table(Path(by), names)
    else:
        raise InputError(f"--by {by}: expected 'deployment', 'folder' or a table of image and region")
    if not any(groups):
        raise InputError(f"--by {by}: this puts none of the frames of {truth.source} in a group")
    return np.array([group or UNGROUPED for group in groups])


def _from_table(path: Path, names: pd.Index) -> list[str]:
    table = Table.find(
        path, decode(check_size(path).read_bytes()), lambda headings: len(find_columns(headings, COLUMNS)) == 2
    )
    if table is None:
        raise InputError(f"{path}: no header with the columns image and region")
    rows = table.read(COLUMNS).fillna("").assign(url="", deployment="")
    rows["group"] = rows["group"].groupby(rows["group"].str.casefold()).transform("first")  # Reef and reef
    groups: dict[str, str] = {}
    for row, name, group in zip(rows["row"], match_images(rows, names.tolist(), path), rows["group"], strict=True):
        if name and group and groups.setdefault(name, group) != group:
            raise InputError(f"{path}: row {row}: {name} is in both {groups[name]} and {group}")
    return [groups.get(name, "") for name in names]
