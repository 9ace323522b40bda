"""A scan in memory, and its table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import image_size
from mmhandfish.utils.names import frame_order, split_frame

DETECTIONS = "detections.json"
LOOKS = "looks.npy"
FORMAT_VERSION = 2
NUMBERS = ["width", "height", "lat", "lon", "depth", "altitude"]
TEXTS = ["time", "deployment", "content"]
WHERE = ["lat", "lon", "depth", "altitude", "time", "deployment", "seconds"]  # what a row takes from its frame
COLUMNS = ["rank", "score", "label", "image", *BOX, "sighting", *WHERE[:2], "id", *WHERE[2:]]
PART = 20_000  # rows of the table that are held at once while it is written


@dataclass
class Scan:
    """n detections in m frames. The detection in row i has the id i + 1.

    Attributes:
        frames: Every frame searched, indexed by name, with NUMBERS and TEXTS, and for a frame of a video the file's
            name in `video` and its time in that file in `seconds`. What is not known is NaN.
        failed: The frames that could not be read, and why.
        info: The rest of the COCO file's `info`, if mmhandfish wrote it.
    """

    source: Path
    classes: list[str]
    frames: pd.DataFrame
    frame: np.ndarray  # (n,) int, each detection's row in `frames`
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2 in pixels
    scores: np.ndarray  # (n,)
    labels: np.ndarray  # (n,) int, indexing `classes`
    images: Path | None = None  # the folder that was scanned
    failed: dict[str, str] = field(default_factory=dict)
    sighting: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # (n,) from 1; 0 if it is not grouped
    motion: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 3)))  # (m, 2, 3) as in `Frame`; NaN if unknown
    info: dict[str, Any] = field(default_factory=dict)
    overlaps: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # motions measured for sightings

    def __post_init__(self) -> None:
        names = pd.Index(self.frames.index, dtype="str", name="image")
        frames = self.frames.reindex(columns=[*NUMBERS, *TEXTS]).set_axis(names)
        frames = frames.astype(dict.fromkeys(NUMBERS, float) | dict.fromkeys(TEXTS, "str"))
        frames[TEXTS] = frames[TEXTS].mask(frames[TEXTS] == "")
        frames["lon"] = frames["lon"].where(frames["lon"].abs() <= 180, ((frames["lon"] + 180) % 360 - 180).round(8))
        parts = pd.DataFrame(map(split_frame, names.tolist()), names, ["video", "seconds"])
        seconds = parts["seconds"].astype(float)
        self.frames = frames.assign(video=parts["video"].astype("str").mask(seconds.isna()), seconds=seconds)
        if not len(self.sighting):
            self.sighting = np.zeros(len(self.scores), np.int32)
        if not len(self.motion):
            self.motion = np.broadcast_to(np.nan, (len(self.frames), 2, 3))

    def beside(self, name: str) -> Path:
        """The path of a file that belongs to this scan: `name` in a results folder, or found.`name` for found.json."""
        return self.source.with_name(name if self.source.name == DETECTIONS else f"{self.source.stem}.{name}")

    @cached_property
    def ranking(self) -> np.ndarray:
        """(n,) the rows, from the highest score down."""
        return np.argsort(-self.scores, kind="stable")

    @cached_property
    def ranks(self) -> np.ndarray:
        """(n,) each row's place in `ranking`, from 0."""
        ranks = np.empty(len(self.scores), np.int32)
        ranks[self.ranking] = np.arange(len(ranks), dtype=np.int32)
        return ranks

    @cached_property
    def order(self) -> np.ndarray:
        """(m,) each frame's place, from 0, when the frames are in natural order."""
        order = np.empty(len(self.frames), int)
        names = self.frames.index.tolist()
        order[sorted(range(len(names)), key=lambda row: frame_order(names[row]))] = np.arange(len(names))
        return order

    @property
    def looks(self) -> np.ndarray | None:
        """(n, d) float16 descriptions of the boxes, mapped from their file; None if the scan has none."""
        try:
            looks = np.load(self.beside(LOOKS), mmap_mode="r")
        except OSError, ValueError, EOFError:
            return None
        return looks if looks.ndim == 2 and len(looks) == len(self.scores) else None

    def table(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The COLUMNS of detections.csv for these rows; by default for all, from the highest score down."""
        rows = self.ranking if rows is None else np.asarray(rows, int)
        table = self.frames[WHERE].iloc[self.frame[rows]].reset_index()
        table[BOX] = self.boxes[rows].reshape(-1, 4).round(2)
        return table.assign(
            rank=self.ranks[rows] + 1,
            score=self.scores[rows],
            label=pd.array(self.classes, "str")[self.labels[rows]],
            sighting=pd.arrays.IntegerArray(self.sighting[rows], self.sighting[rows] == 0),
            id=rows + 1,
        )[COLUMNS]

    def size(self, frame: int) -> tuple[int, int]:
        """The width and height of the frame in this row of `frames`, from its file if the scan does not say."""
        width, height = self.frames["width"].iat[frame], self.frames["height"].iat[frame]
        if np.isnan(width + height):
            return image_size(self.path_of(self.frames.index[frame]))
        return int(width), int(height)

    def path_of(self, name: str) -> Path:
        """Where the frame or video of this name is."""
        if not self.images:
            raise InputError(f"{self.source}: it does not say where its frames are. Give --images")
        return self.images / self.check_name(name)

    def check_name(self, name: str) -> str:
        """The name, unless it leads out of the folder that it is read from or written to, as another's file may."""
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise InputError(f"{self.source}: {name} is not a path under the folder of images")
        return name

    def tables(self, rows: np.ndarray) -> Iterator[pd.DataFrame]:
        """The table of these rows in one or more parts, each small enough for any memory."""
        for start in range(0, max(len(rows), 1), PART):
            yield self.table(rows[start : start + PART])
