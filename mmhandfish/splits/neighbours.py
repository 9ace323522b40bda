"""Which frames may show the same seafloor."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.utils.errors import InputError

BLOCKS = 25  # into which a survey without pauses is cut


def seconds(times: pd.Series, source: Path) -> pd.Series:
    """Times as seconds since 1970, NaN where missing. Dates that can be read day first or month first are refused."""
    text = times.dropna().astype("str").str.replace(r"^(\d{4}):(\d\d):", r"\1-\2-", regex=True)  # as in EXIF

    def parse(**options: object) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            return pd.to_datetime(text, utc=True, errors="coerce", **options)

    if len(text) and text.str.fullmatch(r"(\d{5}|\d{9,10})([.,]\d+)?").all():  # a spreadsheet's days, or Unix time
        numbers = text.str.replace(",", ".").astype(float)
        return numbers.mask(numbers < 1e5, ((numbers - 25569) * 86400).round(3)).reindex(times.index)
    parsed = parse(format="ISO8601")
    if parsed.isna().any():
        fields = text.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-]").astype(float)
        day_first, month_first = (fields > 12).any()
        if day_first == month_first and ((fields[0] - fields[1]).abs() > 0).any():
            example = text[(fields[0] - fields[1]).abs() > 0].iloc[0]
            raise InputError(f"{source}: '{example}' may be day first or month first; write dates as 2024-02-01")
        parsed = parsed.fillna(parse(format="mixed", dayfirst=bool(day_first)))
    for image, time in text[parsed.isna()].items():
        raise InputError(f"{source}: the time of {image}, '{time}', is not a date")
    return (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds().reindex(times.index)


def deployments(frames: pd.DataFrame) -> pd.Series:
    """Each frame's deployment, else its folder."""
    folders = pd.Series([name.rpartition("/")[0] for name in frames.index], frames.index, dtype="str")
    return frames["deployment"].fillna(folders)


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
