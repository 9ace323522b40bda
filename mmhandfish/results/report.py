"""The self-contained HTML report of a scan.

It gets passed around, so by default it does not say exactly where an animal is: coordinates are rounded, and the
map has no coordinates and counts sightings in large squares.
"""

import base64
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import cv2
import numpy as np
from jinja2 import Template

from mmhandfish import __version__
from mmhandfish.results.ground import metres_from
from mmhandfish.results.store import Row, Store
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import ahead

SHOWN = 60  # sightings
CROP = 224  # pixels
CONTEXT = 2.2  # a crop's side, in lengths of its box
BINS = 20
MAP = 300  # dots along the map's side
SQUARES = 4  # along the map's side, when positions are coarsened
MIN_SQUARE = 100  # metres


def write_report(
    file: TextIO,
    store: Store,
    sightings: Sequence[Sequence[Row]],
    images: Path | None,
    failed: Mapping[str, str],
    exact_positions: bool,
) -> None:
    shown = sightings[:SHOWN]
    best = [sighting[0] for sighting in shown]
    crops = _crops(best, images) if images else {}
    cards = [
        {"best": row, "others": others, "crop": crops.get(row.id), "position": _position(row, exact_positions)}
        for row, *others in shown
    ]
    counts = Counter(min(int(frame.best * BINS), BINS - 1) for frame in store.frames() if frame.best is not None)
    tallest = math.log1p(max(counts.values(), default=1))
    template = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"), autoescape=True)
    file.writelines(
        template.generate(
            version=__version__,
            survey=images.resolve().name if images else "",
            store=store,
            cards=cards,
            bars=[(step / BINS, counts[step], math.log1p(counts[step]) / tallest) for step in range(BINS)],
            blank=store.frame_count - counts.total(),
            map=_track_map(store, best, exact_positions) if store.located else None,
            exact=exact_positions,
            failed=failed,
        )
    )


def _position(row: Row, exact: bool) -> str:
    if row.lat is None:
        return ""
    return f"{row.lat:.6f}, {row.lon:.6f}" if exact else f"about {row.lat:.1f}, {row.lon:.1f}"


def _crops(rows: Sequence[Row], images: Path) -> dict[int, dict[str, Any]]:
    """By detection id, a square JPEG around it and its box in percent of that square. Each frame is read once."""

    def cut(name: str) -> dict[int, dict[str, Any]]:
        image = read_image(images / name)
        return {row.id: _crop(image, row) for row in rows if row.name == name}

    crops: dict[int, dict[str, Any]] = {}
    for _, cuts in ahead(cut, dict.fromkeys(row.name for row in rows)):
        if not isinstance(cuts, Exception):
            crops |= cuts
    return crops


def _crop(image: np.ndarray, row: Row) -> dict[str, Any]:
    corner, size, limits = np.array([row.x1, row.y1]), np.array([row.x2 - row.x1, row.y2 - row.y1]), image.shape[1::-1]
    window = np.minimum(max(round(size.max() * CONTEXT), 64), limits)
    left, top = start = np.clip(np.rint(corner + (size - window) / 2), 0, limits - window).astype(int)
    side = window.max()  # where the frame is too narrow for the square, the rest stays black
    square = np.zeros((side, side, 3), np.uint8)
    square[: window[1], : window[0]] = image[top : top + window[1], left : left + window[0]]
    crop = cv2.resize(square, (CROP, CROP), interpolation=cv2.INTER_AREA if side > CROP else cv2.INTER_CUBIC)
    jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    return {"jpeg": base64.b64encode(jpeg).decode(), "box": (100 * np.append(corner - start, size) / side).round(1)}


def _track_map(store: Store, best: Sequence[Row], exact: bool) -> dict[str, Any]:
    """Everything on a square of MAP dots, north up."""

    def batches() -> Iterator[np.ndarray]:
        positions = ((frame.lat, frame.lon) for frame in store.frames() if frame.lat is not None)
        while batch := list(islice(positions, 10_000)):
            yield np.array(batch)

    origin = tuple(next(batches())[0])
    extremes = np.vstack([f(metres_from(origin, batch), axis=0) for batch in batches() for f in (np.min, np.max)])
    centre = (extremes.min(axis=0) + extremes.max(axis=0)) / 2
    metres = max(1.1 * np.ptp(extremes, axis=0).max(), 10 if exact else MIN_SQUARE)

    def dots(positions: np.ndarray) -> list[tuple[int, int]]:
        shares = (metres_from(origin, positions) - centre) / metres * [1, -1] + 0.5
        return [(x, y) for x, y in (shares * MAP).astype(int).tolist()]

    located = {number: (row.lat, row.lon) for number, row in enumerate(best, 1) if row.lat is not None}
    marks = dots(np.array(list(located.values())).reshape(-1, 2))
    square = MAP // min(SQUARES, max(1, int(metres // MIN_SQUARE)))
    bar = 10 ** math.floor(math.log10(metres / 2))
    return {
        "side": MAP,
        "track": "".join(f"M{x} {y}h0" for x, y in sorted({dot for batch in batches() for dot in dots(batch)})),
        "marks": list(zip(located, marks, strict=True))[::-1] if exact else [],
        "square": square,
        "squares": {} if exact else Counter((x // square * square, y // square * square) for x, y in marks),
        "bar": round(MAP * bar / metres, 1),
        "bar_text": f"{bar // 1000} km" if bar >= 1000 else f"{bar} m",
    }
