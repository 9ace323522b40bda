"""The one way to find, measure, identify, read and write a frame: a still, or `clip.mp4#t=12.480` in a video.

Coordinates everywhere refer to a still's pixels as the file stores them: EXIF orientation is never applied.
"""

import hashlib
import math
import os
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, check_size, fingerprint
from mmhandfish.utils.listing import Listing, find_files
from mmhandfish.utils.names import VIDEO_SUFFIXES, frame_name, frame_order, is_video, locate
from mmhandfish.utils.progress import say
from mmhandfish.utils.sensor import PATTERNS, bits_used, in_colour, to_8_bits
from mmhandfish.utils.video import open_video

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
EVERY = 0.5  # s between the frames taken from a video, by default
MAX_PIXELS = 80_000_000
MAX_BYTES = 10**9
REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
TIFF_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # orientation: the flip that, before any transposing, undoes it
BLOCK = 2**15  # bytes
DAMAGED = "the image is truncated or damaged"
DEPTH_SAMPLE = 9  # stills that tell their folder's bit depth


def find_frames(folder: Path, every: float = EVERY) -> Listing:
    """The names of the stills below `folder`, and of a frame `every` so many seconds of each video, in order."""
    files, left_out = find_files(folder, SUFFIXES + VIDEO_SUFFIXES)
    names, damaged = frames_of(folder, files, every)
    return Listing(names, left_out | damaged)


def frames_of(folder: Path, files: list[str], every: float = EVERY) -> Listing:
    """The frames of `files` under `folder`: each video gives way to a frame of it `every` so many seconds."""
    if not 0 < every < math.inf:
        raise InputError(f"--every {every}: give a number of seconds above 0")
    names, left_out = [], {}
    for file in sorted(files, key=frame_order):
        if not is_video(file):
            names.append(file)
            continue
        try:
            video = open_video(locate(folder / file)[0])
        except InputError as error:
            left_out[file] = reason(error, folder / file)
            continue
        names += [frame_name(file, seconds) for seconds in video.sample(every)]
        if video.damage:
            left_out[file] = video.damage
    return Listing(names, left_out)


def list_frames(folder: str | Path, every: float = EVERY) -> list[str]:
    """The names that `find_frames` gives. What it leaves out is named on standard error."""
    return _named(find_frames(Path(folder), every))


def list_images(folder: str | Path, videos: bool = False) -> list[str]:
    """Sorted POSIX paths, relative to `folder`, of the stills below it and, if asked for, of the video files.

    Whatever else may hold frames is named on standard error.
    """
    files, left_out = find_files(Path(folder), SUFFIXES + VIDEO_SUFFIXES)
    if not videos:
        left_out |= dict.fromkeys(filter(is_video, files), "it is a video, and this command takes stills")
    return _named(Listing([file for file in files if videos or not is_video(file)], left_out))


def _named(listing: Listing) -> list[str]:
    for name, why in listing.left_out.items():
        say(f"Left out {name}: {why}")
    return listing.names


def reason(error: Exception, path: Path) -> str:
    """What `error` says of the frame at `path`, without the path."""
    message = getattr(error, "strerror", None) or str(error)
    file = locate(path)[0]
    return message.removeprefix(f"{file}: ").replace(str(file), file.name)


def frame_exists(path: str | Path) -> bool:
    """Whether there is a still at `path`, or a video that has a frame at its time."""
    file, seconds = locate(path)
    if seconds is None:
        return file.is_file()
    with suppress(InputError):
        open_video(file).number(seconds)
        return True
    return False


def content_id(path: str | Path) -> str:
    """16 hex digits that stay the same when a picture is moved, renamed or copied, and differ for another picture.

    A JPEG also keeps its id when its metadata is edited, as by geotagging.
    """
    file, seconds = locate(path)
    if seconds is not None:
        video = open_video(file)
        return fingerprint([video.content, video.number(seconds)])
    try:
        with file.open("rb") as stream:
            return hashlib.sha256(_telling_bytes(stream)).hexdigest()[:16]
    except OSError as error:
        raise InputError(f"{file}: not a readable image: {error.strerror}") from None


def _telling_bytes(stream: BinaryIO) -> bytes:
    """The length and both ends of compressed pixels, which any change shifts; or else the whole file."""
    magic = stream.read(2)
    if magic == b"\xff\xd8":
        while (segment := stream.read(4)) >= b"\xff\xe0":  # metadata comes first, and its markers are the highest
            stream.seek(max(int.from_bytes(segment[2:]) - 2, 0), os.SEEK_CUR)
    elif magic != b"\x89P":
        return stream.read(MAX_BYTES)
    start, head = stream.tell(), stream.read(BLOCK)
    end = stream.seek(0, os.SEEK_END)
    stream.seek(max(start, end - BLOCK))
    return b"%d" % (end - start) + head + stream.read()


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height of a frame, or of a video's frames, without decoding."""
    file = locate(path)[0]
    source = open_video(file) if is_video(file) else _header(file)
    return source.width, source.height


class _Header(NamedTuple):
    width: int  # as stored
    height: int
    orientation: int  # that decoders apply whatever they are told: a TIFF's
    colour_jpeg: bool
    deep_planes: bool  # a TIFF with a plane of 16 bits for each colour, which OpenCV garbles


def _header(path: Path) -> _Header:
    try:
        with Image.open(path) as image:
            tags = getattr(image, "tag_v2", {})
            width, height = tags.get(Base.ImageWidth, image.width), tags.get(Base.ImageLength, image.height)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image: {getattr(error, 'strerror', None) or error}") from None
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}×{height} px is over the limit of {MAX_PIXELS // 10**6} megapixels")
    colour_jpeg = image.format in ("JPEG", "MPO") and image.mode != "L"
    deep_planes = tags.get(Base.PlanarConfiguration) == 2 and tags.get(Base.BitsPerSample, ())[:2] == (16, 16)
    return _Header(width, height, tags.get(Base.Orientation, 1), colour_jpeg, deep_planes)


def read_image(path: str | Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """(height, width, 3) uint8 in BGR order, from colour, grey or a Bayer mosaic, in 8 to 16 bits. Alpha is dropped.

    Given the width and height that are needed `at_least`, a JPEG or a video's frame may come smaller than it is.
    """
    file, seconds = locate(path)
    if seconds is None:
        return _read_still(file, at_least)
    video = open_video(file)
    [picture] = video.read([seconds], at_least if at_least and at_least[0] < video.width else None)
    if isinstance(picture, InputError):
        raise picture
    return picture


def _read_still(path: Path, at_least: tuple[int, int] | None) -> np.ndarray:
    image = _stored_values(path, at_least)
    if image.dtype == np.uint16:
        image = to_8_bits(image, max(bits_used(image), _usual_bits(path.parent, path.parent.stat().st_mtime_ns)))
    elif image.dtype != np.uint8:
        raise InputError(f"{path}: its pixels are {image.dtype}; save it with 8 or 16 bits")
    colour = in_colour(image)
    if colour is None:
        raise InputError(f"{path}: it is a raw Bayer mosaic. State its pattern with --bayer: {', '.join(PATTERNS)}")
    return colour


def _stored_values(path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """(height, width), or (height, width, 3) BGR, in the file's own type."""
    header = _header(path)
    data = np.fromfile(check_size(path, limit=MAX_BYTES), np.uint8)
    if header.deep_planes:
        return _decode_planes(path, data)
    spare = min(header.width / at_least[0], header.height / at_least[1]) if at_least and header.colour_jpeg else 1
    mode = next((mode for factor, mode in REDUCED.items() if spare >= factor), AS_STORED)
    image = cv2.imdecode(data, mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise InputError(f"{path}: {DAMAGED}")
    if header.orientation in TIFF_FLIPS:
        image = cv2.flip(image, TIFF_FLIPS[header.orientation])
    return cv2.transpose(image) if 5 <= header.orientation <= 8 else image


def _decode_planes(path: Path, data: np.ndarray) -> np.ndarray:
    try:
        [frame] = av.CodecContext.create("tiff", "r").decode(av.Packet(data.tobytes()))
    except av.FFmpegError, ValueError:
        raise InputError(f"{path}: {DAMAGED}") from None
    return np.ascontiguousarray(frame.to_ndarray(format="rgb48le")[..., ::-1])


@lru_cache(maxsize=256)
def _usual_bits(folder: Path, changed: int) -> int:
    """The bit depth of two thirds of a sample of a folder's 16-bit stills, so that a dark one stays dark; else 8."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".png", ".tif", ".tiff"))
    depths: Counter[int] = Counter()
    for file in files[:: len(files) // DEPTH_SAMPLE or 1]:
        with suppress(InputError, OSError):
            if (image := _stored_values(file)).dtype == np.uint16:
                depths[bits_used(image)] += 1
    return next((bits for bits, count in depths.items() if 3 * count >= 2 * depths.total()), 8)


def write_image(path: Path, image: np.ndarray) -> None:
    """Write a BGR image atomically, in the format that the suffix names."""
    with atomic(path) as temporary:
        temporary.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
