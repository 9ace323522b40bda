"""Enhance a folder of images into another."""

import os
import struct
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from mmhandfish.enhancement import check_method, enhance
from mmhandfish.utils.drawing import contact_sheet
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, read_json, write_json
from mmhandfish.utils.images import list_images, read_image
from mmhandfish.utils.parallel import ahead
from mmhandfish.utils.progress import progress

VERSION = 1
RECORD = "enhancement.json"
SHEET = "before_after.pdf"  # not an image format, so that it is never taken for a frame of the survey
SHEET_PAIRS = 12
QUALITY = 95
IPTC_SEGMENT = "APP13"
# TIFF tags that describe how the old pixels were stored: size, depth, orientation, strips, tiles, compression, palette.
TIFF_LAYOUT = {
    254,
    255,
    *range(256, 267),
    273,
    274,
    *range(277, 282),
    284,
    317,
    *range(320, 326),
    330,
    *range(338, 342),
}
TIFF_LAYOUT |= {347, *range(512, 533), ExifTags.Base.InterColorProfile}


class Enhanced(NamedTuple):
    names: list[str]  # the images now in the output folder
    failures: list[str]  # one message for each image that could not be read
    sheet: Path


def find_images(folder: Path) -> list[str]:
    """As `list_images`, for jobs that need at least one."""
    if not (names := list_images(folder)):
        raise InputError(f"{folder}: no images in this folder")
    return names


def enhance_folder(images: Path, out: Path, method: str = "rd", workers: int | None = None) -> Enhanced:
    """Write each image below `images` to the same path below `out`, with its metadata and modification time.

    Images that an earlier call finished are kept, unless their source has changed since.
    """
    method = check_method(method)
    names = find_images(images)
    _claim(images, names, out, method)

    done, failures = [], []
    with progress("Enhancing", len(names)) as advance:
        for name, failure in ahead(lambda name: _enhance_file(images / name, out / name, method), names, workers):
            if isinstance(failure, OSError):
                raise failure
            if failure:
                failures.append(str(failure))
            else:
                done.append(name)
            advance()
    if not done:
        raise InputError(failures[0])
    _write_sheet(images, out, done[:: -(-len(done) // SHEET_PAIRS)], method)
    return Enhanced(done, failures, out / SHEET)


def _claim(images: Path, names: list[str], out: Path, method: str) -> None:
    """Mark `out` as the place for this job's results, unless that could overwrite or mix with other images."""
    sources = {(images / name).resolve() for name in names}
    if out.resolve().is_relative_to(images.resolve()) or any((out / name).resolve() in sources for name in names):
        raise InputError(f"{out}: the output would overwrite or mix with the input; choose a folder outside {images}")
    record = {"version": VERSION, "method": method, "images": os.path.relpath(images.resolve(), out.resolve())}
    if (out / RECORD).exists():
        if read_json(out / RECORD) != record:
            raise InputError(f"{out}: holds the results of another method, input or version; choose a new folder")
    elif out.exists() and list_images(out):
        raise InputError(f"{out}: already holds other images; choose a new folder")
    write_json(out / RECORD, record, indent=2)


def _enhance_file(source: Path, target: Path, method: str) -> None:
    if source.exists() and target.exists() and target.stat().st_mtime_ns == source.stat().st_mtime_ns:
        return
    result = _to_pillow(enhance(read_image(source), method))
    times = source.stat()
    with atomic(target) as temporary:
        with Image.open(source) as original:
            result.save(temporary, quality=QUALITY, subsampling=0, lossless=True, **_metadata(original))
        os.utime(temporary, ns=(times.st_atime_ns, times.st_mtime_ns))


def _metadata(original: Image.Image) -> dict[str, Any]:
    """Arguments of Pillow's `save` that carry over EXIF, GPS, XMP, IPTC, comments, PNG text and GeoTIFF tags."""
    kept: dict[str, Any] = {}
    if isinstance(original, PngImagePlugin.PngImageFile):
        kept["pnginfo"] = PngImagePlugin.PngInfo()
        for key, text in original.text.items():
            kept["pnginfo"].add_text(key, text)
    kept |= {key: original.info[key] for key in ("exif", "xmp", "comment", "dpi") if original.info.get(key)}
    if original.mode in ("RGB", "RGBA"):  # a grey or CMYK profile would not describe the result
        kept["icc_profile"] = original.info.get("icc_profile")
    segments = [data for name, data in getattr(original, "applist", []) if name == IPTC_SEGMENT]
    kept["extra"] = b"".join(b"\xff\xed" + struct.pack(">H", len(data) + 2) + data for data in segments)
    if original.format == "TIFF":
        kept["exif"] = tags = original.getexif()
        for tag in TIFF_LAYOUT.intersection(tags):
            del tags[tag]
    return kept


def _write_sheet(images: Path, out: Path, names: list[str], method: str) -> None:
    pairs = [
        contact_sheet([read_image(folder / name) for folder in (images, out)], [name[-40:], method]) for name in names
    ]
    pairs += [np.zeros_like(pairs[0])] * (len(pairs) % 2)
    sheet = np.vstack([np.hstack(pairs[start : start + 2]) for start in range(0, len(pairs), 2)])
    with atomic(out / SHEET) as temporary:
        _to_pillow(sheet).save(temporary, quality=QUALITY)


def _to_pillow(image: np.ndarray) -> Image.Image:
    return Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
