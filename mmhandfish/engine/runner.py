"""Train or test one config on MMEngine's runner: on a CPU or GPUs, in one process or several."""

import atexit
import gc
import io
import itertools
import logging
import math
import os
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import DATASETS, RUNNERS
from mmengine.config import Config
from mmengine.dist import barrier, get_world_size, init_dist, is_distributed, is_main_process, master_only
from mmengine.hooks import Hook
from mmengine.logging import MMLogger
from mmengine.registry import init_default_scope
from mmengine.runner import BaseLoop, CheckpointLoader, Runner

import mmhandfish.modules  # noqa: F401
from mmhandfish.runs.checkpoints import load_file, load_weights, refuse_pickled_code
from mmhandfish.runs.description import Run, classes_of
from mmhandfish.runs.samples import write_samples
from mmhandfish.utils.config import set_everywhere
from mmhandfish.utils.devices import cpu_has_bfloat16
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, explained_full_disk

_RUN_NUMBERS = itertools.count(1)
gc.freeze()  # MMEngine collects garbage for each dataset that it builds, which would visit every imported object


@RUNNERS.register_module()
class SurveyRunner(Runner):
    """MMEngine's runner, with atomic checkpoints. With `quiet=True` in the config, it logs to its file only."""

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(lambda record: "be deprecated in future" not in str(record.msg))  # its own use of FileClient
        if self.cfg.get("quiet"):
            logger.handlers = [handler for handler in logger.handlers if isinstance(handler, logging.FileHandler)]
        return logger

    def build_model(self, model: Any) -> Any:
        return super().build_model(model).to(memory_format=torch.channels_last)  # convolutions are faster

    def load_checkpoint(self, *args: Any, **kwargs: Any) -> dict:
        with redirect_stdout(io.StringIO()) as printed:  # MMEngine prints which layers did not fit
            checkpoint = super().load_checkpoint(*args, **kwargs)
        self.logger.info(printed.getvalue())
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs["meta"] = {**(kwargs.get("meta") or {}), "processes": self.world_size}
        with atomic(Path(out_dir, filename)) as temporary:
            super().save_checkpoint(out_dir, temporary.name, *args, **kwargs)

    def stop_workers(self) -> None:
        """Drop the loaders' iterators. Left to the garbage collector, each of their workers takes 5 s to stop."""
        for loop in self._train_loop, self._val_loop, self._test_loop:
            if isinstance(loop, BaseLoop):
                loop.__dict__.pop("dataloader_iterator", None)
                loop.dataloader._iterator = None  # that of persistent workers


def train(cfg: Config, hooks: Sequence[Hook] = ()) -> Path:
    """Train, and leave a run that `scan` can use in `cfg.work_dir`. Returns that folder.

    The number of classes comes from the training data. `cfg.resume` continues from the folder's last checkpoint,
    or from the one that it names. `cfg.amp` is True, False or "auto", which is mixed precision wherever it is faster.
    """
    _start(cfg)
    folder = Path(cfg.work_dir)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    classes = list(dataset.metainfo["classes"])
    set_everywhere(cfg.model, "num_classes", len(classes))
    for loader in ("val_dataloader", "test_dataloader"):
        if cfg.get(loader):
            cfg[loader].dataset.metainfo = {"classes": classes}
    run = Run.from_config(cfg, classes)
    share_schedule(cfg, get_world_size())
    _choose_precision(cfg)

    resumed = cfg.get("resume") if isinstance(cfg.get("resume"), str) else cfg.get("resume") and last_checkpoint(folder)
    cfg.resume = bool(resumed)
    if resumed:
        cfg.load_from = str(resumed)
        if (before := load_file(cfg.load_from).get("meta", {}).get("processes")) not in (None, get_world_size()):
            raise InputError(f"{resumed}: was trained by {before} process(es), so it must be resumed by as many")
    elif (start := cfg.get("load_from")) and "://" not in start and not Path(start).expanduser().is_file():
        raise InputError(f"{start}: no such checkpoint: pre-train first, or set load_from to a file or to None")

    with explained_full_disk(folder):
        runner = SurveyRunner.from_cfg(cfg)
        runner.register_custom_hooks(list(hooks))
        runner.train()
    runner.stop_workers()
    if is_main_process() and (checkpoint := last_checkpoint(folder)):
        frames = [dataset.get_data_info(index) for index in range(0, len(dataset), len(dataset) // 100 + 1)]
        sizes = sorted(([int(frame["width"]), int(frame["height"])] for frame in frames), key=math.prod)
        run.frame_size = sizes[len(sizes) // 2]
        if not run.pipeline:
            write_samples(folder, frames, run.view)
        run.save(folder, load_file(str(checkpoint))["state_dict"])
    barrier()  # so that the run exists for every process that this returns to
    return folder


def test(cfg: Config, checkpoint: str) -> dict[str, float]:
    """Score a training checkpoint or a run's `model.safetensors`. Its classes are matched to the data's by name."""
    _start(cfg)
    stored = CheckpointLoader.load_checkpoint(checkpoint, map_location="cpu")
    if classes := classes_of(stored, Path(checkpoint)):
        cfg.test_dataloader.dataset.metainfo = {"classes": classes}
    set_everywhere(cfg.model, "num_classes", len(DATASETS.build(cfg.test_dataloader.dataset).metainfo["classes"]))
    cfg.load_from, cfg.resume, cfg.custom_hooks = None, False, None
    runner = SurveyRunner.from_cfg(cfg)
    load_weights(getattr(runner.model, "module", runner.model), stored.get("state_dict", stored), checkpoint)
    metrics = runner.test()
    runner.stop_workers()
    return metrics


def last_checkpoint(folder: Path) -> Path | None:
    """The checkpoint written last. MMEngine records an absolute path, which a moved folder makes stale."""
    record = folder / "last_checkpoint"
    recorded = Path(record.read_text().strip()).name if record.is_file() else None
    found = [*folder.glob("iter_*.pth"), *folder.glob("epoch_*.pth")]
    return max(found, key=lambda path: (path.name == recorded, path.stat().st_mtime), default=None)


def _start(cfg: Config) -> None:
    refuse_pickled_code()
    init_default_scope(cfg.get("default_scope", "mmdet"))
    # MMEngine finds a logger by this name and the second, so two quick runs would otherwise share one.
    cfg.setdefault("experiment_name", f"{Path(cfg.filename or 'run').stem}_{next(_RUN_NUMBERS)}")
    launcher = cfg.get("launcher", "none")
    if launcher == "none":
        return
    if not torch.cuda.is_available():
        # MMEngine's own set-up and its DDP arguments assume CUDA. It skips the former once a group exists.
        cfg.model_wrapper_cfg = {
            "device_ids": None,
            "broadcast_buffers": False,
            "find_unused_parameters": cfg.get("find_unused_parameters", False),
        }
        if "MASTER_ADDR" not in os.environ or "RANK" not in os.environ:
            raise InputError("without a GPU, start several processes with torchrun, as tools/dist_train.sh does")
    if not is_distributed():
        if torch.cuda.is_available():
            init_dist(launcher, **cfg.get("env_cfg", {}).get("dist_cfg", {}))
        else:
            torch.distributed.init_process_group("gloo")
        atexit.register(_stop)


def _stop() -> None:
    """End the process group's threads. One that frees a tensor while Python shuts down aborts the process.

    They end with the last reference to the group, and a finished runner's model holds one until it is collected.
    """
    gc.collect()
    if is_distributed():
        torch.distributed.destroy_process_group()


def share_schedule(cfg: Config, processes: int) -> None:
    """Keep the number of images seen. `cfg.processes` records what the schedule is for, so it is shared once only."""
    factor = processes / cfg.get("processes", 1)
    if factor != 1 and "warmup_iters" in cfg.param_scheduler:
        cfg.processes = processes
        cfg.train_cfg.max_iters = math.ceil(cfg.train_cfg.max_iters / factor)
        cfg.param_scheduler.warmup_iters = round(cfg.param_scheduler.warmup_iters / factor)
        optimizer = cfg.optim_wrapper.optimizer
        optimizer.lr *= factor if optimizer.type == "SGD" else math.sqrt(factor)


def _choose_precision(cfg: Config) -> None:
    amp = cfg.get("amp", False)
    if amp and torch.cuda.is_available():
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    elif amp is True or (amp and cpu_has_bfloat16()):
        cfg.optim_wrapper.type = "Bfloat16OptimWrapper"
