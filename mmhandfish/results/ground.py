"""Distances between positions."""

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
