import numpy as np
import pytest

from mmhandfish.detections.view import FrameView, resize, tile_starts
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image, write_image


@pytest.mark.parametrize(
    ("short_side", "frame", "size"),
    [
        (None, (640, 480), (640, 480)),
        (1000, (4000, 3000), (1333, 1000)),
        (1000, (500, 640), (1000, 1280)),
        (400, (1000, 20), (1200, 24)),  # a strip
        (400, (20, 5000), (20, 5000)),
        (400, (8000, 800), (4000, 400)),  # a mosaic of a transect
    ],
)
def test_the_short_side(short_side, frame, size):
    assert FrameView(short_side)(np.zeros((*frame[::-1], 3), np.uint8)).shape[1::-1] == size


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


@pytest.mark.parametrize(
    ("altitude", "size"),
    [(2.0, (400, 300)), (4.0, (800, 600)), (1.41, (283, 212)), (90.0, (800, 600)), (0.1, (200, 150))]
    + [(unknown, (400, 300)) for unknown in (None, np.nan, 0.0, -1.0)],
)
def test_a_higher_frame_is_enlarged(altitude, size):
    assert FrameView(300, altitude=2.0).size(1600, 1200, altitude) == size
    assert FrameView(300).size(1600, 1200, altitude) == (400, 300)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("short_side", [50, 101, 260, 700])
def test_reading_few_pixels_shows_the_same_picture(tmp_path, name, short_side):
    image = resize(np.random.default_rng(0).integers(0, 255, (8, 12, 3), np.uint8), (1203, 801))
    write_image(tmp_path / name, image)
    view = FrameView(short_side)
    assert np.abs(view.read(tmp_path / name).astype(int) - view(read_image(tmp_path / name))).mean() < 4


def test_a_truncated_jpeg_is_refused_at_a_small_scale_too(tmp_path):
    write_image(tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 255, (400, 400, 3), np.uint8))
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:50_000])
    with pytest.raises(InputError, match="truncated"):
        FrameView(50).read(tmp_path / "a.jpg")
