"""Count the verdicts that a simulated reviewer needs in the learnt order and in score order, and time the order.

    python tools/benchmarks/ordering.py [TRUTH SCAN]...

Each TRUTH is a COCO file of boxes, and SCAN the results folder of its frames. The reviewer judges pages of 24, and says
yes to a box that overlaps an animal by IoU 0.3. Recall is the share of all animals that have such a yes.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmhandfish.annotations import BOX, load_annotations
from mmhandfish.counting import Ordering
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.results.reading import load_scan
from mmhandfish.results.scan import Scan
from mmhandfish.utils.wording import text_table

PAGE, YES_FROM = 24, 0.3
BUDGETS = (100, 250, 500, 1000)  # verdicts in score order, whose recall the learnt order must reach
ERRORS, REPEATS = 0.05, 5


@dataclass(frozen=True)
class Survey:
    """n detections by falling score, in frames that are numbered in order, and the k true animals."""

    frames: int
    frame: np.ndarray  # (n,)
    boxes: np.ndarray  # (n, 4)
    scores: np.ndarray  # (n,)
    looks: np.ndarray | None  # (n, d)
    animal: np.ndarray  # (n,) the animal that each shows, or -1
    animal_frame: np.ndarray  # (k,)

    def ordering(self) -> Ordering:
        return Ordering(self.frame, self.boxes, self.scores, np.zeros(len(self.scores), int), self.looks)


def labelled(truth: Path, scan: Scan, looks: np.ndarray | None) -> Survey:
    rows = load_annotations(truth).rows
    animal_frame = scan.order[[scan.frames.index.get_loc(name) for name in rows["image"]]]
    frame, boxes = scan.order[scan.frame[scan.ranking]], scan.boxes[scan.ranking]
    overlaps = box_ious(boxes[:, None], rows[BOX].to_numpy()) * (frame[:, None] == animal_frame)
    animal = np.where(overlaps.max(axis=1) >= YES_FROM, overlaps.argmax(axis=1), -1)
    looks = None if looks is None else looks[scan.ranking]
    return Survey(len(scan.frames), frame, boxes, scan.scores[scan.ranking], looks, animal, animal_frame)


def surveys(arguments: list[str]) -> Iterator[tuple[str, Survey]]:
    for truth, folder in zip(map(Path, arguments[::2]), arguments[1::2], strict=True):
        scan = load_scan(folder)
        yield f"{truth.parent.name}/{truth.stem}", labelled(truth, scan, scan.looks)


def review(ordering: Ordering, says_yes: np.ndarray, verdicts: int) -> np.ndarray:
    """The detections that are judged, in order."""
    judged: np.ndarray = np.empty(0, int)
    undecided = np.ones(len(says_yes), bool)
    while len(judged) < verdicts and undecided.any():
        page = ordering.upcoming(judged[says_yes[judged]], judged[~says_yes[judged]], undecided, PAGE)
        judged, undecided[page] = np.append(judged, page), False
    return judged[:verdicts]


def found_after(survey: Survey, judged: np.ndarray, says_yes: np.ndarray) -> np.ndarray:
    """The number of animals found after each verdict."""
    animals, firsts = np.unique(np.where(says_yes[judged], survey.animal[judged], -1), return_index=True)
    return np.bincount(firsts[animals >= 0], minlength=len(judged)).cumsum()


def compare(survey: Survey, errors: float, seed: int = 0) -> np.ndarray:
    """For each of BUDGETS: the recall in score order, and the verdicts that the learnt order needs to reach it."""
    says_yes = (survey.animal >= 0) ^ (np.random.default_rng(seed).random(len(survey.animal)) < errors)
    plain = found_after(survey, np.arange(len(says_yes)), says_yes)
    learnt = found_after(survey, review(survey.ordering(), says_yes, 3 * BUDGETS[-1] // 2), says_yes)
    targets = plain[np.minimum(BUDGETS, len(plain)) - 1]
    return np.array([100 * targets / len(survey.animal_frame), np.searchsorted(learnt, targets) + 1])


def timing(verdicts: int, detections: int = 100_000) -> list[float]:
    """Milliseconds to open generated detections that have this many verdicts, and to order them after the next page."""
    random = np.random.default_rng(0)
    frame, corners = random.integers(0, 11_000, detections), random.uniform(0, 1000, (detections, 2))
    scores, looks = np.sort(random.beta(1, 8, detections))[::-1], random.normal(size=(detections, 64))
    says_yes, times = random.random(detections) < scores, [time.perf_counter()]
    ordering = Ordering(frame, np.hstack([corners, corners + 40]), scores, np.zeros(detections, int), looks)
    for count in range(verdicts, verdicts + 6 * PAGE, PAGE):
        yes, no = np.flatnonzero(says_yes[:count]), np.flatnonzero(~says_yes[:count])
        ordering.upcoming(yes, no, np.arange(detections) >= count, PAGE)
        times.append(time.perf_counter())
    first, *later = 1000 * np.diff(times)
    return [first, np.median(later)]


def main() -> None:
    rows = []
    for name, survey in surveys(sys.argv[1:]):
        results = {
            "right": compare(survey, 0),
            "5% wrong": np.mean([compare(survey, ERRORS, seed) for seed in range(REPEATS)], axis=0),
            "right, no looks": compare(replace(survey, looks=None), 0),
        }
        for reviewer, (recalls, verdicts) in results.items():
            cells = [f"{count:.0f} ({recall:.0f}%)" for recall, count in zip(recalls, verdicts, strict=True)]
            rows.append([name, reviewer, *cells, f"{BUDGETS[-1] / verdicts[-1]:.2f}×"])
    if rows:
        print(text_table(["Task", "Verdicts", *(f"For {budget:,}" for budget in BUDGETS), "Fewer"], rows), end="\n\n")
    times = [[verdicts, *timing(verdicts)] for verdicts in (24, 1000, 10_000)]
    print(text_table(["Verdicts on 100,000", "Opening (ms)", "A page (ms)"], times))


if __name__ == "__main__":
    main()
