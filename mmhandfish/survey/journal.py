"""The record of finished frames, which lets a scan resume and lets processes share one.

Each process appends one JSON line per frame to a file of its own and reads everyone's. Nothing is rewritten or
locked, so a line that a crash cut short costs that one frame, on a shared file system too.
"""

import base64
import json
import uuid
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from mmhandfish.detections import Detections
from mmhandfish.results.frames import Frame

VERSION = 1


class Journal:
    """Which of the sorted frames `names`, under `images`, have a result in `folder` at their present `zoom`."""

    def __init__(self, folder: Path, images: Path, names: list[str], zoom: Callable[[str], float]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.images, self.names, self.zoom = folder, images, names, zoom
        self.own = folder / f"{uuid.uuid4().hex}.jsonl"
        self.read_to: dict[Path, int] = {}
        self.places = np.full((len(names), 2), -1)  # per frame: its file's number in `read_to`, and its offset
        self.done = 0
        self.refresh()

    def __contains__(self, index: int) -> bool:
        return self.places[index, 0] >= 0

    def stamp(self, name: str) -> list[float]:
        """What tells a frame from one that has replaced it, or from itself at another scale."""
        status = (self.images / name).stat()
        return [status.st_size, status.st_mtime_ns, self.zoom(name)]

    def append(self, frame: Frame, frame_stamp: list[float]) -> None:
        found = base64.b64encode(np.column_stack([*frame.found]).astype("<f4").tobytes()).decode()
        with self.own.open("ab") as file:
            file.write(json.dumps([frame.name, frame_stamp, *frame[1:4], found]).encode() + b"\n")

    def refresh(self) -> int:
        """Take in the lines that any process has added since the last call, and return how many frames that is."""
        before = self.done
        for path in self.folder.glob("*.jsonl"):
            self.read_to.setdefault(path, 0)
        for number, (path, offset) in enumerate(self.read_to.items()):
            with path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    if (index := self._new_frame(line)) is not None:
                        self.places[index] = number, offset
                        self.done += 1
                    offset += len(line)
            self.read_to[path] = offset
        return self.done - before

    def _new_frame(self, line: bytes) -> int | None:
        """The index of the line's frame, if that frame is wanted, unchanged and not yet known."""
        try:
            name, recorded, *_ = json.loads(line)
            index = bisect_left(self.names, name)
            wanted = self.names[index : index + 1] == [name] and index not in self
            return index if wanted and self.stamp(name) == recorded else None
        except (ValueError, OSError):
            return None

    def frames(self) -> Iterator[Frame]:
        """The finished frames in name order, read one at a time."""
        paths = list(self.read_to)
        for number, places in groupby((place for place in self.places if place[0] >= 0), lambda place: place[0]):
            with paths[number].open("rb") as file:
                for _, offset in places:
                    file.seek(offset)
                    name, _, width, height, position, found = json.loads(file.readline())
                    rows = np.frombuffer(base64.b64decode(found), "<f4").reshape(-1, 6)
                    detections = Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))
                    yield Frame(name, width, height, position and tuple(position), detections)
