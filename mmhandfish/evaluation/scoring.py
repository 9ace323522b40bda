"""From two files to an `Evaluation`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.annotations.groups import frame_groups
from mmhandfish.evaluation import effort, metrics
from mmhandfish.evaluation.pairing import Pairing, pair
from mmhandfish.evaluation.result import Evaluation
from mmhandfish.evaluation.video import at_shared_times
from mmhandfish.results.reading import load_scan
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json
from mmhandfish.utils.images import image_size
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import say

SWEEP = np.arange(1, 20) / 20
FALLBACK_THRESHOLD = 0.5
JSON, PLOT = "evaluation.json", "evaluation.png"


def evaluate(
    truth: str | Path | Annotations,
    detections: str | Path | Scan,
    out: str | Path | None = None,
    *,
    images: str | Path | None = None,
    labels: Sequence[str] = (),
    threshold: float | None = None,
    by: str | Path | None = None,
    survey_frames: int = 11_000,
    prevalence: float = 0.002,
    overwrite: bool = False,
) -> Evaluation:
    """Score detections against annotations in any format.

    Args:
        detections: A results folder, a COCO file or results list, or an ImageCLEFcoral run.
        out: A folder for evaluation.json and evaluation.png.
        images: For formats whose coordinates depend on the image size; by default the folder that was scanned.
        labels: Rules that select, merge and rename the truth's labels.
        threshold: For precision, recall and pixel accuracy; by default the suggested one.
        by: "dive", "deployment", "folder" or a table of image and region, for a breakdown.
        survey_frames, prevalence: The size of the projected survey, and the share of its frames with an animal.
        overwrite: Replace files in `out` that mmhandfish did not make.
    """
    if not 0 < prevalence < 1:
        raise InputError(f"the prevalence is a share of frames, between 0 and 1, not {prevalence}")
    sources = [Path(source) for source in (truth, detections, by) if isinstance(source, str | Path)]
    with ExitStack() as held:
        if out:
            rule = claim(
                Path(out), [JSON, PLOT], kind="scores", inputs=sources, overwrite=overwrite, recognise=_is_ours
            )
            outputs = held.enter_context(rule)
        annotations, scan = _load(truth, detections, images, labels)
        scored, scan = at_shared_times(_finished_part(annotations), scan)
        pairing = pair(scored, scan)
        groups = frame_groups(scored.frames, by) if by else None
        result = replace(
            _score(pairing, threshold, groups, survey_frames, prevalence),
            unscanned=[*pairing.frames.index[~pairing.frames["scanned"]], *annotations.missing],
            warnings=list(_warnings(annotations, scan, pairing)),
        )
        for warning in result.warnings:
            say(f"Warning: {warning}")
        if out:
            _write(outputs, pairing, result)
    return result


def _score(
    pairing: Pairing, threshold: float | None, groups: np.ndarray | None, survey_frames: int, prevalence: float
) -> Evaluation:
    """Every measure. `groups` has a name for each of the pairing's frames."""
    suggested = metrics.best_threshold(pairing)
    if threshold is None:
        threshold = FALLBACK_THRESHOLD if suggested is None else suggested
    classes = metrics.class_scores(pairing, threshold)
    overall = metrics.mean_scores("mean", classes)
    point, *sweep = metrics.operating_points(pairing, np.append(threshold, SWEEP))
    animals, best = pairing.per_frame()
    return Evaluation(
        ap50=overall.ap50,
        ap=overall.ap,
        centre_ap=metrics.centre_ap(pairing),
        frames_found=effort.frames_found(animals, best),
        threshold=threshold,
        suggested_threshold=suggested,
        precision=point.precision,
        recall=point.recall,
        boxed=metrics.share_found(pairing.animals, pairing.matches[:, 0]),
        centred=metrics.share_found(pairing.animals, pairing.centre_matches),
        frames=len(animals),
        empty_frames=int((animals == 0).sum()),
        overall=overall,
        classes=classes,
        groups=[] if groups is None else list(_group_scores(pairing, groups, threshold)),
        sizes=metrics.recall_by_size(pairing, threshold),
        sweep=sweep,
        effort=effort.review_effort(animals, best, survey_frames, prevalence),
        projection=effort.project(animals, best, survey_frames, prevalence),
        unscanned=[],
        warnings=[],
    )


def _write(outputs: Outputs, pairing: Pairing, result: Evaluation) -> None:
    from mmhandfish.evaluation.plots import plot

    with outputs.write(PLOT) as temporary:
        plot(pairing, result).savefig(temporary, dpi=100)
        outputs.write_text(JSON, json.dumps(result.to_dict(), indent=1, allow_nan=False))


def _is_ours(path: Path) -> bool:
    """Whether `path` is one of the two files that release 0.1 wrote."""
    try:
        stored = read_json(path.with_name(JSON))
        is_pair = path.name == JSON or image_size(path) == (1400, 460)
    except InputError, OSError:
        return False
    return is_pair and isinstance(stored, dict) and stored.get("format_version") == 1 and "frames_found" in stored


def _finished_part(truth: Annotations) -> Annotations:
    """Only the frames in which every animal is marked, if those hold any: elsewhere a false alarm cannot be told."""
    finished = truth.subset(truth.frames.index[truth.frames["finished"]])
    return truth if finished.rows.empty else finished


def _load(
    truth: str | Path | Annotations, detections: str | Path | Scan, images: str | Path | None, labels: Sequence[str]
) -> tuple[Annotations, Scan]:
    ids = truth.source if isinstance(truth, Annotations) else truth
    scan = detections if isinstance(detections, Scan) else load_scan(detections, ids=ids)
    if isinstance(truth, Annotations):
        return truth.select(labels), scan
    if images or not (scan.images and scan.images.is_dir()):
        return load_annotations(truth, images, labels=labels), scan
    # The scanned frames give sizes, orientations and times, but must not hide the animals of frames that are elsewhere.
    with suppress(InputError):
        if not (placed := load_annotations(truth, scan.images, labels=labels)).missing:
            return placed, scan
    with suppress(InputError):
        return load_annotations(truth, labels=labels), scan
    return load_annotations(truth, scan.images, labels=labels), scan


def _group_scores(pairing: Pairing, groups: np.ndarray, threshold: float) -> Iterator[metrics.Scores]:
    for name in np.unique(groups[pairing.animals["frame"]]).tolist():
        yield metrics.mean_scores(name, metrics.class_scores(pairing.in_frames(groups == name), threshold))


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
    if left_out := len(truth.frames) - len(_finished_part(truth).frames):
        yield f"{left_out:,} frames of {truth.source} are not marked as finished, and are not scored"
    elif not truth.exhaustive:
        yield f"{truth.source} marks only some animals. The others count as false alarms, so trust only the recall"
