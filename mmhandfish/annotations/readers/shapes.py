"""The shapes that several tools share, as columns of `Reading.rows`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from mmhandfish.annotations.columns import BOX


def shape_columns(shape: str, coordinates: Any) -> dict[str, Any]:
    """The point, box or outline of a shape that has BIIGLE's or iFDO's name and coordinates."""
    shape = "".join(filter(str.isalpha, shape.lower()))
    if shape in ("wholeframe", "wholeimage"):
        return {}
    try:
        values = np.asarray(coordinates, float).ravel()
        if not np.isfinite(values).all():
            raise ValueError
        if shape in ("point", "singlepixel"):
            x, y = values
            return {"x": x, "y": y}
        if shape == "circle":
            x, y, radius = values
            return _around(np.array([x, y]), radius)
        vertices = values.reshape(-1, 2)
        low, high, centre = vertices.min(axis=0), vertices.max(axis=0), vertices.mean(axis=0)
        if shape == "polygon":
            return {"outline": [values.tolist()]}
        if shape == "rectangle":
            return dict(zip(BOX, (*low, *high), strict=True))
        if shape == "ellipse":  # the ends of its two axes, in turn
            first, second, _, _ = vertices - centre
            return _around(centre, np.hypot(first, second))
        if shape in ("linestring", "polyline"):
            middle = shapely.LineString(vertices).interpolate(0.5, normalized=True)
            return dict(zip(("x", "y", *BOX), (middle.x, middle.y, *low, *high), strict=True))
    except ValueError, TypeError, shapely.errors.ShapelyError:
        return {"problem": f"the coordinates do not make a {shape}"}
    return {"problem": f"unknown shape '{shape}'"}


def _around(centre: np.ndarray, reach: Any) -> dict[str, Any]:
    return dict(zip(("x", "y", *BOX), (*centre, *(centre - reach), *(centre + reach)), strict=True))


def rotated_box(box: Sequence[float], angle: float) -> dict[str, float]:
    """The upright box around x1, y1, x2, y2 once that is turned about its centre by `angle` radians."""
    if angle:
        first, second = np.reshape(box, (2, 2))
        cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
        reach = np.array([[cos, sin], [sin, cos]]) @ abs(second - first) / 2
        box = np.concatenate([(first + second) / 2 - reach, (first + second) / 2 + reach]).round(6).tolist()
    return dict(zip(BOX, box, strict=True))


def key_points(points: Sequence[Sequence[float]]) -> dict[str, Any]:
    """An animal that is marked by x, y points alone: one is its point, and several are a line along it."""
    return shape_columns("point" if len(points) == 1 else "polyline", points) if len(points) else {}
