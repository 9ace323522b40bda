"""A stand-in for Segment Anything on drawings of flat colours."""

import cv2
import numpy as np


class FlatSam:
    """Selects the colours under the positive clicks, or everything coloured in a box.

    Asked for several masks, it adds everything coloured, and everything.
    """

    resizable, batch = True, 4

    def __init__(self):
        self.embeddings, self.limit = 0, np.inf

    @classmethod
    def install(cls, monkeypatch):
        """Make it the model of every name."""
        fake = cls()
        monkeypatch.setattr("mmhandfish.labelling.backends.load_backend", lambda *_, **__: fake)
        return fake

    def embed(self, pictures, size):
        if self.embeddings >= self.limit:
            raise KeyboardInterrupt
        self.embeddings += len(pictures)
        return [cv2.resize(p, (size // 4, size // 4), interpolation=cv2.INTER_NEAREST_EXACT) for p in pictures]

    def features(self, embedding):
        return np.array([cv2.resize(p, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for p in embedding]) / 255

    def predict(self, embedding, pictures, clicks, positive, boxes, several):
        masks = []
        for number, picture in enumerate(embedding[index] for index in pictures):
            side, coloured = len(picture), np.ptp(picture, axis=2) > 0
            mask = np.zeros((side, side), bool)
            if boxes is not None:
                x1, y1, x2, y2 = np.rint(boxes[number] * side).clip(0).astype(int)
                mask[y1:y2, x1:x2] = coloured[y1:y2, x1:x2]
            places = (clicks[number] * side).astype(int).clip(0, side - 1)
            for (x, y), wanted in zip(places, positive[number], strict=True):
                mask[np.abs(picture - picture[y, x].astype(int)).max(axis=2) < 10] = wanted
            masks.append([mask, coloured, np.ones_like(mask)] if several else [mask])
        return np.where(masks, 9, -9).astype(np.float32), np.tile([0.9, 0.8, 0.1][: len(masks[0])], (len(masks), 1))
