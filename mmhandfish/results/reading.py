"""Read detections back from a results folder, or from any full COCO file with scores."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.results.folder import DETECTIONS, FORMAT_VERSION
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json


@dataclass
class Scan:
    """n detections in a set of frames."""

    source: Path
    classes: list[str]
    frames: pd.DataFrame  # every frame searched, indexed by path: width, height, lat, lon (NaN where not given)
    frame: np.ndarray  # (n,) int, each detection's row in `frames`
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2 in pixels
    scores: np.ndarray  # (n,)
    labels: np.ndarray  # (n,) int, indexing `classes`
    images: Path | None = None  # the folder that was scanned
    failed: dict[str, str] = field(default_factory=dict)  # frames that could not be read, and why


def load_scan(path: Path) -> Scan:
    """`path` is a results folder or a COCO file."""
    path = path / DETECTIONS if path.is_dir() else path
    coco = read_json(path)
    if not isinstance(coco, dict) or not {"images", "annotations", "categories"} <= coco.keys():
        raise InputError(f"{path}: not a detections file: it must be COCO, with images, annotations and categories")
    try:
        return _from_coco(path, coco)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not a detections file: an entry has no {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not a detections file: {error}") from None


def _from_coco(path: Path, coco: dict[str, Any]) -> Scan:
    info = coco.get("info") or {}
    if info.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path}: format version {info['format_version']} is newer than this mmhandfish; upgrade it")
    found = coco["annotations"]

    def positions(key: str, section: str, name: str) -> np.ndarray:
        ids, names = (pd.Index([entry[column] for entry in coco[section]], dtype=object) for column in ("id", name))
        for repeated in (*ids[ids.duplicated()][:1], *names[names.duplicated()][:1]):
            raise InputError(f"{path}: {repeated!r} is listed twice under {section}")
        rows = ids.get_indexer([entry[key] for entry in found])
        for index in np.flatnonzero(rows < 0)[:1]:
            raise InputError(f"{path}: detection {index + 1}: {key} {found[index][key]!r} is not under {section}")
        return rows

    boxes = np.array([entry["bbox"] for entry in found], float).reshape(len(found), 4)
    scores = np.array([entry["score"] for entry in found], float)
    for index in np.flatnonzero(~np.isfinite(boxes.sum(axis=1) + scores) | (boxes[:, 2:] < 0).any(axis=1))[:1]:
        raise InputError(f"{path}: detection {index + 1}: its box or score is not valid")
    boxes[:, 2:] += boxes[:, :2]
    frames = pd.DataFrame(
        coco["images"],
        index=pd.Index([image["file_name"] for image in coco["images"]], dtype=object),
        columns=["width", "height", "lat", "lon"],
        dtype=float,
    )
    ours = "format_version" in info
    return Scan(
        path,
        [str(category["name"]) for category in coco["categories"]],
        frames,
        positions("image_id", "images", "file_name"),
        boxes,
        scores,
        positions("category_id", "categories", "name"),
        Path(info["images"]) if ours and info.get("images") else None,
        info.get("failed", {}) if ours else {},
    )
