"""What every detector gives, and how it is shown a frame."""

from mmhandfish.detections.detector import Detections, Detector

__all__ = ["Detections", "Detector"]
