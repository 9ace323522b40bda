"""How much ground each frame shows."""

import numpy as np
import pandas as pd

from mmhandfish.utils.errors import InputError

OFF_BOTTOM = 5  # times a dive's median altitude: a frame from higher up is of the descent, and shows no animals


def frame_areas(
    frames: pd.DataFrame, dives: np.ndarray, footprint: float | None, field_of_view: float | None
) -> tuple[np.ndarray, list[str]]:
    """(m,) square metres, NaN where unknown, and notes on the frames whose altitude was not used.

    Args:
        frames: `width` and `height` in pixels, and `altitude` in metres where it is known.
        footprint: Square metres in every frame.
        field_of_view: Degrees across a frame's width, in water, of a camera that looks straight down.
    """
    if footprint is not None and field_of_view is not None:
        raise InputError("give --footprint or --field-of-view, not both")
    if footprint is not None:
        if not 0 < footprint < np.inf:
            raise InputError(f"--footprint {footprint}: expected the square metres in one frame, above 0")
        return np.full(len(frames), float(footprint)), []
    if field_of_view is None:
        return np.full(len(frames), np.nan), []
    if not 0 < field_of_view < 180:
        raise InputError(f"--field-of-view {field_of_view}: expected degrees, between 0 and 180")

    width, height, altitude = (column for _, column in frames.reindex(columns=["width", "height", "altitude"]).items())
    altitude = altitude.astype(float).where(lambda metres: metres > 0)
    if altitude.isna().all():
        raise InputError(
            "--field-of-view needs altitudes, and no frame has one: scan with --positions, or give --footprint"
        )
    off_bottom = altitude > OFF_BOTTOM * altitude.groupby(dives).transform("median")
    areas = ((2 * altitude * np.tan(np.radians(field_of_view) / 2)) ** 2 * height / width).mask(off_bottom)
    filled = areas.fillna(areas.groupby(dives).transform("mean")).mask(off_bottom, 0)
    cases = {
        f"are from over {OFF_BOTTOM} times their dive's usual altitude, and add no area": off_bottom,
        "have no altitude, and get their dive's mean area": altitude.isna() & filled.notna(),
        "are in dives without altitudes, which get no density": filled.isna(),
    }
    return filled.to_numpy(float), [f"{which.sum():,} frames {text}." for text, which in cases.items() if which.any()]
