"""Bring rows from the units and orientation of their tool into the pixels that their images store."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import SIZE
from mmhandfish.annotations.geometry import decode_mask, encode_mask
from mmhandfish.annotations.orientation import stored_mask, to_stored, upright_size
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say


def place_rows(
    rows: pd.DataFrame, frame_of: np.ndarray, stated: pd.DataFrame, found: pd.DataFrame, reading: Reading, source: Path
) -> None:
    """Scale and turn `rows` in place. Each is in frame `frame_of` of `stated_frames` and `locate_frames`."""
    size, claimed = found[SIZE].to_numpy(float), stated[SIZE].where(stated[SIZE] > 0).to_numpy(float)
    turns = _applied_orientations(claimed, size, found["orientation"].to_numpy(int), reading, source)
    seen = upright_size(size, turns)
    if (wrong := np.flatnonzero(_differ(claimed, seen, reading))).size:
        first = wrong[0]
        raise InputError(
            f"{source}: {found['image'][first]} is {size[first, 0]:.0f}×{size[first, 1]:.0f} px, but was annotated as "
            f"{claimed[first, 0]:.0f}×{claimed[first, 1]:.0f}. Use the images that were annotated, neither resized nor "
            "rotated"
        )
    if reading.units != "pixels":
        factors = seen if reading.units == "fractions" else seen / claimed
        _move(rows, frame_of, lambda points, frame: points * factors[frame])
    if (turns > 1).any():
        _move(rows, frame_of, lambda points, frame: to_stored(points, size[frame], turns[frame]))
        for i in np.flatnonzero(rows["outline"].map(lambda outline: isinstance(outline, dict)) & (turns[frame_of] > 1)):
            with suppress(ValueError, TypeError, KeyError):  # `complete_shapes` reports it
                rows.at[i, "outline"] = encode_mask(stored_mask(decode_mask(rows.at[i, "outline"]), turns[frame_of[i]]))


def _applied_orientations(
    claimed: np.ndarray, size: np.ndarray, exif: np.ndarray, reading: Reading, source: Path
) -> np.ndarray:
    """(n,): each frame's EXIF orientation if the annotator saw it applied, else 1.

    The size that the source states tells for a frame that lies on its side, and such frames tell for the others.
    """
    fits_stored, fits_upright = (~_differ(claimed, seen, reading) for seen in (size, upright_size(size, exif)))
    tells = fits_stored != fits_upright
    upright = bool(fits_upright[tells].any()) if tells.any() else reading.upright
    if upright is None and (turned := (exif > 1).sum()):
        say(
            f"{source}: {turned} images have an EXIF rotation, and the file does not say whether it was applied. It is "
            f"taken not to be; if they were annotated as a viewer shows them, give --format {reading.format}:upright"
        )
    return np.where(np.where(tells, fits_upright, bool(upright)), exif, 1)


def _differ(claimed: np.ndarray, size: np.ndarray, reading: Reading) -> np.ndarray:
    """(n,): whether both sizes are known, and cannot be those of one picture."""
    ratio = claimed / size
    return abs(ratio[:, 0] / ratio[:, 1] - 1) > 0.01 if reading.units == "stated" else (abs(ratio - 1) > 0).any(axis=1)


def _move(rows: pd.DataFrame, frame_of: np.ndarray, move: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
    """Replace every point, corner and vertex by `move` of its (n, 2) x, y and its frames."""
    for pair in (["x", "y"], ["x1", "y1"], ["x2", "y2"]):
        if rows[pair[0]].notna().any():
            rows[pair] = move(rows[pair].to_numpy(), frame_of).round(6)
    outlines = rows["outline"].to_numpy(copy=True)
    for i in np.flatnonzero(pd.notna(outlines)):
        if isinstance(outlines[i], list):
            with suppress(ValueError, TypeError):  # `complete_shapes` reports it
                moved = (move(np.reshape(polygon, (-1, 2)), frame_of[i]) for polygon in outlines[i])
                outlines[i] = [vertices.round(6).ravel().tolist() for vertices in moved]
    rows["outline"] = pd.Series(outlines, dtype=object)
