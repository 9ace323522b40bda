"""Which frames a scan takes, and how they are read: stills one by one, and video in stretches."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.detections.view import FrameView
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import SUFFIXES, find_frames, frames_of, image_size, read_image
from mmhandfish.utils.names import VIDEO_SUFFIXES, as_name, locate, split_frame
from mmhandfish.utils.video import open_video

SHORTEST, LONGEST = 4, 24  # frames of a stretch of video, all of which are in memory at once

Chosen = str | Path | Annotations | Sequence[str] | None  # an annotation file, its contents, or names


@dataclass
class Frames:
    """The frames to scan."""

    folder: Path
    names: list[str]  # in `frame_order`
    left_out: dict[str, str]  # name: why it cannot be scanned, or not all of it
    listed: Annotations | None = None  # the annotations that chose them

    @classmethod
    def find(cls, images: Path, chosen: Chosen, every: float) -> Frames:
        """All the frames of `images`, a folder or one file, or those `chosen`. Videos are sampled `every` s."""
        folder = images.parent if images.is_file() else images
        if isinstance(chosen, str | Path):
            chosen = load_annotations(Path(chosen), folder)
        if isinstance(chosen, Annotations):
            if chosen.frames.empty:
                raise InputError(f"{chosen.source}: none of its frames is under {images}")
            frames = cls(folder, *frames_of(folder, list(chosen.frames.index), every), chosen)
            frames.left_out |= dict.fromkeys(chosen.missing, "not found, or not a readable image")
        elif chosen is not None:
            frames = cls(folder, *frames_of(folder, list(set(chosen)), every))
        elif images.is_file():
            frames = cls(folder, *frames_of(folder, [as_name(images.name)], every))
        else:
            frames = cls(folder, *find_frames(folder, every))
        if not frames.names:
            causes = "".join(f". {name}: {why}" for name, why in frames.left_out.items())
            kinds = ", ".join(SUFFIXES + VIDEO_SUFFIXES)
            raise InputError(f"{images}: no images or videos to scan{causes or f' ({kinds})'}")
        return frames

    def dives(self) -> dict[str, list[int]]:
        """The indices of the frames of each video, and of the stills of each folder, by its name."""
        dives: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            file, seconds = split_frame(name)
            dive = (posixpath.dirname(file) or ".") if seconds is None else file
            dives.setdefault(dive, []).append(index)
        return dives

    def stretches(self) -> list[range]:
        """The indices of all frames, in pieces that are read at once. A video is cut at keyframes where it can be."""
        starts: list[int] = []
        last_key = None
        for index, name in enumerate(self.names):
            key = _keyframe(self.folder / name) if "#t=" in name else None
            follows = key and last_key and key[0] == last_key[0]
            if not follows or index - starts[-1] >= (LONGEST if key == last_key else SHORTEST):
                starts.append(index)
            last_key = key
        return [range(*ends) for ends in pairwise([*starts, len(self.names)])]

    def pictures(self, zooms: Mapping[int, float], view: FrameView) -> Iterator[np.ndarray | InputError]:
        """For each index in `zooms`, ascending and within one dive, the frame's picture or why there is none."""
        paths = [self.folder / self.names[index] for index in zooms]
        in_video = _video_frames(paths)
        for path, zoom in zip(paths, zooms.values(), strict=True):
            try:
                size = view.size(*image_size(path), zoom=zoom)
                image = read_image(path, at_least=size) if locate(path)[1] is None else next(in_video)
            except InputError as error:
                yield error
            else:
                yield image if isinstance(image, InputError) else view.show(image, size)


def _video_frames(paths: list[Path]) -> Iterator[np.ndarray | InputError]:
    """These frames of one video, decoded in one pass. If that fails, so do all that remain."""
    try:
        yield from open_video(locate(paths[0])[0]).read(locate(path)[1] or 0 for path in paths)
    except InputError as error:
        yield from repeat(error)


def _keyframe(path: Path) -> tuple[Path, int] | None:
    """The video of the frame at `path` and the number of the keyframe before it, if it has both."""
    file, seconds = locate(path)
    try:
        return None if seconds is None else (file, open_video(file).keyframe(seconds))
    except InputError:
        return None
