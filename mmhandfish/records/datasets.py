"""The confirmed animals for other tools: YOLO, COCO, BIIGLE, VIAME and crops. None holds a position."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import yaml
from scipy.cluster.hierarchy import DisjointSet

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.records.confirmed import FRAMES, effort
from mmhandfish.records.export import Export, Files, NotPossible, text, write_picture
from mmhandfish.results import viame as viame_csv
from mmhandfish.results.writers import records, write_table

VALIDATION = 5  # one group of frames in this many
MARGIN = 0.25  # around a crop's box, in lengths of the box


def yolo(export: Export) -> Files:
    """Ultralytics' layout. A searched frame without animals has an empty label file."""
    export.require_frames()
    frames, animals, classes = export.frames, export.boxed, export.findings.classes
    corners, sizes = animals[BOX].to_numpy().reshape(-1, 2, 2), frames.loc[animals["image"], ["width", "height"]]
    shares = (corners / sizes.to_numpy()[:, None]).clip(0, 1)
    labels = dict.fromkeys(frames.index, "")
    for name, label, (near, far) in zip(animals["image"], animals["label"], shares, strict=True):
        values = " ".join(f"{value:.7f}" for value in (*(near + far) / 2, *(far - near)))
        labels[name] += f"{classes.index(label)} {values}\n"
    parts = _parts(frames.index.tolist(), animals)
    files: Files = {}
    for name, file in frames["file"].items():
        files[f"images/{parts[name]}/{file}"] = export.pictures[file]
        files[f"labels/{parts[name]}/{file.rpartition('.')[0]}.txt"] = text(labels[name])
    validation = "images/val" if "val" in parts.values() else "images/train"
    settings = {"train": "images/train", "val": validation, "names": dict(enumerate(classes))}
    return files | {
        "data.yaml": text(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)),
        FRAMES: partial(write_table, table=effort(export.findings).join(frames["file"], how="inner").reset_index()),
    }


def _parts(names: list[str], animals: pd.DataFrame) -> dict[str, str]:
    """Each frame's part, "train" or "val". Frames that show one animal stay together."""
    groups = DisjointSet(names)
    for name, first in zip(animals["image"], animals.groupby("sighting")["image"].transform("first"), strict=True):
        groups.merge(name, first)
    # Groups with animals come first, so that both parts have some from the second group on.
    shown = set(animals["image"])
    ordered = sorted(groups.subsets(), key=lambda group: (group.isdisjoint(shown), min(group)))
    return {name: "val" if n % VALIDATION == 1 else "train" for n, group in enumerate(ordered) for name in group}


def coco(export: Export) -> Files:
    """A frame that was searched in full is marked `finished`."""
    return _with_pictures(export, _coco(export))


def biigle(export: Export) -> Files:
    """COCO as BIIGLE's import reads it: the description names the volume, and four corners make a rectangle."""
    document = _coco(export)
    document["info"]["description"] = export.options.title or "Confirmed animals"
    for annotation in document["annotations"]:
        x1, y1, width, height = annotation["bbox"]
        x2, y2 = round(x1 + width, 2), round(y1 + height, 2)
        annotation["segmentation"] = [[x1, y1, x2, y1, x2, y2, x1, y2, x1, y1]]
    return _with_pictures(export, document)


def _coco(export: Export) -> dict[str, Any]:
    export.require_frames()
    frames, animals = export.frames, export.boxed
    extra = [{"sighting": number} for number in animals["sighting"].tolist()]
    return Annotations.from_rows(
        animals[["label", *BOX]].assign(image=frames.loc[animals["image"], "file"].to_numpy(), extra=extra),
        frames[["file", "width", "height", "finished"]].rename(columns={"file": "image"}).reset_index(drop=True),
        classes=export.findings.classes,
    ).to_coco()


def _with_pictures(export: Export, document: dict[str, Any]) -> Files:
    pictures = {f"images/{file}": write for file, write in export.pictures.items()}
    return {"annotations.json": text(json.dumps(document, allow_nan=False)), **pictures}


def viame(export: Export) -> Files:
    """A track for each sighting, in the survey's own frames: one file for the stills, and one for each video."""
    export.require_frames()
    scan, frames = export.findings.scan, export.frames
    animals = export.boxed.assign(track=export.boxed["sighting"], score=1.0, best=1.0)
    animals = animals.iloc[np.lexsort((scan.order[scan.frames.index.get_indexer(animals["image"])], animals["track"]))]

    def write(video: str, path: Path) -> None:
        own = animals[animals["video"].fillna("") == video]
        if video:
            viame_csv.write_video(path, scan, video, [own])
        else:
            viame_csv.write_stills(path, scan, [own])
        with path.open("a", encoding="utf-8", newline="") as file:
            for name in frames.index[frames["finished"] & (frames["video"].fillna("") == video)]:
                file.write(f"# searched in full: {quote(name, safe='/#= ')}\n")

    return {f"{video or 'stills'}.csv": partial(write, video) for video in frames["video"].fillna("").unique()}


def crops(export: Export) -> Files:
    """The best view of each sighting at its own resolution, in a folder for each class, with a table of them."""
    best = export.boxed.drop_duplicates("sighting")
    if best.empty:
        raise NotPossible("no animal is confirmed")

    def write(row: dict[str, Any], path: Path) -> None:
        box = np.array([row[side] for side in BOX])
        margin = MARGIN * max(*(box[2:] - box[:2]), 8)
        x1, y1, x2, y2 = np.rint(box + margin * np.array([-1, -1, 1, 1])).astype(int).clip(0)
        write_picture(path, export.read(row["image"])[y1:y2, x1:x2])

    folders = [re.sub(r"[^\w -]", "_", label).strip() or "_" for label in best["label"]]
    names = [f"{folder}/{number}.jpg" for folder, number in zip(folders, best["sighting"], strict=True)]
    table = best.assign(file=names)[["file", "sighting", "label", "image", *BOX]]
    files: Files = {row["file"]: partial(write, row) for row in records(table)}
    return files | {"crops.csv": partial(write_table, table=table)}
