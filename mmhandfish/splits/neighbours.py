"""Which frames may show the same seafloor."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.times import unix_seconds
from mmhandfish.utils.errors import InputError

BLOCKS = 25  # into which a survey without pauses is cut


def seconds(times: pd.Series, source: Path) -> pd.Series:
    """The frames' times as seconds since 1970, NaN where missing."""
    parsed = unix_seconds(times, source)
    if len(wrong := times[parsed.isna()].dropna()):
        raise InputError(f"{source}: the time of {wrong.index[0]}, '{wrong.iloc[0]}', is not a date")
    return parsed


def video_seconds(names: pd.Index) -> pd.Series:
    """Each frame's time in its video, NaN for a still. A frame that has only its number is taken to be at 60 Hz."""
    found = names.to_series().str.extract(r"#(?:t=([\d.]+)|frame=(\d+))$").astype(float)
    return found[0].fillna(found[1] / 60)


def stretches(dives: pd.Series, times: pd.Series, gap: float, longest: float = np.inf) -> np.ndarray:
    """Number the runs of frames that follow each other within `gap` seconds, cut after `longest` frames."""
    table = pd.DataFrame({"dive": dives.to_numpy(), "time": times.to_numpy()}).sort_values(["dive", "time"])
    starts = ~(table.groupby("dive")["time"].diff() <= gap)
    starts |= table.groupby(starts.cumsum()).cumcount() % longest == 0
    return starts.cumsum().sort_index().to_numpy() - 1


def near(dives: pd.Series, times: pd.Series, others: np.ndarray, gap: float) -> np.ndarray:
    """Whether each frame was taken within `gap` seconds of one of `others` (a mask) in its deployment."""
    table = pd.DataFrame({"dive": dives.to_numpy(), "time": times.to_numpy(), "other": times.where(others).to_numpy()})
    table = table.sort_values("time")
    by_dive = table.groupby("dive")["other"]
    close = (table["time"] - by_dive.ffill() <= gap) | (by_dive.bfill() - table["time"] <= gap)
    return close.sort_index().to_numpy()
