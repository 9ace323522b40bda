"""The one choice of where a network runs, and in which precision."""

import os
import re

import torch

from mmhandfish.utils.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device called "cpu", "mps", "cuda" or "cuda:N". By default this process's GPU, if there is one."""
    gpus, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    name = str(name or ("cuda" if gpus else "mps" if mps else "cpu")).lower()
    if name == "cuda" and gpus:
        local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
        name = f"cuda:{local_rank % gpus}"
    number = re.fullmatch(r"cuda:(\d+)", name)
    if name == "cpu" or (name == "mps" and mps) or (number and int(number[1]) < gpus):
        return torch.device(name)
    raise InputError(f"no device {name!r}: this machine has a cpu{', mps' if mps else ''} and {gpus} CUDA GPUs")


def cpu_has_bfloat16() -> bool:
    """Whether the processor computes in bfloat16 natively, and no cap on its instructions forbids that.

    Emulating it is slower than float32. The caps are `ATEN_CPU_CAPABILITY` and `ONEDNN_MAX_CPU_ISA`.
    """
    capabilities = torch.cpu.get_capabilities()
    return bool(
        (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def cpu_has_int8() -> bool:
    """Whether 8-bit products may be faster than float32. With AVX2 alone they are slower."""
    capabilities, cap = torch.cpu.get_capabilities(), os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    return cap != "AVX2" and any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni", "amx_int8", "dot"))


def fast_dtype(device: torch.device) -> torch.dtype:
    """The type in which dense layers are fastest on `device`."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and cpu_has_bfloat16() else torch.float32
