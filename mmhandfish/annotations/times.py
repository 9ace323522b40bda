"""Dates, times and time zones as people, cameras and vehicles write them."""

import re
import warnings
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from mmhandfish.utils.errors import InputError

EPOCH = pd.Timestamp(0, tz="UTC")
SPREADSHEET_EPOCH = 25569  # 1970-01-01, in a spreadsheet's days
UNITS = {9: 1, 10: 1, 12: 1e3, 13: 1e3, 16: 1e6, 19: 1e9}  # of Unix time in a second, by its number of digits


def dashed(times: pd.Series) -> pd.Series:
    """Text in which EXIF's 2024:02:01 has become 2024-02-01."""
    return times.astype("str").str.replace(r"^(\d{4}):(\d\d):", r"\1-\2-", regex=True)


def unix_seconds(times: pd.Series, source: Path) -> pd.Series:
    """Seconds since 1970, NaN where there is no date. A time without a zone is taken as UTC.

    Dates that can be read day first or month first are refused.
    """
    text = dashed(times.dropna()).str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True).str.removesuffix(" UTC")
    counted = text.str.fullmatch(r"(\d{5}|\d{9,10}|\d{13}|\d{16}|\d{19})([.,]\d+)?")
    numbers = text[counted].str.replace(",", ".").astype(float)
    numbers = (numbers / (np.log10(numbers.clip(lower=1)) // 1 + 1).map(UNITS)).fillna(
        ((numbers - SPREADSHEET_EPOCH) * 86400).round(3)
    )
    text = text[~counted & text.str.contains(r"\d[-/. ]\w+[-/., ]+\d|\d{8}|\d, \d{4}")]  # a bare 10:30 would be today's
    parsed = pd.to_datetime(text, utc=True, errors="coerce", format="ISO8601")
    if parsed.isna().any():
        day_first = _day_first(text[parsed.isna()], source)
        with warnings.catch_warnings(action="ignore"):  # that the format is guessed
            for format in (None, "mixed"):  # the first line's for all, which is quick; then each line's own
                rest = pd.to_datetime(text[parsed.isna()], utc=True, errors="coerce", format=format, dayfirst=day_first)
                parsed = parsed.dt.as_unit("us").fillna(rest.dt.as_unit("us"))
    return pd.concat([numbers, (parsed - EPOCH).dt.total_seconds()]).astype(float).reindex(times.index)


def _day_first(text: pd.Series, source: Path) -> bool:
    fields = text.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-]").astype(float)
    day_first, month_first = (fields > 12).any()
    differing = text[(fields[0] - fields[1]).abs() > 0]
    if day_first == month_first and len(differing):
        raise InputError(f"{source}: '{differing.iloc[0]}' may be day first or month first; write dates as 2024-02-01")
    return bool(day_first)


def time_zone_of(name: str) -> tzinfo:
    """A zone by its name, such as Australia/Hobart, or by its offset, such as +10, UTC-3 or +09:30."""
    offset = re.fullmatch(r"(?i)(?:UTC|GMT)? *([-+]?)(1[0-4]|0?\d)(?::?([0-5]\d)|(\.\d+))?", name.strip())
    if offset:
        span = timedelta(hours=float(offset[2] + (offset[4] or "")), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "GMT", "Z") else name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            f"--time-zone {name}: give a name such as Australia/Hobart, or an offset such as +10"
        ) from None


def iso_times(seconds: np.ndarray) -> pd.Series:
    """Seconds since 1970 as text such as 2024-02-01T10:00:05.500Z; missing where NaN."""
    stamps = pd.to_datetime(np.round(seconds * 1000), unit="ms").to_numpy("datetime64[ms]")
    text = pd.Series(np.datetime_as_string(stamps, timezone="UTC"), dtype="str").str.replace(".000Z", "Z")
    return text.mask(np.isnan(seconds))
