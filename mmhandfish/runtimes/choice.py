"""Choose how a network is computed on this machine."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.utils import apply_to

from mmhandfish.runtimes.graph import Graph
from mmhandfish.runtimes.network import Network
from mmhandfish.utils.devices import fast_dtype
from mmhandfish.utils.errors import InputError

RUNTIMES = "auto", "half", "float"  # the fastest that agrees with float32; PyTorch in 16 bits if it can; in 32
GPU_BATCH = 8


def speed_up(
    network: Network, device: torch.device, runtime: str, samples: Sequence[np.ndarray], key: str
) -> tuple[str, str]:
    """Change `network` in place. Returns the name of what now computes it, and a digest of any converted model.

    `samples` are pictures like those it was trained on, and `key` is a digest of the model.
    """
    if runtime not in RUNTIMES:
        raise InputError(f"no runtime {runtime!r}; there are {', '.join(RUNTIMES)}")
    if runtime == "auto" and device.type == "cpu" and samples and (graph := Graph.of(network.model)):
        from mmhandfish.runtimes.quantised import use_openvino

        if converted := use_openvino(network, graph, samples, key):
            return converted

    model = network.model.to(device, memory_format=torch.channels_last)
    network.batch = 1 if device.type == "cpu" else GPU_BATCH  # on a CPU, a result never depends on its neighbours
    dtype = torch.float16 if device.type == "cuda" else fast_dtype(device)  # bfloat16 would round boxes by a pixel
    if runtime == "float" or dtype == torch.float32:
        return f"PyTorch float32 on {device.type}", ""
    # Only the dense layers: boxes are still decoded in float32.
    for name in ("backbone", "neck", "rpn_head", *(() if hasattr(model, "decoder") else ("bbox_head",))):
        if module := getattr(model, name, None):
            module.forward = torch.autocast(device.type, dtype)(module.forward)
            module.register_forward_hook(lambda _, __, output: apply_to(output, torch.is_tensor, torch.Tensor.float))
    return f"PyTorch {str(dtype).removeprefix('torch.')} on {device.type}", ""
