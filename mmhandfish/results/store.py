"""A scan's frames and detections in a temporary database, so that ranking millions of them takes little memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from mmhandfish.results.frames import Frame


class FrameRow(NamedTuple):
    id: int  # from 1, in name order
    name: str
    width: int
    height: int
    lat: float | None
    lon: float | None
    best: float | None  # its highest score


class Row(NamedTuple):
    """One detection with its frame."""

    id: int  # from 1, in frame order
    frame: int
    label: str
    score: float
    x1: float
    y1: float
    x2: float
    y2: float
    name: str
    lat: float | None
    lon: float | None


class Store:
    """Boxes are kept to 0.01 px, and scores to six decimals."""

    def __init__(self, database: sqlite3.Connection, frames: Iterable[Frame], classes: list[str]) -> None:
        self.database, self.classes = database, classes
        self.frame_count = self.detection_count = self.located = 0
        self.ascii = "".join(classes).isascii()  # and so is every frame's name
        database.execute("CREATE TABLE frames (id INTEGER PRIMARY KEY, name, width, height, lat, lon, best)")
        database.execute("CREATE TABLE found (id INTEGER PRIMARY KEY, frame, label, score, x1, y1, x2, y2)")
        for frame in frames:
            self._add(frame)
        database.execute("CREATE INDEX ranking ON found (score DESC)")

    def _add(self, frame: Frame) -> None:
        scores = frame.found.scores.astype(float).round(6).tolist()
        corners = frame.found.boxes.astype(float).round(2).reshape(-1, 4).T.tolist()
        self.frame_count += 1
        self.detection_count += len(scores)
        self.located += frame.position is not None
        self.ascii &= frame.name.isascii()
        name = frame.name.encode(errors="surrogatepass")  # file names need not be valid UTF-8
        self.database.execute(
            "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (name, frame.width, frame.height, *(frame.position or (None, None)), max(scores, default=None)),
        )
        self.database.executemany(
            f"INSERT INTO found VALUES (NULL, {self.frame_count}, ?, ?, ?, ?, ?, ?)",
            zip(frame.found.labels.tolist(), scores, *corners, strict=True),
        )

    def frames(self) -> Iterator[FrameRow]:
        for number, name, *rest in self.database.execute("SELECT * FROM frames ORDER BY id"):
            yield FrameRow(number, name.decode(errors="surrogatepass"), *rest)

    def detections(self, *, ranked: bool = False) -> Iterator[Row]:
        """In frame order, or from the highest score down."""
        for number, frame, label, score, x1, y1, x2, y2, name, lat, lon in self.database.execute(
            "SELECT found.*, name, lat, lon FROM found CROSS JOIN frames ON frames.id = frame "
            f"ORDER BY {'score DESC, ' if ranked else ''} found.id"
        ):
            name = name.decode(errors="surrogatepass")
            yield Row(number, frame, self.classes[label], score, x1, y1, x2, y2, name, lat, lon)


@contextmanager
def stored(frames: Iterable[Frame], classes: list[str]) -> Iterator[Store]:
    """The database is a nameless file in the system's temporary folder, which is gone when the process ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield Store(database, frames, classes)
    except sqlite3.OperationalError as error:
        raise OSError(f"could not rank the detections in the temporary folder (set TMPDIR): {error}") from None
