"""Keep positions and the user's paths out of a run folder, which is made to be passed on."""

import copy
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmhandfish.annotations import POSITION, Annotations
from mmhandfish.runs.samples import AS_SEEN
from mmhandfish.utils.config import walk
from mmhandfish.utils.files import relative_path

# The further COCO keys that training reads. Others may hold anything, such as an address or a position.
TRAINING_KEYS = ("iscrowd", "quality", "box_from_point", "alternatives")
HERE = "{{ fileDirname }}"  # which MMEngine reads as the config's own folder


def without_places(annotations: Annotations) -> Annotations:
    """Only what training needs: frame names, sizes and altitudes, and the animals' classes and shapes."""

    def needed(extra: dict[str, Any] | None) -> dict[str, Any] | None:
        return {key: value for key, value in (extra or {}).items() if key in TRAINING_KEYS} or None

    frames = annotations.frames.assign(extra=None)
    for name in set(POSITION) - {"altitude"}:
        frames[name] = frames[name].iloc[:0].reindex(frames.index)
    rows = annotations.rows.assign(point_id=annotations.rows["row"], extra=annotations.rows["extra"].map(needed))
    return replace(annotations, frames=frames, rows=rows, info={AS_SEEN: True} if annotations.info.get(AS_SEEN) else {})


def options_without_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """The dotted options that are plain data and hold nothing like a path."""
    texts = {key: json.dumps(value, default=lambda _: "/") for key, value in options.items()}
    return {key: json.loads(text) for key, text in texts.items() if "/" not in text and "\\" not in text}


def stand_ins(cfg: Config, run: Path) -> dict[str, str]:
    """What to record in place of each path in a config that trains inside the folder `run`.

    A path in the run becomes relative to the config, another folder "IMAGES", and another file its name.
    """
    texts = {value for _, _, value in walk(cfg.to_dict()) if isinstance(value, str)}
    found = {}
    for text in texts:
        if len(Path(text).parts) > 1 and os.path.exists(os.path.expanduser(text)):
            path = Path(text).expanduser().resolve()
            if path.is_relative_to(run.resolve()):
                found[text] = f"{HERE}/{relative_path(path, Path(cfg.work_dir))}"
            else:
                found[text] = "IMAGES" if path.is_dir() else path.name
    return found


def without_paths(cfg: Config, replacements: Mapping[str, str]) -> dict[str, Any]:
    """A copy of a config's entries, with `stand_ins` for its paths."""
    entries = copy.deepcopy(cfg._cfg_dict)
    for parent, key, value in list(walk(entries)):
        if isinstance(value, str) and value in replacements:
            parent[key] = replacements[value]
    return entries
