"""The costly part of a model as one function of one tensor, which another library can take over."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from mmhandfish.models.windowed_vit import WindowedViT

# A trace records one path through the code. These take the same path at every picture size.
TRACEABLE = {"ResNet", "Darknet", "FPN", "ChannelMapper", "YOLOV3Neck"}
DENSE_HEADS = {"FCOSHead", "PointFCOSHead", "RetinaHead", "YOLOV3Head"}


class Graph(nn.Module):
    """The methods `steps`, each an (owner, name), applied in turn to pictures or to a transformer's tokens."""

    def __init__(self, model: nn.Module, steps: Sequence[tuple[Any, str]], transformer: bool = False) -> None:
        super().__init__()
        self.model, self.steps, self.transformer = model, steps, transformer
        self.originals = [getattr(owner, name) for owner, name in steps]
        self.layout: Any = None
        self.training = False

    @classmethod
    def of(cls, model: Any) -> Graph | None:
        """None for a model that is not known to trace faithfully."""
        backbone, neck, head = (getattr(model, name, None) for name in ("backbone", "neck", "bbox_head"))
        if isinstance(backbone, WindowedViT):
            return cls(backbone, [(backbone, "encode")], transformer=True)
        if not {type(backbone).__name__, type(neck).__name__} <= TRACEABLE:
            return None
        if type(head).__name__ in DENSE_HEADS:
            return cls(model, [(model, "extract_feat"), (head, "forward")])
        return cls(model, [(model, "extract_feat")]) if hasattr(model, "roi_head") else None

    def forward(self, value: Any) -> list[Tensor]:
        for step in self.originals:
            value = step(value)
        outputs, self.layout = tree_flatten(value)
        return outputs

    def example(self, images: Tensor) -> Tensor:
        """What `forward` gets of a batch of normalised pictures. Every other window is as good as all of them."""
        return (self.model.cut(images)[0][::2] if isinstance(self.model, WindowedViT) else images).contiguous()

    def replace(self, compute: Callable[[Tensor], Sequence[Tensor]] | None) -> None:
        """Make the model call `compute` in place of `forward`, or with None, its own layers again."""
        if compute and self.layout is None:
            self(self.example(torch.zeros(1, 3, 64, 64)))
        for position, (owner, name) in enumerate(self.steps):
            vars(owner).pop(name, None)
            if compute:
                vars(owner)[name] = (lambda x: x) if position else lambda x: tree_unflatten(compute(x), self.layout)

    def onnx(self, example: Tensor) -> bytes:
        """An ONNX model for any batch, and any size of picture or number of tokens."""
        free = {0: "n", 1: "tokens"} if self.transformer else {0: "n", 2: "height", 3: "width"}
        return trace(self, example, input_names=["images"], dynamic_axes={"images": free})


def trace(module: nn.Module, example: Tensor, **options: Any) -> bytes:
    """An ONNX model. PyTorch's newer exporter cannot follow MMDetection's box decoding."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(module, (example,), file, opset_version=17, dynamo=False, **options)
    return file.getvalue()
