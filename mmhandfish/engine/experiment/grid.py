"""Which cells an experiment has."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mmhandfish.utils.errors import InputError

# The paper's copy-paste settings by name: what is pasted of the novel and of the base animals.
MASKS = {
    "none": (None, None),
    "base": (None, "outline"),
    "box": ("box", "outline"),
    "outline": ("outline", "outline"),
}


class Cell(NamedTuple):
    recipe: str
    pretrained: bool
    masks: str
    size: int  # novel images
    seed: int

    @property
    def name(self) -> str:
        start = "pretrained" if self.pretrained else "imagenet"
        return f"{Path(self.recipe).stem}_{start}_{self.masks}_{self.size}_seed{self.seed}"

    @property
    def pretraining(self) -> str:
        """The name of the pre-training that it shares with other cells."""
        return f"{Path(self.recipe).stem}_seed{self.seed}"


@dataclass(frozen=True)
class Grid:
    """The defaults are the paper's 240 runs."""

    recipes: Sequence[str] = ("paper-faster-rcnn", "paper-fcos")
    pretraining: Sequence[bool] = (False, True)
    masks: Sequence[str] = tuple(MASKS)
    sizes: Sequence[int] = (50, 100, 200)
    seeds: Sequence[int] = range(5)

    def cells(self) -> list[Cell]:
        """One seed after another, so that an unfinished experiment already has a whole table."""
        if unknown := set(self.masks) - set(MASKS):
            raise InputError(f"no copy-paste setting {min(unknown)!r}; there are {', '.join(MASKS)}")
        if not all(vars(self).values()):
            raise InputError("the experiment has no cells: one of its lists is empty")
        table = dict.fromkeys(product(self.recipes, self.pretraining, self.masks, self.sizes))
        return [Cell(*place, seed) for seed in dict.fromkeys(self.seeds) for place in table]
