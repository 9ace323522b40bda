"""The coral paper's baseline without a neural network: classify tiles, join them into boxes, classify the boxes."""

from mmhandfish.classical.detector import ClassicalDetector, Settings, score_tiles

__all__ = ["ClassicalDetector", "Settings", "score_tiles"]
