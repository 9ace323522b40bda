"""Generated seafloor, and results folders written from known boxes."""

import csv

import cv2
import numpy as np

from mmhandfish.detections import Detections
from mmhandfish.results.folder import claim_results, write_results
from mmhandfish.results.frames import Frame
from mmhandfish.results.reading import load_scan
from mmhandfish.utils.images import content_id


def seafloor(seed, width=320, height=240):
    noise = np.random.default_rng(seed).integers(20, 230, (height // 6, width // 6, 1), np.uint8).repeat(3, axis=2)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_LINEAR)


def burn_in(picture, text="2024-03-01 10:15:00 D=512m"):
    """Text along the top and the bottom, as an ROV's recorder adds it."""
    picture = picture.copy()
    for y in (34, len(picture) - 22):
        for colour, thickness in ((0, 4), (255, 2)):
            cv2.putText(picture, text, (16, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (colour,) * 3, thickness)
    return picture


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
    return path


def frame(name, found=(), position=None, size=(320, 240), **known):
    """`found` has x1, y1, x2, y2, score, and the class's number if that is not 0."""
    rows = np.reshape([(*row, 0)[:6] for row in found], (-1, 6)).astype(float)
    return Frame(name, *size, position, Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int)), **known)


def write_scan(out, frames, images=None, classes=("fish", "ray"), failed=None, overwrite=False, **options):
    if images:
        frames = [one._replace(content=content_id(images / one.name)) for one in frames]
    with claim_results(out, overwrite=overwrite) as outputs:
        write_results(outputs, frames, list(classes), images=images, failed=failed or {}, source={}, **options)
    return load_scan(out)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
