"""Tables as spreadsheets save them: any separator, a title above the header, empty and ragged rows."""

import csv
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import FORMULA

MAX_TITLE_ROWS = 100
HEAD = 1 << 17  # bytes searched for the header
SEPARATORS = ",;\t|"
PACKED = pa.dictionary(pa.int32(), pa.large_string())
Aliases = Mapping[str, Sequence[str]]  # our name for a column, then the headings it may have, best first


def decode(data: bytes) -> str:
    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "") if data else ""


def heading(cell: str) -> str:
    """A heading without case, punctuation or a unit: "Point.X", "point_x" and "point x (px)" are all "pointx"."""
    return re.sub(r"[^\w%]|_|(?<=[\W_])(in )?(px|pixels?|deg|degrees|utc)\W*$", "", cell.casefold())


def find_columns(headings: Sequence[str], aliases: Aliases) -> dict[str, int]:
    """The position of each column that is present."""
    found = {name: [headings.index(a) for a in options if a in headings] for name, options in aliases.items()}
    return {name: positions[0] for name, positions in found.items() if positions}


@dataclass
class Table:
    """Delimited text, and where its header is."""

    path: Path
    data: bytes
    separator: str
    header_row: int  # counted from 1
    start: int  # where the line after the header begins in `data`
    header: list[str]

    @classmethod
    def find(cls, path: Path, text: str | bytes, is_header: Callable[[list[str]], object]) -> Table | None:
        """The table below the first line whose headings satisfy `is_header`."""
        data, start = text.encode() if isinstance(text, str) else text, 0
        for number, line in enumerate(data[:HEAD].splitlines(keepends=True)[:MAX_TITLE_ROWS], 1):
            start += len(line)
            for separator in SEPARATORS:
                cells = [cell.strip() for cell in _split(line.decode(errors="ignore"), separator)]
                if is_header([heading(cell) for cell in cells]):
                    return cls(path, data, separator, number, start, cells)
        return None

    @property
    def headings(self) -> list[str]:
        return [heading(cell) for cell in self.header]

    def read(self, aliases: Aliases, repetitive: Collection[str] = ()) -> pd.DataFrame:
        """The wanted columns as trimmed text, with `row`, and `problem` for rows that do not fit the header.

        The `repetitive` columns hold each distinct value once, and are not text until `cell_text` has been applied.
        """
        columns = find_columns(self.headings, aliases)
        packed = {str(position) for name, position in columns.items() if name in repetitive}
        cells = self._cells({str(p): PACKED if str(p) in packed else pa.large_string() for p in columns.values()})
        table = pd.DataFrame({name: cells[str(position)] for name, position in columns.items()}, copy=False)
        table = table.assign(**{name: cell_text(table[name]) for name in columns if name not in repetitive})

        def rows_of(values: Mapping[str, str]) -> pd.Index:
            first, *others = sorted(values, key=lambda name: name in repetitive)
            rows = table.index[(cell_text(table[first]) if first in repetitive else table[first]) == values[first]]
            for name in others:
                rows = rows[cell_text(table[name][rows]) == values[name]] if len(rows) else rows
            return rows

        unwanted = rows_of(dict.fromkeys(columns, "")).union(rows_of({n: self.header[p] for n, p in columns.items()}))
        table = table.assign(row=cells.index, problem=cells["problem"])
        return (table.drop(unwanted) if len(unwanted) else table).reset_index(drop=True)

    def _cells(self, types: dict[str, pa.DataType]) -> pd.DataFrame:
        """Indexed by row number. Arrow parses the rows that have as many cells as the header, and `csv` the rest."""
        width = len(self.header)
        ragged: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number + self.header_row] = row.text
            return "skip"

        # An unclosed quote would swallow the rest of the file, and so a last row of our own.
        end = self.separator * width + "end" if self.data.find(b'"', self.start) >= 0 else ""
        body = memoryview(self.data)[self.start :]
        try:
            cells = pa.csv.read_csv(
                pa.py_buffer(b"\n".join([body, end.encode()]) if end or not body else body),
                pa.csv.ReadOptions(use_threads=False, block_size=1 << 22, column_names=list(map(str, range(width)))),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=bool(end),
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pa.csv.ConvertOptions(check_utf8=False, include_columns=list(types), column_types=types),
            )
            count = len(cells) + len(ragged)
            if end and ragged.pop(self.header_row + count, "") != end:
                raise InputError(f"{self.path}: row {self.header_row + count}: a quotation mark is never closed")
            others = [_split(text, self.separator) for text in ragged.values()]
        except (pa.ArrowInvalid, csv.Error) as error:
            raise InputError(f"{self.path}: not a readable table; look for an unclosed quote: {error}") from None

        first = self.header_row + 1
        numbers = pd.RangeIndex(first, first + len(cells) + len(ragged))
        cells = cells.append_column("problem", pa.repeat(pa.scalar("", pa.large_string()), len(cells)))
        if ragged:
            padded = {name: [(row + [""] * width)[int(name)] for row in others] for name in types}
            padded["problem"] = ["more cells than the header has" if any(row[width:]) else "" for row in others]
            order = np.argsort(np.concatenate([numbers.difference(list(ragged)), list(ragged)]))
            cells = pa.concat_tables([cells, pa.table(padded, cells.schema)]).take(order)
        return cells.to_pandas(types_mapper={PACKED: pd.ArrowDtype(PACKED)}.get).set_axis(numbers)


def cell_text(column: pd.Series) -> pd.Series:
    """Any column as trimmed text, "" where missing, and without the apostrophes of `without_formulas`."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pd.Series(pd.array(pa.array(column).cast(pa.large_string()), dtype="str"), column.index)
    text = column.astype("str").fillna("").str.strip()
    return text.str.replace(f"^'({FORMULA.pattern})", r"\1", regex=True) if text.str.startswith("'").any() else text


def run_starts(column: pd.Series) -> np.ndarray:
    """A mask that includes every row whose value differs from the row above."""
    if not isinstance(column.dtype, pd.ArrowDtype) or column.empty:
        return np.diff(column.factorize()[0], prepend=-2) != 0
    chunks = pa.chunked_array(pa.array(column)).chunks
    return np.concatenate([np.diff(chunk.indices.fill_null(-1).to_numpy(), prepend=-2) != 0 for chunk in chunks])


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text, but not before numbers, that a spreadsheet would run as a formula."""
    escaped = {}
    for name, text in table.select_dtypes("str").items():
        formula = text.str.match(FORMULA.pattern, na=False) & ~text.str.fullmatch(r"-[\d.]+(e[-+]?\d+)?", na=False)
        escaped[name] = text.mask(formula, "'" + text)
    return table.assign(**escaped)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
