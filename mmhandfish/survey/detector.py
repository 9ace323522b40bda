"""A trained run as a detector for whole frames."""

import hashlib
import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from mmdet.structures import DetDataSample

from mmhandfish.detections import Detections
from mmhandfish.files import fingerprint
from mmhandfish.models.run import WEIGHTS, Run
from mmhandfish.progress import say
from mmhandfish.survey.runtime import build_model, choose_device, speed_up
from mmhandfish.survey.tiles import detect_tiled, rescaled

UNLIKE = 1.5  # ratio of a frame's side to the training frames' from which the user is told


class RunDetector:
    """Shows each frame to the network as in training, and gives boxes in the frame's own pixels."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.run = Run.load(folder)
        self.classes = self.run.classes
        self.model = build_model(self.run, folder).to(device)
        precision = speed_up(self.model, device)
        weights = hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()
        self.fingerprint = fingerprint([weights, asdict(self.run), device.type, precision])
        self._warned = False

    def __call__(self, image: np.ndarray) -> Detections:
        self._compare_with_training(image.shape[1], image.shape[0])
        seen = self.run.view(image)
        return rescaled(detect_tiled(self._detect, seen, self.run.view), seen, image)

    @torch.inference_mode()
    def _detect(self, image: np.ndarray) -> Detections:
        shape = image.shape[:2]
        sample = DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)})
        batch = {"inputs": [torch.from_numpy(image).permute(2, 0, 1)], "data_samples": [sample]}
        found = self.model.test_step(batch)[0].pred_instances.cpu().numpy()
        boxes = found.bboxes.clip(0, shape[::-1] * 2)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return Detections(boxes[inside], found.scores[inside], found.labels[inside])

    def _compare_with_training(self, width: int, height: int) -> None:
        trained = self.run.frame_size
        if trained and not self._warned and abs(math.log(min(width, height) / min(trained))) > math.log(UNLIKE):
            self._warned = True
            assumed = "covers as much seafloor as" if self.run.view.short_side else "has as many pixels per metre as"
            say(
                f"Note: a frame is {width}×{height} px, but the run was trained on {trained[0]}×{trained[1]}. "
                f"It is scanned as if it {assumed} those."
            )


def load_detector(run: Path, *, device: str | None = None) -> RunDetector:
    """`run` is a folder that `fit` or tools/train.py wrote. `device` is "cpu", "cuda" or "cuda:N"."""
    return RunDetector(run, choose_device(device))
