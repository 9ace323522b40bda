"""Figures as text. One that is None is undefined, and is never shown as a number."""

from collections.abc import Sequence

from tabulate import tabulate


def shown(value: object, missing: str = "undefined") -> str:
    """A float to one decimal, an integer with separators of thousands, and anything else as it is."""
    if value is None:
        return missing
    return format(value, ",.1f" if isinstance(value, float) else "," if isinstance(value, int) else "")


def text_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Rows of a name and figures, with a dash for each undefined one."""
    cells = [[shown(cell, "-") for cell in row] for row in rows]
    return tabulate(cells, headings, disable_numparse=True, colalign=["left"] + ["right"] * (len(headings) - 1))
