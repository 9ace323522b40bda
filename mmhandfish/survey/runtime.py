"""Build a run's network and make it fast on this machine."""

import os
import re
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.registry import init_default_scope
from mmengine.utils import apply_to

import mmhandfish.modules  # noqa: F401
from mmhandfish.errors import InputError
from mmhandfish.models.checkpoints import load_file, load_weights
from mmhandfish.models.precision import cpu_has_bfloat16
from mmhandfish.models.run import WEIGHTS, Run


def choose_device(name: str | None) -> torch.device:
    """By default this process's GPU, if there is one."""
    gpus = torch.cuda.device_count()
    if name is None or name == "cuda":
        local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
        name = f"cuda:{local_rank % gpus}" if gpus else name or "cpu"
    if name != "cpu" and not ((number := re.fullmatch(r"cuda:(\d+)", name)) and int(number[1]) < gpus):
        raise InputError(f"no device {name!r}: this machine has a cpu and {gpus} CUDA GPUs")
    return torch.device(name)


def build_model(run: Run, folder: Path) -> Any:
    """The MMDetection model with the run's weights, in evaluation mode. Nothing is downloaded."""
    init_default_scope("mmdet")
    model = MODELS.build(ConfigDict(run.model))
    load_weights(model, load_file(str(folder / WEIGHTS)), folder / WEIGHTS)
    model.eval()
    return model


def speed_up(model: Any, device: torch.device) -> torch.dtype:
    """Run the dense layers in half precision where the device has it. Boxes are still decoded in float32."""
    model.to(memory_format=torch.channels_last)
    if device.type == "cpu" and not cpu_has_bfloat16():
        return torch.float32
    dtype = torch.bfloat16 if device.type == "cpu" else torch.float16
    for name in ("backbone", "neck", "bbox_head", "rpn_head"):
        if module := getattr(model, name, None):
            module.forward = torch.autocast(device.type, dtype)(module.forward)
            module.register_forward_hook(lambda _, __, output: apply_to(output, torch.is_tensor, torch.Tensor.float))
    return dtype
