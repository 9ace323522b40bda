"""Generated frames with red marks, and a detector that finds them. As a script: IMAGES OUT [KILL_AFTER]."""

import os
import signal
import sys
from pathlib import Path

import cv2
import numpy as np

from mmhandfish.detections import Detections, Detector
from mmhandfish.survey.scan import scan


def write_frame(path, marks=(), background=None):
    """Marks are x1, y1, x2, y2 and a redness from 100 to 250, which is 250 times their score."""
    image = np.full((48, 64, 3), 60, np.uint8) if background is None else background.copy()
    for x1, y1, x2, y2, red in marks:
        image[y1:y2, x1:x2] = 0, 0, red
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


class MarkDetector(Detector):
    def __init__(self, fingerprint="a", gain=1.0, classes=("fish",), before_each=lambda calls: None):
        self.fingerprint, self.gain, self.classes, self.before_each = fingerprint, gain, list(classes), before_each
        self.calls = 0

    def detect(self, pictures):
        return [self.marks(picture) for picture in pictures]

    def marks(self, image):
        self.before_each(self.calls)
        self.calls += 1
        red = (image[..., 2] >= 100) & (image[..., 1] == 0)
        x, y, width, height = cv2.connectedComponentsWithStats(red.astype(np.uint8))[2][1:, :4].T
        boxes = np.column_stack([x, y, x + width, y + height]).astype(float)
        return Detections(boxes, self.gain * (image[y, x, 2] / 250), np.zeros(len(x), int))


if __name__ == "__main__":
    images, out, *kill_after = sys.argv[1:]

    def maybe_die(calls):
        if [str(calls)] == kill_after:
            os.kill(os.getpid(), signal.SIGKILL)

    scan(MarkDetector(before_each=maybe_die), Path(images), Path(out))
