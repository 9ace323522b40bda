import json
import shlex
from argparse import ArgumentParser

import numpy as np
import pytest
import torch
from mmengine import Config, DictAction
from torchvision.ops import box_iou
from typer.testing import CliRunner

from mmhandfish.anchors import STOCK, best_overlaps, cfg_options, fit_anchors, training_sizes, write_anchors
from mmhandfish.annotations import load_annotations
from mmhandfish.cli.coral import app
from mmhandfish.utils.errors import InputError

RETINANET = "mmdet::retinanet/retinanet_r50_fpn_1x_coco.py"
SIZES = np.exp(np.random.default_rng(0).normal(3.5, 0.8, (200, 2)))


def overlaps_in_mmdet(config, sizes):
    from mmdet.models.task_modules import AnchorGenerator

    settings = dict(config.model.bbox_head.anchor_generator)
    assert settings.pop("type") == "AnchorGenerator"
    generator = AnchorGenerator(**settings)
    assert generator.num_base_priors == [9] * 5
    boxes = torch.tensor(np.hstack([-sizes, sizes]) / 2, dtype=torch.float32)
    return box_iou(boxes, torch.cat(generator.base_anchors)).amax(dim=1).numpy()


@pytest.fixture
def stock(tmp_path):
    (tmp_path / "stock.py").write_text(f"_base_ = [{RETINANET!r}]")
    return tmp_path / "stock.py"


@pytest.fixture
def boxes(tmp_path):
    images = [{"id": 1, "file_name": "a.jpg", "width": 4000, "height": 1000}, {"id": 2, "file_name": "b.jpg"}]
    annotations = [{"id": n, "image_id": n, "category_id": 1, "bbox": [10, 10, 300, 60]} for n in (1, 2)]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "coral"}]}
    (tmp_path / "boxes.json").write_text(json.dumps(coco))
    return tmp_path / "boxes.json"


def test_mmdet_builds_the_anchors_that_were_scored(stock, tmp_path):
    config = Config.fromfile(stock)
    assert best_overlaps(SIZES, STOCK) == pytest.approx(overlaps_in_mmdet(config, SIZES), abs=1e-5)
    fitted = fit_anchors(SIZES)
    scored = best_overlaps(SIZES, fitted)
    assert scored.mean() > best_overlaps(SIZES, STOCK).mean()
    for base in (str(stock), RETINANET):
        write_anchors(SIZES, str(tmp_path / "elsewhere" / "anchors.py"), base)
        inherited = Config.fromfile(tmp_path / "elsewhere" / "anchors.py")
        assert scored == pytest.approx(overlaps_in_mmdet(inherited, SIZES), abs=1e-5)
    parser = ArgumentParser()
    parser.add_argument("options", nargs="+", action=DictAction)
    config.merge_from_dict(parser.parse_args(shlex.split(cfg_options(fitted))).options)
    assert scored == pytest.approx(overlaps_in_mmdet(config, SIZES), abs=1e-5)


def test_finds_the_ratio_and_size_of_planted_boxes():
    sizes = np.array([[10.0, 30.0], [30.0, 10.0]])
    fitted = fit_anchors(sizes)
    assert fitted["ratios"] == pytest.approx([1 / 3, 1, 3], rel=0.02)
    assert best_overlaps(sizes, fitted).min() > 0.98
    assert fit_anchors(sizes) == fitted


@pytest.mark.parametrize("sizes", [np.empty((0, 2)), [[0, 5]], [[np.nan, 5]], [[1, 2, 3, 4]]])
def test_unusable_sizes_are_refused(sizes):
    with pytest.raises(InputError, match="positive width and height"):
        fit_anchors(sizes)


def test_sizes_follow_each_images_resize(boxes):
    annotations = load_annotations(boxes)
    sizes = training_sizes(annotations, (1000, 800), image_size=(1600, 1700))
    assert sizes.tolist() == [[75, 15], [150, 30]]  # limited by the long side, then by the short
    assert training_sizes(annotations, None).tolist() == [[300, 60]] * 2
    with pytest.raises(InputError, match=r"b\.jpg is unknown"):
        training_sizes(annotations)


def test_the_base_config_is_never_overwritten(stock):
    with pytest.raises(InputError, match="would replace the input"):
        write_anchors(SIZES, stock, stock, overwrite=True)


def test_a_config_with_the_users_own_lines_needs_overwrite(tmp_path):
    write_anchors(SIZES[:2], tmp_path / "a.py")
    edited = (tmp_path / "a.py").read_text() + "max_epochs = 3\n"
    for name in ("a.py", "copy.py"):
        (tmp_path / name).write_text(edited)
        with pytest.raises(InputError, match="--overwrite"):
            write_anchors(SIZES[:2], tmp_path / name)
        assert (tmp_path / name).read_text() == edited


def test_the_command_writes_an_override(boxes, tmp_path):
    result = CliRunner().invoke(app, ["anchors", str(boxes), "--no-resize", "--out", str(tmp_path / "a.py")])
    assert "Stock anchors: 2 of 2" in result.stdout and "Fitted anchors: 0 of 2" in result.stdout
    assert Config.fromfile(tmp_path / "a.py").model.bbox_head.anchor_generator.ratios[2] == pytest.approx(4, abs=0.05)


def test_the_papers_labels(real_data):
    labels = load_annotations(real_data / "exports" / "imageclef" / "train_2020_boxes.txt")
    sizes = training_sizes(labels, image_size=(4032, 3024))
    assert (best_overlaps(sizes, fit_anchors(sizes)) < 0.5).sum() <= 62
