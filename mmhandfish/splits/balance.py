"""Jensen-Shannon swapping: choose a validation set with the same class shares as the training set."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import jensenshannon

STEPS = 3000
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
    if it is for the worse, and the two units then rest for a few steps (tabu search). All swaps are ranked at once by
    the distance's second-order expansion, which is one matrix product; the best split seen is judged by the distance
    itself. A class that is absent from a side outweighs any imbalance.

    Args:
        counts: (units, classes) annotations. There are at least two units.
        sizes: (units,) images.
        wanted: Images for validation; met exactly if every unit is one image.

    Returns:
        (units,) bool.
    """
    order = rng.permutation(len(sizes))
    chosen = np.zeros(len(sizes), bool)
    chosen[order[: np.clip(np.searchsorted(sizes[order].cumsum(), wanted, "right"), 1, len(sizes) - 1)]] = True
    counts = counts[:, counts.sum(axis=0) > 0].astype(float)
    total, share, grouped = counts.sum(axis=0), wanted / sizes.sum(), sizes.max() > 1
    divisible = (counts > 0).sum(axis=0) > 1
    penalty = 0.04 if grouped else 1.0  # With groups, no class is worth more than ten points of the share.
    shares = total / max(total.sum(), 1)
    spread = share * (1 - share) * np.sqrt(8 * total * total.sum())

    def embed(classes: np.ndarray, images: np.ndarray) -> np.ndarray:
        """(n, classes + 2) vectors whose squared length approximates what such a surplus costs."""
        annotations = classes.sum(axis=1, keepdims=True)
        overall = ANNOTATION_WEIGHT * annotations / max(total.sum(), 1), IMAGE_WEIGHT * images[:, None] / sizes.sum()
        return np.hstack([(classes - annotations * shares) / spread, *overall])

    def candidates(side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some units of a side that are not resting. Groups can also just move, by a swap with nothing (-1)."""
        units = np.flatnonzero(side & (rests_until <= step))
        units = units if len(units) else np.flatnonzero(side)
        units = rng.choice(units, min(len(units), CANDIDATES), replace=False)
        classes, images = counts[units].toarray(), sizes[units]
        if grouped:
            return np.append(units, -1), np.vstack([classes, 0 * total]), np.append(images, 0)
        return units, classes, images

    held, held_images = chosen @ counts, sizes[chosen].sum()
    rests_until = np.zeros(len(sizes), int)
    best, best_cost = chosen.copy(), np.inf
    for step in range(min(STEPS, 20 * len(sizes))):
        surplus = embed((held - share * total)[None], np.array([held_images - wanted]))[0]
        absent = np.sum(divisible & ((held == 0) | (held == total)))
        cost = distance(held, total - held) ** 2 + surplus[-2:] @ surplus[-2:] + penalty * absent
        if cost < best_cost:
            best, best_cost = chosen.copy(), cost
        if best_cost < GOOD_ENOUGH**2 or not total.any():
            break

        (ins, gained, images_in), (outs, lost, images_out) = candidates(~chosen), candidates(chosen)
        a, b = surplus + embed(gained, images_in), embed(lost, images_out)
        costs = (a**2).sum(axis=1)[:, None] - 2 * a @ b.T + (b**2).sum(axis=1)
        for coming, going in ((gained == total - held, lost == 0), (gained == 0, lost == held)):  # empties a side
            at_risk = divisible & coming.any(axis=0) & going.any(axis=0)
            if at_risk.any():
                costs += (penalty * coming[:, at_risk]) @ going[:, at_risk].T
        if grouped:
            after = held_images + images_in[:, None] - images_out
            costs[(after == 0) | (after == sizes.sum())] = costs[-1, -1] = np.inf
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        held, held_images = held + gained[i] - lost[j], held_images + images_in[i] - images_out[j]
        moved = [unit for unit in (ins[i], outs[j]) if unit >= 0]
        chosen[moved] = ~chosen[moved]
        rests_until[moved] = step + rng.integers(2, 8)
    return best
