"""Each of the papers' detectors, tiny but with its own pipeline, head and hooks, learns generated frames by heart."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from mmhandfish.annotations import Annotations
from mmhandfish.engine import runner, testing
from mmhandfish.evaluation import evaluate
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import image_size, write_image

COLOURS = {"red": (0, 0, 255), "white": (255, 255, 255), "black": (0, 0, 0), "yellow": (0, 255, 255)}
SCHEDULE = {
    "optim_wrapper.optimizer": {"_delete_": True, "type": "AdamW", "lr": 0.004, "fused": True},
    "optim_wrapper.paramwise_cfg": None,
    "train_dataloader.batch_size": 2,
    "load_from": None,
    "amp": False,
    "quiet": True,
}
OF_FOUR = {"train_dataloader.batch_size": 4}  # YOLOv3's neck normalises over the batch


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Four frames of 144×96 px, each with two oblong marks. The detectors see them at two thirds of that size."""
    folder, rng, rows = tmp_path_factory.mktemp("marks"), np.random.default_rng(0), []
    for number in range(4):
        image = rng.integers(100, 140, (96, 144, 3), np.uint8)
        for side, (width, height) in enumerate([(36, 54), (54, 36)]):
            label = list(COLOURS)[(number + side) % 4]
            x, y = 72 * side + int(rng.integers(2, 16)), int(rng.integers(2, 40))
            image[y : y + height, x : x + width] = COLOURS[label]
            rows.append({"image": f"{number}.png", "label": label, "x1": x, "y1": y, "x2": x + width, "y2": y + height})
        write_image(folder / "images" / f"{number}.png", image)
    write_json(folder / "marks.json", Annotations.from_rows(rows, classes=list(COLOURS)).to_coco())
    return folder


@pytest.mark.parametrize(
    ("recipe", "path", "more"),
    [
        ("paper-fcos", "fcos/fcos_r50_fpn_finetune.py", {"train_cfg.max_iters": 150}),
        ("paper-faster-rcnn", "faster_rcnn/faster-rcnn_r50_fpn_finetune.py", {"train_cfg.max_iters": 150}),
        ("coral-retinanet", "coral/retinanet_r50_fpn.py", {"train_cfg.max_iters": 150}),
        ("coral-yolov3", "coral/yolov3_r50_tiled.py", {"train_cfg.max_iters": 300, "view.short_side": 64} | OF_FOUR),
    ],
    ids=["fcos", "faster-rcnn", "retinanet", "yolov3"],
)
def test_labels_boxes_and_scales_survive_training_testing_and_scanning(
    frames, tiny_recipe, tmp_path, recipe, path, more
):
    marks, images = frames / "marks.json", frames / "images"
    data = {"images": str(images), "novel_file": str(marks), "test_file": str(marks), "work_dir": str(tmp_path)}
    data |= {f"{job}_dataloader.num_workers": 0 for job in ("train", "test")}
    if recipe.startswith("paper"):
        data["base_file"] = None
    cfg = load_config(CONFIGS / path, tiny_recipe(recipe) | SCHEDULE | data | more)
    run = runner.train(cfg)
    tested = testing.test(cfg, run / "model.safetensors", out=tmp_path / "boxes.pkl", show_dir="shown")
    assert tested["AP50"] >= 90
    assert [image_size(path) for path in sorted(tmp_path.glob("shown/*.jpg"))] == [(144, 96)] * 4
    if recipe == "paper-fcos":
        assert testing.test(cfg, run / "model.safetensors", tta=True)["AP50"] >= 90

    found = scan(load_detector(run, runtime="float"), images, tmp_path / "scan", scale=1)
    assert evaluate(marks, found.path).ap50 == pytest.approx(tested["AP50"], abs=0.1)
    table = found.table()
    for sample in pickle.loads((tmp_path / "boxes.pkl").read_bytes()):
        best = sample["pred_instances"]["bboxes"][sample["pred_instances"]["scores"].argmax()].tolist()
        rows = table[table["image"] == Path(sample["img_path"]).name]
        assert rows[["x1", "y1", "x2", "y2"]].iloc[0].tolist() == pytest.approx(best, abs=0.1)
