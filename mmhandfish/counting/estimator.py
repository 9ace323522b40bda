"""From a `Tally` to a `Count`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhandfish.annotations.groups import frame_groups
from mmhandfish.counting.area import frame_areas
from mmhandfish.counting.count import Count, Row, Total, Work
from mmhandfish.counting.interval import Finds, Sample
from mmhandfish.counting.tally import Tally
from mmhandfish.counting.work import work_left
from mmhandfish.utils.errors import InputError

RECALLS = (0.8, 0.9, 0.95)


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
    scopes = [estimator.survey, *estimator.scopes(dives)] if by or len(set(dives)) > 1 else [estimator.survey]
    labels = [None, *tally.classes] if len(tally.classes) > 1 else tally.classes
    rows = [estimator.row(label, scope, areas) for label in labels for scope in scopes]
    return Count(rows, estimator.work(recalls), [*estimator.notes, *notes])


class Scope(NamedTuple):
    """A dive, or the whole survey: the numbers of its frames, and of the estimator's entries in them."""

    dive: str | None
    frames: np.ndarray
    entries: np.ndarray


class Estimator:
    """A tally as arrays, with an entry for each animal in each frame, and then for each unsure one."""

    def __init__(self, tally: Tally) -> None:
        names, animals = tally.frames.index, tally.animals
        self.searched = tally.frames["searched"].to_numpy(bool)
        self.steps, self.notes = tally.usable_draws()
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
        self.survey = Scope(None, np.arange(len(names)), np.arange(len(self.frame)))
        self.clumps = {label: self._clumps(label) for label in (None, *tally.classes)}

    def scopes(self, dives: np.ndarray) -> list[Scope]:
        """The scope of each of the names in `dives`, which has one for each frame."""
        frames, entries = (pd.Series(names).groupby(names).indices for names in (dives, dives[self.frame]))
        return [Scope(dive, numbers, entries.get(dive, np.empty(0, int))) for dive, numbers in frames.items()]

    def row(self, label: str | None, scope: Scope, areas: np.ndarray) -> Row:
        """The count of one class, or of all. `areas` has each frame's square metres, or NaN."""
        area = float(areas[scope.frames].sum())
        return Row(
            label=label,
            dive=scope.dive,
            frames=len(scope.frames),
            searched=int(self.searched[scope.frames].sum()),
            sampled=int((self.draw[scope.frames] < len(self.steps)).sum()),
            unsure=int((~self.sure[self._of_class(label, scope)]).sum()),
            animals=self._total(label, scope, self.individual)[0],
            appearances=self._total(label, scope, self.survey.entries)[0],
            area=area if area > 0 else None,
        )

    def overall(self) -> tuple[Total, Finds | None]:
        """The individuals of all classes in all dives."""
        return self._total(None, self.survey, self.individual)

    def work(self, recalls: Sequence[float]) -> Work | None:
        """For all classes and dives; None without a sample, or once every frame is searched."""
        total, finds = self.overall()
        if self.sample is None or finds is None:
            return None
        return work_left(self.sample, finds, total, int((~self.searched).sum()), recalls)

    def _of_class(self, label: str | None, scope: Scope) -> np.ndarray:
        return scope.entries if label is None else scope.entries[self.label[scope.entries] == label]

    def _clumps(self, label: str | None) -> np.ndarray:
        entries = self._of_class(label, self.survey)
        _, clumps = np.unique(self.frame[entries[self.sure[entries]]], return_counts=True)
        return clumps if len(clumps) else np.ones(1)

    def _total(self, label: str | None, scope: Scope, identities: np.ndarray) -> tuple[Total, Finds | None]:
        """The number of distinct `identities` among a class's entries in a scope, and the finds that it rests on."""
        entries, frames, clumps = self._of_class(label, scope), scope.frames, self.clumps[label]
        # An unsure box in a frame that nobody searched is one of the unknowns that the sample stands for.
        entries = entries[self.sure[entries] | self.searched[self.frame[entries]]]
        _, who, views = np.unique(identities[entries], return_inverse=True, return_counts=True)
        sure, draw, count = self.sure[entries], self.draw[self.frame[entries]], len(self.steps)
        found, unsearched = len(set(who[sure])), int((~self.searched[frames]).sum())
        if not unsearched:
            return Total(found, float(found), found, len(views)), None
        if self.sample is None or (self.draw[frames] == count).all():
            return Total(found, None, found, None), None

        known_from = np.full(len(views), count)
        np.minimum.at(known_from, who, self.known_from[entries])

        def finds(counted: np.ndarray, shown_in: np.ndarray) -> Finds:
            """An animal that shows in k frames has k chances of being drawn, so each counts 1/k."""
            known = np.bincount(known_from[np.unique(who[counted])], minlength=count).cumsum()
            new = np.bincount(draw, (counted & (known_from[who] > draw)) / shown_in, minlength=count)
            return Finds(known[:count], new[:count], clumps)

        # An animal marked in one frame may show in more: probably in as many as the others do, perhaps in none.
        likely = finds(sure, np.where(views[who] > 1, views[who], max(sure.sum(), 1) / max(found, 1)))
        most = finds(np.full(len(who), True), views[who])
        ceiling = len(views) + unsearched * (clumps.max() + 1)
        high = np.clip(self.sample.high(most), len(views) + 1, ceiling)
        estimate = float(np.clip(self.sample.estimate(likely), found, high))
        low = np.clip(self.sample.low(likely), found, estimate)
        return Total(found, round(estimate, 2), math.floor(low), math.ceil(high)), likely
