"""Read a scan from a results folder, a COCO file with scores, a bare COCO results list or an ImageCLEFcoral run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from mmhandfish.results.imageclef import read_run
from mmhandfish.results.scan import DETECTIONS, FORMAT_VERSION, NUMBERS, TEXTS, Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, digest, read_json
from mmhandfish.utils.names import as_name

SECTIONS = {"images", "annotations", "categories"}
COMMON = ["width", "height", "lat", "lon"]  # of an image; to other tools, its `depth` is its number of channels
ARRAYS = ("frame", "boxes", "scores", "labels", "sighting", "motion")


def load_scan(path: Path | str, *, ids: Path | str | None = None, cache: bool = False) -> Scan:
    """The scan in a results folder or a file of detections.

    Args:
        ids: The COCO file whose image and category ids a bare results list uses. Other files do not need it.
        cache: Leave a hidden copy as arrays beside the file, which loads many times faster. `scan` always does.
    """
    path = Path(path)
    if path.is_dir():
        path /= DETECTIONS
    if path.suffix.lower() == ".txt":
        return read_run(path)
    if scan := _read_cache(path):
        return scan
    coco = read_json(path)
    try:
        scan = _from_coco(path, _completed(path, coco, ids) if isinstance(coco, list) else coco)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not a detections file: an entry has no {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not a detections file: {error}") from None
    if cache and not isinstance(coco, list):
        write_cache(scan)
    return scan


def _completed(path: Path, found: list, ids: Path | str | None) -> dict[str, Any]:
    """A full COCO file from a bare list of results."""
    named = read_json(Path(ids)) if ids and Path(ids).suffix.lower() == ".json" else None
    if not isinstance(named, dict) or not {"images", "categories"} <= named.keys():
        raise InputError(
            f"{path}: a bare COCO results list gives only ids, so it needs the COCO file that it was made for: "
            "as the truth of `evaluate`, or as `fuse --ids`"
        )
    return {"images": named["images"], "categories": named["categories"], "annotations": found}


def _from_coco(path: Path, coco: Any) -> Scan:
    if not isinstance(coco, dict) or not coco.keys() >= SECTIONS:
        raise InputError(f"{path}: not a detections file: it must be COCO, with images, annotations and categories")
    ours = "format_version" in (coco.get("info") or {})
    info, found, images = dict(coco["info"]) if ours else {}, coco["annotations"], coco["images"]
    if info.pop("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path}: its format is newer than this mmhandfish; upgrade it")
    boxes = np.array([entry["bbox"] for entry in found], float).reshape(len(found), 4)
    scores = np.array([entry["score"] for entry in found], float)
    invalid = ~np.isfinite(boxes.sum(axis=1) + scores) | (boxes[:, 2:] < 0).any(axis=1)
    if invalid.any():
        raise InputError(f"{path}: detection {invalid.argmax() + 1}: its box or score is not valid")
    boxes[:, 2:] += boxes[:, :2]
    names = [as_name(image["file_name"]) for image in images]
    folder = info.pop("images", None)
    scan = Scan(
        path,
        [str(category["name"]) for category in coco["categories"]],
        pd.DataFrame(images, names, [*NUMBERS, *TEXTS] if ours else COMMON, object),
        _rows(path, coco, "image_id", "images", "file_name"),
        boxes.round(2) if ours else boxes,
        scores,
        _rows(path, coco, "category_id", "categories", "name"),
        Path(folder) if folder else None,
        info.pop("failed", {}),
        info=info,
    )
    if ours:
        scan.sighting = np.array([entry.get("sighting", 0) for entry in found], np.int32)
        scan.motion = np.array([image.get("motion", [np.nan] * 6) for image in images]).reshape(-1, 2, 3)
    return scan


def _rows(path: Path, coco: dict[str, Any], key: str, section: str, name: str) -> np.ndarray:
    """For each detection, the place in `section` of the entry whose id it has under `key`."""
    ids, names = (pd.Index([entry[column] for entry in coco[section]], dtype=object) for column in ("id", name))
    for values in (ids, names):
        if values.has_duplicates:
            raise InputError(f"{path}: {values[values.duplicated()][0]!r} is listed twice under {section}")
    wanted = [entry[key] for entry in coco["annotations"]]
    rows = ids.get_indexer(pd.Index(wanted, dtype=object))
    if (rows < 0).any():
        first = rows.argmin()
        raise InputError(f"{path}: detection {first + 1}: {key} {wanted[first]!r} is not under {section}")
    return rows


def _cache_path(source: Path) -> Path:
    return source.with_name(f".{source.stem}.arrays.npz")


def write_cache(scan: Scan) -> None:
    """Keep the scan as arrays beside its file, if that folder can be written."""
    header = {
        "of": [FORMAT_VERSION, digest(scan.source)],
        "classes": scan.classes,
        "images": scan.images and str(scan.images),
        "failed": scan.failed,
        "info": scan.info,
        "names": scan.frames.index.tolist(),
        "texts": {name: scan.frames[name].tolist() for name in TEXTS},
    }
    arrays = {name: getattr(scan, name) for name in (*ARRAYS, "ranking")}
    with suppress(OSError), atomic(_cache_path(scan.source)) as temporary:
        np.savez(temporary, header=json.dumps(header).encode(), numbers=scan.frames[NUMBERS].to_numpy(), **arrays)


def _read_cache(path: Path) -> Scan | None:
    """None unless the arrays are whole, and were made from the file as it is now."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(_cache_path(path)) as stored:
        header = json.loads(stored["header"].item())
        if header["of"] == [FORMAT_VERSION, digest(path)]:
            names = pd.Index(header["names"], dtype="str")
            texts = pd.DataFrame(header["texts"], names, dtype=object)
            scan = Scan(
                path,
                header["classes"],
                pd.concat([pd.DataFrame(stored["numbers"], names, NUMBERS), texts], axis=1),
                images=header["images"] and Path(header["images"]),
                failed=header["failed"],
                info=header["info"],
                **{name: stored[name] for name in ARRAYS},
            )
            scan.ranking = stored["ranking"]
            return scan
    return None
