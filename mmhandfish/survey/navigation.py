"""Where and when frames were taken, from a table or a time log, and from the frames themselves."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import POSITION, read_positions
from mmhandfish.results.frames import Frame
from mmhandfish.survey.camera import TimePattern, read_metadata
from mmhandfish.survey.frames import Frames
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say


class Navigation:
    """What `positions`, a table of frames or a log of times, says of `frames`. See `scan` for the arguments.

    Without one, the annotations that chose the frames are asked.
    """

    def __init__(
        self,
        frames: Frames,
        positions: Path | None,
        time_pattern: str | None,
        time_zone: str | None,
        clock_offset: float,
        max_gap: float,
    ) -> None:
        self.frames, self.positions = frames, positions
        self.pattern = TimePattern(time_pattern) if time_pattern else None
        if self.pattern and not any(map(self.pattern.time, frames.names)):
            raise InputError(f"--time-pattern {time_pattern}: it fits no frame's name, such as {frames.names[0]}")
        self.rows = pd.DataFrame(columns=POSITION)
        if positions:
            self.rows = read_positions(positions, frames.names)
        elif frames.listed:
            self.rows = frames.listed.frames
        self.rows = self.rows[POSITION].reindex(frames.names).replace("", np.nan)
        self.altitudes = self.rows["altitude"].to_numpy(float)  # (n,) metres; NaN if unknown
        if positions and self.rows.isna().all(axis=None):
            raise InputError(f"{positions}: no position for any of the frames, such as {frames.names[0]}")

    def _camera_time(self, name: str) -> datetime | None:
        time = (self.pattern and self.pattern.time(name)) or read_metadata(self.frames.folder / name).time
        return datetime.fromisoformat(time) if time else None

    def report_gaps(self) -> None:
        """Say which frames `positions` does not place."""
        unplaced = self.rows.index[self.rows[["lat", "lon"]].isna().any(axis=1)]
        if self.positions and len(unplaced):
            share = f"{len(unplaced):,} of {len(self.rows):,} frames"
            say(f"{self.positions} has no position for {share}, such as {unplaced[0]}")

    def placed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Some of the frames, in their order, with all that is known of them. Their own files count last."""
        rows = self.rows.itertuples()
        for frame in frames:
            row = next(row for row in rows if row.Index == frame.name)
            known = {key: value for key, value in row._asdict().items() if not pd.isna(value)}
            yield frame._replace(
                position=(row.lat, row.lon) if known.keys() >= {"lat", "lon"} else frame.position,
                time=known.get("time") or (self.pattern and self.pattern.time(frame.name)) or frame.time,
                **{key: known.get(key) for key in ("depth", "altitude", "deployment")},
            )
