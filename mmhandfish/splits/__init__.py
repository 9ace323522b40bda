"""Training, validation, test and few-shot sets. Nothing here imports torch."""

from mmhandfish.splits.split import Split, split_annotations

__all__ = ["Split", "split_annotations"]
