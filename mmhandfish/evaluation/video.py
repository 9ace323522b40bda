"""Bring a video's annotations and its detections to the same times.

Annotated tracks are interpolated to the times that the scan sampled. An animal that lies between two samples, such as
a single mark, is scored at its own time, to which the detections of the nearer sample are moved.
"""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.annotations.matching import match_images
from mmhandfish.results.scan import Scan
from mmhandfish.utils.names import frame_name, split_frame

PLACE = ["x", "y", *BOX]
SAME_TIME = 0.002  # seconds; names are rounded to 0.001


def at_shared_times(truth: Annotations, scan: Scan) -> tuple[Annotations, Scan]:
    """Both, with the same frames in each video that they share. Stills stay as they are."""
    parts = pd.DataFrame(map(split_frame, truth.frames.index), truth.frames.index, ["video", "seconds"]).dropna()
    samples = scan.frames.groupby("video").indices
    if parts.empty or not samples:
        return truth, scan
    videos = parts["video"].unique()
    references = pd.DataFrame({"row": range(1, len(videos) + 1), "image": videos, "url": "", "deployment": ""})
    scanned_as = dict(zip(videos, match_images(references, list(samples), truth.source), strict=True))
    parts = parts[parts["video"].map(scanned_as).notna()]

    rows, frames = [truth.rows[~truth.rows["image"].isin(parts.index)]], [truth.frames.drop(parts.index)]
    in_frame = defaultdict(lambda: np.empty(0, int), pd.Series(scan.frame).groupby(scan.frame).indices)
    stills = np.flatnonzero(scan.frames["video"].isna())
    found = {scan.frames.index[row]: (in_frame[row], scan.boxes[in_frame[row]]) for row in stills}
    for video, marked in parts.groupby("video"):
        sampler = _Sampler(scan, samples[scanned_as[video]], in_frame)
        own = truth.rows.join(marked["seconds"], on="image", how="inner").sort_values("seconds", kind="stable")
        times, animals = _annotations_at(own, np.unique(marked["seconds"].to_numpy(float)), sampler.times)
        names = [frame_name(video, time) for time in times]
        rows.append(animals.assign(image=np.array(names)[np.searchsorted(times, animals.pop("seconds"))]))
        frames.append(truth.frames.loc[marked.index[[0] * len(names)]].set_axis(names))
        found |= {name: sampler.at(time) for name, time in zip(names, times, strict=True) if sampler.covers(time)}
    if not found:
        return truth, scan

    picked, boxes = (np.concatenate(column) for column in zip(*found.values(), strict=True))
    frame = np.repeat(range(len(found)), [len(numbers) for numbers, _ in found.values()])
    moved = Scan(
        scan.source,
        scan.classes,
        pd.DataFrame(index=list(found)),
        frame,
        boxes,
        scan.scores[picked],
        scan.labels[picked],
        failed=scan.failed,
    )
    return replace(truth, rows=pd.concat(rows, ignore_index=True), frames=pd.concat(frames)), moved


def _annotations_at(rows: pd.DataFrame, marked: np.ndarray, sampled: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """The times at which to score one video, and its annotations at those times.

    Args:
        rows: Its annotations, in order of their column `seconds`.
        marked, sampled: The rising times of its annotated frames and of its scanned ones.
    """
    names = [str((extra or {}).get("sighting", f"row {number}")) for number, extra in enumerate(rows["extra"])]
    tracks = rows.groupby([np.array(names, str), "label"]).indices.values()
    if len(tracks) == len(rows):
        return marked, rows

    seconds, places = rows["seconds"].to_numpy(float), rows[PLACE].to_numpy(float)

    def during(times: np.ndarray, start: float, end: float) -> np.ndarray:
        return times[np.searchsorted(times, start - SAME_TIME) : np.searchsorted(times, end + SAME_TIME)]

    unsampled = [
        seconds[track[len(track) // 2]] for track in tracks if not during(sampled, *seconds[track[[0, -1]]]).size
    ]
    times = np.union1d(during(sampled, marked[0], marked[-1]), unsampled)
    firsts, values = [], []
    for track in tracks:
        at = during(times, *seconds[track[[0, -1]]])
        firsts += [track[0]] * len(at)
        values.append(np.column_stack([at, *(np.interp(at, seconds[track], column) for column in places[track].T)]))
    return times, rows.iloc[firsts].assign(**dict(zip(["seconds", *PLACE], np.vstack(values).T, strict=True)))


class _Sampler:
    """The detections in one video, at any time."""

    def __init__(self, scan: Scan, frames: np.ndarray, in_frame: dict[int, np.ndarray]) -> None:
        seconds = scan.frames["seconds"].to_numpy()
        self.scan, self.frames = scan, frames[np.argsort(seconds[frames])]
        self.times = seconds[self.frames]
        self.detections = [in_frame[frame] for frame in self.frames]
        self.reach = SAME_TIME + (np.median(np.diff(self.times)) if len(frames) > 1 else 0)

    def covers(self, time: float) -> bool:
        """Whether a sample lies within one usual step of `time`."""
        return bool(abs(self.times[self._neighbours(time)[0]] - time) <= self.reach)

    def at(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The nearest sample's detections, as rows of the scan, and their (n, 4) boxes at `time`.

        A box moves along its track if the second nearest sample has that, else with the camera if its motion is known.
        """
        near, far = self._neighbours(time)
        ours, theirs = self.detections[near], self.detections[far]
        boxes = self.scan.boxes[ours]
        if near == far:
            return ours, boxes
        motion = self.scan.motion[self.frames[max(near, far)]]
        motion = motion if far > near else cv2.invertAffineTransform(np.array(motion))
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        there = boxes + np.tile(np.nan_to_num(centres @ motion[:, :2].T + motion[:, 2] - centres), 2)
        tracks, other_tracks = self.scan.sighting[ours], self.scan.sighting[theirs]
        here, followed = np.nonzero((tracks[:, None] == other_tracks) & (other_tracks > 0))
        there[here] = self.scan.boxes[theirs[followed]]
        return ours, boxes + (there - boxes) * (time - self.times[near]) / (self.times[far] - self.times[near])

    def _neighbours(self, time: float) -> tuple[int, int]:
        """The nearest sample, and the one on the other side of `time` or, at an end, the next one."""
        after = min(max(int(np.searchsorted(self.times, time)), 1), len(self.times) - 1)
        near, far = sorted([max(after - 1, 0), after], key=lambda sample: abs(self.times[sample] - time))
        return near, far
