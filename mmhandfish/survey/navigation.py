"""Where and when frames were taken, from a table or a time log, and from the frames themselves."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import POSITION, read_positions
from mmhandfish.annotations.times import time_zone_of
from mmhandfish.results.frames import Frame
from mmhandfish.survey.camera import TimePattern, read_metadata
from mmhandfish.survey.frames import Frames
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

MAX_OFFSET = 100 * 365 * 86400  # s; a camera whose clock was never set starts in 1970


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
        if not abs(clock_offset) < MAX_OFFSET:
            raise InputError(f"--clock-offset {clock_offset}: give the seconds by which the camera's clock is behind")
        self.folder, self.positions, self.offset = frames.folder, positions, timedelta(seconds=clock_offset)
        self.zone = time_zone_of(time_zone) if time_zone else None
        self.pattern = TimePattern(time_pattern) if time_pattern else None
        if self.pattern and not any(map(self.pattern.time, frames.names)):
            raise InputError(f"--time-pattern {time_pattern}: it fits no frame's name, such as {frames.names[0]}")
        if positions:
            rows = read_positions(
                positions, frames.names, self._taken, time_zone=time_zone, clock_offset=clock_offset, max_gap=max_gap
            )
        else:
            rows = frames.listed.frames if frames.listed else pd.DataFrame()
        self.rows = rows.reindex(index=frames.names, columns=POSITION).replace("", np.nan)
        self.altitudes = self.rows["altitude"].to_numpy(float)  # (n,) metres; NaN if unknown
        if positions and self.rows.isna().all(axis=None):
            raise InputError(f"{positions}: no position for any of the frames, such as {frames.names[0]}")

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
                time=known.get("time") or self._corrected(self._named_time(frame.name) or frame.time),
                depth=known.get("depth"),
                altitude=known.get("altitude"),
                deployment=known.get("deployment"),
            )

    def _named_time(self, name: str) -> str | None:
        return self.pattern.time(name) if self.pattern else None

    def _taken(self, name: str) -> datetime | None:
        """When a frame was taken, by the camera's clock."""
        time = self._named_time(name) or read_metadata(self.folder / name).time
        return datetime.fromisoformat(time) if time else None

    def _corrected(self, time: str | None) -> str | None:
        """An ISO time of the camera's clock, with its offset added and its zone."""
        if not time:
            return None
        taken = datetime.fromisoformat(time) + self.offset
        return taken.replace(tzinfo=self.zone or taken.tzinfo).isoformat(timespec="milliseconds")
