import cv2
import numpy as np
import pytest


@pytest.fixture
def murky():
    """Make a generated image with texture at two scales and a random colour cast."""

    def make(seed=0, height=60, width=83):
        generator = np.random.default_rng(seed)
        broad = cv2.resize(generator.normal(size=(5, 6, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
        fine = generator.normal(size=(height, width, 1))
        cast = generator.uniform([60, 100, 5], [180, 200, 70])
        return (cast + 14 * broad + 6 * fine).clip(0, 255).astype(np.uint8)

    return make
