import pytest
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from safetensors.torch import load_file

from mmhandfish.engine.runner import train
from mmhandfish.utils.errors import InputError

LAST_LAYERS = {
    "fcos": ("bbox_head.conv_cls.", "bbox_head.conv_reg.", "bbox_head.conv_centerness.", "bbox_head.scales."),
    "faster_rcnn": ("roi_head.bbox_head.fc_cls.", "roi_head.bbox_head.fc_reg."),
}


class FirstWeights(Hook):
    weights = None

    def before_train_iter(self, runner, *_, **__):
        self.weights = self.weights or {name: value.clone() for name, value in runner.model.state_dict().items()}


@pytest.mark.parametrize("stages", [2, 3])
def test_frozen_weights_and_statistics_survive_decay_validation_and_resume(pretrained, tiny_config, tmp_path, stages):
    detector, weights = pretrained
    # Without norm_eval, only the hook keeps the statistics still.
    options = {"load_from": weights, "model.backbone.norm_eval": False, "optim_wrapper.optimizer.weight_decay": 0.1}
    options |= {"custom_hooks.0.stages": stages, "train_cfg.val_interval": 2, "val_cfg": {"type": "ValLoop"}}
    for total in (4, 7):
        cfg = tiny_config(detector, "finetune", tmp_path, options | {"train_cfg.max_iters": total, "resume": True})
        cfg.val_dataloader, cfg.val_evaluator = cfg.test_dataloader, cfg.test_evaluator
        train(cfg)

    before, after = load_file(weights), load_file(tmp_path / "model.safetensors")
    frozen = ("backbone.conv1", "backbone.bn1", *(f"backbone.layer{n + 1}" for n in range(stages)))
    backbone = [name for name in before if name.startswith("backbone.")]
    assert {name for name in backbone if torch.equal(before[name], after[name])} == {
        name for name in backbone if name.startswith(frozen)
    }
    assert after["backbone.layer4.0.bn1.num_batches_tracked"] == 8 + 7


def test_only_the_last_layers_are_new(pretrained, tiny_config, tmp_path):
    detector, weights = pretrained
    before = {name: value + 1 for name, value in load_file(weights).items()}  # so that no fresh value equals one
    torch.save(before, tmp_path / "start.pth")
    options = {"load_from": str(tmp_path / "start.pth"), "train_cfg.max_iters": 1}
    runner = Runner.from_cfg(tiny_config(detector, "finetune", tmp_path, options))  # MMEngine's own
    runner.register_hook(first := FirstWeights())
    runner.train()

    assert all(first.weights[name].shape == value.shape for name, value in before.items())
    new = {name for name, value in before.items() if not torch.equal(first.weights[name].cpu(), value)}
    assert new == {name for name in before if name.startswith(LAST_LAYERS[detector])}


def test_resuming_keeps_the_trained_head(pretrained, tiny_config, tmp_path):
    detector, weights = pretrained
    trained = load_file(
        train(tiny_config(detector, "finetune", tmp_path, {"load_from": weights})) / "model.safetensors"
    )
    options = {"load_from": weights, "resume": True, "train_cfg.max_iters": 5}
    train(tiny_config(detector, "finetune", tmp_path, options), [first := FirstWeights()])
    assert all(torch.equal(first.weights[name].cpu(), value) for name, value in trained.items())


def test_a_misspelt_layer_is_an_error(pretrained, tiny_config, tmp_path):
    options = {"load_from": pretrained[1], "custom_hooks.1.layers": ["bbox_head.cls"]}
    with pytest.raises(InputError, match=r"bbox_head\.cls"):
        train(tiny_config(pretrained[0], "finetune", tmp_path, options))
