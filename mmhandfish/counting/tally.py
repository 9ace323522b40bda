"""From what a review holds to a `Count`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.groups import frame_groups
from mmhandfish.counting.area import frame_areas
from mmhandfish.counting.count import Count, Row, Total, Work
from mmhandfish.counting.interval import Finds, Sample
from mmhandfish.counting.sampling import Draw
from mmhandfish.counting.work import work_left
from mmhandfish.utils.errors import InputError

RECALLS = (0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Tally:
    """What a review has found, and where it has looked.

    Attributes:
        frames: Every scanned frame, indexed by name: `searched` (in full), `width`, `height`, and perhaps `altitude`
            and `deployment`.
        animals: A row for each confirmed animal in each frame: `image`, `label`, `sighting`, which the rows of one
            individual share, and `after_draws`, the number of `draws` that had been made when it was first confirmed.
        unsure: `image` and `label` of each detection with that verdict.
        draws: All that were ever made, in order.
    """

    classes: list[str]
    frames: pd.DataFrame
    animals: pd.DataFrame
    unsure: pd.DataFrame
    draws: list[Draw]


def count_animals(
    tally: Tally,
    by: str | Path | None = None,
    footprint: float | None = None,
    field_of_view: float | None = None,
    recalls: Sequence[float] = RECALLS,
) -> Count:
    """The animals found and estimated, in all and for each class and dive.

    Args:
        by: What a dive is: "deployment", "folder" or a table of image and region. By default a frame's deployment,
            else its video, else its folder.
        footprint: Square metres in every frame, for a density.
        field_of_view: Instead, the degrees across a frame's width, which with its altitude give its area.
        recalls: Shares of all animals, for which the work left is projected.
    """
    if not all(0 < share <= 1 for share in recalls):
        raise InputError(f"--recall is a share of the animals, such as 0.9, not {', '.join(map(str, recalls))}")
    dives = frame_groups(tally.frames, by or "dive")
    areas, notes = frame_areas(tally.frames, dives, footprint, field_of_view)
    estimator = Estimator(tally)
    parts: dict[str | None, np.ndarray] = {None: np.arange(len(dives))}
    if by or len(set(dives)) > 1:
        parts |= pd.Series(dives).groupby(dives).indices
    labels = [None, *tally.classes] if len(tally.classes) > 1 else tally.classes
    rows = [
        estimator.row(label, dive, frames, float(areas[frames].sum()))
        for label in labels
        for dive, frames in parts.items()
    ]
    return Count(rows, estimator.work(recalls), [*estimator.notes, *notes])


class Estimator:
    """A tally as arrays, with an entry for each animal in each frame, and then for each unsure one."""

    def __init__(self, tally: Tally) -> None:
        names, animals = tally.frames.index, tally.animals
        self.searched = tally.frames["searched"].to_numpy(bool)
        self.steps, self.notes = _usable_draws(tally)
        draws = [tally.draws[step] for step in self.steps]
        self.sample = Sample(draws) if draws else None
        self.draw = np.full(len(names), len(draws))  # each frame's place in the sample, or the sample's length
        self.draw[names.get_indexer([draw.image for draw in draws])] = range(len(draws))

        self.frame = names.get_indexer([*animals["image"], *tally.unsure["image"]])
        self.label = np.array([*animals["label"], *tally.unsure["label"]], str)
        self.sure = np.arange(len(self.frame)) < len(animals)
        self.individual = np.arange(len(self.frame))
        self.individual[self.sure] = pd.factorize(animals["sighting"])[0]
        confirmed = np.full(len(self.frame), len(draws))
        confirmed[self.sure] = np.searchsorted(self.steps, animals["after_draws"].to_numpy(int))
        self.known_from = np.minimum(confirmed, self.draw[self.frame] + 1)  # the first draw that it preceded

    def row(self, label: str | None, dive: str | None, frames: np.ndarray, area: float) -> Row:
        """The count of one class, or of all, in the frames that have these numbers and this area, or NaN."""
        of_class = np.full(len(self.label), True) if label is None else self.label == label
        return Row(
            label=label,
            dive=dive,
            frames=len(frames),
            searched=int(self.searched[frames].sum()),
            sampled=int((self.draw[frames] < len(self.steps)).sum()),
            unsure=int(np.isin(self.frame[of_class & ~self.sure], frames).sum()),
            animals=self._total(of_class, self.individual, frames)[0],
            appearances=self._total(of_class, np.arange(len(self.frame)), frames)[0],
            area=area if area > 0 else None,
        )

    def overall(self) -> tuple[Total, Finds | None]:
        """The individuals of all classes in all dives."""
        return self._total(np.full(len(self.label), True), self.individual, np.arange(len(self.searched)))

    def work(self, recalls: Sequence[float]) -> Work | None:
        """For all classes and dives; None without a sample, or once every frame is searched."""
        total, finds = self.overall()
        if self.sample is None or finds is None:
            return None
        return work_left(self.sample, finds, total, int((~self.searched).sum()), recalls)

    def _total(self, of_class: np.ndarray, identities: np.ndarray, frames: np.ndarray) -> tuple[Total, Finds | None]:
        """The number of distinct `identities` among a class's entries in `frames`, and the finds that it rests on."""
        # An unsure box in a frame that nobody searched is one of the unknowns that the sample stands for.
        entries = of_class & np.isin(self.frame, frames) & (self.sure | self.searched[self.frame])
        _, who, views = np.unique(identities[entries], return_inverse=True, return_counts=True)
        sure, draw, count = self.sure[entries], self.draw[self.frame[entries]], len(self.steps)
        found, unsearched = len(set(who[sure])), int((~self.searched[frames]).sum())
        if not unsearched:
            return Total(found, float(found), found, len(views)), None
        if self.sample is None or (self.draw[frames] == count).all():
            return Total(found, None, found, None), None

        known_from = np.full(len(views), count)
        np.minimum.at(known_from, who, self.known_from[entries])
        _, clumps = np.unique(self.frame[of_class & self.sure], return_counts=True)
        clumps = clumps if len(clumps) else np.ones(1)

        def finds(counted: np.ndarray, shown_in: np.ndarray) -> Finds:
            """An animal that shows in k frames has k chances of being drawn, so each counts 1/k."""
            known = np.bincount(known_from[np.unique(who[counted])], minlength=count).cumsum()
            new = np.bincount(draw, (counted & (known_from[who] > draw)) / shown_in, minlength=count)
            return Finds(known[:count], new[:count], clumps)

        # A new animal may show in frames that nobody has seen: probably in as many as the others, perhaps in none.
        likely = finds(sure, np.maximum(views[who], sure.sum() / max(found, 1)))
        most = finds(np.full(len(who), True), views[who])
        ceiling = len(views) + unsearched * (clumps.max() + 1)
        high = np.clip(self.sample.high(most), len(views) + 1, ceiling)
        estimate = float(np.clip(self.sample.estimate(likely), found, high))
        low = np.clip(self.sample.low(likely), found, estimate)
        return Total(found, estimate, math.floor(low), math.ceil(high)), likely


def _usable_draws(tally: Tally) -> tuple[np.ndarray, list[str]]:
    """The numbers of the draws that make a random sample of this scan, and notes on the others."""
    rows = tally.frames.index.get_indexer([draw.image for draw in tally.draws])
    current = np.flatnonzero((rows >= 0) & np.array([draw.frames == len(tally.frames) for draw in tally.draws], bool))
    done = tally.frames["searched"].to_numpy(bool)[rows[current]]
    usable = int(done.cumprod().sum())  # Skipping a frame is a choice, after which the sample is no longer random.
    notes = []
    if stale := len(tally.draws) - len(current):
        notes.append(f"{stale:,} frames were drawn when the scan had other frames, and are not part of the sample.")
    if waiting := int(done.sum()) - usable:
        skipped = tally.draws[current[usable]].image
        notes.append(f"Finish {skipped}, and the {waiting:,} searched frames drawn after it will count.")
    return current[:usable], notes
