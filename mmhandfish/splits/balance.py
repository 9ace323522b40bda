"""Jensen-Shannon swapping: choose a validation set with the same class shares as the training set."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import jensenshannon

STEPS = 3000
PATIENCE = 80  # steps without a gain before a fresh start
CANDIDATES = 256  # units of each side among which a step looks for its swap
GOOD_ENOUGH = 2e-4
# What a share that is off by 1 counts for, beside the Jensen-Shannon distance.
IMAGE_WEIGHT, ANNOTATION_WEIGHT = 2.0, 0.1


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """The Jensen-Shannon distance (natural logarithm) between two vectors of class counts; 1 if either is empty."""
    with np.errstate(invalid="ignore"):  # Rounding can put equal shares just below zero.
        return float(np.nan_to_num(jensenshannon(a, b))) if a.any() and b.any() else 1.0


def balanced_choice(counts: sparse.csr_array, sizes: np.ndarray, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Choose units (images, or groups of them) for validation.

    The paper swaps whenever that helps, and so ends in the first local minimum. Here each step makes the best swap even
    if it is for the worse, the two units then rest for a few steps (tabu search), and a search that has stopped
    improving starts afresh. A class that is absent from a side outweighs any imbalance.

    Args:
        counts: (units, classes) annotations. There are at least two units.
        sizes: (units,) images.
        wanted: Images for validation; met exactly if every unit is one image.

    Returns:
        (units,) bool.
    """
    search = _Search(counts, sizes, wanted, rng)
    best, best_cost, since_start, stale = search.chosen.copy(), np.inf, np.inf, 0
    for _ in range(min(STEPS, 20 * len(sizes)) if search.total.any() else 0):
        cost = search.cost()
        if cost < best_cost:
            best, best_cost = search.chosen.copy(), cost
        if cost < GOOD_ENOUGH**2:
            break
        since_start, stale = (cost, 0) if cost < since_start else (since_start, stale + 1)
        if stale < PATIENCE:
            search.swap()
        else:
            search.start()
            since_start = np.inf
    return best


class _Search:
    def __init__(self, counts: sparse.csr_array, sizes: np.ndarray, wanted: int, rng: np.random.Generator) -> None:
        self.counts, self.sizes, self.wanted, self.rng = counts[:, counts.sum(axis=0) > 0], sizes, wanted, rng
        self.total, self.images = self.counts.sum(axis=0), sizes.sum()
        self.divisible = (self.counts > 0).sum(axis=0) > 1
        self.grouped = sizes.max() > 1
        self.penalty = 0.04 if self.grouped else 1.0  # With groups, a class is worth ten points of the share.
        self.start()

    def start(self) -> None:
        order = self.rng.permutation(len(self.sizes))
        length = np.searchsorted(self.sizes[order].cumsum(), self.wanted, "right")
        self.chosen = np.zeros(len(order), bool)
        self.chosen[order[: np.clip(length, 1, len(order) - 1)]] = True
        self.held, self.held_images = self.chosen @ self.counts, self.sizes[self.chosen].sum()
        self.rest = np.zeros(len(order), int)

    def cost(self) -> float:
        absent = np.sum(self.divisible & ((self.held == 0) | (self.held == self.total)))
        overall = self._surplus()[-2:]
        return distance(self.held, self.total - self.held) ** 2 + overall @ overall + self.penalty * absent

    def swap(self) -> None:
        """Rank all candidate swaps at once by the second-order expansion of `cost`, which is a matrix product."""
        ins, gained, images_in = self._candidates(~self.chosen)
        outs, lost, images_out = self._candidates(self.chosen)
        a, b = self._surplus() + self._embed(gained, images_in), self._embed(lost, images_out)
        costs = (a**2).sum(axis=1)[:, None] - 2 * a @ b.T + (b**2).sum(axis=1)
        none_left_in_train = gained == self.total - self.held, lost == 0
        none_left_in_val = gained == 0, lost == self.held
        for coming, going in (none_left_in_train, none_left_in_val):
            at_risk = self.divisible & coming.any(axis=0) & going.any(axis=0)
            if at_risk.any():
                costs += (self.penalty * coming[:, at_risk]) @ going[:, at_risk].T
        if self.grouped:
            after = self.held_images + images_in[:, None] - images_out
            costs[(after == 0) | (after == self.images)] = costs[-1, -1] = np.inf
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        self.held += gained[i] - lost[j]
        self.held_images += images_in[i] - images_out[j]
        moved = [unit for unit in (ins[i], outs[j]) if unit >= 0]
        self.chosen[moved] = ~self.chosen[moved]
        self.rest -= 1
        self.rest[moved] = self.rng.integers(1, 7)

    def _candidates(self, side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some of a side's rested units, with their counts and sizes. Groups can also swap with nothing (-1)."""
        units = np.flatnonzero(side & (self.rest <= 0))
        units = units if len(units) else np.flatnonzero(side)
        units = self.rng.choice(units, min(len(units), CANDIDATES), replace=False)
        classes, images = self.counts[units].toarray(), self.sizes[units]
        if self.grouped:
            return np.append(units, -1), np.vstack([classes, 0 * self.total]), np.append(images, 0)
        return units, classes, images

    def _surplus(self) -> np.ndarray:
        classes = self.held - self.total * self.wanted / self.images
        return self._embed(classes[None], np.array([self.held_images - self.wanted]))[0]

    def _embed(self, classes: np.ndarray, images: np.ndarray) -> np.ndarray:
        """(n, classes + 2) vectors whose squared length is about what such a surplus in validation costs."""
        share, everything = self.wanted / self.images, self.total.sum()
        annotations = classes.sum(axis=1, keepdims=True) / everything
        imbalance = (classes - annotations * self.total) / (share * (1 - share) * np.sqrt(8 * self.total * everything))
        return np.hstack([imbalance, ANNOTATION_WEIGHT * annotations, IMAGE_WEIGHT * images[:, None] / self.images])
