"""Tables as spreadsheets save them: any separator, a title above the header, empty rows, decimal commas."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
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
HEAD = 1 << 18  # characters searched for the header
Aliases = Mapping[str, Sequence[str]]  # our name for a column, then the headings it may have, best first


def decode(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def heading(cell: str) -> str:
    """A heading without case, punctuation or a unit: "Point.X", "point_x" and "point x (px)" are all "pointx"."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.casefold())


def find_columns(headings: Sequence[str], aliases: Aliases) -> dict[str, list[int]]:
    """The positions of each column that is present, best first."""
    found = {name: [headings.index(a) for a in options if a in headings] for name, options in aliases.items()}
    return {name: positions for name, positions in found.items() if positions}


@dataclass
class Table:
    """Delimited text, and where its header is."""

    path: Path
    text: str
    separator: str
    header_row: int  # counted from 1
    start: int  # where the line after the header begins in `text`
    headings: list[str]

    @classmethod
    def find(cls, path: Path, text: str, is_header: Callable[[list[str]], object]) -> "Table | None":
        lines = io.StringIO(text[:HEAD], newline="")
        for number, line in enumerate(islice(iter(lines.readline, ""), MAX_TITLE_ROWS), 1):
            for separator in ",;\t| ":
                cells = next(
                    csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), []
                )
                headings = [heading(cell) for cell in cells]
                if is_header(headings):
                    return cls(path, text, separator, number, lines.tell(), headings)
        return None

    def read(self, aliases: Aliases) -> pd.DataFrame:
        """The wanted columns as trimmed text, with `row`, and `problem` for rows that do not fit the header.

        Where several headings stand for one column, each row takes the first that is not blank.
        """
        columns = find_columns(self.headings, aliases)
        cells = self._cells({position for positions in columns.values() for position in positions})
        table = pd.DataFrame({"row": cells.index, "problem": cells["problem"]})
        blank = np.ones(len(table), bool)
        for name, positions in columns.items():
            values = cells[str(positions[0])].str.strip()
            for position in positions[1:]:
                if (values == "").any():
                    values = values.mask(values == "", cells[str(position)].str.strip())
            table[name] = values
            blank &= (values == "").to_numpy()
        return (table[~blank] if blank.any() else table).reset_index(drop=True)

    def _cells(self, positions: Collection[int]) -> pd.DataFrame:
        """Indexed by row number. Arrow parses the rows that have as many cells as the header, and `csv` the rest."""
        width, wanted = len(self.headings), [str(position) for position in positions]
        ragged: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number + self.header_row] = row.text
            return "skip"

        body = pa.py_buffer(self.text.encode())[len(self.text[: self.start].encode()) :]
        try:
            cells = pa.csv.read_csv(
                body if body.size else pa.py_buffer(b"\n"),
                pa.csv.ReadOptions(use_threads=False, block_size=1 << 24, column_names=list(map(str, range(width)))),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pa.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())),
            ).to_pandas()
            others = [
                next(csv.reader([text], delimiter=self.separator, skipinitialspace=True)) for text in ragged.values()
            ]
        except (pa.ArrowInvalid, csv.Error) as error:
            raise InputError(f"{self.path}: not a readable table; look for an unclosed quote: {error}") from None
        numbers = np.arange(len(cells) + len(ragged)) + self.header_row + 1
        cells = cells.set_axis(np.delete(numbers, [n - self.header_row - 1 for n in ragged])).assign(problem="")
        if not ragged:
            return cells
        padded = pd.DataFrame([(row + [""] * width)[:width] for row in others], list(ragged), dtype="str")
        padded["problem"] = ["more cells than the header has" if any(row[width:]) else "" for row in others]
        return pd.concat([cells, padded.rename(columns=str)[list(cells)]]).sort_index()


def to_numbers(table: pd.DataFrame, names: Sequence[str], path: Path) -> pd.DataFrame:
    """These text columns as floats, NaN where blank or not a number. They are taken to share one decimal mark."""
    return pd.DataFrame(
        {name: pd.to_numeric(table[name].str.replace(",", "."), errors="coerce").astype(float) for name in names}
    )
