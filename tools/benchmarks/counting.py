"""Simulate reviews that end in a count, and report its error and how often its interval holds the truth.

    python tools/benchmarks/counting.py [TRUTH SCAN]...

The arguments and the reviewer are those of ordering.py; without any, three surveys are generated. Each review judges
240 boxes and then searches 60 drawn frames. One that may stop looks at the count after every 20 frames, up to 160,
and stops once the interval is narrower than a limit: the table has the worst of 20 limits, on its width and on its
width over the estimate. Every annotated box counts as one animal.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from ordering import Survey, review, surveys

from mmhandfish.counting import Draw, Tally, draw_frames
from mmhandfish.counting.estimator import Estimator
from mmhandfish.utils.wording import text_table

REVIEWS, VERDICTS, FRAMES = 500, 240, 60
LOOKS = range(20, 161, 20)


def generated(frames: int, clumps: int, clump: float, boxed: float) -> Survey:
    """Clumps of geometric size, of which the share `boxed` have boxes, among two false alarms a frame."""
    random = np.random.default_rng(0)
    sizes = random.geometric(1 / clump, clumps)
    animal_frame = np.repeat(random.choice(frames, clumps, replace=False), sizes)
    seen = np.arange(sizes[: round(boxed * clumps)].sum())
    scores = np.append(random.beta(4, 3, len(seen)), random.beta(1, 12, 2 * frames))
    frame = np.append(animal_frame[seen], random.integers(0, frames, 2 * frames))
    order, corners = np.argsort(-scores), random.uniform(0, 1000, (len(scores), 2))
    animal = np.append(seen, np.full(2 * frames, -1))[order]
    return Survey(frames, frame[order], np.hstack([corners, corners + 30]), scores[order], None, animal, animal_frame)


def simulate(survey: Survey) -> np.ndarray:
    """(REVIEWS, len(LOOKS), 4) found, estimate, low and high. A survey of few frames ends searched in full."""
    ordering, says_yes = survey.ordering(), survey.animal >= 0
    judged = review(ordering, says_yes, VERDICTS)
    chances = ordering.chances(judged[says_yes[judged]], judged[~says_yes[judged]])
    chances[judged] = 0
    expected = np.bincount(survey.frame, chances, survey.frames)
    confirmed = np.isin(range(len(survey.animal_frame)), survey.animal[judged])
    names = pd.Index([str(number) for number in range(survey.frames)])

    def count(draws: list[Draw]) -> list[float]:
        searched = np.bincount([int(draw.image) for draw in draws], minlength=survey.frames) > 0
        known = np.flatnonzero(confirmed | searched[survey.animal_frame])
        animals = pd.DataFrame({"image": names[survey.animal_frame[known]], "label": "animal", "sighting": known})
        animals["after_draws"] = np.where(confirmed[known], 0, len(draws))
        tally = Tally(["animal"], pd.DataFrame({"searched": searched}, names), animals, animals[:0], draws)
        return list(vars(Estimator(tally).overall()[0]).values())

    found, results = np.bincount(survey.animal_frame[confirmed], minlength=survey.frames), []
    for seed in range(REVIEWS):
        draws = draw_frames(names.tolist(), expected, found, np.zeros(survey.frames, bool), LOOKS[-1], seed)
        results.append([count(draws[:searched]) for searched in LOOKS])
    return np.array(results)


def held_when_stopping(holds: np.ndarray, widths: np.ndarray) -> Iterator[float]:
    """The share of reviews whose interval holds the truth at their first narrow one, for several limits."""
    for limit in np.quantile(widths, np.linspace(0.05, 0.95, 10)):
        stops = np.append(widths[:, :-1] <= limit, np.ones((len(widths), 1)), axis=1).argmax(axis=1)
        yield holds[range(len(holds)), stops].mean()


def row(name: str, survey: Survey) -> list[object]:
    truth, usual = len(survey.animal_frame), LOOKS.index(FRAMES)
    found, estimate, low, high = simulate(survey).transpose(2, 0, 1)
    holds = (low <= truth) & (truth <= high)
    stopping = [*held_when_stopping(holds, high - low), *held_when_stopping(holds, (high - low) / estimate.clip(1))]
    spread = np.bincount(survey.animal_frame, minlength=survey.frames).std(ddof=1)
    random_error = survey.frames * spread * np.sqrt(1 / FRAMES - 1 / survey.frames)
    errors = np.sqrt(np.mean((estimate[:, usual] - truth) ** 2)), random_error
    return [
        name,
        truth,
        *(f"{np.mean(values[:, usual]):,.1f}" for values in (found, estimate)),
        f"{np.median(low[:, usual]):,.0f} to {np.median(high[:, usual]):,.0f}",
        *(f"{share:.1%}" for share in (holds[:, usual].mean(), min(stopping), *np.divide(errors, truth))),
    ]


def main() -> None:
    tasks = dict(surveys(sys.argv[1:])) or {
        "generated: 7 in 11,000 frames": generated(11_000, 7, 1, 0.7),
        "generated: clumps of 4, half unboxed": generated(2000, 100, 4, 0.5),
        "generated: 90% unboxed": generated(2000, 300, 1, 0.1),
    }
    headings = ["Task", "Animals", "Found", "Estimate", "Interval", "Holds", "When stopping", "Error", "Random frames"]
    print(text_table(headings, [row(name, survey) for name, survey in tasks.items()]))


if __name__ == "__main__":
    main()
