"""From the user's annotation files to the COCO files that a run trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.datasets.survey import load_complete
from mmhandfish.errors import InputError
from mmhandfish.files import write_json
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.progress import say


@dataclass(frozen=True)
class TrainingData:
    """Boxes, each set read from the file that is its `source`."""

    images: Path
    novel: Annotations
    base: Annotations | None = None
    empty: list[Path] = field(default_factory=list)  # files of frames that hold no novel animal


def read_sets(
    novel: Path,
    base: Path | None,
    images: Path,
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    format: str | None = None,
) -> tuple[Annotations, Annotations | None]:
    """The novel and the base annotations, which share no image and no class. One file can hold both."""
    everything = load_complete(novel, images, format=format)
    if not everything.exhaustive and not targets and len(everything.classes) > 1:
        raise InputError(f"{novel}: sample points also label sand and rock: name the animal with --target")
    if base_classes and not base and not targets:
        raise InputError(f"{novel}: name the rare class with --target as well as the common ones with --base-class")
    rare = _not_empty(everything.select(targets))
    occupied = set(rare.rows["image"])
    if not rare.exhaustive or (base_classes and not base):
        rare = rare.subset(occupied)
    if not base and not base_classes:
        return rare, None

    common = load_complete(base, images, format=format) if base else everything
    if not common.exhaustive and not base_classes:
        raise InputError(f"{common.source}: sample points also label sand and rock: name animals with --base-class")
    # A frame with a novel animal is never shown as one without, whichever file marks the animal.
    marked = set(common.rows["image"][common.rows["label"].isin(_source_labels(everything, rare))])
    common = common.select(base_classes)
    frames = set(common.frames.index if common.exhaustive else common.rows["image"])
    return rare, _not_empty(common.subset(frames - occupied - marked))


def _source_labels(everything: Annotations, rare: Annotations) -> set[str]:
    """The novel classes' names, before and after renaming."""
    return {*rare.classes, *everything.rows["label"][everything.rows["row"].isin(rare.rows["row"])]}


def _not_empty(annotations: Annotations) -> Annotations:
    """Without the classes that have no annotation, which could not be learnt."""
    used = set(annotations.rows["label"])
    if not used:
        reasons = annotations.skipped.head(1).itertuples()
        example = "".join(f" (row {skip.row}: {skip.reason})" for skip in reasons)
        raise InputError(f"{annotations.source}: no usable annotations{example}")
    return replace(annotations, classes=[name for name in annotations.classes if name in used])


def write_sets(
    novel: Annotations, base: Annotations | None, images: Path, folder: Path, converter: SAMPointToBox, outlines: bool
) -> TrainingData:
    """Write the sets into `folder`, converting bare points, and boxes too if `outlines` are needed."""

    def boxed(annotations: Annotations, path: Path) -> Annotations:
        say(annotations.summary())
        if annotations.rows["outline" if outlines else "x1"].isna().any():
            converter.convert(annotations, path)
        else:
            write_json(path, annotations.to_coco())
        return _not_empty(load_annotations(path, images))

    empty = novel.subset(set(novel.frames.index) - set(novel.rows["image"]))
    if len(empty.frames):
        write_json(folder / "empty.json", empty.to_coco())
    return TrainingData(
        images,
        boxed(novel, folder / "novel.json"),
        base and boxed(base, folder / "base.json"),
        [folder / "empty.json"] * bool(len(empty.frames)),
    )
