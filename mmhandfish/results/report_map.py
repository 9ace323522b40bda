"""The geometry of the report's map, on a square of SIDE dots with north up. It holds no coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.results.ground import metres_from, scale_bar

SIDE = 300  # dots
SQUARES = 4  # along the map's side, when positions are coarsened
MIN_SQUARE = 100  # metres
MARK = 15  # dots from one sighting's mark to the next


def sightings_map(
    frames: pd.DataFrame, sightings: pd.DataFrame, anchors: Mapping[int, str], exact: bool
) -> dict[str, Any] | None:
    """What the template draws; None if no frame has a position.

    Sightings that have an anchor get a mark: at their place if `exact`, and else in rows in their square.
    """
    track, sightings = frames[["lat", "lon"]].dropna().to_numpy(), sightings.dropna(subset=["lat", "lon"])
    if not len(track):
        return None
    offsets = metres_from(track[0], track)
    centre = (offsets.min(axis=0) + offsets.max(axis=0)) / 2
    metres = max(1.1 * np.ptp(offsets, axis=0).max(), 10 if exact else MIN_SQUARE)

    def dots(positions: np.ndarray) -> np.ndarray:
        return (SIDE * ((metres_from(track[0], positions) - centre) / metres * [1, -1] + 0.5)).astype(int)

    side = SIDE // min(SQUARES, max(1, int(metres // MIN_SQUARE)))
    marks = dict(zip(sightings["sighting"], dots(sightings[["lat", "lon"]].to_numpy(float)).tolist(), strict=True))
    squares: dict[tuple[int, int], list[int]] = {}
    if not exact:
        for number, (x, y) in marks.items():
            squares.setdefault((x // side * side, y // side * side), []).append(number)
        columns = side // MARK
        marks = {
            number: [x + MARK * (slot % columns + 0.5), y + MARK * (slot // columns + 1.5)]  # under the square's count
            for (x, y), numbers in squares.items()
            for slot, number in enumerate(numbers[: columns * (columns - 1)])
        }
    bar, bar_text = scale_bar(metres)
    return {
        "side": SIDE,
        "track": "".join(f"M{x} {y}h0" for x, y in np.unique(dots(track), axis=0).tolist()),
        "square": side,
        "squares": {corner: len(numbers) for corner, numbers in squares.items()},
        "marks": [(number, anchors[number], place) for number, place in reversed(marks.items()) if number in anchors],
        "bar": round(SIDE * bar / metres, 1),
        "bar_text": bar_text,
    }
