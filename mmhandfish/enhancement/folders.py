"""Enhance a folder of images into another."""

import io
import json
import math
import os
import struct
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from mmhandfish.enhancement import check_method, enhance
from mmhandfish.utils.drawing import contact_sheet
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, relative_path, stamp
from mmhandfish.utils.images import SUFFIXES, content_id, read_image
from mmhandfish.utils.listing import find_files
from mmhandfish.utils.names import VIDEO_SUFFIXES, is_video, locate
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.parallel import ahead
from mmhandfish.utils.progress import progress
from mmhandfish.utils.sensor import bayer_pattern

VERSION = 2
RECORD = "enhancement.json"
SHEET = "before_after.pdf"  # not an image format, so that it is never taken for a frame of the survey
SHEET_PAIRS = 12
QUALITY = 95
IPTC_SEGMENT = "APP13"
# TIFF tags that describe how the old pixels were stored: size, depth, orientation, strips, tiles, compression, palette.
TIFF_LAYOUT = {254, 255, *range(256, 267), 273, 274, *range(277, 282), 284, 317, *range(320, 326), 330}
TIFF_LAYOUT |= {*range(338, 342), 347, *range(512, 533), ExifTags.Base.InterColorProfile}


class Enhanced(NamedTuple):
    names: list[str]  # the images now in the output folder
    failures: list[str]  # one message for each image, video or folder that was left out
    sheet: Path


def enhance_folder(
    images: str | Path, out: str | Path, method: str = "rd", workers: int | None = None, overwrite: bool = False
) -> Enhanced:
    """Write each image below `images` to the same path below `out`, with its metadata and modification time.

    Images that an earlier call finished are kept, unless their source has changed since.
    """
    images, out, method = Path(images), Path(out), check_method(method)
    found, left_out = find_files(images, SUFFIXES + VIDEO_SUFFIXES)
    left_out |= dict.fromkeys(filter(is_video, found), "it is a video, and only stills are enhanced")
    failures = [f"{images / name}: {reason}" for name, reason in left_out.items()]
    sources = {name: locate(images / name)[0] for name in found if name not in left_out}
    if not sources:
        raise InputError(failures[0] if failures else f"{images}: no images in this folder")
    if out.resolve().is_relative_to(images.resolve()):
        raise InputError(f"{out}: the output would overwrite or mix with the input; choose a folder outside {images}")

    targets = {name: source.relative_to(images).as_posix() for name, source in sources.items()}
    earlier = _earlier_record(out)
    with claim(
        out,
        [RECORD, SHEET, *targets.values()],
        kind="enhanced",
        inputs=sources.values(),
        overwrite=overwrite,
        recognise=lambda _: earlier.get("version") == 1,  # which owned its whole folder, and kept no ledger
    ) as outputs:
        _write_record(outputs, {"method": method, "images": relative_path(images, out)}, earlier, overwrite)
        done = []
        results = ahead(lambda name: _enhance_file(sources[name], outputs, targets[name], method), sources, workers)
        with closing(results), progress("Enhancing", len(sources)) as advance:  # type: ignore[type-var]
            for name, failure in results:
                if isinstance(failure, OSError):
                    raise failure
                if failure:
                    failures.append(str(failure))
                else:
                    done.append(name)
                advance()
        if not done:
            raise InputError(failures[0])
        _write_sheet(images, outputs, done[:: math.ceil(len(done) / SHEET_PAIRS)], method)
    return Enhanced(done, failures, out / SHEET)


def _earlier_record(out: Path) -> dict[str, Any]:
    """What an earlier job recorded in `out`; empty if there was none."""
    with suppress(InputError, OSError):
        match read_json(out / RECORD):
            case {"version": int(), "method": str(), "images": str()} as record:
                return record
    return {}


def _write_record(outputs: Outputs, job: dict[str, str], earlier: dict[str, Any], overwrite: bool) -> None:
    """Mark the folder as this job's, unless its images would mix with others."""
    if earlier and earlier["method"] == job["method"] and Path(earlier["images"]) == Path(job["images"]):
        return
    if not overwrite and find_files(outputs.folder, SUFFIXES).names:
        held = "the results of another method or input" if earlier else "other images"
        raise InputError(f"{outputs.folder}: already holds {held}; choose a new folder, or give --overwrite")
    outputs.write_text(RECORD, json.dumps({"version": VERSION, **job}, indent=2))


def _enhance_file(source: Path, outputs: Outputs, name: str, method: str) -> None:
    made_from = fingerprint([content_id(source), stamp(source), method, bayer_pattern()])
    if outputs.is_current(name, made_from):
        return
    result = _to_pillow(enhance(read_image(source), method))
    with Image.open(source) as original:
        data = _encode(result, source.suffix, subsampling=0, lossless=True, **_metadata(original))
    times = source.stat()
    with outputs.write(name, made_from) as temporary:
        temporary.write_bytes(data)
        os.utime(temporary, ns=(times.st_atime_ns, times.st_mtime_ns))


def _encode(image: Image.Image, suffix: str, **options: Any) -> bytes:
    """A file's bytes. Pillow does not notice a full disk when it writes a JPEG itself."""
    buffer = io.BytesIO()
    image.save(buffer, Image.registered_extensions()[suffix.lower()], quality=QUALITY, **options)
    return buffer.getvalue()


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


def _write_sheet(images: Path, outputs: Outputs, names: list[str], method: str) -> None:
    """Write the pairs before and after, two to a row."""
    pairs = [
        contact_sheet([read_image(folder / name) for folder in (images, outputs.folder)], [name[-40:], method])
        for name in names
    ]
    if len(pairs) % 2:
        pairs.append(np.zeros_like(pairs[0]))
    sheet = np.vstack([np.hstack(pairs[start : start + 2]) for start in range(0, len(pairs), 2)])
    with outputs.write(SHEET) as temporary:
        temporary.write_bytes(_encode(_to_pillow(sheet), ".pdf"))


def _to_pillow(image: np.ndarray) -> Image.Image:
    return Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
