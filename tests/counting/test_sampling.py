import numpy as np
import pytest

from mmhandfish.counting import draw_frames

NAMES = [str(number) for number in range(40)]
NONE = np.zeros(40)


def test_every_open_frame_is_drawn_once():
    draws = draw_frames(NAMES, NONE, NONE, np.arange(40) >= 4, 9)
    assert sorted(draw.image for draw in draws) == NAMES[:4]
    assert [draw.chance for draw in draws] == pytest.approx([1 / 4, 1 / 3, 1 / 2, 1])
    assert draw_frames(NAMES, NONE, NONE, np.ones(40, bool), 3) == []


def test_the_stated_chances_are_the_true_ones():
    random, expected = np.random.default_rng(0), np.eye(40)[0]
    draws = [draw_frames(NAMES, expected, NONE, NONE > 0, 1, random)[0] for _ in range(3000)]
    likely = [draw for draw in draws if draw.image == "0"]
    assert len(likely) / 3000 == pytest.approx(likely[0].chance, abs=0.03)
    assert likely[0].chance > 5 / 40
    assert likely[0].least == min(draw.chance for draw in draws) > 0.25 / 40
    assert np.mean([1 / draw.chance for draw in draws]) == pytest.approx(40, rel=0.05)
