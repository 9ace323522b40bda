import numpy as np
import pytest
from pycocotools.mask import iou

from mmhandfish.labelling.candidates import Question, Zoom, window_of, zooms
from mmhandfish.labelling.outlines import Outline, box_ious, rectangle, trace
from mmhandfish.labelling.outlining import thorough_classes
from mmhandfish.labelling.quality import POOR_QUALITY, best_for_point
from mmhandfish.labelling.selection import Habits, learn_habits, weigh

CLICK = np.array([300.0, 300.0])


def square(side, score, shift=0):
    return Outline(rectangle(np.array([-1, -1, 1, 1]) * side / 2 + 300 + shift), score)


def evidence(*views, others=()):
    return weigh({Zoom(level): list(view) for level, view in enumerate(views)}, CLICK, np.reshape(others, (-1, 2)), 640)


def chosen_side(found, habits=Habits()):  # noqa: B008
    return np.ptp(best_for_point(found, habits)[0].polygon[:, 0])


def test_no_answers_are_no_evidence():
    assert evidence([], []) is None
    assert learn_habits([], aimed=True) == Habits()


def test_agreement_beats_one_high_score():
    assert chosen_side(evidence([square(200, 0.9), square(50, 0.5)], *[[square(50, 0.6)]] * 3)) == 50


def test_an_outline_avoids_other_animals():
    view = [square(200, 0.8), square(50, 0.7)]
    assert chosen_side(evidence(view)) == 200
    assert chosen_side(evidence(view, others=[(380, 380)])) == 50


def test_a_class_of_one_size_settles_doubt_and_a_mixed_one_does_not():
    doubtful = evidence([square(200, 0.8), square(50, 0.6)])
    for sides, expected in (([50] * 20, 50), ([15, 25, 50, 120, 300] * 4, 200)):
        assert chosen_side(doubtful, learn_habits([evidence([square(s, 0.9)]) for s in sides], aimed=True)) == expected


def test_a_sure_outlier_beats_its_class_size():
    habits = learn_habits([evidence([square(50, 0.9)])] * 20, aimed=True)
    assert chosen_side(evidence(*[[square(150, 0.95), square(50, 0.1)]] * 3), habits) == 150


def test_only_aimed_clicks_are_expected_in_the_middle():
    found = evidence([square(100, 0.9, shift=45), square(50, 0.7)])
    assert chosen_side(found, learn_habits([found], aimed=True)) == 50
    assert chosen_side(found, learn_habits([found], aimed=False)) == 100


def test_even_a_random_point_lies_in_its_box():
    beside, habits = square(100, 0.9, shift=70), Habits(offset_spread=np.inf)
    assert chosen_side(evidence([beside, square(50, 0.4)]), habits) == 50
    assert best_for_point(evidence([beside]), habits)[1] < POOR_QUALITY


def test_disagreement_is_poor_quality():
    agreed = evidence(*[[square(50, 0.9)]] * 4)
    disputed = evidence(*[[square(side, 0.2, side / 5)] for side in (15, 40, 100, 250)])
    assert best_for_point(disputed, Habits())[1] < POOR_QUALITY < 0.8 < best_for_point(agreed, Habits())[1] < 1


@pytest.mark.parametrize(
    ("counts", "effort", "expected"),
    [
        ({}, "auto", ""),
        ({"a": 200, "b": 300}, "auto", "ab"),
        ({"a": 1200, "b": 50, "c": 120}, "auto", "b"),
        (dict.fromkeys("abcdefg", 90), "auto", "abcde"),
        ({"a": 5}, "fast", ""),
        ({"a": 5000}, "thorough", "a"),
    ],
)
def test_effort_goes_to_the_few(counts, effort, expected):
    assert thorough_classes(counts, effort) == set(expected)


def test_every_window_holds_its_point_and_lies_in_the_image():
    rng = np.random.default_rng(0)
    for width, height in [(1, 1), (30, 4000), *rng.integers(2, 5000, (20, 2)).tolist()]:
        for x, y in [(0, 0), (width, height), rng.uniform(0, (width, height))]:
            for zoom in zooms(width, height):
                window = window_of(Question((x, y), zoom), width, height)
                assert 0 <= window.x <= x <= window.x + window.width <= width
                assert 0 <= window.y <= y <= window.y + window.height <= height


def test_box_ious_match_pycocotools():
    sized = np.random.default_rng(0).uniform(1, 50, (30, 4))
    corners = sized.reshape(-1, 2, 2).cumsum(1).reshape(-1, 4)
    assert box_ious(corners[:, None], corners) == pytest.approx(iou(sized, sized, [0] * 30))


def test_tracing_takes_the_clicked_piece_else_the_largest():
    mask = np.zeros((40, 40), bool)
    assert trace(mask, None) is None
    mask[2:8, 3:9] = mask[15:35, 10:38] = True
    for click, box in ((np.array([5.0, 5]), [3, 2, 9, 8]), (np.zeros(2), [10, 15, 38, 35]), (None, [10, 15, 38, 35])):
        assert Outline(trace(mask, click), 1).box == pytest.approx(box, abs=0.3)
