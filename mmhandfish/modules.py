"""Register every part with MMDetection: `custom_imports = dict(imports=["mmhandfish.modules"])`."""

from mmhandfish.datasets import copy_paste, crops, enhance, survey, tiles
from mmhandfish.models import mirrored, point_head, windowed_vit
from mmhandfish.runs import checkpoints
from mmhandfish.training import hooks, metric, optim

__all__ = [
    "checkpoints",
    "copy_paste",
    "crops",
    "enhance",
    "hooks",
    "metric",
    "mirrored",
    "optim",
    "point_head",
    "survey",
    "tiles",
    "windowed_vit",
]
