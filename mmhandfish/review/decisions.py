"""A log of decisions in SQLite. Nothing in it is ever deleted: undoing only marks entries."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mmhandfish.utils.errors import InputError

FORMAT_VERSION = 1
SCHEMA = """CREATE TABLE log (
    id INTEGER PRIMARY KEY, step INTEGER, tab TEXT, key TEXT, value TEXT,
    undone INTEGER DEFAULT 0, time TEXT DEFAULT CURRENT_TIMESTAMP
)"""


class Decisions:
    """The latest value of each key. Threads and processes can share the file, which the first decision creates.

    A step is the entries of one action, and a tab is whoever took it. Each tab undoes only its own steps,
    so a later decision from another tab stands.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._revision, self._current = 0, dict[str, Any]()

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self.lock, closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError(f"{self.path}: format version {version} is newer than this mmhandfish; upgrade it")
                if not version:
                    database.execute(SCHEMA)
                    database.execute("CREATE INDEX undoing ON log (undone)")
                    database.execute("CREATE INDEX keys ON log (key)")
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot use the stored decisions: {error}") from None

    @staticmethod
    def _revision_of(database: sqlite3.Connection) -> int:
        query = "SELECT ifnull(max(id), 0) + (SELECT count(*) FROM log WHERE undone = 1) FROM log"
        return database.execute(query).fetchone()[0]

    def revision(self) -> int:
        """A number that grows with each decision and each undo."""
        if not self.path.exists():
            return 0
        with self._transaction() as database:
            return self._revision_of(database)

    def current(self) -> Mapping[str, Any]:
        """Each key's latest value that was not undone. The log is read again only if it changed elsewhere."""
        with self.lock:
            if (revision := self.revision()) != self._revision:
                with self._transaction() as database:
                    latest = dict(database.execute("SELECT key, value FROM log WHERE NOT undone ORDER BY id"))
                self._revision, self._current = revision, {key: json.loads(text) for key, text in latest.items()}
            return self._current

    def history(self, key: str) -> list[Any]:
        """Every value that the key has had, including those undone."""
        with self._transaction() as database:
            return [json.loads(text) for (text,) in database.execute("SELECT value FROM log WHERE key = ?", (key,))]

    def record(self, values: Mapping[str, Any], tab: str) -> None:
        """Store JSON values as one step. They are on disk when this returns."""
        if not values:
            return
        with self.lock:
            with self._transaction(write=True) as database:
                revision = self._revision_of(database)
                entries = [(revision, tab, key, json.dumps(value, allow_nan=False)) for key, value in values.items()]
                database.executemany("INSERT INTO log (step, tab, key, value) VALUES (?, ?, ?, ?)", entries)
            if revision == self._revision:
                self._revision, self._current = revision + len(values), {**self._current, **values}

    def undo(self, tab: str) -> dict[str, Any]:
        """Take back the tab's last step, and return what it had stored: nothing if there was none."""
        with self._transaction(write=True) as database:
            last = "step = (SELECT max(step) FROM log WHERE tab = ? AND NOT undone)"
            undone = database.execute(f"SELECT key, value FROM log WHERE {last} ORDER BY id", (tab,)).fetchall()
            database.execute(f"UPDATE log SET undone = 1 WHERE {last}", (tab,))
        return {key: json.loads(text) for key, text in undone}
