import numpy as np
import pytest

from mmhandfish.detections import Detections
from mmhandfish.images import write_image
from mmhandfish.survey.frames import Frame
from mmhandfish.survey.results import write_results

CLASSES = ["handfish", "urchin"]


@pytest.fixture
def make_scan(tmp_path):
    """Write a scan of generated 200×150 frames from {name: [(score, class number, box), …]}."""

    def make(found, classes=CLASSES, positions=None, images=tmp_path / "images", seed=0):
        rng, frames = np.random.default_rng(seed), []
        for name, rows in sorted(found.items()):
            if not (images / name).exists():
                write_image(images / name, rng.integers(60, 160, (150, 200, 3), np.uint8))
            scores, labels, boxes = (np.array([row[column] for row in rows]) for column in range(3))
            frames.append(Frame(name, 200, 150, (positions or {}).get(name), Detections(boxes, scores, labels)))
        write_results(tmp_path / "scan", frames, classes, images=images, failed={}, source={})
        return tmp_path / "scan"

    return make


@pytest.fixture
def found():
    return {
        "a/1.jpg": [(0.9, 0, (10, 20, 50, 60)), (0.5, 0, (100, 100, 140, 130))],
        "b/2.jpg": [(0.8, 1, (30, 30, 60, 70)), (0.4, 0, (120, 20, 150, 50))],
        "c/3.jpg": [(0.7, 0, (5, 5, 25, 45)), (0.3, 0, (60, 60, 90, 90))],
        "d/4.jpg": [(0.6, 0, (70, 80, 110, 120))],
        "e/5.jpg": [],
    }


@pytest.fixture
def scan(make_scan, found):
    return make_scan(found, positions={"a/1.jpg": (-43.1, 147.5), "e/5.jpg": (-43.2, 147.6)})
