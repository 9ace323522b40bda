"""A run's MMDetection model, from pictures to detections."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.transforms import Compose
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict
from mmengine.registry import init_default_scope

import mmhandfish.modules  # noqa: F401
from mmhandfish.detections import Detections
from mmhandfish.runs.checkpoints import load_weights
from mmhandfish.runs.description import Run
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say


class Network:
    """The model is in evaluation mode, on the CPU and in float32 until a runtime changes that. Nothing is fetched."""

    def __init__(self, run: Run, weights: dict[str, torch.Tensor], source: Path) -> None:
        init_default_scope("mmdet")
        self.model: Any = MODELS.build(ConfigDict(run.model))
        load_weights(self.model, weights, source)
        self.model.eval().requires_grad_(False)
        self.pipeline, self.batch = Compose(run.pipeline), 1

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        """Neighbouring (height, width, 3) BGR pictures of one size share a batch, so none is padded for another."""
        found: list[Detections] = []
        for _, group in groupby(pictures, lambda picture: picture.shape[:2]):
            waiting = list(group)
            while waiting:
                batch = waiting[: self.batch]
                try:
                    found += self._detect(batch)
                    del waiting[: len(batch)]
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise InputError("the GPU has too little free memory for one frame; try --device cpu") from None
                    self.batch = len(batch) // 2
                    say(f"The GPU is out of memory. Going on in batches of {self.batch}")
        return found

    def _detect(self, batch: Sequence[np.ndarray]) -> list[Detections]:
        found = []
        for sample in self.model.test_step(self.pack(batch)):
            instances = sample.pred_instances.cpu().numpy()
            boxes = instances.bboxes.clip(0, batch[0].shape[1::-1] * 2)
            inside = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
            found.append(Detections(boxes, instances.scores, instances.labels, instances.get("looks")).only(inside))
        return found

    def pack(self, pictures: Sequence[np.ndarray]) -> dict[str, list]:
        """The batch that the model's `data_preprocessor` takes."""
        samples = [
            self.pipeline({"img": p, "img_shape": p.shape[:2], "ori_shape": p.shape[:2], "scale_factor": (1.0, 1.0)})
            for p in pictures
        ]
        return {
            "inputs": [
                torch.from_numpy(np.ascontiguousarray(sample.pop("img"))).permute(2, 0, 1) for sample in samples
            ],
            "data_samples": [DetDataSample(metainfo=sample) for sample in samples],
        }
