import cv2
import numpy as np
import pytest
from scipy.stats import moment
from skimage.feature import graycomatrix, graycoprops

from mmhandfish.classical.features import patch_features
from mmhandfish.classical.grid import cut_boxes, cut_tiles, join_tiles, tiles_inside

PROPERTIES = "contrast", "dissimilarity", "homogeneity", "energy", "entropy", "correlation"


def one_by_one(patch):
    pixels, grey = patch.reshape(-1, 3).astype(float), cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    matrix = graycomatrix(grey // 16, [1], [0, np.pi / 2], 16, symmetric=True).sum(axis=3, keepdims=True)
    hu = cv2.HuMoments(cv2.moments((grey + 1.0) / (grey + 1.0).mean())).ravel()
    return [
        *pixels.mean(axis=0),
        *pixels.std(axis=0),
        *np.cbrt(moment(pixels, 3)),
        *(graycoprops(matrix, name).item() for name in PROPERTIES),
        *np.sign(hu) * np.abs(hu) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4])),
    ]


@pytest.mark.parametrize("side", [5, 12, 32])
def test_features_match_those_of_scipy_skimage_and_opencv(side):
    patches = (255 * np.random.default_rng(side).random((8, side, side, 3)) ** 3).astype(np.uint8)
    assert patch_features(patches) == pytest.approx(np.array([one_by_one(patch) for patch in patches]), rel=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_patch(level):
    expected = [level] * 3 + [0] * 6 + [0, 0, 1, 1, 0, 1] + [(1 - 1 / 144) / 6] + [0] * 6
    assert patch_features(np.full((1, 12, 12, 3), level, np.uint8))[0] == pytest.approx(expected, abs=1e-6)


def test_tiles_cover_an_image_of_any_size():
    image = np.random.default_rng(0).integers(0, 256, (25, 40, 3), np.uint8)
    tiles = cut_tiles(image, 12)
    assert tiles.shape == (3, 4, 12, 12, 3)
    assert (tiles[1, 2] == image[12:24, 24:36]).all() and (tiles[2, 3, :1, :4] == image[24:, 36:]).all()
    crops = cut_boxes(image, np.array([[-3, -3, 0.2, 0.2], [40, 25, 50, 50]]))
    assert (crops[0] == image[0, 0]).all() and (crops[1] == image[-1, -1]).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_tile_is_inside_when_its_centre_is(seed):
    boxes = np.sort(np.random.default_rng(seed).integers(-20, 120, (3, 2, 2)), axis=1).reshape(3, 4)
    expected = [
        [any(x1 <= x < x2 and y1 <= y < y2 for x1, y1, x2, y2 in boxes) for x in range(5, 90, 10)]
        for y in range(5, 70, 10)
    ]
    assert tiles_inside(boxes, (7, 9), 10).tolist() == expected


def test_groups_share_a_side_and_small_ones_are_dropped():
    assert join_tiles(np.zeros((2, 2)), 0.5, 10, 1)[0].shape == (0, 4)
    boxes, scores = join_tiles(np.array([[0, 1, 0.6, 0], [0, 0.5, 0.4, 0.9]]), 0.5, 10, 2)
    assert boxes.tolist() == [[10, 0, 30, 20]] and scores == pytest.approx([0.7])
