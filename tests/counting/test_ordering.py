import numpy as np
import pytest

from mmhandfish.counting import Ordering, ordering

N = 1200
NONE, ALL = np.empty(0, int), np.ones(N, bool)


def detections(seed=0):
    """Falling scores, in 2,000 frames. Of 12 kinds of thing, kind 0 is the animal; scores do not tell them apart."""
    random = np.random.default_rng(seed)
    kinds, corners = random.integers(0, 12, N), random.uniform(0, 1000, (N, 2))
    return kinds, {
        "frame": random.integers(0, 2000, N),
        "boxes": np.hstack([corners, corners + 30]),
        "scores": np.linspace(0.6, 0.1, N),
        "labels": np.zeros(N, int),
        "looks": (random.normal(size=(12, 32))[kinds] + random.normal(size=(N, 32))).astype(np.float16),
    }


def reviewed(order, says_yes, pages):
    judged = NONE
    for _ in range(pages):
        page = order.upcoming(judged[says_yes[judged]], judged[~says_yes[judged]], ~np.isin(range(N), judged), 24)
        judged = np.append(judged, page)
    return judged


def test_no_detections():
    order = Ordering(NONE, np.empty((0, 4)), np.empty(0), NONE, None)
    assert len(order.upcoming(NONE, NONE, np.empty(0, bool), 24)) == len(order.chances(NONE, NONE)) == 0


def test_before_any_verdict_the_order_is_the_scores():
    _, found = detections()
    order = Ordering(**found | {"scores": found["scores"].round(1)})
    assert order.upcoming(NONE, NONE, np.arange(N) % 2 == 1, 4).tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("errors", [0, 0.05])
def test_what_looks_like_a_confirmed_animal_rises(errors):
    kinds, found = detections()
    says_yes = (kinds == 0) ^ (np.random.default_rng(1).random(N) < errors)
    assert (kinds[reviewed(Ordering(**found), says_yes, 7)] == 0).sum() > 0.7 * (kinds == 0).sum()  # 14% by score


def test_what_looks_like_a_rejected_box_sinks():
    kinds, found = detections()
    rope = np.flatnonzero(kinds == 1)[:3]
    assert 1 not in kinds[Ordering(**found).upcoming(NONE, rope, ~np.isin(range(N), rope), 48)]


@pytest.mark.parametrize("looks", ["useless", None, "missing", "equal"])
def test_useless_looks_cost_little(looks):
    _, found = detections()
    scores = np.geomspace(0.9, 0.01, N)
    says_yes = np.random.default_rng(2).random(N) < scores**1.5
    given = {"useless": found["looks"], "missing": np.full((N, 8), np.nan), "equal": np.ones((N, 8))}.get(looks)
    judged = reviewed(Ordering(**found | {"scores": scores, "looks": given}), says_yes, 15)
    assert says_yes[judged].sum() >= 0.95 * says_yes[: len(judged)].sum()


def test_the_order_depends_only_on_the_sets_of_verdicts():
    kinds, found = detections()
    yes, no = np.flatnonzero(kinds[:60] == 0), np.flatnonzero(kinds[:60] != 0)
    used = Ordering(**found)
    reviewed(used, kinds == 3, 3)
    assert used.upcoming(yes, no, ALL, 99).tolist() == Ordering(**found).upcoming(yes[::-1], no[::-1], ALL, 99).tolist()


def test_without_looks_the_frames_around_an_animal_rise_and_a_second_box_on_it_sinks():
    frame, boxes = np.array([500, 500, 900, 501]), np.array([[0, 0, 30, 30], [2, 2, 20, 20], *[[0, 0, 30, 30]] * 2])
    order = Ordering(frame, boxes, np.array([0.4, 0.35, 0.3, 0.29]), np.zeros(4, int), None)
    assert order.upcoming(np.array([0]), NONE, np.arange(4) > 0, 3).tolist() == [3, 2, 1]


def test_look_alikes_are_of_the_same_kind_and_have_a_description():
    kinds, found = detections()
    found["looks"][600:] = np.nan
    order = Ordering(**found)
    alike = order.alike(5, ALL, 20)
    assert (set(kinds[alike]), len(alike), 5 in alike, alike.max() < 600) == ({kinds[5]}, 20, False, True)
    assert len(order.alike(700, ALL, 20)) == 0


def test_detections_beyond_the_pool_keep_the_order_of_their_scores(monkeypatch):
    monkeypatch.setattr(ordering, "POOL", 1000)
    _, found = detections()
    upcoming = Ordering(**found).upcoming(np.array([0, 1100]), np.array([1, 2]), np.arange(N) >= 1150, 3)
    assert upcoming.tolist() == [1150, 1151, 1152]
