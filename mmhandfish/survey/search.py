"""Show a survey's frames to a detector, and put its answers in the journal."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from mmhandfish.detections import Detector
from mmhandfish.results.motion import Sketch, motion, sketch
from mmhandfish.survey.camera import read_metadata
from mmhandfish.survey.frames import Frames
from mmhandfish.survey.journal import Identity, Journal, frame_stamp
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import content_id, image_size, reason
from mmhandfish.utils.names import split_frame
from mmhandfish.utils.parallel import ahead

REFRESH_SECONDS = 1.0
CHANGED = "it changed while it was being scanned"


class _Loaded(NamedTuple):
    identity: Identity
    size: tuple[int, int]  # the frame's own width and height
    picture: np.ndarray  # as the detector sees it
    sketch: Sketch | None  # in a video


class Search:
    """One process's work. `unreadable` is called with a bad frame's name and the reason."""

    def __init__(
        self, detector: Detector, frames: Frames, journal: Journal, unreadable: Callable[[str, str], None]
    ) -> None:
        self.detector, self.frames, self.journal, self.unreadable = detector, frames, journal, unreadable
        self.last: _Loaded | None = None

    def run(self, stretches: Iterable[range], threads: int | None, advance: Callable[[int], None]) -> None:
        """Scan those of these frames that no process has finished. `advance` gets the count of newly finished ones."""
        refreshed, loaded = time.monotonic(), self._loaded(stretches, threads)
        for batch in batched(loaded, self.detector.batch, strict=False):
            self._detect([frame for frame in batch if frame])
            if time.monotonic() - refreshed > REFRESH_SECONDS:
                advance(self.journal.refresh())
                refreshed = time.monotonic()
        advance(self.journal.refresh())

    def _loaded(self, stretches: Iterable[range], threads: int | None) -> Iterator[_Loaded | None]:
        """Each frame that needs the detector, and None for one that turns out not to."""
        unfinished = ([index for index in stretch if index not in self.journal.done] for stretch in stretches)
        stills_only = not any(split_frame(name)[1] for name in self.frames.names)  # a stretch of video fills a batch
        spare = self.detector.batch - 1 if stills_only else 0
        for indices, outcomes in ahead(self._load, filter(None, unfinished), threads, spare):
            for index in indices:
                name = self.frames.names[index]
                outcome = outcomes if isinstance(outcomes, Exception) else outcomes[index]
                if isinstance(outcome, Exception):
                    self.unreadable(name, reason(outcome, self.frames.folder / name))
                elif isinstance(outcome, Identity):
                    self.journal.adopt(outcome)
                yield outcome if isinstance(outcome, _Loaded) else None

    def _load(self, indices: list[int]) -> dict[int, _Loaded | Identity | InputError]:
        """Each frame of a stretch, by index. One whose picture the journal has a result for is not decoded."""
        identities = {index: self._identify(index) for index in indices}
        zooms = {index: found.zoom for index, found in identities.items() if not self.journal.has_result(found)}
        outcomes: dict[int, _Loaded | Identity | InputError] = dict(identities)
        for index, picture in zip(zooms, self.frames.pictures(zooms, self.detector.view), strict=True):
            outcomes[index] = picture if isinstance(picture, InputError) else self._with(identities[index], picture)
        return outcomes

    def _with(self, identity: Identity, picture: np.ndarray) -> _Loaded:
        size, in_video = image_size(self.frames.folder / identity.name), split_frame(identity.name)[1] is not None
        if frame_stamp(self.frames.folder / identity.name) != identity.stamp:
            raise InputError(CHANGED)
        return _Loaded(identity, size, picture, sketch(picture, size) if in_video else None)

    def _identify(self, index: int) -> Identity:
        path = self.frames.folder / (name := self.frames.names[index])
        return Identity(name, frame_stamp(path), content_id(path), self.journal.zooms[index], read_metadata(path))

    def _detect(self, batch: list[_Loaded]) -> None:
        answers = self.detector.detect([frame.picture for frame in batch]) if batch else []
        for frame, found in zip(batch, answers, strict=True):
            if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
                raise InputError(f"{frame.identity.name}: the model gave a box or score that is not a number")
            moved = motion(self.last.sketch, frame.sketch) if self.last and self._follows(self.last, frame) else None
            self.journal.append(frame.identity, frame.size, found.rescaled(frame.picture, frame.size), moved)
            self.last = frame

    def _follows(self, one: _Loaded, other: _Loaded) -> bool:
        """Whether `other` is the next of the frames in the same video."""
        first, second = one.identity.name, other.identity.name
        is_next = self.journal.indices[first] + 1 == self.journal.indices[second]
        return is_next and split_frame(first)[0] == split_frame(second)[0]
