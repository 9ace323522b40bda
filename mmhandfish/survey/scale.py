"""Choose how much to enlarge each dive's frames, so that animals have the size that they had in training."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmhandfish.detections import Detector
from mmhandfish.detections.view import STEPS
from mmhandfish.survey.frames import Frames
from mmhandfish.survey.ruler import Ruler, piece_of
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json
from mmhandfish.utils.images import content_id, image_size
from mmhandfish.utils.progress import progress, say

SAMPLE = 24  # frames of a dive that are measured
PIECE = 448  # px of each that are kept
LIMITS = 1 / 8, 8  # of a stated scale
LEAST = -1  # octaves; open water reads as very near, and shrinking it would lose its small animals
DOUBT, FRAME_DOUBT = 0.4, 0.6  # octaves by which the ruler errs on a whole dive, and on one frame
UNDERSTATED = 0.15  # octaves by which the ruler falls short of a real difference

Stated = float | Mapping[str, float] | None  # for the whole survey, or by folder or video


class Scales:
    """Each frame's zoom: as the user `stated`, or else by its altitude, or else as a sample of its dive measures.

    Measurements are kept in `folder`, so that a resumed scan and every process use the same.

    Attributes:
        zooms: One for each of the frames.
        chosen: For each dive, what was chosen and why.
    """

    def __init__(
        self, detector: Detector, frames: Frames, altitudes: np.ndarray, stated: Stated, folder: Path, start: float = 0
    ) -> None:
        """`start` is the share of the dives after which this process begins, so that each measures others."""
        self.detector, self.frames, self.altitudes, self.folder = detector, frames, altitudes, folder
        self.stored = [read_json(path) for path in sorted(folder.glob("[!.]*.json"))]
        self.zooms, dives = [1.0] * len(frames.names), frames.dives()
        self.chosen, given = dict.fromkeys(dives, ""), _stated_by_dive(stated, list(dives))
        with progress("Choosing the scale", len(dives)) as advance:
            for dive in np.roll(list(dives), -int(start * len(dives))).tolist():
                self.chosen[dive] = self._choose(dive, dives[dive], given.get(dive))
                advance()

    def report(self) -> None:
        """Say what was chosen, in one line for all the dives that had the same."""
        by_choice: dict[str, list[str]] = {}
        for dive, choice in self.chosen.items():
            by_choice.setdefault(choice, []).append(dive)
        for choice, dives in by_choice.items():
            which = ", ".join(dives[:5]) + (f" and {len(dives) - 5} more" if len(dives) > 5 else "")
            say(f"Scale: {choice}" if len(by_choice) == 1 else f"Scale of {which}: {choice}")

    def _choose(self, dive: str, indices: list[int], stated: float | None) -> str:
        """Set the zooms of a dive's frames, and return how."""
        if stated:
            for index in indices:
                self.zooms[index] = stated
            return f"×{stated:g}, as stated"
        view, with_altitude = self.detector.view, [index for index in indices if self.altitudes[index] > 0]
        rest = [index for index in indices if not (view.altitude and self.altitudes[index] > 0)]
        if with_altitude and not view.altitude and self.detector.samples:  # altitudes still tell frames from each other
            view = replace(
                view, altitude=2 ** (round(STEPS * np.log2(np.median(self.altitudes[with_altitude]))) / STEPS)
            )
        for index in with_altitude:
            self.zooms[index] = view.zoom(self.altitudes[index])
        if not rest:
            return "by each frame's altitude"
        octaves, count = self._measured(dive, rest)
        if octaves is None:
            choice = "×1, as it could not be measured"
            with suppress(InputError):
                if remark := self.detector.remark(*image_size(self.frames.folder / self.frames.names[rest[0]])):
                    choice += f". Note that {remark} If that is wrong, give --scale"
        else:
            zoom = zoom_for(octaves, count)
            for index in rest:
                self.zooms[index] *= zoom
            looks = "like the training frames'" if zoom == 1 else "farther off" if zoom > 1 else "nearer"
            choice = f"×{zoom:.2g}, as the seafloor in a sample looks {looks}"
        return f"by each frame's altitude, and {choice}" if with_altitude and view.altitude else choice

    def _measured(self, dive: str, indices: list[int]) -> tuple[float | None, int]:
        """The ruler's reading of these frames at their present zooms, and the number of frames that it is from."""
        if not self.detector.samples:
            return None, 0
        count = min(SAMPLE, len(indices))
        sample = [indices[(2 * n + 1) * len(indices) // (2 * count)] for n in range(count)]
        marks = self._marks(sample)
        path = self.folder / f"{fingerprint(sorted(marks.values()))}.json"  # by content, so a renamed dive finds it
        if not path.exists():
            before = self._stored_before(dive, indices, count)
            write_json(path, before or {"dive": dive, "sample": marks, **self._measure(sample)})
        stored = read_json(path)
        return stored["octaves"], stored["frames"]

    def _stored_before(self, dive: str, indices: list[int], count: int) -> dict[str, Any] | None:
        """A measurement from before frames were added or removed, if half of a sample of `count` is unchanged."""
        for stored in self.stored:
            if stored["dive"] == dive:
                marks = self._marks([index for index in indices if self.frames.names[index] in stored["sample"]])
                if 2 * len(marks.items() & stored["sample"].items()) >= count:
                    return stored
        return None

    def _marks(self, indices: list[int]) -> dict[str, str]:
        """For the name of each frame that can be read, its content and zoom."""
        marks = {}
        for index in indices:
            with suppress(InputError):
                name = self.frames.names[index]
                marks[name] = f"{content_id(self.frames.folder / name)} {self.zooms[index]}"
        return marks

    def _measure(self, sample: list[int]) -> dict[str, Any]:
        if not self._ruler:
            return {"octaves": None, "frames": 0}
        random = np.random.default_rng(0)
        pictures = self.frames.pictures({index: self.zooms[index] for index in sample}, self.detector.view)
        pieces = [piece_of(picture, PIECE, random).copy() for picture in pictures if isinstance(picture, np.ndarray)]
        return {"octaves": self._ruler.measure(pieces) if pieces else None, "frames": len(pieces)}

    @cached_property
    def _ruler(self) -> Ruler | None:
        return Ruler.of(self.detector)


def zoom_for(octaves: float, frames: int) -> float:
    """The zoom, in half octaves, for a ruler's reading on so many frames. It is 1 while the reading is in doubt."""
    if abs(octaves) <= DOUBT + FRAME_DOUBT / math.sqrt(frames):
        return 1.0
    return 2 ** (round(2 * max(LEAST, octaves + math.copysign(UNDERSTATED, octaves))) / 2)


def _stated_by_dive(stated: Stated, dives: list[str]) -> dict[str, float]:
    """What is stated for a folder holds for all in it, except where more is stated."""
    if stated is None:
        return {}
    rules = stated if isinstance(stated, Mapping) else {".": stated}
    by_dive: dict[str, float] = {}
    for place, zoom in sorted(rules.items(), key=lambda rule: len(Path(rule[0]).parts)):
        if not LIMITS[0] <= zoom <= LIMITS[1]:
            raise InputError(f"--scale {zoom:g}: give a factor from {LIMITS[0]} to {LIMITS[1]}")
        within = [dive for dive in dives if Path(dive).is_relative_to(place)]
        if not within:
            raise InputError(f"--scale {place}={zoom:g}: the survey has no such folder or video; one is {dives[0]}")
        by_dive |= dict.fromkeys(within, float(zoom))
    return by_dive
