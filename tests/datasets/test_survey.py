import json
from pathlib import Path

import numpy as np
import pytest
from mmdet.registry import DATASETS
from PIL import Image
from pycocotools import mask as rle

from mmhandfish.utils.errors import InputError


def edit(dataset, change):
    path = Path(dataset["ann_file"])
    coco = json.loads(path.read_text())
    change(coco)
    path.write_text(json.dumps(coco))
    return dataset


def tiny(tiny_data, name, **settings):
    paths = {"ann_file": str(tiny_data / f"{name}.json"), "data_prefix": {"img": str(tiny_data / "images")}}
    return DATASETS.build({"type": "SurveyDataset", **paths, **settings})


def test_classes_are_matched_by_name(tiny_data):
    instances = tiny(tiny_data, "base", metainfo={"classes": ["green", "blue"]}).get_data_info(0)["instances"]
    assert [(instance["bbox"][0] < 48, instance["bbox_label"]) for instance in instances] == [(True, 1), (False, 0)]


def test_empty_images_are_kept_unless_filtered(tiny_data):
    assert len(tiny(tiny_data, "test")) == 5
    assert len(tiny(tiny_data, "test", filter_cfg={"filter_empty_gt": True})) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco["images"][0].update(width=999), r"a\.png"),
        (lambda coco: coco["images"][0].update(file_name="b.png"), r"b\.png not found"),
        (lambda coco: coco["annotations"].clear(), "no usable annotations"),
    ],
)
def test_errors(scene, change, message):
    with pytest.raises(InputError, match=message):
        DATASETS.build(edit(scene("a", (80, 60), 0, [(5, 5, 30, 30)]), change))


def test_points_must_be_converted_first(tiny_data, tmp_path):
    (tmp_path / "points.csv").write_text("image,label,x,y\nnovel1.png,red,5,5\n")
    with pytest.raises(InputError, match=r"row 2 .* `mmhandfish convert`"):
        tiny(tiny_data, "", ann_file=str(tmp_path / "points.csv"))


def test_boxes_and_run_length_outlines_follow_the_view(scene):
    mask = np.zeros((60, 80), np.uint8, order="F")
    mask[10:30, 20:60] = 1
    encoded = {"size": [60, 80], "counts": rle.encode(mask)["counts"].decode()}
    dataset = scene("a", (80, 60), 0, [(20, 10, 40, 20)], segmentation=encoded)
    sample = DATASETS.build(dataset | {"pipeline": [{"type": "LoadSurveySample", "view": {"short_side": 120}}]})[0]
    assert (sample["img"].shape, sample["scale_factor"]) == ((120, 160, 3), (2, 2))
    assert sample["gt_bboxes"].numpy().tolist() == [[40, 20, 120, 60]]
    assert sample["gt_masks"].to_ndarray().sum() == pytest.approx(80 * 40, rel=0.1)


@pytest.mark.parametrize("orientation", [3, 6])
def test_exif_orientation_does_not_move_the_animal(scene, tmp_path, orientation):
    dataset = scene("a", (80, 60), 0, [(4, 4, 20, 20)])
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.open(tmp_path / "a.png").save(tmp_path / "turned.jpg", exif=exif)
    sample = DATASETS.build(edit(dataset, lambda coco: coco["images"][0].update(file_name="turned.jpg")))[0]
    assert sample["img"].shape == (60, 80, 3) and sample["img"][14, 14, 2] > 200
