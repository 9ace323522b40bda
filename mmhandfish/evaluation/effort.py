"""What a ranking means for the person who reviews it, frame by frame from the top.

Every function takes `animals`, the number in each frame, and `best`, each frame's highest score. A frame whose
best score is 0 has no detection and is never looked at. An animal counts as found when its frame is looked at.
"""

from dataclasses import dataclass

import numpy as np

FALSE_ALARM_RATE = 0.05
TARGETS = (80, 90, 95)
TOP = 100
DRAWS = 1000


@dataclass(frozen=True)
class Effort:
    """The review that finds `target` percent of the animals. All None if too many are in frames never flagged."""

    target: int
    threshold: float | None
    frames: int | None  # of the truth's
    survey_frames: int | None  # of the projected survey's; None also if the truth has no empty frames


@dataclass(frozen=True)
class Projection:
    """How many of a survey's `occupied` frames would rank in its `top` frames, with a 95% interval."""

    frames: int
    occupied: int
    top: int
    expected: float
    low: int
    high: int


def frames_found(animals: np.ndarray, best: np.ndarray) -> float | None:
    """The percentage of occupied frames that are flagged when 5% of the empty ones are; None if none is empty."""
    if animals.all():
        return None
    threshold = np.quantile(best[animals == 0], 1 - FALSE_ALARM_RATE)
    return float(100 * np.mean(best[animals > 0] > threshold))


def review_curve(animals: np.ndarray, best: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Falling thresholds, with the frames that each flags and the animals in those frames."""
    order = np.argsort(-best)[: np.count_nonzero(best > 0)]
    last = np.flatnonzero(np.diff(best[order], append=0))  # equal scores are reviewed together
    return best[order][last], last + 1, np.cumsum(animals[order])[last]


def review_effort(animals: np.ndarray, best: np.ndarray, survey_frames: int, prevalence: float) -> list[Effort]:
    thresholds, frames, found = review_curve(animals, best)
    efforts = []
    for target in TARGETS:
        step = np.searchsorted(100 * found, target * animals.sum())
        if step == len(found):
            efforts.append(Effort(target, None, None, None))
            continue
        flagged, in_survey = best >= thresholds[step], None
        if (animals == 0).any():
            share = prevalence * flagged[animals > 0].mean() + (1 - prevalence) * flagged[animals == 0].mean()
            in_survey = round(float(share) * survey_frames)
        efforts.append(Effort(target, float(thresholds[step]), int(frames[step]), in_survey))
    return efforts


def project(animals: np.ndarray, best: np.ndarray, survey_frames: int, prevalence: float) -> Projection | None:
    """Simulate surveys that score like these frames, or None without empty frames to learn from.

    A survey has far more empty frames than the truth, so some will outscore every empty frame seen here.
    Resampling the seen scores would deny that. Instead, n empty frames cut the unknown distribution of empty scores
    into n + 1 gaps, whose probabilities are Dirichlet(1, …, 1) whatever that distribution is. An occupied frame
    lies at a random place in its gap, and is outscored by the share of empty frames above that place.
    """
    empty, scores = np.sort(-best[animals == 0]), best[animals > 0]
    if not len(empty):
        return None
    occupied = max(1, round(survey_frames * prevalence))
    above, not_below = (np.searchsorted(empty, -scores, side) for side in ("left", "right"))  # type: ignore[call-overload]
    random = np.random.default_rng(0)
    counts = []
    for _ in range(DRAWS):
        picked = random.choice(len(scores), occupied, p=random.dirichlet(np.ones(len(scores))))
        picked = picked[scores[picked] > 0]
        places = np.sort(random.uniform(above[picked], not_below[picked] + 1))
        gaps = random.gamma(np.diff(places, prepend=0, append=len(empty) + 1))
        outscored_by = np.cumsum(random.multinomial(survey_frames - occupied, gaps / gaps.sum()))[:-1]
        counts.append(np.count_nonzero(outscored_by + np.arange(len(places)) < TOP))
    low, high = np.quantile(counts, [0.025, 0.975], method="nearest").tolist()
    return Projection(survey_frames, occupied, TOP, float(np.mean(counts)), low, high)
