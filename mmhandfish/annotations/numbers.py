"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from mmhandfish.utils.errors import InputError

SPACED_THOUSANDS = r"(\d)[ '’](\d{3})"
# 43 deg 8' 10.88" S, or S 43°08.181'
DEGREES = r"""(?ix)^(?P<before>[NSEW])?\s*(?P<degrees>\d+\.?\d*)(?:\s*(?:°|º|deg|d|:|\s)\s*
    (?:(?P<minutes>[0-5]?\d(?:\.\d*)?)(?:\s*['′’:\s]\s*(?:(?P<seconds>[0-5]?\d(?:\.\d*)?)\s*["″”']*)?)?)?)?
    \s*(?P<after>[NSEW])?(?:orth|outh|ast|est)?$"""
NMEA = r"\d{2,3}[0-5]\d[.,]"  # degrees and minutes without a space
SIGNS = {"N": 1, "E": 1, "S": -1, "W": -1}
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def to_numbers(
    table: pd.DataFrame, names: Sequence[str], path: Path, limit: float, dotted: bool = False
) -> pd.DataFrame:
    """Text columns as floats, NaN where blank or not a number. The columns are taken to share one decimal mark.

    Args:
        table: Has `row`, for messages.
        limit: The largest believable value, which can tell "12,345" with decimals from one with thousands.
        dotted: Whether the file may mark thousands with a dot.
    """
    if not dotted:
        try:
            return pd.DataFrame({name: _cast(table[name]) for name in names}, copy=False)
        except pa.ArrowInvalid:
            pass
    text = pd.concat({name: table[name] for name in names}).str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace(r" *(px|m|°)$", "", regex=True).str.replace(SPACED_THOUSANDS, r"\1\2", regex=True)
    for mark, other in ((",", "."), (".", ",")):
        marked = text[text.str.contains(mark, regex=False) & text.str.fullmatch(r"[-+]?[\d.,]+")]
        grouped = marked.str.fullmatch(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?")
        if marked.empty or not grouped.all():
            continue
        if (_parse(marked.str.replace(mark, "")).abs() > limit).any():
            continue
        if text.str.fullmatch(rf"[-\d{mark}]*\{other}\d+").any():
            text = text.str.replace(mark, "")
        elif mark == "," or dotted:
            row, name = table["row"][marked.index[0][1]], marked.index[0][0]
            raise InputError(
                f"{path}: row {row}: {name} is '{marked.iloc[0]}', which may have decimals or thousands. "
                "Save the file without thousands separators, or with another number of decimals"
            )
        break
    values = _parse(text)
    return pd.DataFrame({name: values[name] for name in names})


def without_thousands(text: pd.Series) -> pd.Series:
    """Whole numbers, in which 1,900 and 1.900 can only be 1900. A column that ends in .000 throughout is left alone."""
    grouped = text.str.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+")
    if not grouped.any() or text.str.fullmatch(r"(\d+[.,]000)?").all():
        return text
    return text.mask(grouped, text.str.replace(r"[.,]", "", regex=True))


def to_degrees(text: pd.Series, sides: pd.Series | None, decimal: pd.Series) -> pd.Series:
    """Signed degrees: the `decimal` reading of `text`, except where it or `sides` names a hemisphere.

    Such text may also have minutes and seconds, or be NMEA's 4308.181 for 43° 8.181'.
    """
    if sides is not None:
        sided = (sides != "") & ~text.str.contains(r"(?i)^[-NSEW]|[NSEW]$")
        sign = sides.str[:1].str.upper().map(SIGNS).where(~text.str.match(NMEA)).astype(float)
        text, decimal = text.mask(sided, text + " " + sides.str[:1]), decimal.mask(sided, decimal * sign)
    return decimal.fillna(text[decimal.isna() & (text != "")].map(_degrees).astype(float))


def _degrees(text: str) -> float:
    parts = re.fullmatch(DEGREES, text.replace(",", "."))
    side = parts and (parts["before"] or parts["after"])
    if not parts or not side:
        return np.nan
    degrees, minutes, seconds = (float(parts[name] or 0) for name in ("degrees", "minutes", "seconds"))
    if re.match(NMEA, parts["degrees"]):
        degrees, minutes = divmod(degrees, 100)
    return round(degrees + minutes / 60 + seconds / 3600, 10) * SIGNS[side.upper()]


def to_seconds(text: pd.Series) -> pd.Series:
    """Durations such as 1:02:03.5 or 02:03.5 in seconds; NaN for other text."""
    parts = text.str.replace(",", ".").str.extract(r"^(?:(\d+):)?(\d+):(\d+\.?\d*)$").astype(float)
    return parts[0].fillna(0) * 3600 + parts[1] * 60 + parts[2]


def not_numbers(text: pd.DataFrame, values: pd.DataFrame) -> pd.Series:
    """The rows in which a cell holds something, but no number."""
    wrong = pd.Series(False, text.index)
    for name in values:
        missing = values[name].isna()
        if missing.any():
            wrong |= missing & ~text[name].str.lower().isin(NO_VALUE)
    return wrong


def _cast(text: pd.Series) -> pd.Series:
    cells = pa.array(text.mask(blank) if (blank := text == "").any() else text)
    return pd.Series(pa.compute.cast(cells, pa.float64()).to_numpy(zero_copy_only=False), text.index)


def _parse(text: pd.Series) -> pd.Series:
    text = text.str.replace(",", ".")
    return _cast(text.where(text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"), ""))
