"""A run as one ONNX file, from a picture's bytes to boxes, for use where there is no PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from mmdet.models import SingleStageDetector
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmhandfish.detections.view import FrameView
from mmhandfish.models.boxes import class_nms
from mmhandfish.runs.description import open_run
from mmhandfish.runtimes.graph import trace
from mmhandfish.runtimes.network import Network
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.outputs import claim

VERSION = 1
KEY = "mmhandfish"  # of our metadata in the file
OUTPUTS = ["boxes", "scores", "labels"]


class WholeDetector(nn.Module):
    """MMDetection's own steps, with the thresholds moved after decoding, so that no branch depends on the example."""

    def __init__(self, network: Network, picture: np.ndarray, frame_size: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.samples = network.model, network.pack([picture])["data_samples"]
        head = self.model.bbox_head
        self.settings = head.test_cfg.copy()
        self.clip = getattr(head.bbox_coder, "clip_border", False)
        head.bbox_coder.clip_border = False  # its own clipping does not export
        head.test_cfg.update(score_thr=-1.0, conf_thr=-1.0)
        head._bbox_post_process = self._select
        self.size = torch.tensor(picture.shape[1::-1] * 2, dtype=torch.float32)
        self.scale = torch.tensor(frame_size * 2) / self.size
        self.training = False

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        found = self.model.test_step({"inputs": [picture.permute(2, 0, 1)], "data_samples": self.samples})[0]
        return self._inside(found.pred_instances.bboxes) * self.scale, *map(found.pred_instances.get, OUTPUTS[1:])

    def _select(self, results: InstanceData, with_nms: bool, **_: object) -> InstanceData:
        factors = results.get("score_factors", torch.ones_like(results.scores))
        passed = (results.scores > self.settings.score_thr) & (factors >= self.settings.get("conf_thr", 0))
        boxes, scores, labels = results.bboxes[passed], (results.scores * factors)[passed], results.labels[passed]
        boxes = self._inside(boxes) if self.clip else boxes
        if not with_nms:
            return InstanceData(bboxes=boxes, scores=scores, labels=labels)
        kept = class_nms(boxes, scores, labels, self.settings.nms.iou_threshold)[: self.settings.max_per_img]
        return InstanceData(bboxes=boxes[kept], scores=scores[kept], labels=labels[kept])

    def _inside(self, boxes: Tensor) -> Tensor:
        return torch.minimum(boxes.clamp(min=0), self.size)


def export(
    run: Path | str, out: Path | str, frame_size: tuple[int, int] | None = None, *, overwrite: bool = False
) -> dict[str, Any]:
    """Write `run` for frames of one width and height, by default the training frames'. Returns its metadata.

    The input `picture` is (height, width, 3) uint8 BGR: a frame resized to the metadata's `picture_size`, and enhanced
    if it names an `enhancement`. The outputs are (n, 4) x1, y1, x2, y2 `boxes`, `scores` and `labels`, best first.
    Boxes are in the frame's pixels. A run that scans in tiles takes one tile, and gives that tile's pixels.
    """
    out = Path(out)
    description, weights, source = open_run(Path(run))
    network, view = Network(description, weights, source), description.view
    if description.pipeline or not isinstance(network.model, SingleStageDetector):
        raise InputError(f"{run}: only one-stage detectors with a `view` can be exported; MMDeploy takes the others")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name of an ONNX file ends in .onnx")
    if not (size := frame_size or description.frame_size):
        raise InputError(f"{run}: it does not say how large its frames are; give --frame-size")
    with claim(
        out.parent, [out.name], kind="onnx", inputs=[source], overwrite=overwrite, recognise=_is_ours
    ) as outputs:
        model, metadata = _to_onnx(network, view, description.classes, *size)
        with outputs.write(out.name) as temporary:
            onnx.save(model, temporary)
    return metadata


def _is_ours(path: Path) -> bool:
    try:
        return any(entry.key == KEY for entry in onnx.load(path, load_external_data=False).metadata_props)
    except DecodeError, OSError:
        return False


def _to_onnx(
    network: Network, view: FrameView, classes: list[str], width: int, height: int
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    resized = view.size(width, height)
    *_, right, bottom = view.tiles(*resized)[0]
    tiled = (right, bottom) != resized
    picture = np.zeros((bottom, right, 3), np.uint8)
    whole = WholeDetector(network, picture, (right, bottom) if tiled else (width, height))
    sizes = {"dynamic_axes": {name: {0: "n"} for name in OUTPUTS}}
    model = onnx.load_from_string(
        trace(whole, torch.from_numpy(picture), input_names=["picture"], output_names=OUTPUTS, **sizes)
    )
    metadata: dict[str, Any] = {
        "version": VERSION,
        "classes": classes,
        "frame_size": [width, height],
        "picture_size": [*resized],
        "tiles": view.tiles(*resized) if tiled else None,
        "enhancement": view.enhancement,
        "altitude": view.altitude,
    }
    onnx.helper.set_model_props(model, {KEY: json.dumps(metadata)})
    return model, metadata
