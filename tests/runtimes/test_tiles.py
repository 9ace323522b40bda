import cv2
import numpy as np
import pytest

from mmhandfish.detections import Detections
from mmhandfish.detections.view import FrameView
from mmhandfish.runtimes.tiles import detect_tiled


def bright_patches(image):
    stats = cv2.connectedComponentsWithStats((image[..., 0] > 127).astype(np.uint8))[2][1:, :4].astype(float)
    boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]])
    return Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes), np.int64))


def test_an_animal_of_any_size_anywhere_gives_one_whole_box():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = rng.integers(6, rng.choice([40, 200]), 2)
        x1, y1 = corner = rng.integers(0, (331, 251) - size)
        x2, y2 = corner + size
        image = np.zeros((250, 330, 3), np.uint8)
        image[y1:y2, x1:x2] = 255
        small, view = image[:90, :100], FrameView(tile=128, overlap=40)
        first, found = detect_tiled(lambda pictures: [*map(bright_patches, pictures)], [small, image], view)
        assert first.boxes.tolist() == bright_patches(small).boxes.tolist()
        (box,) = found.boxes
        assert box == pytest.approx([x1, y1, x2, y2], abs=3)
