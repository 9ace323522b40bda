"""The shapes that BIIGLE and iFDO share."""

from typing import Any

import numpy as np
import shapely

from mmhandfish.annotations.columns import BOX


def shape_columns(shape: str, coordinates: Any) -> dict[str, Any]:
    """A named shape, with its coordinates in pixels, as columns of `Reading.rows`."""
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
    except (ValueError, TypeError, shapely.errors.ShapelyError):
        return {"problem": f"the coordinates do not make a {shape}"}
    return {"problem": f"unknown shape '{shape}'"}


def _around(centre: np.ndarray, reach: Any) -> dict[str, Any]:
    return dict(zip(("x", "y", *BOX), (*centre, *(centre - reach), *(centre + reach)), strict=True))
