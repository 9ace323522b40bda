"""Combine several scans of the same frames into one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mmhandfish.detections import Detections
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.results.folder import ScanResult, claim_results, write_results
from mmhandfish.results.frames import Frame
from mmhandfish.results.reading import load_scan
from mmhandfish.results.scan import Scan
from mmhandfish.results.writers import records
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.names import frame_order
from mmhandfish.utils.progress import progress, say
from mmhandfish.utils.sensor import demosaicing

DEFAULT_THRESHOLDS = {"wbf": 0.0, "nms": 0.0, "union": 0.1}  # the union's is the coral paper's


def fuse(
    scans: Sequence[Path | str],
    out: Path | str,
    *,
    method: str = "wbf",
    thresholds: Sequence[float] = (),
    weights: Sequence[float] = (),
    iou: float = 0.55,
    images: Path | str | None = None,
    ids: Path | str | None = None,
    exact_positions: bool = False,
    overwrite: bool = False,
) -> ScanResult:
    """Write a results folder like a scan's. Frames are matched by path and classes by name.

    Args:
        scans: Results folders, COCO files or bare COCO results lists.
        method: "wbf" averages overlapping boxes, "nms" keeps the best of them, and "union" keeps them all.
        thresholds: The lowest score to take, for all scans or for each.
        weights: Each scan's say in weighted box fusion.
        iou: Boxes of a class that overlap by more than this are one object.
        images: The frames, for the report; by default the folder that was scanned.
        ids: The COCO file that bare results lists were made for.
    """
    if method not in DEFAULT_THRESHOLDS:
        raise InputError(f"no fusion method '{method}'; choose from {', '.join(DEFAULT_THRESHOLDS)}")
    if len(scans) < 2:
        raise InputError("give at least two scans to fuse")
    if weights and (method != "wbf" or min(weights) <= 0):
        raise InputError("weights apply to the method wbf, and must be above 0")
    thresholds = _one_each(thresholds or [DEFAULT_THRESHOLDS[method]], len(scans), "threshold")
    weights = _one_each(weights or [1.0], len(scans), "weight")
    loaded = [load_scan(path, ids=ids) for path in scans]
    classes = list(dict.fromkeys(name for scan in loaded for name in scan.classes))
    frames, failed = _shared_frames(loaded)
    folders = [Path(images)] if images else [scan.images for scan in loaded if scan.images and scan.images.is_dir()]

    def fused() -> Iterator[Frame]:
        each = [_by_frame(scan, frames.index, classes, low) for scan, low in zip(loaded, thresholds, strict=True)]
        with progress("Fusing", len(frames)) as advance:
            for frame, *found in zip(_empty_frames(frames, loaded[0]), *each, strict=True):
                yield frame._replace(found=combine(found, method, iou, weights))
                advance()

    settings = {"scans": list(map(str, scans)), "method": method, "thresholds": thresholds, "weights": weights}
    inputs = [*(scan.source for scan in loaded), Path(ids) if ids else None]
    bayer = loaded[0].info.get("bayer")
    with claim_results(Path(out), inputs, overwrite) as outputs, demosaicing(bayer):
        return write_results(
            outputs,
            fused(),
            classes,
            images=next(iter(folders), None),
            failed=failed,
            source={"fusion": settings | {"iou": iou}, "bayer": bayer},
            exact_positions=exact_positions,
        )


def combine(found: Sequence[Detections], method: str, iou: float, weights: Sequence[float]) -> Detections:
    """Combine several models' detections in one image."""
    boxes, scores, labels = Detections.joined(found)
    if method == "union" or not len(scores):
        return Detections(boxes, scores, labels)
    if method == "nms":
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = sorted(cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), labels.tolist(), 0, iou))
        return Detections(boxes[kept], scores[kept], labels[kept])
    return _averaged(found, iou, np.array(weights))


def _averaged(found: Sequence[Detections], iou: float, weights: np.ndarray) -> Detections:
    """Weighted box fusion, as MMDetection's with `box_and_model_avg`, which takes seconds to import.

    A score is the group's mean, times the share of the models that are in it: two boxes of one model do not agree.
    """
    boxes, scores, labels = Detections.joined(found)
    models = np.repeat(np.arange(len(found)), [len(some.scores) for some in found])
    votes, groups = scores * weights[models], np.empty(len(scores), int)
    means, totals, classes, count = np.zeros(boxes.shape), np.zeros(len(scores)), np.empty_like(labels), 0
    for row in np.argsort(-votes):
        overlaps = box_ious(boxes[row], means[:count]) * (classes[:count] == labels[row])
        group = groups[row] = overlaps.argmax() if (overlaps > iou).any() else count
        classes[group], count = labels[row], max(count, int(group) + 1)
        totals[group] += votes[row]
        means[group] += (boxes[row] - means[group]) * votes[row] / totals[group]
    present = np.zeros((count, len(found)))
    present[groups, models] = 1
    fused = totals[:count] / np.bincount(groups, weights[models]) * (present @ weights) / weights.sum()
    return Detections(means[:count], fused, classes[:count]).only(np.argsort(-fused))


def _one_each(values: Sequence[float], count: int, name: str) -> list[float]:
    if len(values) not in (1, count):
        raise InputError(f"{len(values)} {name}s for {count} scans: give one for all, or one for each")
    return list(values) if len(values) == count else [values[0]] * count


def _shared_frames(scans: Sequence[Scan]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The frames in every scan, and why the others are left out: a scan that lacks a frame has not found it empty."""
    frames = pd.concat([scan.frames for scan in scans]).groupby(level=0).first()
    failed = {
        name: f"not in scan {n}"
        for n, scan in enumerate(scans, 1)
        for name in frames.index.difference(scan.frames.index)
    }
    frames = frames.loc[sorted(frames.index.difference(list(failed)), key=frame_order)]
    if frames.empty:
        raise InputError(f"{scans[0].source}: the scans have no frame in common. Scan the same folder with each model")
    for scan in scans:
        own = scan.frames.loc[frames.index]
        resized = (own[["width", "height"]] != frames[["width", "height"]]).any(axis=1)
        if resized.any():
            name = resized.idxmax()
            raise InputError(f"{scan.source}: the size of {name} is missing, or differs from the first scan's")
        replaced = own["content"].notna() & (own["content"] != frames["content"])
        if replaced.any():
            raise InputError(f"{scan.source}: its {replaced.idxmax()} is another picture than the first scan's")
        failed |= scan.failed
    for name, reason in failed.items():
        say(f"Left out {name}: {reason}")
    return frames, failed


def _empty_frames(frames: pd.DataFrame, scan: Scan) -> Iterator[Frame]:
    """The frames without detections. Each keeps its motion in `scan`, if the frame before it there is kept too."""
    nothing = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))
    rows = scan.frames.index.get_indexer(frames.index)
    for frame, row, step in zip(records(frames.reset_index()), rows, np.diff(rows, prepend=-1), strict=True):
        yield Frame(
            frame["image"],
            int(frame["width"]),
            int(frame["height"]),
            None if frame["lat"] is None or frame["lon"] is None else (frame["lat"], frame["lon"]),
            nothing,
            **{name: frame[name] for name in ("content", "depth", "altitude", "time", "deployment")},
            motion=scan.motion[row] if step == 1 and scan.info else None,
        )


def _by_frame(scan: Scan, names: pd.Index, classes: list[str], threshold: float) -> Iterator[Detections]:
    """The scan's detections in each of the frames, with labels that index `classes`."""
    labels = pd.Index(classes).get_indexer(scan.classes)[scan.labels]
    usable = (scan.scores >= threshold) & (scan.scores > 0) & (scan.boxes[:, 2:] > scan.boxes[:, :2]).all(axis=1)
    rows = np.flatnonzero(usable)[np.argsort(scan.frame[usable], kind="stable")]
    starts = np.searchsorted(scan.frame[rows], np.arange(len(scan.frames) + 1))
    for frame in scan.frames.index.get_indexer(names):
        own = rows[starts[frame] : starts[frame + 1]]
        yield Detections(scan.boxes[own], scan.scores[own], labels[own])
