import numpy as np
import pytest
from mmdet.registry import TRANSFORMS

import mmhandfish.datasets.enhance  # noqa: F401
from mmhandfish.enhancement import METHODS, enhance
from mmhandfish.utils.errors import InputError


@pytest.mark.parametrize("method", METHODS)
def test_changes_only_the_image(method):
    image = np.random.default_rng(0).integers(50, 90, (30, 40, 3), np.uint8)
    results = TRANSFORMS.build({"type": "Enhance", "method": method})({"img": image, "img_shape": (30, 40)})
    assert (results.pop("img") == enhance(image, method)).all()
    assert results == {"img_shape": (30, 40)}


def test_an_unknown_method_fails_before_training_starts():
    with pytest.raises(InputError, match="rd or fusion"):
        TRANSFORMS.build({"type": "Enhance", "method": "clahe"})
