import json

import numpy as np
import pytest
from mmengine.registry import init_default_scope

import mmhandfish.modules  # noqa: F401
from mmhandfish.utils.images import write_image


@pytest.fixture(autouse=True)
def seeded():
    init_default_scope("mmdet")
    np.random.seed(0)


@pytest.fixture
def scene(tmp_path):
    """A dataset config of one flat frame with diamonds of one colour, each on a box of another."""

    def make(name, size, ground, boxes, animal=(0, 0, 255), corners=(0, 255, 255), **extra):
        image = np.full((size[1], size[0], 3), ground, np.uint8)
        rows, columns = np.mgrid[: size[1], : size[0]] + 0.5
        annotations = []
        for number, (x, y, w, h) in enumerate(boxes, 1):
            image[y : y + h, x : x + w] = corners
            image[abs(columns - x - w / 2) / w + abs(rows - y - h / 2) / h <= 0.56] = animal
            diamond = [x + w / 2, y, x + w, y + h / 2, x + w / 2, y + h, x, y + h / 2]
            record = {"id": number, "image_id": 1, "category_id": 1, "bbox": [x, y, w, h], "area": w * h / 2}
            annotations.append(record | {"segmentation": [diamond]} | extra)
        write_image(tmp_path / f"{name}.png", image)
        images = [{"id": 1, "file_name": f"{name}.png", "width": size[0], "height": size[1]}]
        coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": name}]}
        (tmp_path / f"{name}.json").write_text(json.dumps(coco))
        return {
            "type": "SurveyDataset",
            "ann_file": str(tmp_path / f"{name}.json"),
            "data_prefix": {"img": str(tmp_path)},
            "pipeline": [{"type": "LoadSurveySample", "view": {}, "cache": True}],
        }

    return make
