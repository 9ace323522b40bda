"""A vehicle's log of positions by time, and the positions that it gives to frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import PLACE
from mmhandfish.annotations.frames import wrapped
from mmhandfish.annotations.times import iso_times, time_zone_of, unix_seconds
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

MAX_GAP = 60.0  # s between two fixes, by default, beyond which the vehicle's way is unknown
HOUR = 3600
ZONES = [*range(-12, 15), -9.5, -3.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5, 12.75]  # hours ahead of UTC
OVERHANG = 600  # s by which a camera may well have run before or after the log


@dataclass(frozen=True)
class Log:
    """`fixes` has `PLACE` and `deployment`, any of them missing, indexed by ascending seconds since 1970."""

    path: Path
    fixes: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame, path: Path) -> Log:
        """From the result of `typed_frames`. Lines that cannot be used are named."""
        seconds = unix_seconds(rows["time"].mask(rows["time"] == ""), path)
        fixes = rows[PLACE].assign(deployment=rows["deployment"].mask(rows["deployment"] == ""))
        fixes["altitude"] = fixes["altitude"].where(fixes["altitude"] > 0)  # an altimeter out of range
        fixes[["lat", "lon"]] = fixes[["lat", "lon"]].dropna()
        untimed = seconds.isna() & fixes[PLACE].notna().any(axis=1)
        causes = rows["typo"].mask(untimed, "the time '" + rows["time"] + "' is not a date and time")
        faults = ("row " + rows["row"].astype("str") + ": " + causes)[causes != ""]
        fixes = fixes.set_axis(seconds)[seconds.notna().to_numpy()].sort_index(kind="stable")
        if len(faults) > len(rows) / 2 or fixes[PLACE].isna().all(axis=None):
            raise InputError(f"{path}: {faults.iloc[0] if len(faults) else 'no row has a time and a position'}")
        if len(faults):
            say(f"{path}: {faults.iloc[0]}. {len(faults):,} rows are read without such a value")
        return cls(path, fixes)

    def at(self, seconds: np.ndarray, max_gap: float = MAX_GAP) -> pd.DataFrame:
        """`PLACE` and `deployment` at each time; missing outside the log, and between fixes over `max_gap` apart."""
        table = pd.DataFrame({name: self._interpolated(name, seconds, max_gap) for name in PLACE})
        latest = self.fixes["deployment"].ffill().array.take(self.fixes.index.searchsorted(seconds, "right") - 1)
        table["deployment"] = pd.Series(latest).where(table.notna().any(axis=1))
        return table.assign(lon=wrapped(table["lon"])).round(8)

    def _interpolated(self, name: str, seconds: np.ndarray, max_gap: float) -> np.ndarray:
        values = self.fixes[name].dropna()
        if values.empty:
            return np.full(len(seconds), np.nan)
        if name == "lon":  # the short way across the date line
            values = pd.Series(np.unwrap(values, period=360), values.index)
        values = values.groupby(level=0).mean()
        times = values.index.to_numpy()
        return np.where(_covered(times, seconds, max_gap), np.interp(seconds, times, values), np.nan)

    def place(
        self, taken: Sequence[datetime | None], time_zone: str | None, clock_offset: float, max_gap: float
    ) -> pd.DataFrame:
        """`at` for frames `taken` at these times of the camera's clock, with their `time` in UTC.

        Args:
            time_zone: The camera clock's. Without one, a time that states none is taken to be in the log's zone.
            clock_offset: Seconds to add to the camera's clock.
        """
        zone = time_zone_of(time_zone) if time_zone else None
        zoned = [time and time.replace(tzinfo=zone or time.tzinfo or UTC) for time in taken]
        seconds = np.array([time.timestamp() if time else np.nan for time in zoned]) + clock_offset
        if np.isnan(seconds).all():
            raise InputError(
                f"{self.path}: gives positions by time, and no frame says when it was taken. If their names hold the "
                "time, give --time-pattern"
            )
        offset = next(filter(None, zoned)).utcoffset()
        self._check_overlap(seconds[~np.isnan(seconds)], offset.total_seconds() if offset else 0, bool(zone), max_gap)
        table = self.at(seconds, max_gap).assign(time=iso_times(seconds))
        say(f"{self.path}: {self._coverage(seconds, table, max_gap)}")
        return table

    def _check_overlap(self, seconds: np.ndarray, offset: float, zone_given: bool, max_gap: float) -> None:
        """Refuse frames that the log misses, or that it fits far better in another time zone than `offset` seconds."""
        times = self.fixes[PLACE].dropna(how="all").index.to_numpy()
        covered = _covered(times, seconds, max_gap).mean()
        overhang = max(times[0] - seconds.min(), seconds.max() - times[-1])
        if covered and (zone_given or overhang <= OVERHANG):
            return
        clock = seconds[:: len(seconds) // 10_000 + 1] + offset
        shares = {zone: _covered(times, clock - zone * HOUR, max_gap).mean() for zone in ZONES}
        fitting = [zone for zone, share in shares.items() if share >= max(0.98 * max(shares.values()), 0.5)]
        if covered and not (fitting and shares[fitting[0]] > max(0.95, 1.05 * covered)):
            return
        frames, log = iso_times(np.array([seconds.min(), seconds.max()])), iso_times(times[[0, -1]])
        spans = f"{self.path}: the log runs from {log[0]} to {log[1]}, and the frames from {frames[0]} to {frames[1]}"
        if not fitting or (overhang <= 0 and np.median(np.diff(times)) > max_gap):
            gaps = f"Its fixes there are over {max_gap:g} s apart; --max-gap allows more"
            raise InputError(f"{spans}. {gaps if overhang <= 0 else 'Check the dive, --time-zone and --clock-offset'}")
        middle = (clock.min() + clock.max() - times[0] - times[-1]) / 2 / HOUR
        zones = sorted([zone for zone in fitting if zone % 1 == 0] or fitting, key=lambda zone: abs(zone - middle))
        likely, *others = (
            f"{'-' if zone < 0 else '+'}{abs(zone) // 1:02.0f}:{abs(zone) % 1 * 60:02.0f}" for zone in zones
        )
        raise InputError(
            f"{spans}. They fit if the camera's clock is in the time zone UTC{likely}: give --time-zone={likely}"
            + (f" ({', '.join(others[:3])} would fit too)" if others else "")
            + (". If the clock is right as it is, give its zone, such as --time-zone UTC" if covered else "")
        )

    def _coverage(self, seconds: np.ndarray, table: pd.DataFrame, max_gap: float) -> str:
        times = self.fixes["lat"].dropna().index
        unplaced = seconds[table["lat"].isna().to_numpy()]
        inside = ((unplaced >= times.min()) & (unplaced <= times.max())).sum()
        counts = {
            "have no time": np.isnan(unplaced).sum(),
            "were taken before or after the log": (~np.isnan(unplaced)).sum() - inside,
            f"fall in gaps of over {max_gap:g} s (--max-gap)": inside,
        }
        placed = f"{len(seconds) - len(unplaced):,} of {len(seconds):,} frames got a position"
        return "; ".join([placed, *(f"{count:,} {why}" for why, count in counts.items() if count)])


def _covered(times: np.ndarray, seconds: np.ndarray, max_gap: float) -> np.ndarray:
    """Whether each of `seconds` is at one of the ascending `times`, or between two that are at most `max_gap` apart."""
    padded = np.concatenate([[-np.inf], times, [np.inf]])
    within = np.nan_to_num(seconds, nan=0)
    before, after = padded[times.searchsorted(within, "right")], padded[times.searchsorted(within, "left") + 1]
    return (after - before <= max_gap) & np.isfinite(after - before) & ~np.isnan(seconds)
