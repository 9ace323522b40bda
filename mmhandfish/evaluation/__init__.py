"""Score detections against annotations. Nothing here imports torch."""

from mmhandfish.evaluation.result import Evaluation
from mmhandfish.evaluation.scoring import evaluate

__all__ = ["Evaluation", "evaluate"]
