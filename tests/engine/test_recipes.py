from dataclasses import replace

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.engine.data import TrainingData
from mmhandfish.engine.recipes import Recipe
from mmhandfish.utils.config import CONFIGS
from mmhandfish.utils.errors import InputError


@pytest.fixture
def data(tiny_data):
    return TrainingData(*(load_annotations(tiny_data / f"{n}.json", tiny_data / "images") for n in ("novel", "base")))


def own_recipe(folder, text, base="crops/resnet18_finetune.py"):
    (folder / "mine.py").write_text(f"_base_ = {str(CONFIGS / base)!r}\n{text}\n")
    return Recipe.named(folder / "mine.py")


def test_a_users_config_changes_both_stages_and_outranks_the_measured_scale(data, tmp_path):
    text = "view = dict(short_side=1000)\nmodel = dict(neck=dict(out_channels=32))\nimages = 'elsewhere'"
    recipe = own_recipe(tmp_path, text)
    for stage, learnt in ("pretrain", data.base), ("finetune", data.novel):
        cfg = recipe.config(stage, data)
        dataset = cfg.train_dataloader.dataset
        assert (dataset.pipeline[0].view.short_side, cfg.model.neck.out_channels) == (1000, 32)
        assert (dataset.ann_file, dataset.data_prefix.img) == (str(learnt.source), str(learnt.images))


def test_an_option_can_be_for_one_stage(data):
    recipe = Recipe.named("fast", {"animal_size": 12, "pretrain.crop.size": 32, "copy_paste.prob": 0.1})
    first, second = (recipe.config(stage, data) for stage in recipe.stages)
    assert (first.view.short_side, second.view.short_side) == (32, 32)  # the animals are 24 px, in frames of 64
    assert (first.crop.size, second.crop.size == 32, second.copy_paste.prob) == (32, False, 0.1)


def test_a_recipe_can_have_one_stage(tmp_path):
    assert list(own_recipe(tmp_path, "recipe = dict(pretrain=None)").stages) == ["finetune"]
    assert list(Recipe.named("fast", with_base=False).stages) == ["finetune"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recipe = dict(outline=True)", "in `recipe`.*'outline'"),
        ("from mmhandfish.utils.config import from_fit\nx = from_fit('size', 3)", "no fact 'size'; there are classes"),
    ],
)
def test_a_wrong_declaration_is_named(data, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        own_recipe(tmp_path, text).config("finetune", data)


def test_unmarked_ground_of_sample_points_is_not_background(data):
    data = replace(data, base=replace(data.base, frames=data.base.frames.assign(finished=False), sampled=True))
    fcos, rcnn = (Recipe.named(name).config("pretrain", data).model for name in ("paper-fcos", "paper-faster-rcnn"))
    assert fcos.bbox_head.exhaustive is False
    assert rcnn.train_cfg.rpn.assigner.neg_iou_thr == (0.01, 0.3)


def test_a_whole_frame_recipe_takes_no_background_from_unfinished_frames(data):
    data = replace(data, novel=replace(data.novel, frames=data.novel.frames.assign(finished=False)))
    assert Recipe.named("paper-fcos").config("finetune", data).model.bbox_head.exhaustive is False


def test_a_stages_key_follows_what_is_learnt_and_not_where(data, tmp_path):
    recipe = Recipe.named("fast")
    keys = [recipe.key(stage, data) for stage in recipe.stages]
    moved = data.mapped(lambda _, found: replace(found, source=tmp_path / found.source.name, images=tmp_path))
    fewer = replace(data, novel=data.novel.subset(["novel1.png"]))
    assert [recipe.key(stage, moved) for stage in recipe.stages] == keys
    assert [recipe.key(stage, fewer) in keys for stage in recipe.stages] == [True, False]


def test_a_small_recipe_learns_the_base_classes_plainly_and_then_follows_the_paper(data):
    recipe = Recipe.named("small-fcos")
    first, second = (recipe.config(stage, data) for stage in recipe.stages)
    assert first.train_dataloader.dataset.dataset.ann_file == str(data.base.source)
    assert (first.copy_paste.base_mask, first.custom_hooks, second.copy_paste.base_mask) == (None, [], "outline")
    assert [hook.type for hook in second.custom_hooks] == ["FreezeBackboneHook", "ResetHeadHook"]


@pytest.mark.parametrize("name", ["default", "fast", "small-fcos"])
def test_boxes_need_outlines_only_if_there_are_base_classes_to_paste(name):
    assert [Recipe.named(name, with_base=base).declared.outlines for base in (True, False)] == [True, False]


def test_the_second_look_takes_crops_of_the_training_size(data):
    recipe = Recipe.named("default", {"crop.size": 112})
    assert [recipe.config(stage, data).model.crop for stage in recipe.stages] == [112, 112]


@pytest.mark.parametrize(("animals", "iterations"), [(5, 1600), (3000, 4500), (100_000, 8000)])
def test_many_annotations_get_a_longer_schedule(data, animals, iterations):
    many = replace(data.novel, rows=data.novel.rows.sample(animals, replace=True, ignore_index=True, random_state=0))
    assert Recipe.named("default").config("finetune", replace(data, novel=many)).train_cfg.max_iters == iterations
