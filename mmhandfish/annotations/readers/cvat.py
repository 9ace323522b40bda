"""CVAT's XML, for images and for video. It applies EXIF orientation."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.geometry import encode_mask
from mmhandfish.annotations.readers.reading import MACHINE_GUESS, Reading, record, whole_file_reader
from mmhandfish.annotations.readers.shapes import key_points, rotated_box, shape_columns
from mmhandfish.utils.images import MAX_PIXELS
from mmhandfish.utils.names import is_video


def _read(part: Part) -> Reading:
    root: Element = part.document
    sources = {task.findtext("id"): task.findtext("source") or "" for task in root.iterfind("meta//task")}

    def video_of(element: Element) -> str:
        source = sources.get(element.get("task_id")) or root.findtext("meta//source") or ""
        return source if is_video(source) else ""

    frames, rows = [], []
    for number, image in enumerate(root.iterfind("image"), 1):
        with record(part.path, f"image {number}"):
            unpacked = re.fullmatch(r"frame_(\d+)(\.\w+)?", image.attrib["name"])
            frame = {"image": video_of(image), "frame": int(unpacked[1])} if unpacked and video_of(image) else {}
            frame = frame or {"image": image.attrib["name"]}
            size = {name: image.get(name) for name in ("width", "height")}
            frames.append({"row": number} | frame | size)
            rows += [frame | row for shape in image for row in _rows(shape, shape, size)]

    size = {name: root.findtext(f"meta//original_size/{name}") for name in ("width", "height")}
    for number, track in enumerate(root.iterfind("track"), 1):
        with record(part.path, f"track {number}"):
            for shape in track:
                if shape.get("outside") != "1" and shape.tag != "attribute":
                    frame = {"image": video_of(track), "frame": int(shape.attrib["frame"])}
                    frames.append({"row": len(frames) + 1} | frame | size)
                    rows += [frame | {"sighting": number} | row for row in _rows(shape, track, size)]
    table, about = pd.DataFrame(rows), str(part.name)
    return Reading(
        "cvat", table.assign(row=table.index + 1, about=about), pd.DataFrame(frames).assign(about=about), upright=True
    )


def _rows(shape: Element, owner: Element, size: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The rows of a shape, whose label and source are those of its `owner`: its track, or itself."""
    columns = {"label": owner.attrib["label"]} | ({"problem": MACHINE_GUESS} if owner.get("source") == "auto" else {})
    return (geometry | columns for geometry in _geometries(shape, size))


def _geometries(shape: Element, size: dict[str, Any]) -> list[dict[str, Any]]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    angle = np.radians(float(shape.get("rotation", 0)))
    match shape.tag:
        case "tag":
            return [{}]
        case "box":
            return [rotated_box(numbers("xtl", "ytl", "xbr", "ybr"), angle)]
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [[across], [down]]
            return [shape_columns("ellipse", np.vstack([axes, -axes]) + np.array([x, y]))]
        case "points":
            return [shape_columns("point", point) for point in _points(shape)]
        case "polygon" | "polyline":
            return [shape_columns(shape.tag, _points(shape))]
        case "skeleton":
            return [
                key_points([_points(joint)[0] for joint in shape.iterfind("points") if joint.get("outside") != "1"])
            ]
        case "mask":
            return [{"outline": _mask(shape, int(size["width"]), int(size["height"]))}]
    return [{"problem": f"unknown shape '{shape.tag}'"}]


def _points(shape: Element) -> list[list[float]]:
    return [list(map(float, pair.split(","))) for pair in shape.attrib["points"].split(";")]


def _mask(shape: Element, width: int, height: int) -> dict[str, Any]:
    """CVAT's run lengths go row by row through the mask's own box, and start with background."""
    left, top, across, down = (int(shape.attrib[name]) for name in ("left", "top", "width", "height"))
    runs = np.array(shape.attrib["rle"].split(","), int)
    if runs.sum() != across * down or max(width * height, across * down) > MAX_PIXELS:
        raise ValueError("a mask does not fit its box or image")
    mask = np.zeros((height, width), np.uint8, order="F")
    inside = mask[top : top + down, left : left + across]
    inside[:] = np.repeat(np.arange(len(runs)) % 2, runs).reshape(down, across)[: len(inside), : inside.shape[1]]
    return encode_mask(mask)


READER = whole_file_reader("cvat", lambda part: getattr(part.document, "tag", "") == "annotations", _read)
