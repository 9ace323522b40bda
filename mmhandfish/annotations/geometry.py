"""Outlines: COCO segmentations, which are lists of flat polygons [x, y, x, y, …] or run-length masks."""

from typing import Any

import cv2
import numpy as np
import shapely
from pycocotools import mask as masks

from mmhandfish.utils.images import MAX_PIXELS

Box = tuple[float, float, float, float]


def _shape(polygon: list[float]) -> shapely.Geometry:
    shape = shapely.polygons(np.reshape(polygon, (-1, 2)))
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def _compressed(mask: dict[str, Any]) -> dict[str, Any]:
    return masks.frPyObjects(mask, *mask["size"]) if isinstance(mask["counts"], list) else mask


def decode_mask(mask: dict[str, Any]) -> np.ndarray:
    """(height, width) uint8, from a run-length mask."""
    if np.prod(mask["size"]) > MAX_PIXELS:
        raise ValueError("the mask is larger than any image")
    return masks.decode(_compressed(mask))


def encode_mask(mask: np.ndarray) -> dict[str, Any]:
    """A (height, width) mask as run lengths."""
    return {"size": list(mask.shape), "counts": masks.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


def with_holes(polygon: list[float], holes: list[list[float]]) -> list[list[float]]:
    """A polygon without the ground of its holes. COCO has no holes, so it is cut through each into pieces."""
    return _pieces(_shape(polygon) - shapely.union_all([_shape(hole) for hole in holes]))


def _pieces(shape: shapely.Geometry) -> list[list[float]]:
    pieces = []
    for part in filter(shapely.area, shapely.get_parts(shape)):
        if part.interiors:
            x1, y1, x2, y2 = part.bounds
            cut = part.interiors[0].centroid.x
            pieces += _pieces(part & shapely.box(x1, y1, cut, y2)) + _pieces(part & shapely.box(cut, y1, x2, y2))
        else:
            pieces.append(shapely.get_coordinates(part.exterior)[:-1].ravel().tolist())
    return pieces


def outline_area(outline: Any) -> float:
    if isinstance(outline, dict):
        return float(masks.area(_compressed(outline)))
    return float(sum(_shape(polygon).area for polygon in outline))


def outline_box(outline: Any) -> Box:
    """x1, y1, x2, y2."""
    if isinstance(outline, dict):
        x, y, width, height = masks.toBbox(_compressed(outline))
        return x, y, x + width, y + height
    vertices = np.concatenate([np.reshape(polygon, (-1, 2)) for polygon in outline])
    if not np.isfinite(vertices).all():
        raise ValueError("a vertex is not a number")
    (x1, y1), (x2, y2) = vertices.min(axis=0), vertices.max(axis=0)
    return x1, y1, x2, y2


def inner_point(outline: Any, box: Box) -> tuple[float, float]:
    """x, y of a point well inside the part of the outline that lies in `box`; the box's centre if there is none."""
    x1, y1, x2, y2 = box
    if isinstance(outline, dict):
        left, top = int(x1), int(y1)
        mask = decode_mask(outline)[top : int(y2) + 1, left : int(x2) + 1]
        if mask.any():
            x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3))[3]
            return left + x - 0.5, top + y - 0.5
    else:
        shape = max((_shape(polygon) & shapely.box(*box) for polygon in outline), key=shapely.area)
        if shape.area:
            point = shape.point_on_surface()
            return point.x, point.y
    return (x1 + x2) / 2, (y1 + y2) / 2


def clip_outline(outline: Any, extent: Box, size: np.ndarray) -> Any:
    """The parts of an outline that have an area inside an image of this width and height, or None."""
    if isinstance(outline, dict):
        height, width = outline["size"]
        if height * width > MAX_PIXELS or (np.isfinite(size).all() and (width, height) != tuple(size)):
            raise ValueError("the mask is not the size of its image")
        return outline
    shapes = [(polygon, _shape(polygon)) for polygon in outline if len(polygon) >= 6]
    if min(extent) >= 0 and extent[2] <= size[0] and extent[3] <= size[1]:
        return [polygon for polygon, shape in shapes if shape.area] or None
    image = shapely.box(0, 0, *np.minimum(size, extent[2:]).clip(0))
    return [piece for _, shape in shapes for piece in _pieces(shape & image)] or None
