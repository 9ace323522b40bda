import cv2
import numpy as np
import pytest

from mmhandfish.runtimes.looks import MODEL, SIDE, crop, describe
from mmhandfish.utils.hub import cached


def test_a_crop_has_its_box_in_the_middle_two_thirds():
    image = np.zeros((100, 200, 3), np.uint8)
    image[0:20, 160:200] = 255
    white = crop(image, np.array([160.0, 0, 200, 20]))[..., 0] > 127
    assert np.flatnonzero(white.any(axis=0))[0] == pytest.approx(SIDE / 6, abs=1)
    assert np.flatnonzero(white.any(axis=1))[-1] + 1 == pytest.approx(SIDE * 2 / 3, abs=1)


@pytest.mark.skipif(not cached(MODEL), reason="needs the weights")
def test_boxes_on_like_things_get_like_looks(tmp_path):
    image = np.full((100, 400, 3), 90, np.uint8)
    for x in (50, 250):
        cv2.circle(image, (x, 50), 15 + x // 100, (0, 0, 255), -1)
        cv2.line(image, (x + 80, 30), (x + 120, 70), (255, 255, 255), 2 + x // 200)
    cv2.imwrite(str(tmp_path / "a.png"), image)
    boxes = np.array([[x - 20, 30, x + 20, 70] for x in (50, 50, 150, 250, 350)], float)
    looks = describe(tmp_path, ["a.png", "lost.png"], np.array([1, 0, 0, 0, 0]), boxes, "cpu").astype(float)
    assert np.isnan(looks[0]).all()
    assert np.argsort(-looks[1:] @ looks[1:].T)[:, 1].tolist() == [2, 3, 0, 1]
