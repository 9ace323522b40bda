import numpy as np
import pytest
from PIL import Image

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import image_size, list_images, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 64, 3), np.uint8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [8, 16])
def test_the_stored_pixels_come_back_whatever_the_orientation(tmp_path, suffix, orientation, bits):
    exif = Image.Exif()
    exif[0x0112] = orientation
    grey = PIXELS[..., 0]
    Image.fromarray(PIXELS if bits == 8 else grey.astype(np.uint16) * 257).save(tmp_path / f"a{suffix}", exif=exif)
    assert image_size(tmp_path / f"a{suffix}") == (64, 40)
    assert np.array_equal(
        read_image(tmp_path / f"a{suffix}"), PIXELS[..., ::-1] if bits == 8 else np.dstack([grey] * 3)
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
def test_a_truncated_image_is_an_error(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut"):
        read_image(path)


def test_listing_is_nested_and_leaves_out_hidden_and_other_files(tmp_path):
    for name in ("b/1.JPG", "a/1.jpg", "a/._1.jpg", ".trash/2.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == ["a/1.jpg", "b/1.JPG"]
