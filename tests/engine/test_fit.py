import json
import shutil
from pathlib import Path

import pytest
from mmdet.registry import DATASETS
from mmengine.config import Config
from typer.testing import CliRunner

from mmhandfish.annotations import load_annotations
from mmhandfish.cli import app
from mmhandfish.detections.view import FrameView
from mmhandfish.engine.data import read_sets
from mmhandfish.engine.fit import fit
from mmhandfish.runs.description import Run
from mmhandfish.utils.errors import InputError


def table(path, *rows):
    path.write_text("\n".join(["image,label,x,y", *rows]))
    return path


def test_fit_resumes_refuses_to_overwrite_and_moves(tiny_data, tmp_path, options, capsys):
    run, images = tmp_path / "run", tiny_data / "images"
    given = {"base": tiny_data / "base.json", "recipe": "paper-fcos", "cfg_options": options}
    fit(tiny_data / "novel.json", images, run, val=tiny_data / "test.json", **given)
    assert (Run.load(run).classes, Run.load(run / "pretrain").classes) == (["red"], ["blue", "green"])
    assert "Validation: AP50" in capsys.readouterr().err
    assert (run / "loss.png").exists() and (run / "predictions.jpg").exists()

    moved = shutil.move(run, tmp_path / "moved")
    pretrained, trained = (moved / stage / "model.safetensors" for stage in ("pretrain", "finetune"))
    times = pretrained.stat().st_mtime_ns, trained.stat().st_mtime_ns
    fit(tiny_data / "novel.json", images, moved, **given)
    assert (pretrained.stat().st_mtime_ns, trained.stat().st_mtime_ns) == times

    given["cfg_options"] = options | {"finetune.train_cfg.max_iters": 2}
    with pytest.raises(InputError, match="--overwrite"):
        fit(tiny_data / "novel.json", images, moved, **given)
    fit(tiny_data / "novel.json", images, moved, overwrite=True, **given)
    assert pretrained.stat().st_mtime_ns == times[0]
    assert trained.stat().st_mtime_ns != times[1]

    portable = tmp_path / "portable"
    portable.mkdir()
    for name in ("run.json", "model.safetensors"):
        shutil.copy(moved / name, portable)
    assert CliRunner().invoke(app, ["scan", str(portable), str(images), "--out", str(tmp_path / "scan")]).exit_code == 0
    assert len(json.loads((tmp_path / "scan" / "detections.json").read_text())["images"]) == 15


def test_the_command_without_base_classes_and_with_two_rare_ones(tiny_data, tmp_path, options):
    words = [f"{key}={value}" for key, value in options.items()]
    arguments = ["fit", str(tiny_data / "base.json"), "--cfg-options", *words, "--recipe", "paper-fcos"]
    result = CliRunner().invoke(app, [*arguments, "--images", str(tiny_data / "images"), "--out", str(tmp_path)])
    assert result.exit_code == 0, result.exception
    assert Run.load(tmp_path).classes == ["blue", "green"]
    assert not (tmp_path / "pretrain").exists()


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        ([], {}, "no usable annotations"),
        (["novel1.png,red,500,5"], {}, r"no usable annotations \(row 2"),
        (["novel1.png,red,5,5", "absent.png,red,5,5"], {}, r"image absent\.png not found"),
        (["novel1.png,red,5,5"], {"targets": ["pink"]}, "pink"),
        (["novel1.png,red,5,5"], {"recipe": "best"}, "no recipe 'best'"),
        (["novel1.png,red,5,5"], {"cfg_options": {"max_iters": 3}}, "no setting max_iters"),
    ],
)
def test_bad_input_is_one_line_before_anything_is_written(tiny_data, tmp_path, rows, given, message):
    with pytest.raises(InputError, match=message) as error:
        fit(table(tmp_path / "points.csv", *rows), tiny_data / "images", tmp_path / "run", **given)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "run").exists()


def test_a_folder_of_the_users_is_not_written_into(tiny_data, tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="not a run"):
        fit(tiny_data / "novel.json", tiny_data / "images", tmp_path)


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


def test_a_review_adds_positives_and_hard_negatives_from_another_folder(tiny_data, tmp_path):
    survey = shutil.copytree(tiny_data / "images", tmp_path / "survey")
    scanned = load_annotations(tiny_data / "test.json", survey)
    reviewed = [(scanned.subset(["test1.png"]), scanned.subset(["test2.png"]))]
    options = {"model.backbone.embed_dim": 64, "model.backbone.init_cfg": None, "model.neck.in_channels": [192]}
    options |= {"train_cfg.max_iters": 2, "train_dataloader.batch_size": 2}
    run = fit(tiny_data / "novel.json", tiny_data / "images", tmp_path / "run", reviewed=reviewed, cfg_options=options)

    dataset = DATASETS.build(Config.fromfile(run / "finetune" / "dinov2_finetune.py").train_dataloader.dataset)
    seen = {(Path(s.img_path), len(s.gt_instances) > 0) for s in (dataset[i % 6]["data_samples"] for i in range(90))}
    assert {path for path, _ in seen if path.parent == survey} == {survey / "test1.png", survey / "test2.png"}
    assert (survey / "test1.png", True) in seen and (survey / "test2.png", True) not in seen


def test_a_coral_recipe_pretrains_fits_anchors_and_remembers_its_enhancement(tiny_data, tiny_recipe, tmp_path):
    options = tiny_recipe("coral-retinanet") | {"view.enhancement": "rd"}
    given = {"base": tiny_data / "base.json", "recipe": "coral-retinanet", "cfg_options": options}
    run = Run.load(fit(tiny_data / "novel.json", tiny_data / "images", tmp_path, **given))
    assert (run.classes, Run.load(tmp_path / "pretrain").classes) == (["red"], ["blue", "green"])
    assert run.view == FrameView(64, "rd")
    assert any(
        8 * scale == pytest.approx(24, abs=0.5) for scale in run.model["bbox_head"]["anchor_generator"]["scales"]
    )
