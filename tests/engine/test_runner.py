import gc
import multiprocessing

import cv2
import pytest
import torch
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.runner import CheckpointLoader

from mmhandfish.engine import runner, testing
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
    testing.test(tiny_config("fcos", "finetune", tmp_path, options), str(tmp_path / "model.safetensors"))
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("detector", ["fcos", "faster_rcnn"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_mixed_precision(tiny_config, tmp_path, detector, device):
    seen = set()

    class Watch(Hook):
        def before_train(self, runner):
            runner.model.backbone.conv1.register_forward_hook(lambda _, __, out: seen.add((out.device.type, out.dtype)))

    runner.train(tiny_config(detector, "finetune", tmp_path, {"amp": True}), [Watch()], device=device)
    assert seen == {(device, torch.float16 if device == "cuda" else torch.bfloat16)}
    assert 0 <= testing.test(tiny_config(detector, "finetune", tmp_path), str(tmp_path / "iter_4.pth"))["AP50"] <= 100


def test_testing_refuses_another_detectors_weights(pretrained, tiny_config, tmp_path):
    detector, weights = pretrained
    other = "fcos" if detector == "faster_rcnn" else "faster_rcnn"
    with pytest.raises(InputError, match="do not fit the model"):
        testing.test(tiny_config(other, "pretrain", tmp_path), weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load_from": "absent.pth"}, r"absent\.pth: no such checkpoint: pre-train first"),
        ({"train_dataloader.dataset.metainfo": {"classes": ["pink"]}}, "no class 'pink'; it has red"),
        ({"optim_wrapper.optimizer.type": "Adan"}, "no optimizer Adan"),
        ({"model.neck.type": "FNP"}, "FNP is not in the"),
        ({"model.neck.width": 3}, "unexpected keyword argument 'width'"),
        ({"optim_wrapper.optimizer.lr": 1e30, "optim_wrapper.clip_grad": None}, "diverged"),
    ],
)
def test_errors(tiny_config, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runner.train(tiny_config("fcos", "finetune", tmp_path, options))
    assert not (tmp_path / "run.json").exists()


class Crowded(Hook):
    """A GPU that has room for batches of `room` images from iteration 3 on."""

    def __init__(self, room):
        self.room, self.steps = room, []

    def before_train_iter(self, runner, batch_idx, data_batch):
        if runner.iter >= 3 and len(data_batch["inputs"]) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.steps.append((runner.iter, len(data_batch["inputs"])))


def test_out_of_memory_halves_the_batch_from_the_last_checkpoint(tiny_config, tmp_path):
    options = {"train_dataloader.batch_size": 4, "default_hooks.checkpoint.interval": 2}
    runner.train(tiny_config("fcos", "pretrain", tmp_path, options), [gpu := Crowded(room=2)])
    assert gpu.steps == [(0, 4), (1, 4), (2, 4), (2, 2), (3, 2)]
    with pytest.raises(InputError, match="too little free memory for batches of 1"):
        runner.train(tiny_config("fcos", "pretrain", tmp_path / "none"), [Crowded(room=0)])


def test_training_leaves_the_process_as_it_was(tiny_config, tmp_path):
    def state():
        return cv2.getNumThreads(), dict(CheckpointLoader._schemes), gc.get_freeze_count(), get_device()

    before = state()
    runner.train(tiny_config("fcos", "pretrain", tmp_path, {"train_cfg.max_iters": 1}), device="cpu")
    assert state() == before


def test_a_work_folder_with_anothers_weights_is_refused(tiny_config, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        runner.train(tiny_config("fcos", "pretrain", tmp_path))
    assert (tmp_path / "model.safetensors").read_text() == "mine"
