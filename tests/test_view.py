import numpy as np
import pytest

from mmhandfish.view import View, resize, tile_starts


@pytest.mark.parametrize(
    ("short_side", "frame", "size"),
    [(None, (640, 480), (640, 480)), (1000, (4000, 3000), (1333, 1000)), (1000, (500, 640), (1000, 1280))],
)
def test_the_short_side(short_side, frame, size):
    assert View(short_side)(np.zeros((*frame[::-1], 3), np.uint8)).shape[1::-1] == size


def test_shrinking_averages_rather_than_samples():
    stripes = np.zeros((800, 800, 3), np.uint8)
    stripes[:, ::8] = 240
    assert np.unique(resize(stripes, (100, 100))).tolist() == [30]


def test_tiles_cover_overlap_and_are_the_fewest():
    rng = np.random.default_rng(0)
    for _ in range(500):
        length, tile = rng.integers(1, 3000), rng.integers(2, 700)
        overlap = rng.integers(tile)
        starts = tile_starts(length, tile, overlap)
        assert starts[0] == 0 and starts[-1] == max(0, length - tile)
        assert (np.diff(starts) <= tile - overlap).all()
        assert len(starts) == 1 or tile + (len(starts) - 2) * (tile - overlap) < length
