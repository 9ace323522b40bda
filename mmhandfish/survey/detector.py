"""A trained run as a detector for whole frames."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from mmhandfish import __version__
from mmhandfish.detections import Detections, Detector
from mmhandfish.detections.view import resize
from mmhandfish.models.windowed_vit import WindowedViT
from mmhandfish.runs.description import open_run
from mmhandfish.runs.samples import read_samples
from mmhandfish.runtimes.choice import speed_up
from mmhandfish.runtimes.network import Network
from mmhandfish.runtimes.tiles import detect_tiled
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.files import digest, fingerprint

METHOD = 2  # raise it when the same weights give other detections, so that no scan mixes the two
WINDOWS = 8  # small pictures that are described at once
UNLIKE = 1.5  # ratio of a frame's side to the training frames' from which the user is told


class RunDetector(Detector):
    """Shows each frame to the network as in training. `runtime` says how the network is computed."""

    def __init__(self, source: Path, checkpoint: Path | None, device: str | None, runtime: str) -> None:
        self.run, weights, file = open_run(source, checkpoint)
        self.classes, self.view = self.run.classes, self.run.view
        self.source, self.samples = source, read_samples(source)
        self.network = Network(self.run, weights, file)
        model = fingerprint([digest(file), self.run.model])
        self.runtime, variant = speed_up(self.network, choose_device(device), runtime, self.samples, model)
        self.batch = self.network.batch
        self.fingerprint = fingerprint([__version__, METHOD, model, asdict(self.run), self.runtime, variant])

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        return self.network(pictures) if self.run.pipeline else detect_tiled(self.network, pictures, self.view)

    @torch.inference_mode()
    def features(self, pictures: Sequence[np.ndarray]) -> np.ndarray | None:
        if self.run.pipeline:  # it resizes frames itself, so no scale would reach the network
            return None
        model, maps, channels = self.network.model, [], slice(None)
        if isinstance(model.backbone, WindowedViT):  # one window each, and the last block
            pictures = [resize(picture, (model.backbone.side,) * 2) for picture in pictures]
            channels = slice(-model.backbone.vit.embed_dim, None)
        for start in range(0, len(pictures), WINDOWS):
            batch = model.data_preprocessor(self.network.pack(pictures[start : start + WINDOWS]))
            deepest = model.backbone(batch["inputs"])[-1][:, channels]
            maps.append(deepest.permute(0, 2, 3, 1).float().cpu().numpy().copy())
        return np.concatenate(maps)

    def remark(self, width: int, height: int) -> str | None:
        trained = self.run.frame_size
        if not trained or abs(math.log(min(width, height) / min(trained))) <= math.log(UNLIKE):
            return None
        scaled = self.view.short_side or self.run.pipeline
        return (
            f"a frame is {width}×{height} px, but the run was trained on {trained[0]}×{trained[1]}. It is scanned "
            f"as if it {'covers as much seafloor as' if scaled else 'has as many pixels per metre as'} those."
        )


def load_detector(
    run: Path | str, *, checkpoint: Path | str | None = None, device: str | None = None, runtime: str = "auto"
) -> RunDetector:
    """`run` is a folder that `fit` or tools/train.py wrote, or any MMDetection config with its `checkpoint`.

    `device` is "cpu", "mps", "cuda" or "cuda:N". `runtime` is "auto", "half" or "float".
    """
    return RunDetector(Path(run), Path(checkpoint) if checkpoint else None, device, runtime)
