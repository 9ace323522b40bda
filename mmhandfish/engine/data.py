"""From the user's annotation files to the COCO files that a run trains on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.datasets.survey import load_complete
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import write_json
from mmhandfish.utils.progress import say


@dataclass(frozen=True)
class TrainingData:
    """Boxes, each set read from the file that is its `source`."""

    novel: Annotations
    base: Annotations | None = None
    empty: Annotations | None = None  # the frames of the novel set that hold no animal
    confirmed: list[Annotations] = field(default_factory=list)  # in reviewed scans
    rejected: list[Annotations] = field(default_factory=list)
    test: Annotations | None = None  # what an experiment scores its cells on

    def mapped(self, change: Callable[[Annotations], Annotations]) -> "TrainingData":
        """The same with `change` applied to each set."""
        base, empty, test = (found and change(found) for found in (self.base, self.empty, self.test))
        confirmed, rejected = list(map(change, self.confirmed)), list(map(change, self.rejected))
        return TrainingData(change(self.novel), base, empty, confirmed, rejected, test)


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


def read_truth(path: Path, images: Path, targets: Sequence[str], rare: Annotations) -> Annotations:
    """Annotations to score a detector of `rare` on."""
    truth = load_complete(path, images, labels=targets)
    if not set(truth.rows["label"]) & set(rare.classes):
        raise InputError(f"{path}: no annotation of {', '.join(rare.classes)} to score the detector on")
    return truth


def _source_labels(everything: Annotations, rare: Annotations) -> set[str]:
    """The novel classes' names, before and after renaming."""
    return {*rare.classes, *everything.rows["label"][everything.rows["row"].isin(rare.rows["row"])]}


def _not_empty(annotations: Annotations) -> Annotations:
    """Without the classes that have no annotation, which could not be learnt."""
    annotations.require_rows()
    used = set(annotations.rows["label"])
    return replace(annotations, classes=[name for name in annotations.classes if name in used])


def write_sets(
    novel: Annotations, base: Annotations | None, folder: Path, converter: SAMPointToBox, outlines: bool
) -> TrainingData:
    """Write the sets into `folder`, converting bare points, and boxes too if `outlines` are needed."""
    empty = novel.subset(set(novel.frames.index) - set(novel.rows["image"]))
    return TrainingData(
        _boxed(novel, folder / "novel.json", converter, outlines),
        base and _boxed(base, folder / "base.json", converter, outlines),
        stored(empty, folder / "empty.json") if len(empty.frames) else None,
    )


def add_reviewed(
    data: TrainingData, reviewed: Sequence[tuple[Annotations, Annotations]], folder: Path, converter: SAMPointToBox
) -> TrainingData:
    """Add each scan's confirmed animals and rejected boxes. Their frames stay in that scan's images folder."""
    confirmed, rejected = [], []
    for number, (animals, mistakes) in enumerate(reviewed, 1):
        if unknown := set(animals.rows["label"]) - set(data.novel.classes):
            raise InputError(f"{animals.source}: {min(unknown)} is confirmed there, but is not a class of this run")
        if len(animals.rows):
            animals = replace(animals, classes=data.novel.classes)
            confirmed.append(_boxed(animals, folder / f"confirmed_{number}.json", converter, outlines=True))
        if len(mistakes.rows):
            rejected.append(stored(mistakes, folder / f"rejected_{number}.json"))
    return replace(data, confirmed=confirmed, rejected=rejected)


def stored(annotations: Annotations, path: Path) -> Annotations:
    if path.resolve() == annotations.source.resolve():
        raise InputError(f"{path}: training would replace this input. Give the original annotations, or another --out")
    write_json(path, annotations.to_coco())
    return replace(annotations, source=path)


def _boxed(annotations: Annotations, path: Path, converter: SAMPointToBox, outlines: bool) -> Annotations:
    say(annotations.summary())
    if not annotations.rows["outline" if outlines else "x1"].isna().any():
        return stored(annotations, path)
    converter.convert(annotations, path)
    return _not_empty(load_annotations(path, annotations.images))
