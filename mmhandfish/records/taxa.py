"""The user's table of scientific names."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmhandfish.annotations.tables import Table, decode, find_columns
from mmhandfish.records.export import NotPossible
from mmhandfish.results.writers import write_table
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import as_text, atomic, check_size
from mmhandfish.utils.progress import say

HEADINGS = {
    "label": ["label", "class", "labelname"],
    "scientificName": ["scientificname", "species", "taxon"],
    "scientificNameID": ["scientificnameid", "lsid", "aphiaid"],
    "taxonRank": ["taxonrank", "rank"],
    "kingdom": ["kingdom"],
    "vernacularName": ["vernacularname", "commonname"],
}
LEAVE_OUT = "-"
WORMS = "urn:lsid:marinespecies.org:taxname:"
MAX_BYTES = 10**8


def start_taxa(path: Path, labels: Sequence[str]) -> None:
    """Write a table for the user to fill in."""
    with atomic(path) as temporary:
        write_table(temporary, pd.DataFrame({"label": labels}, dtype="str").reindex(columns=list(HEADINGS)))


def read_taxa(path: Path, labels: Sequence[str]) -> pd.DataFrame:
    """The Darwin Core terms of each label, indexed by it. Those whose name is LEAVE_OUT are left out."""
    data = _plain(decode(check_size(path, limit=MAX_BYTES).read_bytes()))
    table = Table.find(
        path, data, lambda headings: {"label", "scientificName"} <= find_columns(headings, HEADINGS).keys()
    )
    if table is None:
        raise InputError(f"{path}: no header with the columns label and scientificName. Save it as CSV")
    rows = table.read(HEADINGS).reindex(columns=[*HEADINGS, "row", "problem"], fill_value="")
    if (bad := rows[rows["problem"] != ""]).size:
        raise InputError(f"{path}: row {bad['row'].iloc[0]}: {bad['problem'].iloc[0]}")
    rows["scientificNameID"] = rows["scientificNameID"].str.replace(r"^(\d+)(?:[.,]0+)?$", WORMS + r"\1", regex=True)
    rows = rows[rows["scientificName"] != ""].drop_duplicates(list(HEADINGS))
    matches = {label: _rows_of(_plain(label).strip(), rows) for label in labels}
    if missing := [label for label, found in matches.items() if found.empty]:
        raise NotPossible(
            f"{path} has no scientificName for {', '.join(missing)}. Fill it in, with the AphiaID from "
            f"marinespecies.org as scientificNameID, or write {LEAVE_OUT} to leave a class out"
        )
    for label, found in matches.items():
        if len(found) > 1:
            raise InputError(f"{path}: rows {found['row'].iloc[0]} and {found['row'].iloc[1]} differ on {label}")
    taxa = pd.concat(matches.values())[list(HEADINGS)[1:]].set_axis(list(matches))
    taxa = taxa[taxa["scientificName"] != LEAVE_OUT]
    if unidentified := taxa.index[taxa["scientificNameID"] == ""].tolist():
        say(f"Warning: {path} has no scientificNameID for {', '.join(unidentified)}, and OBIS asks for one")
    return taxa


def _plain(text: str) -> str:
    """Without the no-break spaces and split accents of names that were pasted from a web page."""
    return unicodedata.normalize("NFKC", text)


def _rows_of(label: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that name the label exactly or, if there are none, in another letter case."""
    exact = rows["label"].isin([label, as_text(label)])
    return rows[exact if exact.any() else rows["label"].str.casefold() == label.casefold()]
