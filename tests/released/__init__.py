"""A generated project as release 0.1 left it. README.md says what is in it."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
RECORD = json.loads((HERE / "record.json").read_text())
COMMANDS = {name: line.split() for name, line in RECORD["commands"].items()}  # to run from the project's folder


def unpack(folder, moved=False):
    """Put the project in `folder` and return that.

    With `moved`, every byte is as it was written, so the stored paths lead nowhere.
    Otherwise the scan and its review name the frames in `folder`.
    """
    with tarfile.open(HERE / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    if not moved:
        old, new = RECORD["folder"], Path(folder).resolve().as_posix()
        scan = folder / "results/detections.json"
        scan.write_bytes(scan.read_bytes().replace(old.encode(), new.encode()))
        with closing(sqlite3.connect(folder / "results/review.sqlite")) as database, database:
            database.execute("UPDATE log SET value = replace(value, ?, ?)", (old, new))
    return folder
