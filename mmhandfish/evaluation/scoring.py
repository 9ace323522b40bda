"""From two files to an `Evaluation`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.annotations.groups import frame_groups
from mmhandfish.evaluation import effort, metrics
from mmhandfish.evaluation.pairing import Pairing, pair
from mmhandfish.evaluation.result import Evaluation
from mmhandfish.results.imageclef import read_run
from mmhandfish.results.reading import Scan, load_scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import write_json
from mmhandfish.utils.progress import say

SWEEP = np.arange(1, 20) / 20
FALLBACK_THRESHOLD = 0.5


def evaluate(
    truth: Path | Annotations,
    detections: Path,
    out: Path | None = None,
    *,
    images: Path | None = None,
    labels: Sequence[str] = (),
    threshold: float | None = None,
    by: str | Path | None = None,
    survey_frames: int = 11_000,
    prevalence: float = 0.002,
) -> Evaluation:
    """Score `detections` (a results folder, a COCO file or an ImageCLEFcoral run) against annotations in any format.

    Args:
        out: A folder for evaluation.json and evaluation.png.
        images: For formats whose coordinates depend on the image size; by default the folder that was scanned.
        labels: Rules that select, merge and rename the truth's labels.
        threshold: For precision, recall and pixel accuracy; by default the suggested one.
        by: "deployment", "folder" or a table of image and region, for a breakdown.
        survey_frames, prevalence: The size of the projected survey, and the share of its frames with an animal.
    """
    if not 0 < prevalence < 1:
        raise InputError(f"the prevalence is a share of frames, between 0 and 1, not {prevalence}")
    annotations, scan = _load(truth, detections, images, labels)
    pairing = pair(annotations, scan)
    suggested = metrics.best_threshold(pairing)
    if threshold is None:
        threshold = FALLBACK_THRESHOLD if suggested is None else suggested
    classes = metrics.class_scores(pairing, threshold)
    overall = metrics.mean_scores("mean", classes)
    point, *sweep = metrics.operating_points(pairing, np.append(threshold, SWEEP))

    # An animal in a frame that was not scanned is a miss. An empty frame that was not scanned says nothing.
    scanned = pairing.frames["scanned"].to_numpy()
    animals, best = pairing.per_frame()
    animals, best = (values[scanned | (animals > 0)] for values in (animals, best))
    unscanned = [*pairing.frames.index[~scanned], *annotations.missing]
    result = Evaluation(
        ap50=overall.ap50,
        ap=overall.ap,
        frames_found=effort.frames_found(animals, best),
        threshold=threshold,
        suggested_threshold=suggested,
        precision=point.precision,
        recall=point.recall,
        frames=len(animals),
        empty_frames=int((animals == 0).sum()),
        overall=overall,
        classes=classes,
        groups=list(_group_scores(pairing, frame_groups(annotations.frames, by), threshold)) if by else [],
        sweep=sweep,
        effort=effort.review_effort(animals, best, survey_frames, prevalence),
        projection=effort.project(animals, best, survey_frames, prevalence),
        unscanned=unscanned,
        warnings=list(_warnings(annotations, scan, pairing)),
    )
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if out:
        from mmhandfish.evaluation.plots import write_plots

        write_json(out / "evaluation.json", result.to_dict(), indent=1)
        write_plots(out / "evaluation.png", pairing, result)
    return result


def _load(
    truth: Path | Annotations, detections: Path, images: Path | None, labels: Sequence[str]
) -> tuple[Annotations, Scan]:
    scan = read_run(detections) if detections.suffix.lower() == ".txt" else load_scan(detections)
    if isinstance(truth, Annotations):
        return truth.select(labels), scan
    try:
        return load_annotations(truth, images, labels=labels), scan
    except InputError:
        if images or not (scan.images and scan.images.is_dir()):
            raise
    return load_annotations(truth, scan.images, labels=labels), scan


def _group_scores(pairing: Pairing, groups: np.ndarray, threshold: float) -> Iterator[metrics.Scores]:
    for name in np.unique(groups[pairing.animals["frame"]]).tolist():
        yield metrics.mean_scores(name, metrics.class_scores(pairing.subset(frames=groups == name), threshold))


def _warnings(truth: Annotations, scan: Scan, pairing: Pairing) -> Iterator[str]:
    def some(names: Sequence[str]) -> str:
        return ", ".join(names[:5]) + (", …" if len(names) > 5 else "")

    unscanned = ~pairing.frames["scanned"].to_numpy()
    if unscanned.any():
        yield (
            f"{unscanned.sum():,} of the truth's {len(unscanned):,} frames were not scanned, and the "
            f"{unscanned[pairing.animals['frame']].sum():,} animals in them count as missed: "
            f"{some(pairing.frames.index[unscanned].tolist())}"
        )
    if truth.missing:
        yield f"{len(truth.missing):,} of the truth's frames are not under {truth.images}: {some(truth.missing)}"
    for reason, rows in truth.skipped.groupby("reason", sort=False)["row"]:
        yield f"{len(rows):,} rows of {truth.source} are not scored, {reason}: row {some(rows.astype(str).tolist())}"
    if unknown := sorted(set(truth.rows["label"].unique()) - set(scan.classes)):
        yield f"nothing was detected as {some(unknown)}, which lowers the means. Choose classes with --labels"
    if bare := int(pairing.animals["x1"].isna().sum()):
        yield f"{bare:,} animals are bare points. Any box that holds one is a hit, which is easier than IoU 0.5"
    if not truth.exhaustive:
        yield f"{truth.source} has sample points only. Unmarked animals count as false alarms, so trust only the recall"
