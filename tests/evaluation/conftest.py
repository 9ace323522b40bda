import json

import pytest


@pytest.fixture
def coco(tmp_path):
    """Write a COCO file from {frame: [(class, [x, y, width, height], optional score), …]}."""

    def write(name, frames, classes=("fish",), info=None):
        images = [{"id": n, "file_name": frame, "width": 200, "height": 200} for n, frame in enumerate(frames, 1)]
        annotations = [
            {"image_id": n, "category_id": classes.index(label) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            | ({"score": score[0]} if score else {})
            for n, objects in enumerate(frames.values(), 1)
            for label, box, *score in objects
        ]
        document = {
            "info": info or {},
            "images": images,
            "annotations": [{"id": n, **annotation} for n, annotation in enumerate(annotations, 1)],
            "categories": [{"id": n, "name": label} for n, label in enumerate(classes, 1)],
        }
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write
