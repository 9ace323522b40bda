"""Pascal VOC: one XML file per image, as LabelImg, CVAT and Roboflow write it. They apply EXIF orientation."""

import re
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.matching import as_path
from mmhandfish.annotations.readers.reading import Reader, Reading, record
from mmhandfish.annotations.readers.shapes import rotated_box
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.listing import find_files


def _pick(parts: list[Part]) -> list[Part]:
    return [part for part in parts if re.match(r"(?s)\s*(<[?!].*?>\s*)*<annotation[\s>]", part.head)]


def _read(source: Path, parts: list[Part]) -> Reading:
    frames = []
    rows: list[dict[str, Any]] = []
    for number, part in enumerate(parts, 1):
        root: Element = part.document
        frame = _names(part.name, PurePosixPath(as_path((root.findtext("filename") or "").strip())))
        frames.append({"row": number} | frame | {name: root.findtext(f"size/{name}") for name in ("width", "height")})
        for count, element in enumerate(root.iterfind("object"), 1):
            with record(part.path, f"object {count}"):
                rows.append({"row": len(rows) + 1} | frame | _object(element))
    beside = source if source.is_dir() and find_files(source, SUFFIXES).names else None
    return Reading("voc", pd.DataFrame(rows), pd.DataFrame(frames), upright=True, images=beside)


def _names(file: PurePosixPath, stated: PurePosixPath) -> dict[str, str]:
    """A file has its image's name, which outlives renaming. The name inside it is the second choice."""
    folders = [folder for folder in file.parent.parts if folder.lower() != "annotations"]
    own = file.stem if file.stem.lower().endswith(SUFFIXES) else file.stem + stated.suffix
    return {"image": "/".join([*folders, own]), "url": stated.name}


def _object(element: Element) -> dict[str, Any]:
    def numbers(tag: str, *names: str) -> list[float]:
        return [float(element.findtext(f"{tag}/{name}", "").replace(",", ".")) for name in names]

    row: dict[str, Any] = {"label": element.findtext("name", "").strip()}
    if element.findtext("difficult", "").strip() == "1":  # VOC counts it neither as found nor as missed
        row["extra"] = {"iscrowd": 1}
    if element.find("robndbox") is not None:
        x, y, width, height, angle = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return row | rotated_box([x - width / 2, y - height / 2, x + width / 2, y + height / 2], angle)
    if element.find("bndbox") is not None:
        degrees = float(element.findtext("attributes/attribute[name='rotation']/value") or 0)
        row |= rotated_box(numbers("bndbox", "xmin", "ymin", "xmax", "ymax"), np.radians(degrees))
    vertices = [float(e.text or "") for e in element.iterfind("polygon//") if re.fullmatch(r"[xy]\d*", e.tag)]
    return row | {"outline": [vertices] if vertices else None}


READER = Reader("voc", _pick, _read)
