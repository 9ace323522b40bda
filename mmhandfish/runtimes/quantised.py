"""Compute a network with OpenVINO: in 8 bits where that is faster and gives the same detections."""

import logging
import platform
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor
from torchvision.ops import box_iou

from mmhandfish.detections import Detections
from mmhandfish.runtimes.graph import Graph
from mmhandfish.runtimes.network import Network
from mmhandfish.utils.devices import cpu_has_bfloat16, cpu_has_int8
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, fingerprint, read_json, write_json
from mmhandfish.utils.progress import say

# OpenVINO and NNCF report their use over the network, on import too, unless this package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

VERSION = 4  # of the conversion and its check
MIN_AGREEMENT = 0.96
COMPARED = 2  # best detections per picture
SMOOTHING = 0.55  # the share of the range of a transformer's activations that is moved into its weights


@cache
def _core() -> Any:
    """One for the life of the process.

    Each core replaces its thread's signal stack. Cores that are freed out of order leave a freed stack in place, and
    the next signal, such as Ctrl+C, is then a segmentation fault.
    """
    return openvino.Core()


def use_openvino(network: Network, graph: Graph, samples: Sequence[np.ndarray], key: str) -> tuple[str, str] | None:
    """Hand `graph` to OpenVINO. Returns the runtime's name and a digest of its model, or None if none agrees.

    The model is made once for each kind of processor, since 8-bit arithmetic differs between them, and is cached.
    """
    core = _core()
    machine = [platform.machine(), core.get_property("CPU", "FULL_DEVICE_NAME"), version("openvino"), version("nncf")]
    pictures = [picture.sum() for picture in samples]
    folder = user_cache_path("mmhandfish") / fingerprint(
        [VERSION, key, machine, cpu_has_bfloat16(), cpu_has_int8(), pictures]
    )
    with _explained_cache(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # the processes of one scan all use the first one's model
        if not (folder / "choice.json").exists():
            say("Preparing a faster model for this processor. This is done once, and takes up to a minute")
            try:
                name, model = _choose(network, graph, samples)
            except RuntimeError as error:  # a layer that ONNX or OpenVINO lacks
                graph.replace(None)
                say(f"OpenVINO cannot run this model, so PyTorch does: {str(error).strip().splitlines()[-1]}")
                return None
            if model:
                with _explained_cache(folder), atomic(folder / "model.xml") as temporary:
                    openvino.serialize(model, temporary, folder / "model.bin")
            write_json(folder / "choice.json", name)
    if not (name := read_json(folder / "choice.json")):
        return None
    graph.replace(_compiled(core.read_model(folder / "model.xml")))
    return name, folder.name


@contextmanager
def _explained_cache(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError, RuntimeError:  # OpenVINO's is the latter
        raise InputError(
            f"{folder}: cannot store the faster model, as the disk is full or read-only. Free some space, or on Linux "
            "set XDG_CACHE_HOME to another folder"
        ) from None


def _choose(network: Network, graph: Graph, samples: Sequence[np.ndarray]) -> tuple[str | None, Any]:
    """The name and model of the fastest that agrees. Half of the samples set the 8-bit ranges, and half check."""
    checked = samples[1::2] or samples
    expected = network(checked)
    batches = (network.model.data_preprocessor(network.pack([picture]))["inputs"] for picture in samples[::2])
    inputs = [graph.example(batch).numpy() for batch in batches]
    models = {"OpenVINO float": _core().read_model(graph.onnx(torch.from_numpy(inputs[0])))}
    if cpu_has_int8():
        models["OpenVINO INT8"] = _quantise(models["OpenVINO float"], inputs, graph.transformer)
    compiled = {name: _compiled(model) for name, model in models.items()}
    for name in sorted(models, key=lambda name: _seconds(compiled[name], inputs[0])):
        graph.replace(compiled[name])
        share = agreement(expected, network(checked))
        graph.replace(None)
        verdict = "used" if share >= MIN_AGREEMENT else "not used"
        say(f"{name} agrees {share:.0%} with PyTorch on the run's samples: {verdict}")
        if share >= MIN_AGREEMENT:
            return name, models[name]
    return None, None


def _seconds(compute: Callable[[Tensor], list[Tensor]], example: np.ndarray) -> float:
    """The processor time of the quickest of a few calls, which other jobs on the machine hardly change."""
    return min(timeit.repeat(lambda: compute(torch.from_numpy(example)), timer=time.process_time, repeat=4, number=1))


def _quantise(model: Any, inputs: list[np.ndarray], transformer: bool) -> Any:
    with redirect_stdout(StringIO()), _without_notices():  # NNCF's progress bars, and its search for CUDA
        import nncf

        options: dict[str, Any] = {}
        if transformer:  # NNCF's own smoothing, 0.95, rounds DINOv2's weights away: features then err by 40%, not 14%
            alphas = nncf.AdvancedSmoothQuantParameters(matmul=SMOOTHING)
            options = {
                "model_type": nncf.ModelType.TRANSFORMER,
                "advanced_parameters": nncf.AdvancedQuantizationParameters(smooth_quant_alphas=alphas),
                "ignored_scope": nncf.Scope(patterns=[r".*/attn/MatMul"]),
            }
        with ThreadPoolExecutor(1) as thread:  # NNCF makes cores of its own: see `_core`
            job = thread.submit(nncf.quantize, model, nncf.Dataset(inputs), subset_size=len(inputs), **options)
            return job.result()


@contextmanager
def _without_notices() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _compiled(model: Any) -> Callable[[Tensor], list[Tensor]]:
    # Pinned threads would pile the processes of one machine onto the same cores.
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "ENABLE_CPU_PINNING": False}
    settings["INFERENCE_PRECISION_HINT"] = "bf16" if cpu_has_bfloat16() else "f32"
    compiled = _core().compile_model(model, "CPU", settings)

    def compute(images: Tensor) -> list[Tensor]:
        """The outputs are not copied, so they hold until the next call."""
        return [*map(torch.from_numpy, compiled(images.contiguous().numpy(), share_outputs=True).to_tuple())]

    return compute


def agreement(first: Sequence[Detections], second: Sequence[Detections]) -> float:
    """The share of the score of each side's best detections that the other gives to the same class and place."""
    shared = total = 0.0
    for ours, theirs in (*zip(first, second, strict=True), *zip(second, first, strict=True)):
        best = ours.only(np.argsort(-ours.scores)[:COMPARED])
        ious = box_iou(torch.from_numpy(best.boxes), torch.from_numpy(theirs.boxes)).numpy()
        same = (ious >= 0.5) & (best.labels[:, None] == theirs.labels)
        shared += np.minimum(best.scores, (same * theirs.scores).max(axis=1, initial=0)).sum()
        total += best.scores.sum()
    return float(shared / total) if total else 0.0
