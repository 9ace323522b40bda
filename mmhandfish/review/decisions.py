"""A log of decisions in SQLite. No entry is ever deleted: undoing only marks it."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mmhandfish.utils.errors import InputError

FORMAT_VERSION = 2
PRIVATE = 0o600  # a review tells where the animals are
NOBODY = ""  # the tab of entries that cannot be undone
SCHEMA = {
    1: [
        """CREATE TABLE log (
            id INTEGER PRIMARY KEY, step INTEGER, tab TEXT, key TEXT, value TEXT,
            undone INTEGER DEFAULT 0, time TEXT DEFAULT CURRENT_TIMESTAMP
        )""",
        "CREATE INDEX undoing ON log (undone)",
        "CREATE INDEX keys ON log (key)",
    ],
    2: [
        "ALTER TABLE log ADD COLUMN revision INTEGER DEFAULT 1",  # at which the entry last changed
        "ALTER TABLE log ADD COLUMN movable INTEGER DEFAULT 1",  # whether its tab may still undo or redo it
        "UPDATE log SET movable = NOT undone",
        "DROP INDEX undoing",
        "CREATE INDEX revisions ON log (revision)",
        "CREATE INDEX steps ON log (tab, undone, movable, step)",
    ],
}
SUPERSEDED = "EXISTS (SELECT 1 FROM log AS later WHERE later.key = log.key AND later.id > log.id AND NOT later.undone)"


class Subject(NamedTuple):
    """What a decision is about."""

    image: str  # the picture's name when it was first decided on; "" for the review as a whole
    content: str  # its `content_id`; "" if that was not known
    item: str


class Entry(NamedTuple):
    version: int
    value: Any


class Moved(NamedTuple):
    """The subjects of a step that was undone or redone, and those that another tab has decided on since."""

    subjects: list[Subject]
    standing: list[Subject]


Upgrade = Callable[[str, Any, str], tuple[Subject, Any]]  # from the key, value and time of a version 1 entry


class Decisions:
    """The values of subjects through time. Threads and processes can share the file, which the first decision creates.

    A step is the entries of one action, and a tab is whoever took it. Each tab undoes only its own steps.
    """

    def __init__(self, path: Path, upgrade: Upgrade) -> None:
        self.path, self._upgrade = path, upgrade
        self.lock = threading.RLock()

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            self.path.touch(PRIVATE)
        try:
            with self.lock, closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                current = database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
                database.execute("BEGIN" if current and not write else "BEGIN IMMEDIATE")
                if not current:
                    self._migrate(database)
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot use the stored decisions: {error}") from None

    def _migrate(self, database: sqlite3.Connection) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path}: format version {version} is newer than this mmhandfish; upgrade it")
        for newer in range(version + 1, FORMAT_VERSION + 1):
            for statement in SCHEMA[newer]:
                database.execute(statement)
        if version == 1:
            for number, key, text, time in database.execute("SELECT id, key, value, time FROM log").fetchall():
                subject, value = self._upgrade(key, json.loads(text), time)
                entry = json.dumps(subject), json.dumps(value), number
                database.execute("UPDATE log SET key = ?, value = ? WHERE id = ?", entry)
            with suppress(PermissionError):  # it is a colleague's
                self.path.chmod(PRIVATE)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @staticmethod
    def _revision(database: sqlite3.Connection) -> int:
        return database.execute("SELECT ifnull(max(revision), 0) FROM log").fetchone()[0]

    def changes(self, since: int) -> tuple[int, dict[Subject, Entry | None]]:
        """The log's revision, and the latest entry of each subject that changed after the revision `since`.

        None stands for a subject whose entries are all undone.
        """
        if not self.path.exists():
            return 0, {}
        with self._transaction() as database:
            query = "SELECT key, id, value, undone FROM log WHERE key IN (SELECT key FROM log WHERE revision > ?)"
            latest: dict[str, tuple[int, str] | None] = {}
            for key, version, text, undone in sorted(database.execute(query, (since,)), key=lambda row: row[1]):
                latest[key] = latest.get(key) if undone else (version, text)
            revision = self._revision(database)
        return revision, {_subject(key): row and Entry(row[0], json.loads(row[1])) for key, row in latest.items()}

    def history(self, subject: Subject) -> list[Any]:
        """Every value that the subject has had, including those undone."""
        if not self.path.exists():
            return []
        with self._transaction() as database:
            rows = database.execute("SELECT value FROM log WHERE key = ? ORDER BY id", (json.dumps(subject),))
            return [json.loads(text) for (text,) in rows]

    def record(self, values: Mapping[Subject, Any], tab: str) -> None:
        """Store JSON values as one step. They are on disk when this returns."""
        if not values:
            return
        with self._transaction(write=True) as database:
            revision = self._revision(database) + 1
            # Version 1 numbered its steps up to twice the number of entries.
            (step,) = database.execute("SELECT ifnull(max(id), 0) * 2 + 1 FROM log").fetchone()
            database.execute("UPDATE log SET movable = 0 WHERE tab = ? AND undone = 1 AND movable = 1", (tab,))
            database.executemany(
                "INSERT INTO log (step, revision, tab, key, value) VALUES (?, ?, ?, ?, ?)",
                [(step, revision, tab, json.dumps(s), json.dumps(v, allow_nan=False)) for s, v in values.items()],
            )

    def amend(self, subject: Subject, complete: Callable[[Any], Any]) -> None:
        """Pass each of the subject's values through `complete`, without making a step to undo."""
        with self._transaction(write=True) as database:
            revision = self._revision(database) + 1
            rows = database.execute("SELECT id, value FROM log WHERE key = ?", (json.dumps(subject),)).fetchall()
            entries = [(json.dumps(complete(json.loads(text))), revision, number) for number, text in rows]
            database.executemany("UPDATE log SET value = ?, revision = ? WHERE id = ?", entries)

    def rename(self, subjects: Mapping[Subject, Subject]) -> None:
        """Move the entries of each subject to another."""
        with self._transaction(write=True) as database:
            revision = self._revision(database) + 1
            entries = [(json.dumps(new), revision, json.dumps(old)) for old, new in subjects.items()]
            database.executemany("UPDATE log SET key = ?, revision = ? WHERE key = ?", entries)

    def undo(self, tab: str) -> Moved:
        """Take back the tab's last step, except where another tab has decided since."""
        return self._move(tab, "max", undone=0)

    def redo(self, tab: str) -> Moved:
        """Bring back the step that the tab undid last, except where another tab has decided since."""
        return self._move(tab, "min", undone=1)

    def _move(self, tab: str, end: str, undone: int) -> Moved:
        if not self.path.exists():
            return Moved([], [])
        own = "tab = :tab AND undone = :undone AND movable = 1"
        query = (
            f"SELECT id, key, {SUPERSEDED} FROM log WHERE {own} AND step = (SELECT {end}(step) FROM log WHERE {own})"
        )
        moved = Moved([], [])
        with self._transaction(write=True) as database:
            revision = self._revision(database) + 1
            for number, key, superseded in database.execute(query, {"tab": tab, "undone": undone}).fetchall():
                change = "movable = 0" if superseded else "undone = NOT undone"
                database.execute(f"UPDATE log SET {change}, revision = ? WHERE id = ?", (revision, number))
                (moved.standing if superseded else moved.subjects).append(_subject(key))
        return moved


def _subject(key: str) -> Subject:
    return Subject(*json.loads(key))
