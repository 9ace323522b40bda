"""The record of finished frames, which lets a scan resume and lets processes share one.

Each process appends one JSON line per frame to a file of its own and reads everyone's. Nothing is rewritten or
locked, so a line that a crash cut short costs that one frame, on a shared file system too.

A result belongs to a picture's content. A file's stamp only saves reading it to see whether that has changed.
"""

import base64
import json
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhandfish.detections import Detections
from mmhandfish.results.frames import Frame
from mmhandfish.survey.camera import Metadata
from mmhandfish.utils.journal import append_line, read_lines
from mmhandfish.utils.names import locate, split_frame

VERSION = 2

Place = tuple[str, int]  # a journal file's name, and a line's offset in it


class Identity(NamedTuple):
    """Which picture a frame's name stood for when it was read."""

    name: str
    stamp: list[int]  # from `frame_stamp`
    content: str
    zoom: float
    metadata: Metadata


def frame_stamp(path: Path) -> list[int]:
    """What changes when a frame's file is replaced, even by one of the same size and date."""
    status = locate(path)[0].stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class Journal:
    """Which of the frames `names`, under `images`, have a result in `folder` at their present `zooms`."""

    def __init__(self, folder: Path, images: Path, names: Sequence[str], zooms: Sequence[float]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.images, self.names, self.zooms = folder, images, names, zooms
        self.own = folder / f"{uuid.uuid4().hex}.jsonl"
        self.indices = {name: index for index, name in enumerate(names)}
        self.read_to: dict[str, int] = {}
        self.done: dict[int, Place] = {}  # by the frame's index
        self.unclaimed: dict[tuple[str, float], Place] = {}  # the results of files that have gone, by content and zoom
        self.adopted = 0
        self.refresh()

    def append(self, identity: Identity, size: tuple[int, int], found: Detections, motion: np.ndarray | None) -> None:
        """Record a frame's result. `motion` is from the frame before it in `names`."""
        result: dict[str, Any] = {"size": size, "found": _encoded(np.column_stack([*found]), "<f4")}
        if found.looks is not None and len(found.looks):
            result["looks"] = _encoded(found.looks, "<f2")
        if motion is not None:
            result |= {"motion": _encoded(motion, "<f8"), "after": self._time_before(identity.name)}
        append_line(self.own, identity._asdict() | result)

    def has_result(self, identity: Identity) -> bool:
        """Whether this picture was scanned before its file was moved, renamed or touched."""
        return (identity.content, identity.zoom) in self.unclaimed

    def adopt(self, identity: Identity) -> None:
        """Record that a frame's result is the one that `has_result` found."""
        append_line(self.own, identity._asdict() | {"as": self.unclaimed[identity.content, identity.zoom]})
        self.adopted += 1

    def refresh(self) -> int:
        """Take in the lines that any process has added since the last call, and return how many frames that is."""
        before = len(self.done)
        for path in sorted(self.folder.glob("*.jsonl")):
            for start, end, line in read_lines(path, self.read_to.get(file := path.name, 0)):
                self.read_to[file] = end
                index = self.indices.get(line["name"])
                if index is not None and self._is_current(index, line) and self._is_whole(line):
                    self.done.setdefault(index, (file, start))
                elif "found" in line:
                    self.unclaimed[line["content"], line["zoom"]] = file, start
        return len(self.done) - before

    def _is_current(self, index: int, line: dict[str, Any]) -> bool:
        try:
            return line["zoom"] == self.zooms[index] and line["stamp"] == frame_stamp(self.images / line["name"])
        except OSError:
            return False

    def _is_whole(self, line: dict[str, Any]) -> bool:
        """Whether the line holds a result, or points to one that is still there."""
        try:
            return "found" in line or self._line(line["as"])["content"] == line["content"]
        except OSError, ValueError:
            return False

    def _line(self, place: Place) -> dict[str, Any]:
        with (self.folder / place[0]).open("rb") as file:
            file.seek(place[1])
            return json.loads(file.readline())

    def _time_before(self, name: str) -> float | None:
        return split_frame(self.names[self.indices[name] - 1])[1]

    def frames(self) -> Iterator[Frame]:
        """The finished frames in the order of `names`, read one at a time. Their time is by the camera's clock."""
        for index in sorted(self.done):
            line = self._line(self.done[index])
            result = line if "found" in line else self._line(line["as"])
            rows = _decoded(result["found"], "<f4").reshape(-1, 6)
            looks = _decoded(result["looks"], "<f2").reshape(len(rows), -1) if "looks" in result else None
            found = Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), looks)
            follows = (
                "motion" in result and index - 1 in self.done and result["after"] == self._time_before(line["name"])
            )
            motion = _decoded(result["motion"], "<f8").reshape(2, 3) if follows else None
            (width, height), (position, time) = result["size"], line["metadata"]
            position = position and tuple(position)
            yield Frame(line["name"], width, height, position, found, line["content"], time=time, motion=motion)


def _encoded(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def _decoded(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype)
