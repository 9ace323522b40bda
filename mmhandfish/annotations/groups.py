"""Which dive or region each frame belongs to."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.matching import match_images
from mmhandfish.annotations.tables import Table, decode, find_columns
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size

COLUMNS = {
    "image": ["image", "filename", "file", "name", "key", "frame"],
    "group": ["region", "group", "site", "deployment", "dive"],
}
UNGROUPED = "(none)"


def frame_groups(frames: pd.DataFrame, by: str | Path) -> np.ndarray:
    """The name of each frame's group.

    Args:
        frames: Indexed by the frames' names, with or without a column `deployment`.
        by: "deployment", "folder", a table of image and region, or "dive", which is a frame's deployment, else its
            video, else its folder.
    """
    names = pd.Series(frames.index, dtype="str")
    deployments = frames.reindex(columns=["deployment"])["deployment"].astype("str").fillna("").set_axis(names.index)
    if by == "deployment":
        groups = deployments
    elif by == "folder":
        groups = names.str.replace(r"/?[^/]*$", "", regex=True)
    elif by == "dive":
        groups = deployments.where(deployments != "", names.str.replace(r"^(.*)#t=[\d.]+$|/?[^/]*$", r"\1", regex=True))
    elif Path(by).is_file():
        groups = pd.Series(_from_table(Path(by), names.tolist()))
    else:
        raise InputError(f"--by {by}: expected 'dive', 'deployment', 'folder' or a table of image and region")
    if by not in ("dive", "folder") and (groups == "").all():
        raise InputError(f"--by {by}: this puts none of the frames in a group")
    return groups.replace("", UNGROUPED).to_numpy()


def _from_table(path: Path, names: list[str]) -> list[str]:
    table = Table.find(
        path, decode(check_size(path).read_bytes()), lambda headings: len(find_columns(headings, COLUMNS)) == 2
    )
    if table is None:
        raise InputError(f"{path}: no header with the columns image and region")
    rows = table.read(COLUMNS).fillna("").assign(url="", deployment="")
    rows["group"] = rows["group"].str.normalize("NFKC")
    rows["group"] = rows["group"].groupby(rows["group"].str.casefold()).transform("first")  # Reef and reef
    groups: dict[str, str] = {}
    for row, name, group in zip(rows["row"], match_images(rows, names, path), rows["group"], strict=True):
        if name and group and groups.setdefault(name, group) != group:
            raise InputError(f"{path}: row {row}: {name} is in both {groups[name]} and {group}")
    return [groups.get(name, "") for name in names]
