import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmhandfish.enhancement import METHODS, enhance
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

LITERAL = runpy.run_path(str(Path(__file__).with_name("literal.py")))
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("seed", range(6))
def test_is_within_one_level_of_the_literal_version(murky, method, seed):
    image = murky(seed, 40 + 7 * seed, 90 - 3 * seed)
    before = image.copy()
    assert np.abs(enhance(image, method) - LITERAL[method](image)).max() < 1
    assert (image == before).all()


@each_method
def test_real_colour_casts_match_the_literal_version_and_shrink(real_data, method):
    for path in sorted((real_data / "colour_cast").iterdir())[::10]:
        image = read_image(path)[::2, ::2]
        result = enhance(image, method)
        assert np.abs(result - LITERAL[method](image)).max() < 1
        assert np.ptp(result.mean(axis=(0, 1))) < np.ptp(image.mean(axis=(0, 1))) / 3


@each_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (35, 2), (70, 41)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (200, 90, 0), (0, 0, 255)])
def test_a_flat_image_stays_flat(method, shape, colour):
    image = np.full((*shape, 3), colour, np.uint8)
    result = enhance(image, method)
    assert result.shape == image.shape and result.dtype == np.uint8
    assert np.ptp(result, axis=(0, 1)).max() <= 1
    if colour in ((0, 0, 0), (255, 255, 255)):
        assert (result == image).all()


@each_method
@pytest.mark.filterwarnings("error")
def test_a_grey_image_stays_grey_and_gains_contrast(murky, method):
    image = murky()[..., [1, 1, 1]]
    result = enhance(image, method)
    assert np.ptp(result, axis=2).max() <= 1
    assert result.std() > image.std()


@pytest.mark.parametrize(
    ("image", "method", "message"),
    [
        (np.zeros((4, 4, 3), np.uint8), "clahe", "choose rd or fusion"),
        (np.zeros((4, 4, 3), np.float32), "rd", "float32"),
        (np.zeros((4, 4), np.uint8), "rd", r"\(4, 4\)"),
    ],
)
def test_bad_arguments_are_named(image, method, message):
    with pytest.raises(InputError, match=message):
        enhance(image, method)


def test_needs_no_torch():
    code = "import sys, mmhandfish.enhancement.measures; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
