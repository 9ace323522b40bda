"""From what a review holds to a `Count`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.groups import frame_groups
from mmhandfish.counting.area import frame_areas
from mmhandfish.counting.count import Count, Row, Total
from mmhandfish.counting.interval import Sample
from mmhandfish.counting.sampling import Draw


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
    tally: Tally, by: str | Path | None = None, footprint: float | None = None, field_of_view: float | None = None
) -> Count:
    """The animals found and estimated, in all and for each class and dive.

    Args:
        by: What a dive is: "deployment", "folder" or a table of image and region. By default a frame's deployment,
            else its video, else its folder.
        footprint: Square metres in every frame, for a density.
        field_of_view: Instead, the degrees across a frame's width, which with its altitude give its area.
    """
    dives = frame_groups(tally.frames, by or "dive")
    areas, notes = frame_areas(tally.frames, dives, footprint, field_of_view)
    counter = _Counter(tally, areas)
    parts: dict[str | None, np.ndarray] = {None: np.arange(len(dives))}
    if by or len(set(dives)) > 1:
        parts |= pd.Series(dives).groupby(dives).indices
    labels = [None, *tally.classes] if len(tally.classes) > 1 else tally.classes
    rows = [counter.row(label, dive, frames) for label in labels for dive, frames in parts.items()]
    return Count(rows, [*counter.notes, *notes])


class _Counter:
    """A tally as arrays, with an entry for each animal in each frame, and then for each unsure one."""

    def __init__(self, tally: Tally, areas: np.ndarray) -> None:
        names, animals, self.areas = tally.frames.index, tally.animals, areas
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

    def row(self, label: str | None, dive: str | None, frames: np.ndarray) -> Row:
        """The count of one class, or of all, in the frames that have these numbers."""
        of_class = np.full(len(self.label), True) if label is None else self.label == label
        here = of_class & np.isin(self.frame, frames)
        # An unsure box in a frame that nobody searched is one of the unknowns that the sample stands for.
        entries = np.flatnonzero(here & (self.sure | self.searched[self.frame]))
        crowds = np.bincount(self.frame[of_class & self.sure])
        return Row(
            label,
            dive,
            len(frames),
            int(self.searched[frames].sum()),
            int((self.draw[frames] < len(self.steps)).sum()),
            int((here & ~self.sure).sum()),
            self._total(entries, self.individual[entries], frames, crowds),
            self._total(entries, entries, frames, crowds),
            float(self.areas[frames].sum()) if self.areas[frames].sum() > 0 else None,
        )

    def _total(self, entries: np.ndarray, identities: np.ndarray, frames: np.ndarray, crowds: np.ndarray) -> Total:
        """The number of distinct `identities`. `crowds` is the number of such animals found in each frame."""
        _, who, views = np.unique(identities, return_inverse=True, return_counts=True)
        sure, draw, count = self.sure[entries], self.draw[self.frame[entries]], len(self.steps)
        found, unsearched = len(set(who[sure])), int((~self.searched[frames]).sum())
        if not unsearched:
            return Total(found, float(found), found, len(views))
        if self.sample is None or (self.draw[frames] == count).all():
            return Total(found, None, found, None)

        known_from = np.full(len(views), count)
        np.minimum.at(known_from, who, self.known_from[entries])
        is_new = known_from[who] > draw

        def per_draw(counted: np.ndarray, shown_in: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Known and new animals. One that shows in k frames has k chances of being drawn, so each counts 1/k."""
            known = np.bincount(known_from[np.unique(who[counted])], minlength=count).cumsum()
            return known[:count], np.bincount(draw, (counted & is_new) / shown_in, minlength=count)[:count]

        # A new animal may show in frames that nobody has seen: probably in as many as the others, perhaps in none.
        likely = per_draw(sure, np.maximum(views[who], sure.sum() / max(found, 1)))
        clump = max(1, crowds @ crowds / max(crowds.sum(), 1))  # animals in the frame of a typical animal
        high = self.sample.high(*per_draw(np.full(len(who), True), views[who]), clump)
        high = np.clip(high, len(views) + 1, len(views) + unsearched * (crowds.max(initial=0) + 1))
        estimate = float(np.clip(self.sample.estimate(*likely), found, high))
        return Total(found, estimate, math.floor(np.clip(self.sample.low(*likely), found, estimate)), math.ceil(high))


def _usable_draws(tally: Tally) -> tuple[list[int], list[str]]:
    """The numbers of the draws that make a random sample of this scan, and notes on the others."""
    searched = tally.frames["searched"]
    current = [
        step for step, draw in enumerate(tally.draws) if draw.frames == len(searched) and draw.image in searched.index
    ]
    done = searched[[tally.draws[step].image for step in current]]
    usable = int(done.cummin().sum())  # Skipping a frame is a choice, after which the sample is no longer random.
    notes = []
    if stale := len(tally.draws) - len(current):
        notes.append(f"{stale:,} frames were drawn when the scan had other frames, and are not part of the sample.")
    if waiting := int(done.sum()) - usable:
        notes.append(f"Finish {done.index[usable]}, and the {waiting:,} searched frames drawn after it will count.")
    return current[:usable], notes
