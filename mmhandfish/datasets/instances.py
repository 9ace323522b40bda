"""Read and replace the instances of a sample in an MMDetection pipeline."""

import numpy as np
from mmdet.structures.bbox import BaseBoxes, HorizontalBoxes

PER_INSTANCE = ("gt_bboxes_labels", "gt_ignore_flags", "gt_quality")


def boxes_of(sample: dict) -> np.ndarray:
    """(n, 4) x1, y1, x2, y2."""
    boxes = sample["gt_bboxes"]
    return boxes.numpy() if isinstance(boxes, BaseBoxes) else boxes


def with_instances(sample: dict, image: np.ndarray, boxes: np.ndarray, kept: np.ndarray | list[int]) -> dict:
    """`sample` with another image, on which its instances number `kept` have these boxes. Outlines are dropped."""
    changed = {key: value[kept] if key in PER_INSTANCE else value for key, value in sample.items() if key != "gt_masks"}
    boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
    return changed | {"img": image, "img_shape": image.shape[:2], "gt_bboxes": HorizontalBoxes(boxes)}
