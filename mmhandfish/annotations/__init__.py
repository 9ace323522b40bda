"""Annotations from any supported tool, as one table in pixels. Nothing here imports torch."""

from mmhandfish.annotations.columns import BOX, POSITION
from mmhandfish.annotations.load import load_annotations
from mmhandfish.annotations.model import Annotations
from mmhandfish.annotations.positions import read_positions

__all__ = ["BOX", "POSITION", "Annotations", "load_annotations", "read_positions"]
