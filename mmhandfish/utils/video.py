"""Read any frame of a video by its presentation time, as a player shows it: upright, with square pixels.

Times are seconds from the first frame. A frame is always decoded from the keyframe before it, so its pixels do not
depend on what else is read.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, dropwhile, groupby
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.frame import PictureType
from platformdirs import user_cache_path

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, stamp
from mmhandfish.utils.progress import say

VERSION = 1  # of a stored index
FORMATS = "mov,matroska,mpegts,avi,mpeg,mxf,asf"  # not playlists, which would open other files and addresses
UNTIMED = ("avi", "asf")  # these store the order of decoding, which is not always that of display
TOLERANCE = 0.001  # s; names hold whole milliseconds
STORE_FROM = 5 * 10**6  # bytes; the index of a larger file is kept in the user's cache folder
SAY_FROM = 500 * 10**6  # bytes, which take some seconds to read
BLOCK = 2**16  # bytes
BLANK = bytes(64)  # never within the compressed pixels of H.264 or H.265, whose decoders may not notice it
RARE = 0.1  # share of frames; signs of damage that are more common are a varying frame rate, or padding
MISSING = 1.0  # s by which a video must fall short of its stated length to count as cut off


@dataclass(frozen=True)
class Video:
    """A video file's index. `open_video` makes one."""

    path: Path
    content: str  # changes with the file's content, not with its name or date
    ticks: np.ndarray  # (n,) int: the frames' presentation timestamps, ascending
    keys: np.ndarray  # (k, 2) int: each keyframe's presentation timestamp, ascending, and where to seek for it
    tick: float  # s
    width: int  # px, as shown
    height: int
    interlaced: bool
    created: str  # the container's recording time, in ISO 8601; empty if it has none
    damage: str  # what is missing from it, as far as is known without decoding; empty if nothing is

    def times(self) -> np.ndarray:
        """(n,) seconds: the presentation time of every frame, so frame number 0 is at 0."""
        return (self.ticks - self.ticks[0]) * self.tick

    def number(self, seconds: float) -> int:
        """The number, from 0, of the frame that is on show at `seconds`."""
        wanted = self.ticks[0] + (seconds + TOLERANCE) / self.tick
        last_lasts = self.ticks[-1] - self.ticks[-2:][0]
        if not self.ticks[0] <= wanted <= self.ticks[-1] + last_lasts + 2 * TOLERANCE / self.tick:
            raise InputError(f"{self.path}: no frame at {seconds:.3f} s; the last is at {self.times()[-1]:.3f} s")
        return int(np.searchsorted(self.ticks, int(wanted), side="right")) - 1

    def keyframe(self, seconds: float) -> int:
        """The number of the keyframe from which the frame at `seconds` is decoded."""
        return max(0, int(self.keys[:, 0].searchsorted(self.ticks[self.number(seconds)], side="right")) - 1)

    def sample(self, every: float) -> np.ndarray:
        """The times of the first frame in each stretch of `every` seconds."""
        times = self.times()[self.ticks >= self.keys[0, 0]]
        return times[np.unique((times + TOLERANCE) // every, return_index=True)[1]]

    def read(self, times: Iterable[float], size: tuple[int, int] | None = None) -> Iterator[np.ndarray | InputError]:
        """For each of the ascending `times`, its (height, width, 3) uint8 BGR picture, or why there is none.

        Pictures have this width and height, by default the video's own. Only what they depend on is decoded.
        """
        with _opened(self.path) as (container, stream):
            for key, group in groupby(times, self.keyframe):
                wanted = [int(self.ticks[self.number(seconds)]) for seconds in group]
                frames = self._frames_from(container, stream, key, wanted)
                frame = next(frames, None)
                for tick in wanted:
                    while frame is not None and (frame.pts or 0) < tick:
                        frame = next(frames, None)
                    if frame is None or frame.pts != tick:
                        yield InputError(f"{self.path}: the video is damaged here")
                    else:
                        yield _as_shown(frame, size or (self.width, self.height))

    def _frames_from(
        self, container: av.container.InputContainer, stream: av.VideoStream, key: int, wanted: list[int]
    ) -> Iterator[av.VideoFrame]:
        """Frames in display order, from the first of the `wanted` timestamps or before, up to any damage."""

        def decoded(start: int) -> Iterator[av.VideoFrame]:
            packets = self._packets_from(container, stream, start)
            if container.format.name not in UNTIMED:
                return _decode(stream, packets, None if self.interlaced else set(wanted))
            return map(
                _timed, _decode(stream, packets, None), self.ticks[self.ticks >= self.keys[start, 0]], strict=False
            )

        frames = decoded(key)
        first = next(frames, None)
        if first is not None and (first.pict_type == PictureType.I or not key):
            return chain([first], frames)
        return decoded(max(key - 2, 0))  # live encoders spread a keyframe over the frames that follow

    def _packets_from(
        self, container: av.container.InputContainer, stream: av.VideoStream, key: int
    ) -> Iterator[av.Packet]:
        """The packets from keyframe number `key` on. Containers without an index seek loosely, so a seek is checked."""
        shown_at = self.keys[key, 0]
        stream.codec_context.flush_buffers()
        for earlier in (key, max(key - 2, 0), 0):
            container.seek(int(self.keys[earlier, 1]), stream=stream)
            packets = dropwhile(
                lambda p: not p.is_keyframe or p.pts is None or p.pts < shown_at, container.demux(stream)
            )
            first = next(packets, None)
            if first is not None and first.pts == shown_at:
                yield from chain([first], packets)
                return


def open_video(path: str | Path) -> Video:
    """The index of a video. Making it reads the file once, without decoding; it is then kept."""
    try:
        return _video(Path(path), stamp(Path(path)), os.stat(path).st_ctime_ns)
    except OSError as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from None


@lru_cache(maxsize=64)
def _video(path: Path, file_stamp: tuple[int, int], changed: int) -> Video:
    """`changed` tells apart two files that had one path, size and date."""
    size, modified = file_stamp
    with path.open("rb") as file:
        blocks = hashlib.sha256(str(size).encode())
        for offset in np.linspace(0, max(0, size - BLOCK), 8, dtype=np.int64).tolist():
            file.seek(offset)
            blocks.update(file.read(BLOCK))
    content = blocks.hexdigest()[:16]
    stored = user_cache_path("mmhandfish") / "videos" / f"{content}.{modified}.{VERSION}.npz"
    if stored.exists():
        with np.load(stored) as arrays:
            return Video(path, content, **{name: a if a.ndim else a.item() for name, a in arrays.items()})
    if size >= SAY_FROM:
        say(f"Listing the frames of {path.name}, which is done once")
    index = _index(path)
    if size >= STORE_FROM:
        with suppress(OSError), atomic(stored) as temporary:  # a cluster's home folder may be read-only
            np.savez_compressed(temporary, **index)
    return Video(path, content, **index)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options={"format_whitelist": FORMATS}) as container,
        ):
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"{path}: not a readable video: it holds no pictures in a known codec")
            stream.codec_context.thread_count = 1  # callers work in parallel, and threads would delay errors
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from None


def _index(path: Path) -> dict[str, Any]:
    """The fields of a `Video` that are read from its packets."""
    with _opened(path) as (container, stream):
        packets = _Packets(container, stream)
        first = packets.first
        if first is None or not (packets.ticks and packets.keys):
            raise InputError(f"{path}: not a readable video: no frame of it can be decoded")
        shown, tick = np.unique(packets.ticks), float(stream.time_base)
        if first.interlaced_frame and (rate := stream.codec_context.framerate):  # each field may have a packet
            shown = shown[np.unique(((shown - shown[0]) * tick * float(rate) + 0.25) // 1, return_index=True)[1]]
        size = round(first.width * float(stream.sample_aspect_ratio or 1)), first.height
        width, height = size[::-1] if _turns(first) % 2 else size
        tags = stream.metadata | container.metadata
        return {
            "ticks": shown,
            "keys": np.array(packets.keys),
            "tick": tick,
            "width": width,
            "height": height,
            "interlaced": first.interlaced_frame,
            "created": tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", ""),
            "damage": _damage(container, stream, packets, shown),
        }


class _Packets:
    """What one pass over a stream's packets tells."""

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        self.first: av.VideoFrame | None = None
        self.ticks: list[int] = []
        self.keys: list[tuple[int, int]] = []  # as in `Video`
        self.blanked: list[int] = []  # the timestamps of packets with a run of zeros, as a bad sector leaves
        self.stop = ""  # why reading ended early
        try:
            for packet in container.demux(stream):
                if self.first is None:
                    with suppress(av.FFmpegError):
                        self.first = next(iter(packet.decode()), None)
                if packet.pts is None:
                    continue
                if packet.is_keyframe and self.keys and packet.pts <= self.keys[-1][0]:
                    self.stop = "its clock starts again, as in joined recordings; scan them apart"
                    break
                if packet.is_keyframe:
                    self.keys.append((packet.pts, packet.pts if packet.dts is None else packet.dts))
                if not packet.is_discard:
                    self.ticks.append(packet.pts)
                if stream.codec_context.name in ("h264", "hevc") and BLANK in bytes(packet):
                    self.blanked.append(packet.pts)
        except av.FFmpegError as error:
            self.stop = str(error.strerror)


def _damage(
    container: av.container.InputContainer, stream: av.VideoStream, packets: _Packets, shown: np.ndarray
) -> str:
    """What is missing from a video whose frames have the timestamps `shown`."""
    tick = float(stream.time_base)
    length, steps, stated = (shown[-1] - shown[0]) * tick, np.diff(shown), _stated_length(container, stream)
    if packets.stop or stated > length + MISSING + steps.max(initial=0) * tick:
        cause = packets.stop or f"the file is cut off, and should last {stated:.1f} s"
        return f"it can be read only up to {length:.1f} s: {cause}"
    # A container without a table of frames passes over damage in silence, which leaves a gap in a steady rate.
    gaps = shown[:-1][steps > 1.5 * np.median(steps)] if len(steps) and not stream.frames else []
    for signs in (gaps, packets.blanked):
        if 0 < len(signs) < RARE * len(shown):
            return (
                f"some frames are missing or damaged, first at {(min(signs) - shown[0]) * tick:.1f} s; the rest is read"
            )
    return ""


def _stated_length(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """Seconds, according to the header; 0 if it does not say."""
    if stream.duration:
        return stream.duration * float(stream.time_base)
    end = (container.duration or 0) / av.time_base  # of the sound, if that goes on longer
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):  # Matroska's
        end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    return end - (stream.start_time or 0) * float(stream.time_base)


def _decode(stream: av.VideoStream, packets: Iterator[av.Packet], wanted: set[int] | None) -> Iterator[av.VideoFrame]:
    """Frames in display order, up to the first damage: all, or at least those with the `wanted` timestamps."""
    with suppress(av.FFmpegError):
        for packet in packets if wanted is None else _needed(stream, packets, wanted):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    return
                yield frame


def _needed(stream: av.VideoStream, packets: Iterator[av.Packet], wanted: set[int]) -> Iterator[av.Packet | None]:
    """The packets up to the last that is `wanted`, and then None, which empties the decoder.

    Meanwhile the decoder is told to skip the other frames, unless some frame depends on them.
    """
    for packet in packets:
        stream.codec_context.skip_frame = "DEFAULT" if packet.pts in wanted or packet.pts is None else "NONREF"
        yield packet
        wanted = wanted - {packet.pts}
        if not wanted:
            yield None
            return


def _timed(frame: av.VideoFrame, tick: int) -> av.VideoFrame:
    frame.pts = int(tick)
    return frame


def _turns(frame: av.VideoFrame) -> int:
    """The quarter turns, anticlockwise, that set a frame upright."""
    return round(frame.rotation / 90) % 4


def _as_shown(frame: av.VideoFrame, size: tuple[int, int]) -> np.ndarray:
    width, height = size[::-1] if _turns(frame) % 2 else size
    if frame.interlaced_frame:  # Its fields are two moments, which would comb whatever moves, so one is dropped.
        field = frame.to_ndarray(format="bgr24", width=width, height=frame.height, interpolation="AREA", threads=1)[::2]
        picture = cv2.resize(
            field, (width, height), interpolation=cv2.INTER_AREA if height < len(field) else cv2.INTER_LINEAR
        )
    else:
        picture = frame.to_ndarray(format="bgr24", width=width, height=height, interpolation="BILINEAR", threads=1)
    return np.ascontiguousarray(np.rot90(picture, _turns(frame)))
