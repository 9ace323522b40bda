"""Set a process up for MMEngine's runner: its device, its place among other processes, and safe loading."""

import atexit
import gc
import multiprocessing
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import cv2
import torch
from mmengine.config import Config
from mmengine.dist import init_dist, is_distributed
from mmengine.registry import init_default_scope

from mmhandfish.runs.checkpoints import refusing_pickled_code
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.errors import InputError

# How MMEngine's registries report a type or an argument that a config misspells.
WRONG_SETTING = re.compile(r"\w+ is not in the \S+ registry|\w+\.__init__\(\) got an unexpected keyword argument '\w+'")


@contextmanager
def prepared(cfg: Config, device: str | None) -> Iterator[torch.device]:
    """Yield the device on which MMEngine works inside the block. What MMEngine sets in the process is undone after."""
    chosen = choose_device(device)
    init_default_scope(cfg.get("default_scope", "mmdet"))
    with ExitStack() as stack:
        stack.enter_context(refusing_pickled_code())
        stack.enter_context(patch("mmengine.device.utils.DEVICE", chosen.type))  # it has no argument for the device
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        stack.callback(multiprocessing.set_start_method, multiprocessing.get_start_method(allow_none=True), force=True)
        multiprocessing.set_start_method(None, force=True)  # or MMEngine warns that it sets its own
        if cfg.get("launcher", "none") != "none":
            _join_group(cfg, chosen)
        elif chosen.type == "cuda":
            stack.enter_context(torch.cuda.device(chosen))
        try:
            yield chosen
        except (KeyError, TypeError) as error:
            if not (wrong := WRONG_SETTING.search(str(error))):
                raise
            raise InputError(f"{cfg.filename or 'the config'}: a setting is wrong: {wrong[0]}") from None


def _join_group(cfg: Config, device: torch.device) -> None:
    if device.type == "mps":
        raise InputError("several processes cannot share Apple's GPU: train in one, or give --device cpu")
    if device.type == "cpu":
        # MMEngine's own set-up and its DDP arguments assume CUDA. It skips the former once a group exists.
        cfg.model_wrapper_cfg = {
            "device_ids": None,
            "broadcast_buffers": False,
            "find_unused_parameters": cfg.get("find_unused_parameters", False),
        }
        if "MASTER_ADDR" not in os.environ or "RANK" not in os.environ:
            raise InputError("without a GPU, start several processes with torchrun, as tools/dist_train.sh does")
    if not is_distributed():
        if device.type == "cuda":
            init_dist(cfg.launcher, **cfg.get("env_cfg", {}).get("dist_cfg", {}))
        else:
            torch.distributed.init_process_group("gloo")
        atexit.register(_leave_group)


def _leave_group() -> None:
    """End the process group's threads. One that frees a tensor while Python shuts down aborts the process.

    They end with the last reference to the group, and a finished runner's model holds one until it is collected.
    """
    gc.collect()
    if is_distributed():
        torch.distributed.destroy_process_group()
