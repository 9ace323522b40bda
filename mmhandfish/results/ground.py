"""Distances between positions."""

import math

import numpy as np

from mmhandfish.results.frames import Position

EARTH_RADIUS = 6_371_000  # metres


def metres_from(origin: Position, positions: np.ndarray) -> np.ndarray:
    """(n, 2) metres east and north of `origin` for (n, 2) latitudes and longitudes, on a locally flat Earth."""
    north = positions[:, 0] - origin[0]
    east = ((positions[:, 1] - origin[1] + 180) % 360 - 180) * np.cos(np.radians(origin[0]))
    return np.radians(np.column_stack([east, north])) * EARTH_RADIUS


def in_space(positions: np.ndarray) -> np.ndarray:
    """(n, 3) metres from the Earth's centre for (n, 2) latitudes and longitudes."""
    lat, lon = np.radians(positions).T
    return EARTH_RADIUS * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def scale_bar(width: float) -> tuple[int, str]:
    """A round length in metres for the scale bar of a map that is `width` metres wide, and its label."""
    power = 10 ** math.floor(math.log10(width / 3))
    metres = max(step * power for step in (1, 2, 5) if step * power <= width / 3)
    return metres, f"{metres // 1000} km" if metres >= 1000 else f"{metres} m"
