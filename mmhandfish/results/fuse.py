"""Combine several scans of the same frames into one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mmhandfish.detections import Detections
from mmhandfish.results.folder import DETECTIONS, ScanResult, write_results
from mmhandfish.results.frames import Frame
from mmhandfish.results.reading import Scan, load_scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import progress, say

DEFAULT_THRESHOLDS = {"wbf": 0.0, "nms": 0.0, "union": 0.1}  # the union's is the coral paper's


def fuse(
    scans: Sequence[Path],
    out: Path,
    *,
    method: str = "wbf",
    thresholds: Sequence[float] = (),
    weights: Sequence[float] = (),
    iou: float = 0.55,
    images: Path | None = None,
    exact_positions: bool = False,
) -> ScanResult:
    """Write a results folder like a scan's. Frames are matched by path and classes by name.

    Args:
        scans: Results folders or COCO files.
        method: "wbf" averages overlapping boxes, "nms" keeps the best of them, and "union" keeps them all.
        thresholds: The lowest score to take, for all scans or for each.
        weights: Each scan's say in weighted box fusion.
        iou: Boxes of a class that overlap by more than this are one object.
        images: The frames, for the report; by default the folder that was scanned.
    """
    if method not in DEFAULT_THRESHOLDS:
        raise InputError(f"no fusion method '{method}'; choose from {', '.join(DEFAULT_THRESHOLDS)}")
    if len(scans) < 2:
        raise InputError("give at least two scans to fuse")
    if weights and (method != "wbf" or min(weights) <= 0):
        raise InputError("weights apply to the method wbf, and must be above 0")
    thresholds = _one_each(thresholds or [DEFAULT_THRESHOLDS[method]], len(scans), "threshold")
    weights = _one_each(weights or [1.0], len(scans), "weight")
    loaded = [load_scan(path) for path in scans]
    if (out / DETECTIONS).resolve() in [scan.source.resolve() for scan in loaded]:
        raise InputError(f"{out}: the result would replace one of the scans; choose another folder")
    classes = list(dict.fromkeys(name for scan in loaded for name in scan.classes))
    frames, failed = _shared_frames(loaded)

    def fused() -> Iterator[Frame]:
        each = [_by_frame(scan, frames.index, classes, low) for scan, low in zip(loaded, thresholds, strict=True)]
        with progress("Fusing", len(frames)) as advance:
            for (name, width, height, lat, lon), *found in zip(frames.itertuples(), *each, strict=True):
                position = None if np.isnan(lat + lon) else (lat, lon)
                yield Frame(name, int(width), int(height), position, combine(found, method, iou, weights))
                advance()

    return write_results(
        out,
        fused(),
        classes,
        images=images or next((scan.images for scan in loaded if scan.images and scan.images.is_dir()), None),
        failed=failed,
        source={
            "fusion": {
                "scans": list(map(str, scans)),
                "method": method,
                "thresholds": thresholds,
                "weights": weights,
                "iou": iou,
            }
        },
        exact_positions=exact_positions,
    )


def combine(found: Sequence[Detections], method: str, iou: float, weights: Sequence[float]) -> Detections:
    """Combine several models' detections in one image."""
    boxes, scores, labels = (np.concatenate(parts) for parts in zip(*found, strict=True))
    if method == "union" or not len(scores):
        return Detections(boxes, scores, labels)
    if method == "nms":
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = sorted(cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), labels.tolist(), 0, iou))
        return Detections(boxes[kept], scores[kept], labels[kept])

    from mmdet.models.utils import weighted_boxes_fusion

    # Plain averaging counts two boxes from one model as two models agreeing, and can score above 1 with weights.
    merged = weighted_boxes_fusion(*zip(*found, strict=True), weights, iou, conf_type="box_and_model_avg")
    return Detections(*(tensor.numpy() for tensor in merged))


def _one_each(values: Sequence[float], count: int, name: str) -> list[float]:
    if len(values) not in (1, count):
        raise InputError(f"{len(values)} {name}s for {count} scans: give one for all, or one for each")
    return list(values) * (count // len(values))


def _shared_frames(scans: Sequence[Scan]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The frames in every scan, and why the others are left out: a scan that lacks a frame has not found it empty."""
    frames = pd.concat([scan.frames for scan in scans]).groupby(level=0).first()
    failed = {
        name: f"not in scan {n}"
        for n, scan in enumerate(scans, 1)
        for name in frames.index.difference(scan.frames.index)
    }
    frames = frames.drop(list(failed))
    if frames.empty:
        raise InputError(f"{scans[0].source}: the scans have no frame in common. Scan the same folder with each model")
    size = ["width", "height"]
    for scan in scans:
        for name in frames.index[(scan.frames.loc[frames.index, size] != frames[size]).any(axis=1)][:1]:
            raise InputError(f"{scan.source}: the size of {name} is missing, or differs from the first scan's")
    for scan in scans:
        failed |= scan.failed
    for name, reason in failed.items():
        say(f"Left out {name}: {reason}")
    return frames, failed


def _by_frame(scan: Scan, names: pd.Index, classes: list[str], threshold: float) -> Iterator[Detections]:
    """The scan's detections in each of the frames, with labels that index `classes`."""
    labels = pd.Index(classes).get_indexer(scan.classes)[scan.labels]
    usable = (scan.scores >= threshold) & (scan.scores > 0) & (scan.boxes[:, 2:] > scan.boxes[:, :2]).all(axis=1)
    rows = np.flatnonzero(usable)[np.argsort(scan.frame[usable], kind="stable")]
    starts = np.searchsorted(scan.frame[rows], np.arange(len(scan.frames) + 1))
    for frame in scan.frames.index.get_indexer(names):
        own = rows[starts[frame] : starts[frame + 1]]
        yield Detections(scan.boxes[own], scan.scores[own], labels[own])
