"""Which reduced precision is faster on this machine."""

import torch


def cpu_has_bfloat16() -> bool:
    """Whether the processor computes in bfloat16 natively. Emulating it is slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
