"""Tables as spreadsheets save them: any separator, a title above the header, empty and ragged rows."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from mmhandfish.errors import InputError

MAX_TITLE_ROWS = 100
HEAD = 1 << 17  # characters searched for the header
SEPARATORS = ",;\t|"
Aliases = Mapping[str, Sequence[str]]  # our name for a column, then the headings it may have, best first


def decode(data: bytes) -> str:
    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "") if data else ""


def heading(cell: str) -> str:
    """A heading without case, punctuation or a unit: "Point.X", "point_x" and "point x (px)" are all "pointx"."""
    return re.sub(r"[^\w%]|_|(?<![a-z])(in )?(px|pixels?|deg|degrees|utc)\W*$", "", cell.casefold())


def find_columns(headings: Sequence[str], aliases: Aliases) -> dict[str, int]:
    """The position of each column that is present."""
    found = {name: [headings.index(a) for a in options if a in headings] for name, options in aliases.items()}
    return {name: positions[0] for name, positions in found.items() if positions}


@dataclass
class Table:
    """Delimited text, and where its header is."""

    path: Path
    text: str
    separator: str
    header_row: int  # counted from 1
    start: int  # where the line after the header begins in `text`
    header: list[str]

    @classmethod
    def find(cls, path: Path, text: str, is_header: Callable[[list[str]], object]) -> "Table | None":
        """The table below the first line whose headings satisfy `is_header`."""
        lines = io.StringIO(text[:HEAD], newline="")
        for number, line in enumerate(islice(iter(lines.readline, ""), MAX_TITLE_ROWS), 1):
            for separator in SEPARATORS:
                cells = [cell.strip() for cell in _split(line, separator)]
                if is_header([heading(cell) for cell in cells]):
                    return cls(path, text, separator, number, lines.tell(), cells)
        return None

    @property
    def headings(self) -> list[str]:
        return [heading(cell) for cell in self.header]

    def read(self, aliases: Aliases) -> pd.DataFrame:
        """The wanted columns as trimmed text, with `row`, and `problem` for rows that do not fit the header."""
        columns = find_columns(self.headings, aliases)
        cells = self._cells([str(position) for position in set(columns.values())])
        table = pd.DataFrame({name: cells[str(position)].str.strip() for name, position in columns.items()}, copy=False)
        blank, repeats_header = np.ones((2, len(table)), bool)
        for name, position in columns.items():
            if blank.any():
                blank &= (table[name] == "").to_numpy()
            if repeats_header.any():
                repeats_header &= (table[name] == self.header[position]).to_numpy()
        table = table.assign(row=cells.index, problem=cells["problem"])
        unwanted = blank | repeats_header
        return (table[~unwanted] if unwanted.any() else table).reset_index(drop=True)

    def _cells(self, wanted: list[str]) -> pd.DataFrame:
        """Indexed by row number. Arrow parses the rows that have as many cells as the header, and `csv` the rest."""
        width = len(self.header)
        ragged: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number + self.header_row] = row.text
            return "skip"

        # A last row of our own, which an unclosed quote would swallow.
        ending = ("" if self.text.endswith("\n") else "\n") + self.separator * width + "end"
        body = pa.py_buffer((self.text + ending).encode())[len(self.text[: self.start].encode()) :]
        try:
            cells = pa.csv.read_csv(
                body,
                pa.csv.ReadOptions(use_threads=False, block_size=1 << 24, column_names=list(map(str, range(width)))),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pa.csv.ConvertOptions(
                    check_utf8=False, include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())
                ),
            ).to_pandas()
            last = self.header_row + len(cells) + len(ragged)
            if ragged.pop(last, "") != ending.lstrip("\n"):
                raise InputError(f"{self.path}: row {last}: a quotation mark is never closed")
            others = [_split(text, self.separator) for text in ragged.values()]
        except (pa.ArrowInvalid, csv.Error) as error:
            raise InputError(f"{self.path}: not a readable table; look for an unclosed quote: {error}") from None
        numbers = np.delete(np.arange(self.header_row + 1, last), [n - self.header_row - 1 for n in ragged])
        cells = cells.set_axis(numbers).assign(problem=blank_text(len(cells)))
        if not ragged:
            return cells
        padded = pd.DataFrame([(row + [""] * width)[:width] for row in others], list(ragged), dtype="str")
        padded["problem"] = ["more cells than the header has" if any(row[width:]) else "" for row in others]
        return pd.concat([cells, padded.rename(columns=str)[list(cells)]]).sort_index()


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text, but not before numbers, that a spreadsheet would run as a formula."""
    escaped = {}
    for name, text in table.select_dtypes("str").items():
        formula = text.str.match(r"\s*[-=+@]", na=False) & ~text.str.fullmatch(r"-[\d.]+(e[-+]?\d+)?", na=False)
        escaped[name] = text.mask(formula, "'" + text)
    return table.assign(**escaped)


def blank_text(length: int) -> pd.api.extensions.ExtensionArray:
    return pd.array(pa.repeat(pa.scalar("", pa.large_string()), length), dtype="str")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
