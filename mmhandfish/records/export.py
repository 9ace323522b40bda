"""What every format of records is made from."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.results.findings import Findings, counted
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import encode
from mmhandfish.utils.images import content_id, frame_exists, read_image
from mmhandfish.utils.names import split_frame
from mmhandfish.utils.progress import say

Writer = Callable[[Path], object]  # writes one file at the path that it is given
Files = dict[str, Writer]  # by POSIX path under the output folder


@dataclass(frozen=True)
class Options:
    """The choices of `mmhandfish records`.

    Attributes:
        taxa: The table of scientific names. By default it is taxa.csv beside the scan, which is made when missing.
        exact_positions: Do not generalise the archive and the map.
        grid: The degrees to which the archive's positions are rounded.
        date: The day, as 2024-03-01, of frames that have no time.
        title, creator, licence: For the archive's metadata. The licences are cc0, cc-by and cc-by-nc.
        model, device: The Segment Anything model that gives a box to each bare point, as for `convert`.
    """

    taxa: Path | str | None = None
    exact_positions: bool = False
    grid: float = 0.1
    date: str | None = None
    title: str | None = None
    creator: str | None = None
    licence: str | None = None
    model: str | None = None
    device: str | None = None


class NotPossible(InputError):
    """The survey or its review lacks what one format needs."""


@dataclass
class Export:
    """One export's findings and options, with the work that its formats share."""

    findings: Findings
    options: Options = field(default_factory=Options)

    @cached_property
    def boxed(self) -> pd.DataFrame:
        """`findings.animals`, with the box of Segment Anything's outline for each bare point."""
        animals, scan = self.findings.animals.copy(), self.findings.scan
        clicks = animals.loc[animals["x1"].isna(), ["image", "label", "x", "y"]]
        if clicks.empty:
            return animals
        from mmhandfish.labelling import SAMPointToBox  # which imports MMEngine

        for name in clicks["image"].unique():
            self._reviewed_picture(name)
        say(f"Outlining {counted(len(clicks), 'clicked animal')}")
        frames = self.frames.loc[clicks["image"].unique(), ["width", "height"]].reset_index()
        points = Annotations.from_rows(clicks.assign(point_id=clicks.index), frames, images=scan.images)
        chosen = {name: value for name in ("model", "device") if (value := getattr(self.options, name))}
        for annotation in SAMPointToBox(**chosen).outline(points)["annotations"]:
            x, y, width, height = annotation["bbox"]
            animals.loc[int(annotation["point_id"]), BOX] = np.round([x, y, x + width, y + height], 2)
        if animals["x1"].isna().any():
            raise InputError(f"{animals.loc[animals['x1'].isna(), 'image'].iloc[0]}: its click could not be outlined")
        return animals

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The frames that hold an animal or are finished, with their sizes and the name of their copy in `file`."""
        scan, frames = self.findings.scan, self.findings.frames
        wanted = frames["finished"] | (frames["confirmed"] > 0)
        frames = frames[wanted].copy()
        for name in frames.index:
            scan.check_name(name)
        frames[["width", "height"]] = np.reshape([scan.size(int(row)) for row in np.flatnonzero(wanted)], (-1, 2))
        return frames.assign(file=_file_names(frames.index.tolist()))

    @cached_property
    def pictures(self) -> Files:
        """A copy of each of `frames`, by its `file`. It holds the pixels as scanned, and no EXIF block or position."""
        return {file: partial(self._copy, name) for name, file in self.frames["file"].items()}

    def read(self, name: str) -> np.ndarray:
        """A frame's BGR pixels."""
        return read_image(self._reviewed_picture(name))

    def _reviewed_picture(self, name: str) -> Path:
        """A frame's path, if the picture that was reviewed is still there."""
        path, content = self.findings.scan.path_of(name), self.frames.at[name, "content"]
        if not frame_exists(path):
            raise InputError(f"{path}: not found. If the frames have moved, give their folder with --images")
        if pd.notna(content) and content_id(path) != content:
            raise InputError(f"{path}: this is another picture than the one that was scanned. Give --images")
        return path

    def require_frames(self) -> None:
        if self.frames.empty:
            raise NotPossible("no animal is confirmed, and no frame was searched in full")

    def _copy(self, name: str, path: Path) -> None:
        write_picture(path, self.read(name))


def write_picture(path: Path, picture: np.ndarray) -> None:
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


def text(content: str) -> Writer:
    """The writer of a file with this content."""
    return lambda path: path.write_bytes(encode(content))


def _file_names(names: list[str]) -> list[str]:
    """A JPEG or PNG file for each frame: its own name if that will do. No two differ in the ending alone."""
    stems = Counter(PurePosixPath(name).with_suffix("") for name in names)
    files = []
    for name in names:
        (video, seconds), path = split_frame(name), PurePosixPath(name)
        if seconds is not None:
            files.append(f"{video}_{seconds:.3f}.jpg")
        elif path.suffix.lower() in (".jpg", ".jpeg", ".png") and stems[path.with_suffix("")] == 1:
            files.append(name)
        else:
            files.append(f"{name}.png")
    return files
