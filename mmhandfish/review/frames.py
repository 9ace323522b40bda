"""The frames of a review, and which stored picture each of them is."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import content_id, image_size

Picture = tuple[str, str]  # a name and a content id, as decisions are stored under


class FrameIndex:
    """Frames by name and by number. A decision follows its picture to another name, and never to another picture.

    Args:
        table: Indexed by name, in the order in which to show them. `width`, `height` and `content` are what a scan or
            a file has recorded; where they are NaN, the frame itself is asked.
    """

    def __init__(self, images: Path | None, table: pd.DataFrame) -> None:
        self.images, self.table = images, table
        self.names: list[str] = table.index.tolist()
        self._sizes = table.reindex(columns=["width", "height"]).to_numpy(float, copy=True)
        self._positions = table.reindex(columns=["lat", "lon"]).to_numpy(float)
        self._recorded: Sequence[str] = table.reindex(columns=["content"])["content"].astype(object).fillna("").tolist()
        self._contents: dict[str, str] = {}
        self._frame_of: dict[Picture, str | None] = {}
        self._picture_of: dict[str, Picture] = {}

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        """Each frame's place in `names`."""
        return {name: number for number, name in enumerate(self.names)}

    def number(self, image: str) -> int:
        if image not in self.numbers:
            raise InputError(f"no frame {image}")
        return self.numbers[image]

    def name(self, number: int) -> str:
        if number not in range(len(self.names)):
            raise InputError(f"no frame {number}")
        return self.names[number]

    def path(self, image: str) -> Path:
        """What `read_image` takes. A name never leads out of the folder, whatever an annotation file says."""
        if self.images is None:
            raise InputError(f"{image}: the folder of images is not known; give it with --images")
        if Path(image).anchor or ".." in Path(image).parts or "\0" in image:
            raise InputError(f"{image}: not a path under {self.images}")
        return self.images / image

    def size(self, image: str) -> tuple[int, int]:
        """Width and height."""
        size = self._sizes[self.number(image)]
        if not (size > 0).all():
            size[:] = image_size(self.path(image))
        return int(size[0]), int(size[1])

    def position(self, image: str) -> list[float] | None:
        """Latitude and longitude, if they are known."""
        position = self._positions[self.number(image)]
        return position.tolist() if np.isfinite(position).all() else None

    def recorded(self, image: str) -> str:
        """The content id of the picture that was scanned or marked; "" if none was recorded."""
        return self._recorded[self.number(image)]

    def content(self, image: str) -> str:
        """The frame's content id; "" if none was recorded and the frame cannot be read."""
        if image not in self._contents:
            try:
                self._contents[image] = self.recorded(image) or content_id(self.path(image))
            except InputError, OSError:
                return ""
        return self._contents[image]

    def matches(self, image: str) -> bool:
        """Whether the file that now has this name is the picture that the review is about."""
        try:
            return self.content(image) == content_id(self.path(image))
        except InputError:
            return False

    def check(self, image: str) -> None:
        """Refuse a file that has only the name of the picture that the review is about."""
        if self.content(image) != content_id(self.path(image)):
            raise InputError(
                f"{self.path(image)}: not the picture that was scanned or marked under this name. "
                "Give the folder of that one with --images"
            )

    def picture(self, image: str) -> Picture:
        """What the frame's decisions are stored under."""
        if image not in self._picture_of:
            self.bind([(image, self.content(image))])
        return self._picture_of[image]

    def frame_of(self, picture: Picture) -> str | None:
        """The frame that shows a picture which was given to `bind`; None if none does."""
        return self._frame_of[picture]

    def bind(self, pictures: Iterable[Picture]) -> None:
        """Find the frames of stored pictures: those that kept their names first, since a survey may hold copies."""
        moved = []
        for picture in dict.fromkeys(pictures):
            name, content = picture
            if picture in self._frame_of:
                continue
            if name in self.numbers and (not content or self.content(name) in (content, "")):
                self._bind(picture, name)
            else:
                moved.append(picture)
        for picture in moved:
            copies = (name for name in self._by_content.get(picture[1], ()) if name not in self._picture_of)
            self._bind(picture, next(copies, None))

    def _bind(self, picture: Picture, name: str | None) -> None:
        self._frame_of[picture] = name
        if name is not None:
            self._picture_of.setdefault(name, picture)

    @cached_property
    def _by_content(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, content in zip(self.names, self._recorded, strict=True):
            if content:
                names.setdefault(content, []).append(name)
        return names
