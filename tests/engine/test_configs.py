import pytest
import torch
from mmdet.registry import MODELS, PARAM_SCHEDULERS
from mmengine.registry import init_default_scope

from mmhandfish.engine.runner import share_schedule
from mmhandfish.utils.config import CONFIGS, load_config

LEAVES = sorted(path.relative_to(CONFIGS).as_posix() for path in CONFIGS.glob("[a-z]*/*.py"))
PAPER = ["fcos/fcos_r50_fpn", "faster_rcnn/faster-rcnn_r50_fpn"]


def rates(cfg):
    """The rate used at each iteration, counted from 0."""
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=cfg.optim_wrapper.optimizer.lr)
    defaults = {"optimizer": optimizer, "end": cfg.train_cfg.max_iters}
    scheduler = PARAM_SCHEDULERS.build(cfg.param_scheduler, default_args=defaults)
    used = []
    for _ in range(cfg.train_cfg.max_iters):
        used.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return used


@pytest.mark.parametrize("name", LEAVES)
def test_every_config_builds_a_model(name):
    init_default_scope("mmdet")
    model = MODELS.build(load_config(CONFIGS / name).model)
    backbone_trains = any(parameter.requires_grad for parameter in model.backbone.parameters())
    assert backbone_trains == (str(name) != "crops/instant.py")


@pytest.mark.parametrize("stem", PAPER)
@pytest.mark.parametrize(("stage", "rate"), [("pretrain", 0.001), ("finetune", 0.0005)])
def test_the_papers_schedule(stem, stage, rate):
    cfg = load_config(CONFIGS / f"{stem}_{stage}.py")
    assert cfg.optim_wrapper.optimizer == {"type": "SGD", "lr": rate, "momentum": 0.9, "weight_decay": 0.0005}
    assert (cfg.train_dataloader.batch_size, cfg.view.short_side, cfg.model.backbone.frozen_stages) == (1, 1000, -1)
    flips = [step.direction for step in cfg.train_dataloader.dataset.pipeline if step.type == "RandomFlip"]
    assert flips == ["horizontal", "vertical"]
    used = rates(cfg)
    expected = {0: 0.001, 500: 0.5005, 1000: 1, 35_999: 1, 36_000: 0.1, 37_999: 0.1, 38_000: 0.01, 39_799: 0.01}
    expected |= {39_800: 0.001, 39_999: 0.001}
    assert len(used) == 40_000
    assert {step: used[step] / rate for step in expected} == pytest.approx(expected)


def test_milestones_move_with_the_total():
    used = rates(load_config(CONFIGS / f"{PAPER[0]}_pretrain.py", {"train_cfg.max_iters": 200}))
    assert [used[step] for step in (20, 179, 180, 190, 199)] == pytest.approx([1e-3, 1e-3, 1e-4, 1e-5, 1e-6])


def test_four_processes_see_the_same_images_at_four_times_the_rate():
    cfg = load_config(CONFIGS / f"{PAPER[0]}_pretrain.py")
    share_schedule(cfg, 4)
    share_schedule(cfg, 4)  # as when the config that a run saved is used again
    used = rates(cfg)
    assert len(used) == 10_000
    assert [used[step] for step in (125, 250, 8999, 9000)] == pytest.approx([0.002002, 0.004, 0.004, 0.0004])


@pytest.mark.parametrize("stem", PAPER)
def test_finetuning_defaults_to_the_papers_best_row(stem):
    cfg = load_config(CONFIGS / f"{stem}_finetune.py")
    paste = cfg.train_dataloader.dataset.pipeline[1]
    assert (paste.type, paste.novel_mask, paste.base_mask) == ("TwoWayCopyPaste", None, "outline")
    assert cfg.custom_hooks == [{"type": "FreezeBackboneHook", "stages": 3}, {"type": "ResetHeadHook"}]


def test_every_side_of_fcoss_fresh_box_layer_can_learn():
    init_default_scope("mmdet")
    torch.manual_seed(0)
    head = MODELS.build(load_config(CONFIGS / f"{PAPER[0]}_finetune.py").model.bbox_head)
    head.init_weights()
    assert (head.conv_reg(torch.rand(1, 256, 8, 8)) > 0).all()  # trained features are never negative
