"""Batches of many small crops, with little work for each crop between a loader's worker and the GPU."""

import io
import pickle
from typing import Any

import torch
from mmdet.models import DetDataPreprocessor
from mmdet.registry import MODELS
from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from mmengine.structures import BaseDataElement


@FUNCTIONS.register_module()
def collate_crops(samples: list[dict]) -> dict[str, Any]:
    """`pseudo_collate`, with pictures of one size stacked, and the annotations sent to the trainer in one message."""
    batch = pseudo_collate(samples)
    alike = len({picture.shape for picture in batch["inputs"]}) == 1
    inputs = torch.stack(batch["inputs"]) if alike else batch["inputs"]
    return {"inputs": inputs, "data_samples": _OneMessage(batch["data_samples"])}


class _OneMessage(list):
    """Between processes, PyTorch would open a connection for each tensor in it."""

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        _ByValue(message := io.BytesIO()).dump(list(self))
        return pickle.loads, (message.getvalue(),)


class _ByValue(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (torch.from_numpy, (value.numpy(),)) if isinstance(value, torch.Tensor) else NotImplemented


@MODELS.register_module()
class InPlacePreprocessor(DetDataPreprocessor):
    """`DetDataPreprocessor`, which moves a sample's annotations to the device without copying the sample."""

    def cast_data(self, data: Any) -> Any:
        if not isinstance(data, BaseDataElement):
            return data.to(self.device) if hasattr(data, "to") else super().cast_data(data)
        for name, value in list(data.items()):
            if (moved := self.cast_data(value)) is not value:
                setattr(data, name, moved)
        return data
