"""From points to boxes and outlines, with Segment Anything. Torch is imported only once a model is needed."""

from mmhandfish.labelling.converter import DATASET_CONVERTERS, SAMPointToBox

__all__ = ["DATASET_CONVERTERS", "SAMPointToBox"]
