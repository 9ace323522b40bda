"""What a recipe can take from `fit`: a config's `from_fit("NAME", default, **arguments)` calls the method NAME."""

import os
import sys
from dataclasses import dataclass
from typing import Any

from mmhandfish.anchors import fit_anchors, training_sizes
from mmhandfish.annotations import Annotations
from mmhandfish.engine.data import TrainingData
from mmhandfish.engine.scale import view_for
from mmhandfish.utils.errors import InputError


@dataclass(frozen=True)
class Facts:
    """The data of one stage, and the kind of machine that trains it."""

    data: TrainingData
    stage: str
    gpu: bool
    partial_frames: bool

    def __call__(self, fact: str, **arguments: Any) -> Any:
        known = [name for name, member in vars(Facts).items() if callable(member) and not name.startswith("_")]
        if fact not in known:
            raise InputError(f"from_fit: no fact {fact!r}; there are {', '.join(known)}")
        return getattr(self, fact)(**arguments)

    @property
    def learnt(self) -> Annotations:
        """The set whose classes this stage learns."""
        return self.data.base if self.data.base and self.stage == "pretrain" else self.data.novel

    def classes(self) -> list[str]:
        """The names of the classes that this stage learns."""
        return self.learnt.classes

    def iterations(self, each: float, least: int, most: int) -> int:
        """A schedule's length: `each` for every novel animal, within bounds."""
        return min(max(round(each * len(self.data.novel.rows)), least), most)

    def exhaustive(self) -> bool:
        """Whether all unmarked ground is background. A recipe with `partial_frames` asks each novel sample instead."""
        return self.learnt.exhaustive or (self.partial_frames and self.stage == "finetune")

    def scale(self, animal_size: float) -> dict[str, Any]:
        """The `view` in which the median novel animal is `animal_size` px across."""
        view = view_for(self.data.novel, animal_size)
        return {"short_side": view.short_side, "altitude": view.altitude}

    def anchors(self, short_side: int | None) -> dict[str, Any]:
        """RetinaNet's `anchor_generator`, fitted to the boxes in frames of this short side."""
        return fit_anchors(training_sizes(self.learnt, (sys.maxsize, short_side) if short_side else None))

    def negative_sets(self) -> list[dict[str, Any]]:
        """Dataset arguments for the frames without animals, each review's rejected boxes, and a survey's suspects."""
        return [_located(found) for found in (self.data.empty, *self.data.rejected, *self.data.suspects) if found]

    def mistake_sets(self) -> list[dict[str, Any]]:
        """Dataset arguments for known false alarms: a draft's in the training frames, and each review's."""
        return [_located(found) for found in (*self.data.mistakes, *self.data.rejected)]

    def confirmed_sets(self) -> list[dict[str, Any]]:
        """Dataset arguments for each review's confirmed animals."""
        return [_located(found) | {"metainfo": {"classes": self.classes()}} for found in self.data.confirmed]

    def pretrained(self) -> None:
        """None, as the `load_from` of a stage that starts from the pre-training before it, if there is any."""

    def on_gpu(self) -> bool:
        """Whether a GPU trains. What a config changes for that is no reason to train a finished stage again."""
        return self.gpu

    def workers(self) -> int:
        """Processes that load samples. A CPU has none to spare."""
        return min(8, os.cpu_count() or 1) if self.gpu else 0


def _located(annotations: Annotations) -> dict[str, Any]:
    assert annotations.images
    return {
        "ann_file": os.path.abspath(annotations.source),
        "data_prefix": {"img": os.path.abspath(annotations.images)},
    }
