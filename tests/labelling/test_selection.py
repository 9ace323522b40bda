import numpy as np
import pytest
from pycocotools.mask import iou

from mmhandfish.labelling.candidates import Candidate, Hint, Question, describe, window_of, zooms
from mmhandfish.labelling.outlines import Outline, box_ious, coco_fields, rectangle, trace
from mmhandfish.labelling.outlining import careful_classes
from mmhandfish.labelling.quality import POOR_QUALITY, choose_for_point
from mmhandfish.labelling.selection import Habits, gather, learn_habits
from mmhandfish.labelling.views import Window

CLICK = np.array([300.0, 300.0])


def square(side, score, shift=0, look=(127, 0)):
    outline = Outline(rectangle(np.array([-1, -1, 1, 1]) * side / 2 + 300 + shift), score)
    return Candidate(outline, Hint.NONE, 1, 1, np.array(look, np.int8))


def evidence(*found, others=()):
    return gather(found, CLICK, np.reshape(others, (-1, 2)), (640, 640))


def chosen_side(found, habits=Habits()):  # noqa: B008
    return np.ptp(choose_for_point(found, habits).outline.polygon[:, 0])


def test_no_answers_are_no_evidence():
    assert evidence() is None
    assert learn_habits([], aimed=True) == Habits()


def test_agreement_beats_one_higher_score():
    assert chosen_side(evidence(square(200, 0.8), *[square(50, 0.7)] * 4)) == 50


def test_an_outline_avoids_other_animals():
    found = square(200, 0.8), square(50, 0.7)
    assert chosen_side(evidence(*found)) == 200
    assert chosen_side(evidence(*found, others=[(380, 380)])) == 50


def test_a_class_of_one_size_settles_doubt_and_a_mixed_one_does_not():
    doubtful = evidence(square(200, 0.85), square(50, 0.6))
    for sides, expected in (([50] * 20, 50), ([15, 25, 50, 120, 300] * 4, 200)):
        assert chosen_side(doubtful, learn_habits([evidence(square(s, 0.9)) for s in sides], aimed=True)) == expected


def test_an_outline_that_looks_like_its_class_wins():
    doubtful = evidence(square(70, 0.9, look=(0, 127)), square(35, 0.7))
    assert chosen_side(doubtful) == 70
    assert chosen_side(doubtful, learn_habits([evidence(square(50, 0.9))] * 10, aimed=True)) == 35


def test_a_sure_outlier_beats_its_class_size():
    habits = learn_habits([evidence(square(50, 0.9))] * 20, aimed=True)
    assert chosen_side(evidence(square(150, 0.97), square(50, 0.1)), habits) == 150


@pytest.mark.parametrize("sides", [(50, 50, 400), (50, 50, 50, 8, 400), (*[50] * 7, 400, 400, 400)])
def test_a_few_wrong_outlines_do_not_set_the_class_size(sides):
    habits = learn_habits([evidence(square(side, 0.9)) for side in sides], aimed=True)
    assert 640 * np.exp(habits.size) == pytest.approx(50)


def test_only_aimed_clicks_are_expected_in_the_middle():
    found = evidence(square(100, 0.9, shift=45), square(50, 0.7))
    central = [evidence(square(70, 0.9))] * 10
    assert chosen_side(found, learn_habits(central, aimed=True)) == 50
    assert chosen_side(found, learn_habits(central, aimed=False)) == 100


def test_disagreement_is_poor_quality():
    agreed = evidence(*[square(50, 0.9)] * 4)
    disputed = evidence(*[square(side, 0.2, side / 5) for side in (15, 40, 100, 250)])
    assert choose_for_point(disputed, Habits()).quality < POOR_QUALITY
    assert choose_for_point(agreed, Habits()).quality > 0.9


def test_alternatives_are_distinct_and_share_the_plausibility():
    found = evidence(*[square(side, 0.8) for side in (40, 100, 100, 100)])
    first, second = choose_for_point(found, Habits()).alternatives
    assert first.box == pytest.approx([245, 245, 355, 355], abs=0.6)
    assert (first.weight, second.weight) == pytest.approx((0.75, 0.25))
    assert second.box == pytest.approx([278, 278, 322, 322])


def test_thin_arms_get_more_padding_than_a_solid_body():
    star = np.array([[50, 0], [55, 45], [100, 50], [55, 55], [50, 100], [45, 55], [0, 50], [45, 45]]) + 100.0
    assert coco_fields(Outline(star, 1), 640, 640)["bbox"] == [80, 80, 140, 140]  # it fills a fifth of its hull
    assert coco_fields(Outline(star[::2], 1), 640, 640)["bbox"] == [95, 95, 110, 110]


def test_a_look_is_the_inside_less_the_surroundings():
    features = np.tile([1.0, 4.0], (14, 14, 1))
    features[4:8, 2:10] = 4, 0
    outline = Outline(rectangle(np.array([34, 66, 158, 126])), 1)
    found = describe(outline, 0, np.zeros((56, 56)), np.array([0.4, 0.4]), Window(0, 0, 224, 224), features)
    assert (found.contrast, *found.look) == pytest.approx((5, 95, -127))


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
    assert careful_classes(counts, effort) == set(expected)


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
        assert Outline(trace(mask, click), 1).box == pytest.approx(box, abs=0.5)
