"""Register every part with MMDetection: `custom_imports = dict(imports=["mmhandfish.modules"])`."""

from mmhandfish.datasets import copy_paste, crops, enhance, survey
from mmhandfish.engine import hooks, metric, optim
from mmhandfish.models import checkpoints, point_head, windowed_vit

__all__ = [
    "checkpoints",
    "copy_paste",
    "crops",
    "enhance",
    "hooks",
    "metric",
    "optim",
    "point_head",
    "survey",
    "windowed_vit",
]
