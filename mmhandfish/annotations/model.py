"""The one model that every format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from mmhandfish.annotations.geometry import outline_area
from mmhandfish.annotations.labels import label_paths, rename_labels
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.utils.errors import InputError

BOX = ["x1", "y1", "x2", "y2"]
POSITION = ["lat", "lon", "depth", "altitude", "time", "deployment"]
COCO_VERSION = 1  # of the keys that we add to COCO files


@dataclass
class Annotations:
    """Annotations in the pixels of their images, as the files store them.

    Attributes:
        rows: One usable annotation each. `row` is its line or record number in the source, and `point_id` the
            source's id, else that number. `image` is the POSIX path under `images`. `x`, `y` are the point, else a
            point inside the outline or box. `x1`, `y1`, `x2`, `y2` are NaN for a bare point. `outline` is None or a
            COCO segmentation. `score` is NaN if there is none. `lineage` is "Parent > Child > label" or "".
            `extra` is None or a dict of further COCO keys.
        frames: Indexed by `image`, with or without annotations: `width`, `height`, `lat`, `lon`, `depth`, `altitude`,
            `time` (text, as in the source), `deployment` and `extra`. What the source does not give is missing.
        skipped: `row` and `reason` for each row that could not be used.
        exhaustive: False for random-point surveys, in which an unmarked animal is no evidence of background.
        missing: The images that the source names and that are not under `images`.
        info: A COCO source's `info`.
    """

    source: Path
    format: str
    images: Path | None
    rows: pd.DataFrame
    frames: pd.DataFrame
    skipped: pd.DataFrame
    classes: list[str]
    exhaustive: bool = True
    missing: list[str] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)

    def select(self, labels: Sequence[str]) -> "Annotations":
        """Keep, merge and rename labels by rules such as "Echinus" or "urchin=Echinus,Diadema". All frames stay."""
        if not labels:
            return self
        paths = label_paths(self.rows)
        unused = sorted(set(self.classes) - set(self.rows["label"].unique()))
        known = [*paths.unique(), *(f"\n{name}" for name in unused)]
        names = rename_labels(known, labels, self.source)
        rows = self.rows.assign(label=paths.map(names).astype("str")).dropna(subset="label")
        if not rows["point_id"].is_unique:  # Two labels on one animal may have become the same.
            rows = rows.drop_duplicates(["point_id", "image", "label", "x", "y"])
        return replace(self, rows=rows.reset_index(drop=True), classes=list(dict.fromkeys(names.values())))

    def subset(self, images: Iterable[str]) -> "Annotations":
        """Only these frames and their rows, in the source's order. All classes stay."""
        frames = self.frames[self.frames.index.isin(list(images))]
        return replace(
            self, frames=frames, rows=self.rows[self.rows["image"].isin(frames.index)].reset_index(drop=True)
        )

    def require_rows(self) -> None:
        """Raise `InputError`, with the likely cause, if no row can be used."""
        if self.rows.empty:
            first = "".join(f" (row {skip.row}: {skip.reason})" for skip in self.skipped.head(1).itertuples())
            where = f" with the images under {self.images}" if self.missing else ""
            raise InputError(f"{self.source}: no usable annotations{first}{where}")

    def to_coco(self) -> dict[str, Any]:
        """A full COCO file. A bare point gets a box of no size, and reads back as a bare point."""
        images = [
            {"id": number, **frame.pop("extra", {}), "file_name": name, **frame}
            for number, (name, frame) in enumerate(zip(self.frames.index, _records(self.frames), strict=True), 1)
        ]
        _renumber_if_repeated(images)
        image_ids = {image["file_name"]: image["id"] for image in images}
        category_ids = {name: number for number, name in enumerate(self.classes, 1)}
        annotations = [
            {"id": number, **_annotation(row), "image_id": image_ids[row["image"]]}
            | {"category_id": category_ids[row["label"]]}
            for number, row in enumerate(_records(self.rows), 1)
        ]
        _renumber_if_repeated(annotations)
        parents = self._supercategories()
        return {
            "info": self.info | {"mmhandfish_format": COCO_VERSION, "exhaustive": self.exhaustive},
            "images": images,
            "annotations": annotations,
            "categories": [{"id": n, "name": name, **parents.get(name, {})} for name, n in category_ids.items()],
        }

    def _supercategories(self) -> dict[str, dict[str, str]]:
        """The parent of each class whose rows all have the same one."""
        pairs = self.rows.reindex(columns=["label", "lineage"]).fillna("").drop_duplicates().to_numpy()
        parents: dict[str, set[str]] = {}
        for label, lineage in pairs:
            parents.setdefault(label, set()).add(lineage.rpartition(">")[0].strip())
        return {
            label: {"supercategory": min(names)} for label, names in parents.items() if len(names) == 1 and min(names)
        }

    def write_points(self, file: TextIO) -> None:
        """CSV of image, label, x, y."""
        without_formulas(self.rows[["image", "label", "x", "y"]].round(3)).to_csv(
            file, index=False, lineterminator="\n"
        )

    def summary(self) -> str:
        """Counts per class, images not found, and rows skipped and why."""
        counts = self.rows["label"].value_counts().reindex(self.classes, fill_value=0)
        lines = [f"{self.source}: {self.format}, {len(self.rows)} annotations in {len(self.frames)} images"]
        lines += [f"{count:>9}  {name}" for name, count in counts.sort_values(ascending=False, kind="stable").items()]
        parents = self.rows.groupby("label")["lineage"].nunique()
        for name, count in parents[parents > 1].items():
            lines.append(f"'{name}' covers {count} places in the hierarchy; a rule that names a parent separates them.")
        if not self.exhaustive:
            lines.append("These are sample points: unmarked animals may be present.")
        if self.missing:
            lines.append(f"{len(self.missing)} images not found under {self.images}: {_some(self.missing)}")
        for reason, numbers in self.skipped.groupby("reason", sort=False)["row"]:
            lines.append(f"{len(numbers)} rows skipped, {reason}: row {_some(numbers.tolist())}")
        return "\n".join(lines)


def _some(values: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(str, values[:most])) + (", …" if len(values) > most else "")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row as plain Python values, without the missing ones."""
    columns = [table[name].to_numpy(object, na_value=None).tolist() for name in table]
    names = list(table)
    return [{k: v for k, v in zip(names, row, strict=True) if v is not None} for row in zip(*columns, strict=True)]


def _annotation(row: dict[str, Any]) -> dict[str, Any]:
    x, y = row["x"], row["y"]
    x1, y1, x2, y2 = (row[name] for name in BOX) if "x1" in row else (x, y, x, y)
    width, height = round(x2 - x1, 6), round(y2 - y1, 6)
    record = {"iscrowd": 0, **row.get("extra", {}), "bbox": [x1, y1, width, height], "area": round(width * height, 6)}
    if "outline" in row:
        record |= {"segmentation": row["outline"], "area": outline_area(row["outline"])}
    if "score" in row:
        record["score"] = row["score"]
    return record | {"point": [x, y], "point_id": row["point_id"]}


def _renumber_if_repeated(records: list[dict[str, Any]]) -> None:
    if len({record["id"] for record in records}) < len(records):
        for number, record in enumerate(records, 1):
            record["id"] = number
