"""Read any annotation file into `Annotations`."""

from collections.abc import Sequence
from pathlib import Path

from mmhandfish.annotations.model import Annotations
from mmhandfish.annotations.readers.coco import read_coco
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.resolve import resolve
from mmhandfish.annotations.tables import Table, decode, find_columns, to_numbers
from mmhandfish.errors import InputError
from mmhandfish.files import read_json

SQUIDLE = {"image": ["pointmediakey"], "label": ["labelname"], "x": ["pointx"], "y": ["pointy"]}
PLAIN = {name: [name] for name in ("image", "label", "x", "y")}


def load_annotations(
    path: Path, images: Path | None = None, *, format: str | None = None, labels: Sequence[str] = ()
) -> Annotations:
    """Read `path`, match its rows to the files under `images`, and apply the label rules of `Annotations.select`."""
    return resolve(_read(path), path, images).select(labels)


def _read(path: Path) -> Reading:
    if path.suffix.lower() == ".json":
        return read_coco(path, read_json(path))
    text = decode(path.read_bytes())
    for name, columns in (("squidle", SQUIDLE), ("table", PLAIN)):
        if table := Table.find(path, text, lambda headings, c=columns: len(find_columns(headings, c)) == 4):
            rows = table.read(columns | {"point_id": ["pointid"], "lineage": ["labellineagenames"]})
            rows[["x", "y"]] = to_numbers(rows, ["x", "y"], path)
            return Reading(name, rows, units="fractions" if name == "squidle" else "pixels")
    raise InputError(f"{path}: not a known annotation format")
