"""The one model that every format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from mmhandfish.annotations.coco import coco_file
from mmhandfish.annotations.columns import FRAMES, ROWS, frame_table, with_columns
from mmhandfish.annotations.labels import label_paths, rename_labels
from mmhandfish.annotations.pixels import complete_shapes
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.utils.errors import InputError

type Records = pd.DataFrame | Iterable[Mapping[str, Any]]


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
            `finished` is True if every animal in the frame is marked, so that the rest of it is background.
        skipped: `row` and `reason` for each row that could not be used.
        sampled: True for random-point surveys, whose points were not aimed at animals and also label bare seafloor.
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
    sampled: bool = False
    missing: list[str] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_rows(
        cls,
        rows: Records,
        frames: Records = (),
        *,
        source: Path | str = "annotations",
        images: Path | str | None = None,
        classes: Sequence[str] = (),
        finished: bool = True,
        info: Mapping[str, Any] | None = None,
    ) -> Annotations:
        """Annotations from plain records or tables, in pixels. No file is opened.

            Annotations.from_rows([{"image": "a.jpg", "label": "ray", "x": 5, "y": 6}], [{"image": "empty.jpg"}])

        Args:
            rows: `image`, `label`, and a point, box or outline, with any other columns of `Annotations.rows`.
            frames: `image`, with any columns of `Annotations.frames`. Frames that only `rows` name are added.
            source: What messages call the annotations.
            classes: The first classes, in order. Other labels of `rows` follow.
            finished: For the frames that do not say.
        """
        source, given = Path(source), pd.DataFrame(rows)
        numbers = np.arange(1, len(given) + 1)
        table = with_columns(given.assign(**{name: given.get(name, numbers) for name in ROWS[:2]}), ROWS, source)
        complete_shapes(table, np.full((len(table), 2), np.inf), np.ones(len(table), bool))
        placed = table[["x", "y"]].notna().all(axis=1)
        listed = pd.concat([pd.DataFrame(frames), table[["image"]].drop_duplicates()]).assign(row=0)
        return cls(
            source,
            "table",
            Path(images) if images else None,
            table[placed].reset_index(drop=True),
            frame_table(with_columns(listed, ["image", *FRAMES], source), finished),
            table.loc[~placed, ["row"]].assign(reason="no point, and no box or outline with an area"),
            list(dict.fromkeys([*classes, *sorted(table["label"].unique())])),
            info=dict(info or {}),
        )

    @property
    def exhaustive(self) -> bool:
        """Whether every frame is `finished`, so that whatever is unmarked is background."""
        return not self.sampled and bool(self.frames["finished"].all())

    def select(self, labels: Sequence[str]) -> Annotations:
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

    def subset(self, images: Iterable[str]) -> Annotations:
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
        exhaustive = self.exhaustive
        info = self.info | {"exhaustive": exhaustive} | ({} if exhaustive or self.sampled else {"sample_points": False})
        frames = self.frames.reset_index(names="image")
        frames["finished"] = frames["finished"].astype(object).mask(frames["finished"] == exhaustive)
        coco = coco_file(_records(frames), _records(self.rows), self.classes, info)
        coco |= {"images": list(coco["images"]), "annotations": list(coco["annotations"])}
        above = self.rows["lineage"].fillna("").str.replace(r"\s*>?[^>]*$", "", regex=True)
        parents = above.groupby(self.rows["label"])
        shared = parents.first()[parents.nunique() == 1].to_dict()
        for category in coco["categories"]:
            if shared.get(category["name"]):
                category["supercategory"] = shared[category["name"]]
        return coco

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
        if self.sampled:
            lines.append("These are sample points: unmarked animals may be present.")
        elif unfinished := (~self.frames["finished"]).sum():
            lines.append(f"{unfinished} images are not marked as finished: unmarked animals may be present in them.")
        if self.missing:
            lines.append(f"{len(self.missing)} images not found under {self.images}: {some(self.missing)}")
        for reason, numbers in self.skipped.groupby("reason", sort=False)["row"]:
            lines.append(f"{len(numbers)} rows skipped, {reason}: row {some(numbers.tolist())}")
        return "\n".join(lines)


def some(values: Sequence[object], most: int = 8) -> str:
    """The first few values, for a message."""
    return ", ".join(map(str, values[:most])) + (", …" if len(values) > most else "")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row as plain Python values, without the missing ones. If COCO ids would repeat, all are new."""
    names, columns = list(table), [table[name].to_numpy(object, na_value=None).tolist() for name in table]
    records = [{k: v for k, v in zip(names, row, strict=True) if v is not None} for row in zip(*columns, strict=True)]
    if len({record.get("extra", {}).get("id", number) for number, record in enumerate(records, 1)}) < len(records):
        for number, record in enumerate(records, 1):
            record["extra"] = record.get("extra", {}) | {"id": number}
    return records
