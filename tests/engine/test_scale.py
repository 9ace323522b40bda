from dataclasses import replace

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.detections.view import FrameView
from mmhandfish.engine.scale import view_for


@pytest.mark.parametrize(("animal_size", "short_side"), [(12, 32), (24, 64), (33, 64), (54, 96), (500, 128)])
def test_the_scale_follows_the_animals_up_to_twice_the_frame(tiny_data, animal_size, short_side):
    assert view_for(load_annotations(tiny_data / "novel.json"), animal_size) == FrameView(short_side)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [((40, 20, 10), FrameView(32, altitude=2.0)), ((20, 20, 20), FrameView(32))],
    ids=["helps", "harms"],
)
def test_altitude_is_used_if_it_explains_the_sizes(tiny_data, sizes, expected):
    novel = load_annotations(tiny_data / "novel.json").subset(["novel1.png", "novel2.png", "novel3.png"])
    rows = novel.rows.assign(x1=0.0, y1=0.0, x2=sizes, y2=sizes)
    assert view_for(replace(novel, rows=rows, frames=novel.frames.assign(altitude=[1.0, 2.0, 4.0])), 10) == expected
