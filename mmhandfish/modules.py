"""Register every part with MMDetection: `custom_imports = dict(imports=["mmhandfish.modules"])`."""

from mmhandfish.datasets import copy_paste, crops, enhance, survey, tiles
from mmhandfish.models import discriminant_head, mirrored, point_head, pyramid, windowed_vit
from mmhandfish.runs import checkpoints
from mmhandfish.training import batches, hooks, metric, optim

__all__ = [
    "batches",
    "checkpoints",
    "copy_paste",
    "crops",
    "discriminant_head",
    "enhance",
    "hooks",
    "metric",
    "mirrored",
    "optim",
    "point_head",
    "pyramid",
    "survey",
    "tiles",
    "windowed_vit",
]
