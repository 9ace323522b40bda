"""A count, and its wording."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

FORMAT_VERSION = 1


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
class Count:
    """The first of `rows` is all classes in all dives."""

    rows: list[Row]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        rows = [row.to_dict() for row in self.rows]
        return {"format_version": FORMAT_VERSION, **rows[0], "rows": rows, "notes": self.notes}

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([row.to_dict() for row in self.rows])

    def headline(self) -> str:
        total = self.rows[0].animals
        if total.estimate is None:
            return f"At least {total.found:,} found. Search some frames drawn at random to get an estimate."
        return f"{total.found:,} found, of about {total.estimate:,.0f} (95% interval {total.low:,} to {total.high:,})."

    def summary(self) -> str:
        return "\n\n".join([self.headline(), self.table().to_string(), *self.notes])


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if whole and part is not None else None
