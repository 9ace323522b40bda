import cv2
import numpy as np
import pytest
from generated_results import burn_in, seafloor

from mmhandfish.results.motion import motion, sketch


def between(one, other, size=None):
    return motion(*(sketch(picture, size or picture.shape[1::-1]) for picture in (one, other)))


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_turn_and_zoom_is_recovered(seed):
    random = np.random.default_rng(seed)
    frame = cv2.resize(seafloor(seed), (960, 720))
    true = cv2.getRotationMatrix2D((480, 360), random.uniform(-180, 180), random.uniform(0.9, 1.1))
    true[:, 2] += random.uniform(-150, 150, 2)
    found = between(frame, cv2.warpAffine(frame, true, (960, 720)))
    assert found @ [400, 300, 1] == pytest.approx(true @ [400, 300, 1], abs=6)


def test_motion_is_in_the_frames_pixels_whatever_the_pictures_scale():
    floor = seafloor(0, 400)
    assert between(floor[:, :320], floor[:, 50:370], (1280, 960)) @ [600, 400, 1] == pytest.approx([400, 400], abs=4)


@pytest.mark.parametrize("shift", [0, 1, 5, 120])
def test_the_seafloor_counts_and_burnt_in_text_does_not(shift):
    floor = seafloor(0, 480) // 4 + 60
    found = between(burn_in(floor[:, :320]), burn_in(floor[:, shift : shift + 320]))
    assert found @ [160, 120, 1] == pytest.approx([160 - shift, 120], abs=1.1)


@pytest.mark.parametrize("bars", [0, 35])
def test_the_same_text_over_other_ground_is_no_overlap(bars):
    pictures = (np.pad(burn_in(seafloor(n, 320, 240 - 2 * bars)), [(bars, bars), (0, 0), (0, 0)]) for n in (0, 1))
    assert np.isnan(between(*pictures)).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (100, 100)])
def test_flat_and_tiny_frames_overlap_nothing(shape):
    flat = np.zeros((*shape, 3), np.uint8)
    assert np.isnan([between(flat, seafloor(0)), between(flat, flat)]).all()
