import json
import re
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from generated_video import write_video
from mmdet.registry import DATASETS
from mmengine.registry import init_default_scope
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.cli import app
from mmhandfish.detections.view import FrameView
from mmhandfish.engine.data import choose_sets, write_sets
from mmhandfish.engine.fit import fit, refit
from mmhandfish.engine.inputs import read_sets
from mmhandfish.engine.recipes import Recipe
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.description import Run
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import image_size, read_image
from mmhandfish.utils.outputs import claim


def table(path, *rows):
    path.write_text("\n".join(["image,label,x,y", *rows]))
    return path


@pytest.fixture(scope="module")
def finished(tiny_data, tiny_recipe, tmp_path_factory):
    """A run of annotations, images and first weights that are all at a place whose name is a secret."""
    place = shutil.copytree(tiny_data, tmp_path_factory.mktemp("user") / "secret_reef")
    for name in ("novel", "base", "test"):
        coco = json.loads((place / f"{name}.json").read_text())
        coco["info"] = {"images": str(place / "images"), "description": "secret_reef"}
        for image in coco["images"]:
            image |= {"lat": -43.21987, "lon": 147.65432, "deployment": "secret_reef", "url": "secret_reef/1.png"}
        for annotation in coco["annotations"]:
            annotation["gps"] = "-43.21987"
        (place / f"{name}.json").write_text(json.dumps(coco))
    save_file({"bn1.bias": torch.zeros(8)}, place / "first.safetensors")
    options = tiny_recipe("paper-fcos")
    options["model.backbone.init_cfg"] = {"type": "Pretrained", "checkpoint": str(place / "first.safetensors")}
    given = {"base": str(place / "base.json"), "recipe": "paper-fcos", "cfg_options": options}
    run = fit(str(place / "novel.json"), str(place / "images"), str(place / "run"), val=place / "test.json", **given)
    return run, partial(fit, place / "novel.json", place / "images", **given)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_has_both_stages_its_pictures_and_its_validation(finished):
    run, _ = finished
    assert (Run.load(run).classes, Run.load(run / "pretrain").classes) == (["red"], ["blue", "green"])
    assert (image_size(run / "loss.png"), image_size(run / "predictions.jpg")) == ((1200, 400), (4 * 480, 480))
    scores = json.loads((run / "val" / "evaluation.json").read_text())
    assert (scores["frames"], scores["empty_frames"], scores["overall"]["animals"]) == (5, 1, 4)


def test_no_file_of_a_run_holds_a_position_or_a_path(finished):
    run, _ = finished
    secrets = ["secret_reef", "43.219", "147.654", str(run.parents[2]), sys.prefix, str(CONFIGS.parent)]
    assert [(name, s) for name, data in files(run).items() for s in secrets if s.encode() in data] == []


def test_a_stages_saved_config_trains_again_once_it_is_given_the_images(finished, tiny_data, tmp_path):
    moved = shutil.copytree(finished[0], tmp_path / "moved")
    cfg = load_config(moved / "finetune" / "fcos_r50_fpn_finetune.py", {"images": str(tiny_data / "images")})
    assert Path(cfg.load_from).samefile(moved / "pretrain" / "model.safetensors")
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    assert (len(dataset), len(dataset.pipeline.transforms[1].base)) == (5, 5)


def test_two_files_of_a_run_are_enough_to_scan(finished, tiny_data, tmp_path):
    for name in ("run.json", "model.safetensors"):
        shutil.copy(finished[0] / name, tmp_path)
    words = ["scan", str(tmp_path), str(tiny_data / "images"), "--out", str(tmp_path / "scan")]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert len(json.loads((tmp_path / "scan" / "detections.json").read_text())["images"]) == 15


def test_a_finished_run_is_replaced_only_on_request_and_only_by_a_whole_one(finished, tmp_path):
    run, again = finished
    moved, before = shutil.copytree(run, tmp_path / "moved"), files(run)
    options = again.keywords["cfg_options"]
    again(moved)
    with pytest.raises(InputError, match="--overwrite"):
        again(moved, seed=1)
    diverging = {"finetune.optim_wrapper.optimizer.lr": 1e30, "finetune.optim_wrapper.clip_grad": None}
    with pytest.raises(InputError, match="diverged"):
        again(moved, cfg_options=options | diverging, overwrite=True)
    after = files(moved)
    assert [name for name in before if before[name] != after[name] and not name.startswith(".mmhandfish")] == []

    again(moved, cfg_options=options | {"finetune.train_cfg.max_iters": 2}, overwrite=True)
    after = files(moved)
    assert after["model.safetensors"] == after["finetune/model.safetensors"] != before["model.safetensors"]
    assert {name: data for name, data in after.items() if name.startswith("pretrain")}.items() <= before.items()
    assert {name.split("/")[0] for name in before} - {name.split("/")[0] for name in after} == {"val"}
    assert not (moved / "unfinished").exists()


def test_other_pictures_under_the_same_names_are_other_data(finished, tmp_path):
    run, again = finished
    images = shutil.copytree(again.args[1], tmp_path / "images")
    shutil.copy(images / "novel2.png", images / "novel1.png")
    with pytest.raises(InputError, match="other data"):
        fit(again.args[0], images, run, **again.keywords)


def test_a_second_fit_into_one_folder_is_refused(finished, tmp_path):
    with claim(tmp_path, ["run.json"], kind="run"), pytest.raises(InputError, match="another mmhandfish job"):
        finished[1](tmp_path)


def test_the_command_without_base_classes_and_with_two_rare_ones(tiny_data, tmp_path, options):
    words = [f"{key}={value}" for key, value in options.items()]
    arguments = ["fit", str(tiny_data / "base.json"), "--cfg-options", *words, "--recipe", "paper-fcos"]
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mine.csv").write_text("mine")
    arguments += ["--images", str(tiny_data / "images"), "--out", str(tmp_path), "--overwrite", "--device", "cpu"]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.exception
    assert Run.load(tmp_path).classes == ["blue", "green"]
    assert not (tmp_path / "pretrain").exists()
    assert (tmp_path / "data.1" / "mine.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        ([], {}, "no usable annotations"),
        (["novel1.png,red,500,5"], {}, r"no usable annotations \(row 2"),
        (["novel1.png,red,5,5", "absent.png,red,5,5"], {}, r"image absent\.png not found"),
        (["novel1.png,red,5,5"], {"targets": ["pink"]}, "pink"),
        (["novel1.png,red,5,5"], {"device": "cuda:99"}, "no device 'cuda:99'"),
        (["novel1.png,red,5,5"], {"cfg_options": {"novel_file": "a.json"}}, "the command's own arguments"),
        (["novel1.png,red,5,5"], {"recipe": "best"}, "no recipe 'best'"),
        (["novel1.png,red,5,5"], {"cfg_options": {"max_iters": 3}}, "no setting max_iters"),
    ],
)
def test_bad_input_is_one_line_before_anything_is_written(tiny_data, tmp_path, rows, given, message):
    with pytest.raises(InputError, match=message) as error:
        fit(table(tmp_path / "points.csv", *rows), tiny_data / "images", tmp_path / "run", **given)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["data/mine.csv", "val/mine.csv", "loss.png", "settings.json", "model.safetensors"])
def test_a_file_of_the_users_is_not_replaced(finished, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"key": "mine"}')
    with pytest.raises(InputError, match="--overwrite"):
        finished[1](tmp_path)
    assert files(tmp_path) == {name: b'{"key": "mine"}'}


def test_a_folder_name_that_is_not_utf8_is_refused_before_any_work(tiny_data, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        fit(tiny_data / "novel.json", tiny_data / "images", tmp_path / "caf\udce9")


def test_one_export_is_split_and_no_novel_frame_is_a_negative(tiny_data, tmp_path):
    rows = ["novel1.png,Fish,5,5", "novel1.png,Urchin,9,9", "base1.png,Urchin,5,5", "base1.png,Star,7,7"]
    export = table(tmp_path / "all.csv", *rows)
    rare, common = read_sets(export, None, tiny_data / "images", ["handfish=Fish"], ["Urchin"])
    assert (rare.classes, list(rare.frames.index)) == (["handfish"], ["novel1.png"])
    assert (common.classes, list(common.frames.index)) == (["Urchin"], ["base1.png"])

    novel = table(tmp_path / "novel.csv", "novel2.png,Fish,5,5")
    rare, common = read_sets(novel, table(export, *rows, "novel2.png,Urchin,3,3"), tiny_data / "images")
    assert (sorted(common.classes), list(common.frames.index)) == (["Star", "Urchin"], ["base1.png"])


def test_sample_points_need_named_classes(tiny_data, tmp_path):
    export = tmp_path / "coralnet.csv"
    export.write_text("Name,Row,Column,Label\nnovel1.png,5,5,Fish\nbase1.png,5,5,Sand\n")
    with pytest.raises(InputError, match="--target"):
        read_sets(export, None, tiny_data / "images")
    with pytest.raises(InputError, match="--base-class"):
        read_sets(tiny_data / "novel.json", export, tiny_data / "images")


def test_a_review_adds_positives_and_hard_negatives_from_another_folder(tiny_data, tiny_recipe, tmp_path):
    survey = shutil.copytree(tiny_data / "images", tmp_path / "survey")
    scanned = load_annotations(tiny_data / "test.json", survey)
    reviewed = [(scanned.subset(["test1.png"]), scanned.subset(["test2.png"]))]
    sets = choose_sets(load_annotations(tiny_data / "novel.json", tiny_data / "images"), None, reviewed)
    data = write_sets(sets, tmp_path / "data", SAMPointToBox(), outlines=True)

    init_default_scope("mmdet")
    np.random.seed(0)
    cfg = Recipe.named("fast", with_base=False).config("finetune", data)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    seen = {(Path(s.img_path), len(s.gt_instances) > 0) for s in (dataset[i % 6]["data_samples"] for i in range(90))}
    assert {path for path, _ in seen if path.parent == survey} == {survey / "test1.png", survey / "test2.png"}
    assert (survey / "test1.png", True) in seen and (survey / "test2.png", True) not in seen


def test_frames_of_a_video_are_trained_on(tiny_data, tiny_recipe, tmp_path):
    write_video(tmp_path / "clip.mp4", [read_image(tiny_data / "images" / f"novel{n}.png") for n in (1, 2)], rate=25)
    box = {"label": "red", "x1": 10, "y1": 10, "x2": 30, "y2": 30, "outline": [[10, 10, 30, 10, 30, 30, 10, 30]]}
    rows = [{"image": f"clip.mp4#t={seconds}", **box} for seconds in ("0.000", "0.040")]
    (tmp_path / "boxes.json").write_text(json.dumps(Annotations.from_rows(rows).to_coco()))
    options = tiny_recipe("fast")
    run = fit(tmp_path / "boxes.json", tmp_path, tmp_path / "run", recipe="fast", cfg_options=options)
    assert Run.load(run).frame_size == [96, 64]


def test_a_coral_recipe_pretrains_fits_anchors_and_remembers_its_enhancement(tiny_data, tiny_recipe, tmp_path):
    options = tiny_recipe("coral-retinanet") | {"view.enhancement": "rd"}
    given = {"base": tiny_data / "base.json", "recipe": "coral-retinanet", "cfg_options": options}
    run = Run.load(fit(tiny_data / "novel.json", tiny_data / "images", tmp_path, **given))
    assert (run.classes, Run.load(tmp_path / "pretrain").classes) == (["red"], ["blue", "green"])
    assert run.view == FrameView(64, "rd")
    assert any(
        8 * scale == pytest.approx(24, abs=0.5) for scale in run.model["bbox_head"]["anchor_generator"]["scales"]
    )


def test_a_run_goes_on_from_its_own_weights_scale_and_samples(tiny_data, tiny_recipe, tmp_path):
    images, options = tiny_data / "images", tiny_recipe("fast")
    first = fit(tiny_data / "novel.json", images, tmp_path / "first", recipe="fast", cfg_options=options)
    kept = load_annotations(first / "samples" / "animals.json", first / "samples")
    assert len(kept.rows) == 5
    for row in kept.rows.itertuples():
        inside = read_image(first / "samples" / row.image)[
            int(row.y1) + 3 : int(row.y2) - 3, int(row.x1) + 3 : int(row.x2) - 3
        ]
        assert inside[..., 2].min() > 200 > 60 > inside[..., :2].max()  # the box is red from side to side

    scanned = load_annotations(tiny_data / "test.json", images)
    review = scanned.subset(["test1.png", "test5.png"]), scanned.subset(["test2.png"])
    second = refit(first, [review], tmp_path / "second", cfg_options={"optim_wrapper.optimizer.lr": 0.0})
    assert (Run.load(second).view, Run.load(second).frame_size) == (Run.load(first).view, [96, 64])
    before, after = (load_file(run / "model.safetensors")["bbox_head.conv_cls.weight"] for run in (first, second))
    assert torch.equal(before, after)
    sizes = load_annotations(second / "samples" / "animals.json").rows.eval("x2 - x1")
    assert sizes.tolist() == pytest.approx([kept.rows.eval("x2 - x1")[0]] * 6)
    assert not any(str(tmp_path).encode() in data for data in files(second).values())


def test_the_manuals_own_recipe_trains_a_stock_config(tiny_data, tiny_recipe, tmp_path):
    manual = (CONFIGS.parent / "docs" / "mmdetection.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(re.search(r'```python\n(_base_ = "mmdet::.*?)```', manual, re.DOTALL)[1])
    options = {key: value for key, value in tiny_recipe("coral-retinanet").items() if key.startswith("model.")}
    options |= {"train_cfg.max_epochs": 1, "train_dataloader.num_workers": 0}
    options |= {"train_dataloader.persistent_workers": False, "train_dataloader.dataset.pipeline.2.scale": (96, 64)}
    options["test_dataloader.dataset.pipeline.1.scale"] = (96, 64)
    run = fit(
        tiny_data / "base.json",
        tiny_data / "images",
        tmp_path / "run",
        recipe=tmp_path / "mine.py",
        cfg_options=options,
    )
    stored = Run.load(run)
    assert (stored.classes, stored.model["bbox_head"]["num_classes"]) == (["blue", "green"], 2)
    assert [step["scale"] for step in stored.pipeline] == [(96, 64)]


def test_a_papers_recipe_on_a_cpu_states_its_time_and_names_the_shrunk_one(tiny_data, tmp_path, options, capsys):
    given = {"recipe": "paper-fcos", "cfg_options": options | {"train_cfg.max_iters": 6}, "device": "cpu"}
    fit(tiny_data / "novel.json", tiny_data / "images", tmp_path / "run", **given)
    assert re.search(r"(?s)`--recipe small-fcos`.*Expected time: \d", capsys.readouterr().err)


def test_several_classes_train_with_a_review_of_one(tiny_data, tiny_recipe, tmp_path):
    known = load_annotations(tiny_data / "base.json", tiny_data / "images")
    reviewed = replace(known, rows=known.rows[known.rows["label"] == "green"]), known.subset([])
    given = {"recipe": "fast", "cfg_options": tiny_recipe("fast"), "reviewed": [reviewed]}
    run = fit(tiny_data / "base.json", tiny_data / "images", tmp_path / "run", **given)
    assert Run.load(run).classes == ["blue", "green"] and (run / "adapt" / "model.safetensors").is_file()
