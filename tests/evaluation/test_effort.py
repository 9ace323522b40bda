import numpy as np
import pytest

from mmhandfish.evaluation.effort import Effort, project, review_effort


def test_effort_counts_animals_and_reviews_tied_frames_together():
    animals = np.array([7, 0, 1, 0, 1, 0, 0, 1])
    best = np.array([0.9, 0.8, 0.7, 0.7, 0.5, 0.1, 0.0, 0.0])
    assert review_effort(animals, best, 1000, 0.2) == [
        Effort(80, 0.7, 4, 100 + 400),  # half of 200 occupied frames, and half of 800 empty ones
        Effort(90, 0.5, 5, 150 + 400),
        Effort(95, None, None, None),  # the last animal's frame has no detection
    ]


def test_no_projection_without_empty_frames():
    assert project(np.ones(3), np.ones(3), 11_000, 0.002) is None


def scored(random, occupied, empty, separation):
    animals = np.repeat([1, 0], [occupied, empty])
    return animals, 1 / (1 + np.exp(-random.normal(separation * animals)))


@pytest.mark.parametrize("separation", [0, 2, 3.5])
def test_projection_matches_simulated_surveys(separation):
    random = np.random.default_rng(0)
    surveys = (scored(random, 22, 10_978, separation) for _ in range(200))
    counts = [animals[np.argpartition(-best, 100)[:100]].sum() for animals, best in surveys]
    large = project(*scored(random, 2000, 50_000, separation), 11_000, 0.002)
    assert (large.occupied, large.expected) == (22, pytest.approx(np.mean(counts), abs=0.7))
    small = [project(*scored(random, 150, 250, separation), 11_000, 0.002) for _ in range(4)]
    assert np.mean([[p.low <= count <= p.high for count in counts] for p in small]) > 0.9


def test_a_few_empty_frames_promise_little():
    def perfect(empty):
        animals = np.repeat([1, 0], [50, empty])
        return project(animals, 0.1 + 0.8 * animals, 11_000, 0.002)

    assert perfect(10).low < 5
    assert perfect(5000).low == 22
