"""YOLO folders: a text file of boxes or outlines for each image, in fractions of the upright picture."""

import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd

from mmhandfish.annotations.containers import Part, open_parts
from mmhandfish.annotations.readers.reading import Reader, Reading, record
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.listing import find_files

LINE = re.compile(r"(?m)^[ \t]*\d+(?:\.0*)?(?:[ \t]+-?[\d.]+(?:[eE][-+]?\d+)?){4,}[ \t]*(?:\r|$)")
NAME_FILES = ["data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names", "classes.txt"]
LEVELS_UP = 3  # from a label file to its data set's folder, as in labels/train/a.txt


class _DataSet(NamedTuple):
    names: dict[int, str]
    posed: bool = False  # whether key points follow each box


def with_labels(parts: list[Part], source: Path) -> list[Part]:
    """The parts of `source`; and if that is a data.yaml, the label files of its data set as well."""
    if len(parts) != 1 or source.suffix.lower() not in (".yaml", ".yml") or not parts[0].has_key("names"):
        return parts
    return parts + [part for part in open_parts(_root(source, parts[0]), (".txt",)) if _is_labels(part)]


def _root(source: Path, description: Part) -> Path:
    """The folder that a data.yaml describes. Its `path` is often that of another machine."""
    stated = source.parent / str(description.document.get("path") or "")
    return stated if stated.is_dir() else source.parent


def _is_names(part: Part) -> bool:
    suffix = part.name.suffix.lower()
    return part.has_key("names") if suffix in (".yaml", ".yml") else suffix == ".names" or part.name.name in NAME_FILES


def _is_labels(part: Part) -> bool:
    if part.name.suffix.lower() != ".txt" or _is_names(part):
        return False
    return "labels" in part.name.parts or not part.data.strip() or bool(LINE.search(part.head))


def _pick(parts: list[Part]) -> list[Part]:
    labels = list(filter(_is_labels, parts))
    if not any(LINE.search(part.head) for part in labels):
        return []
    return list(filter(_is_names, parts)) + labels


def _data_set(part: Part) -> _DataSet:
    if part.document is None:
        return _DataSet(dict(enumerate(line.strip() for line in part.text.splitlines())))
    with record(part.path, "its list of names"):
        names = part.document["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(list(names))
        return _DataSet({int(number): str(name) for number, name in pairs}, "kpt_shape" in part.document)


def _read(source: Path, parts: list[Part]) -> Reading:
    described = sorted(filter(_is_names, parts), key=lambda part: part.document is not None)  # YAML wins
    data_sets = {part.name.parent: _data_set(part) for part in described}
    root = source if source.is_dir() else _root(source, parts[0]) if parts[0].path == source and described else None
    if not described:
        above = (folder / name for folder in source.absolute().parents[:LEVELS_UP] for name in NAME_FILES)
        if (file := next(filter(Path.is_file, above), None)) and _is_names(part := open_parts(file)[0]):
            data_sets, root = {PurePosixPath(): _data_set(part)}, file.parent
    usual = next(iter(data_sets.values()), _DataSet({}))

    images = []
    rows: list[dict[str, Any]] = []
    for part in parts[len(described) :]:
        data_set = next((data_sets[folder] for folder in part.name.parents if folder in data_sets), usual)
        images.append(re.sub(r"(^|.*/)labels/", r"\1images/", str(part.name.with_suffix(""))))
        for number, line in enumerate(part.text.splitlines(), 1):
            if line.strip():
                columns = _line(line, data_set) or {"problem": f"{part.name}, line {number}: not a YOLO label"}
                rows.append({"row": len(rows) + 1, "image": images[-1]} | columns)
    images += _unlabelled(root, images) if root else []
    frames = pd.DataFrame({"row": range(1, len(images) + 1), "image": images})
    classes = [name for data_set in data_sets.values() for _, name in sorted(data_set.names.items()) if name]
    return Reading("yolo", pd.DataFrame(rows), frames, "fractions", upright=True, classes=classes, images=root)


def _line(line: str, data_set: _DataSet) -> dict[str, Any] | None:
    """A class, then a box's centre and size or an outline's vertices, and then perhaps a score."""
    if not LINE.fullmatch(line):
        return None
    try:
        number, *values = map(float, line.split())
    except ValueError:
        return None
    if data_set.names and number not in data_set.names:
        return {"problem": f"class {number:.0f} is not among the data set's names"}
    row: dict[str, Any] = {"label": data_set.names.get(int(number), f"{number:.0f}")}
    values = values[:4] if data_set.posed else values
    if len(values) % 2:
        row["score"] = values.pop()
    if len(values) > 4:
        return row | {"outline": [values]}
    x, y, width, height = values
    return row | {"x1": x - width / 2, "y1": y - height / 2, "x2": x + width / 2, "y2": y + height / 2}


def _unlabelled(root: Path, labelled: list[str]) -> list[str]:
    """The images without a label file in those `images` folders that have labels. YOLO takes them as background."""
    stems = set(labelled)
    folders = {name.rpartition("/")[0] for name in labelled if "images" in name.split("/")[:-1]}
    files = find_files(root, SUFFIXES).names
    return [file for file in files if file.rpartition("/")[0] in folders and file.rpartition(".")[0] not in stems]


READER = Reader("yolo", _pick, _read)
