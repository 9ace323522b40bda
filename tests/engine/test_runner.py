import multiprocessing

import pytest
import torch
from mmengine.hooks import Hook

from mmhandfish.engine import runner
from mmhandfish.runs.description import Run
from mmhandfish.utils.errors import InputError


class Recorder(Hook):
    def __init__(self, stop_at=None):
        self.steps, self.stop_at = [], stop_at

    def before_train_iter(self, runner, batch_idx, data_batch):
        if runner.iter == self.stop_at:
            raise KeyboardInterrupt
        image = data_batch["data_samples"][0].img_path
        self.steps.append((runner.iter, image, runner.optim_wrapper.get_lr()["lr"][0]))


def test_resuming_continues_with_the_same_images_and_rates(tiny_config, tmp_path):
    options = {"train_cfg.max_iters": 20, "default_hooks.checkpoint.interval": 6, "resume": True}
    runner.train(tiny_config("fcos", "pretrain", tmp_path / "whole", options), [whole := Recorder()])
    with pytest.raises(KeyboardInterrupt):
        runner.train(tiny_config("fcos", "pretrain", tmp_path / "cut", options), [Recorder(stop_at=15)])
    assert not (tmp_path / "cut" / "run.json").exists()
    (tmp_path / "cut").rename(tmp_path / "moved")
    runner.train(tiny_config("fcos", "pretrain", tmp_path / "moved", options), [rest := Recorder()])
    assert rest.steps == whole.steps[12:]
    assert Run.load(tmp_path / "moved").classes == ["blue", "green"]


@pytest.mark.parametrize("persistent", [False, True])
def test_no_loader_worker_outlives_training_or_testing(tiny_config, tmp_path, persistent):
    before, loader = set(multiprocessing.active_children()), {"num_workers": 1, "persistent_workers": persistent}
    options = {f"{job}_dataloader.{key}": value for job in ("train", "test") for key, value in loader.items()}
    runner.train(tiny_config("fcos", "finetune", tmp_path, options))
    assert set(multiprocessing.active_children()) <= before
    runner.test(tiny_config("fcos", "finetune", tmp_path, options), str(tmp_path / "model.safetensors"))
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("detector", ["fcos", "faster_rcnn"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_mixed_precision(tiny_config, tmp_path, detector, device):
    if device == "cpu" and torch.cuda.is_available():
        pytest.skip("training uses the GPU")
    seen = set()

    class Watch(Hook):
        def before_train(self, runner):
            runner.model.backbone.conv1.register_forward_hook(lambda _, __, out: seen.add((out.device.type, out.dtype)))

    runner.train(tiny_config(detector, "finetune", tmp_path, {"amp": True}), [Watch()])
    assert seen == {(device, torch.float16 if device == "cuda" else torch.bfloat16)}
    assert 0 <= runner.test(tiny_config(detector, "finetune", tmp_path), str(tmp_path / "iter_4.pth"))["AP50"] <= 100


def test_testing_refuses_another_detectors_weights(pretrained, tiny_config, tmp_path):
    detector, weights = pretrained
    other = "fcos" if detector == "faster_rcnn" else "faster_rcnn"
    with pytest.raises(InputError, match="do not fit the model"):
        runner.test(tiny_config(other, "pretrain", tmp_path), weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load_from": "absent.pth"}, r"absent\.pth: no such checkpoint: pre-train first"),
        ({"train_dataloader.dataset.metainfo": {"classes": ["pink"]}}, "no class 'pink'; it has red"),
        ({"optim_wrapper.optimizer.lr": 1e30, "optim_wrapper.clip_grad": None}, "diverged"),
    ],
)
def test_errors(tiny_config, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runner.train(tiny_config("fcos", "finetune", tmp_path, options))
    assert not (tmp_path / "run.json").exists()
