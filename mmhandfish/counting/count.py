"""A count, and its wording."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.utils.wording import text_table

FORMAT_VERSION = 1
ALL = "(all)"


@dataclass(frozen=True)
class Total:
    """A number of animals with its 95% interval. Without a sample there is no estimate, and `low` is `found`."""

    found: int
    estimate: float | None
    low: int
    high: int | None


@dataclass(frozen=True)
class Row:
    """The count of one class in one dive. None stands for all classes, or all dives."""

    label: str | None
    dive: str | None
    frames: int
    searched: int  # frames searched in full
    sampled: int  # those of them that make the random sample
    unsure: int
    animals: Total  # individuals
    appearances: Total  # an individual counts once for each frame that shows it
    area: float | None  # square metres, summed over the frames

    def to_dict(self) -> dict[str, Any]:
        animals, appearances = self.animals, self.appearances
        per_area = {"density": appearances.estimate, "density_low": appearances.low, "density_high": appearances.high}
        return {
            "label": self.label,
            "dive": self.dive,
            "frames": self.frames,
            "searched": self.searched,
            "sampled": self.sampled,
            "unsure": self.unsure,
            **asdict(animals),
            "share_found": _ratio(animals.found, animals.estimate),
            "share_found_low": _ratio(animals.found, animals.high),
            **{f"appearances_{name}": value for name, value in asdict(appearances).items()},
            "area": self.area,
            **{name: _ratio(value, self.area) for name, value in per_area.items()},
        }


@dataclass(frozen=True)
class RecallWork:
    """About how many more frames must be searched to find the share `recall` of all animals."""

    recall: float
    frames: int  # until that share of the estimate is found
    frames_to_be_sure: int  # until that share of the interval's upper end is found


@dataclass(frozen=True)
class Work:
    """The work left, in frames drawn at random and searched."""

    halve: int  # until the interval is half as wide
    recalls: list[RecallWork]


@dataclass(frozen=True)
class Count:
    """The animals in a survey. The first of `rows` is all classes in all dives."""

    rows: list[Row]
    work: Work | None  # None without a sample, or once every frame is searched
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        rows, work = [row.to_dict() for row in self.rows], self.work and asdict(self.work)
        return {**rows[0], "rows": rows, "work": work, "notes": self.notes, "format_version": FORMAT_VERSION}

    def table(self) -> pd.DataFrame:
        """`rows`, with a missing value for each figure that is undefined."""
        table = pd.DataFrame([row.to_dict() for row in self.rows]).fillna({"label": ALL, "dive": ALL})
        return table.astype({"high": "Int64", "appearances_high": "Int64"})

    def headline(self) -> str:
        row = self.rows[0]
        total, share = row.animals, row.to_dict()
        found = f"{total.found:,} {'animal' if total.found == 1 else 'animals'} found"
        if total.estimate is None:
            return f"{found}, which is a minimum. An estimate needs frames that were drawn at random and searched."
        if row.searched == row.frames:
            return f"{found}, and every frame was searched."
        interval = f"95% interval {total.low:,} to {total.high:,}"
        if round(total.estimate) == total.found:
            return f"{found}. The sample points to no more, but up to {total.high:,} in all are possible ({interval})."
        shares = f"about {share['share_found']:.0%}, and at least {share['share_found_low']:.0%}"
        return f"{found}, of about {total.estimate:,.0f} ({interval}). That is {shares}."

    def advice(self) -> list[str]:
        """The work left, in sentences."""
        if self.work is None:
            return []
        lines = [f"To halve the interval, search about {self.work.halve:,} more frames."]
        for step in self.work.recalls:
            goal = f"To find {100 * step.recall:g}%"
            if step.frames:
                lines.append(
                    f"{goal}, search about {step.frames:,} more; to be sure of it, {step.frames_to_be_sure:,}."
                )
            elif step.frames_to_be_sure:
                lines.append(
                    f"{goal} for sure, search about {step.frames_to_be_sure:,} more. You may be there already."
                )
            else:
                lines.append(f"{goal}, no more work is needed.")
        return lines

    def cells(self) -> tuple[list[str], list[list[Any]]]:
        """The headings and rows of a table to show to a person. Columns that add nothing are left out."""
        table = [row.to_dict() for row in self.rows]
        columns = {
            "Class": [row["label"] or ALL for row in table],
            "Dive": [row["dive"] or ALL for row in table],
            **{name.title(): [row[name] for row in table] for name in ("frames", "searched", "found", "unsure")},
            "Estimate": [None if row["estimate"] is None else round(row["estimate"]) for row in table],
            "95% interval": [_span(row["low"], row["high"]) for row in table],
            "Share found": [_percent(row["share_found"]) for row in table],
            "At least": [_percent(row["share_found_low"]) for row in table],
        }
        if len(set(columns["Dive"])) == 1:
            del columns["Dive"]
        if any(row["appearances_found"] != row["found"] for row in table):
            columns["Appearances"] = [row["appearances_found"] for row in table]
        if any(row["area"] for row in table):
            columns["Per m²"] = [None if row["density"] is None else _figure(row["density"]) for row in table]
            columns["Its interval"] = [_span(row["density_low"], row["density_high"]) for row in table]
        return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]

    def summary(self) -> str:
        parts = [self.headline(), text_table(*self.cells()), "\n".join(self.advice()), "\n".join(self.notes)]
        return "\n\n".join(part for part in parts if part)


def _figure(value: float) -> str:
    """An integer in full, and anything else to three significant digits."""
    return f"{value:,}" if isinstance(value, int) else np.format_float_positional(value, 3, fractional=False, trim="-")


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"


def _span(low: float | None, high: float | None) -> str | None:
    if low is None:
        return None
    return f"{_figure(low)} or more" if high is None else f"{_figure(low)} to {_figure(high)}"


def _ratio(part: float | None, whole: float | None) -> float | None:
    return float(f"{part / whole:.6g}") if whole and part is not None else None
