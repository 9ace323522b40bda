import cv2
import numpy as np
import pytest

from mmhandfish.labelling import candidates


class FloodFill:
    """Stands in for the model on flat drawings: the mask is whatever has the colour under the prompt."""

    resizable = True

    def __init__(self):
        self.embedded, self.limit = 0, np.inf

    def embed(self, picture, size):
        if self.embedded >= self.limit:
            raise KeyboardInterrupt
        self.embedded += 1
        return cv2.resize(picture[..., 0], (56, 56), interpolation=cv2.INTER_NEAREST_EXACT)

    def predict(self, picture, clicks, positive, boxes=None):
        x, y = ((clicks[0, 0] if boxes is None else boxes.reshape(2, 2).mean(0)) * 56).astype(int).clip(0, 55)
        return np.where(picture == picture[y, x], 1, -1).astype(np.float32)[None, None], np.array([[0.9]])


@pytest.fixture
def model(monkeypatch):
    fake = FloodFill()
    monkeypatch.setattr(candidates.Candidates, "backend", fake)
    return fake
