"""Read the user's annotation files as a novel set, a base set and a truth, and a survey as bare frames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhandfish.annotations import Annotations
from mmhandfish.datasets.survey import load_complete
from mmhandfish.engine.data import content_of, learnable
from mmhandfish.survey.frames import Frames
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import EVERY, image_size, read_image
from mmhandfish.utils.progress import progress, say

SURVEY_FRAMES = 400  # the most that are searched for false alarms


def read_sets(
    novel: str | Path,
    base: str | Path | None,
    images: str | Path,
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    format: str | None = None,
) -> tuple[Annotations, Annotations | None]:
    """The novel and the base annotations, which share no image. One file can hold both.

    A frame without annotations is kept only if it is finished, since only then is it known to be empty.
    """
    everything = load_complete(Path(novel), Path(images), format=format)
    if everything.sampled and not targets and len(everything.classes) > 1:
        raise InputError(f"{novel}: sample points also label sand and rock: name the animal with --target")
    if base_classes and not base and not targets:
        raise InputError(f"{novel}: name the rare class with --target as well as the common ones with --base-class")
    rare = learnable(everything.select(targets))
    occupied = set(rare.rows["image"])
    rare = rare.subset(occupied if base_classes and not base else _known(rare))
    if not base and not base_classes:
        return rare, None

    common = load_complete(Path(base), Path(images), format=format) if base else everything
    if common.sampled and not base_classes:
        raise InputError(f"{common.source}: sample points also label sand and rock: name animals with --base-class")
    # A frame with a novel animal is never shown as one without, whichever file marks the animal.
    marked = set(common.rows["image"][common.rows["label"].isin(_source_labels(everything, rare))])
    common = common.select(base_classes)
    return rare, learnable(common.subset(_known(common) - occupied - marked))


def read_truth(path: str | Path, images: str | Path, targets: Sequence[str], rare: Annotations) -> Annotations:
    """Annotations to score a detector of `rare` on."""
    truth = load_complete(Path(path), Path(images), labels=targets)
    if not set(truth.rows["label"]) & set(rare.classes):
        raise InputError(f"{path}: no annotation of {', '.join(rare.classes)} to score the detector on")
    return truth


def read_survey(images: Path) -> Annotations:
    """Evenly spread frames of a folder or video, with no annotations. Those that cannot be read are named."""
    found, frames = Frames.find(images, None, EVERY), []
    chosen = np.unique(np.linspace(0, len(found.names), SURVEY_FRAMES, endpoint=False, dtype=int))
    with progress("Reading the survey", len(chosen)) as advance:
        for name in (found.names[index] for index in chosen):
            try:
                read_image(found.folder / name, at_least=(1, 1))  # now, rather than after the training
                width, height = image_size(found.folder / name)
                frames.append({"image": name, "width": width, "height": height})
            except InputError as error:
                say(f"Left out of the survey: {error}")
            advance()
    if not frames:
        raise InputError(f"{images}: no frame could be read")
    survey = Annotations.from_rows([], frames, source=images, images=found.folder)
    return replace(survey, info={"content": content_of(survey)})


def _known(annotations: Annotations) -> set[str]:
    """The frames that hold an annotation or are finished."""
    return {*annotations.rows["image"], *annotations.frames.index[annotations.frames["finished"]]}


def _source_labels(everything: Annotations, rare: Annotations) -> set[str]:
    """The novel classes' names, before and after renaming."""
    return {*rare.classes, *everything.rows["label"][everything.rows["row"].isin(rare.rows["row"])]}
