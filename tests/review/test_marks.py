from dataclasses import replace

import pytest

from mmhandfish.review.marks import Mark, distinct

BOX = (100, 100, 200, 200)


def found(place=BOX, label="fish", score=0.9, version=1):
    return Mark("1.jpg", label, place, score, "yes", version=version)


def added(place, label="fish", version=2):
    return Mark("1.jpg", label, place, None, "yes", version=version)


@pytest.mark.parametrize(
    ("marks", "animals"),
    [
        ([], []),
        ([found(), found((110, 100, 210, 200), score=0.5)], [("fish", BOX)]),
        ([found(), found((140, 100, 240, 200), score=0.5)], [("fish", BOX), ("fish", (140, 100, 240, 200))]),
        ([found(), found(label="ray", score=0.5, version=2)], [("ray", BOX)]),
        ([found(), added((130, 130, 170, 170))], [("fish", (130, 130, 170, 170))]),  # the detection was loose
        ([found(), added((100, 100, 145, 200))], [("fish", (100, 100, 145, 200))]),
        ([found(), added((60, 60, 300, 300))], [("fish", (60, 60, 300, 300))]),  # it was only a part
        ([found(), added((102, 102, 122, 122))], [("fish", (102, 102, 122, 122)), ("fish", BOX)]),  # a small neighbour
        ([found(), added((130, 130, 170, 170), "ray")], [("ray", (130, 130, 170, 170)), ("fish", BOX)]),
        ([found(), added((105, 190))], [("fish", BOX)]),
        ([found(), added((150, 150), "ray")], [("ray", BOX)]),
        ([found(), added((105, 190), "ray")], [("fish", BOX), ("ray", (105, 190))]),
        ([found(), added((120, 120), version=3), added((180, 180))], [("fish", BOX), ("fish", (180, 180))]),
        ([added((50, 50)), added((52, 51), version=3)], [("fish", (52, 51))]),
    ],
)
def test_each_animal_counts_once(marks, animals):
    assert [(mark.label, mark.place) for mark in distinct(marks)] == animals


def test_outlines_tell_two_thin_animals_that_cross():
    falling, rising = [100, 100, 110, 100, 200, 200, 190, 200], [100, 200, 110, 200, 200, 100, 190, 100]
    one, other, again = (replace(added(BOX), outline=[outline]) for outline in (falling, rising, falling))
    assert [mark.outline for mark in distinct([one, other, again])] == [[falling], [rising]]
