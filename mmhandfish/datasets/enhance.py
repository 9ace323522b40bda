"""Underwater enhancement as a step of a data pipeline."""

from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmhandfish.enhancement import check_method, enhance


@TRANSFORMS.register_module()
class Enhance(BaseTransform):
    """Correct colour and contrast. Place it straight after loading, in the training and the test pipeline alike.

    Required Keys:

    - img: (height, width, 3) uint8 BGR

    Modified Keys:

    - img

    Args:
        method: "rd" or "fusion".
    """

    def __init__(self, method: str = "rd") -> None:
        self.method = check_method(method)

    def transform(self, results: dict) -> dict:
        results["img"] = enhance(results["img"], self.method)
        return results

    def __repr__(self) -> str:
        return f"{type(self).__name__}(method={self.method!r})"
