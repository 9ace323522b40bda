"""The dataset converter."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmengine.registry import Registry

from mmhandfish.annotations import Annotations
from mmhandfish.files import fingerprint, read_json, write_json
from mmhandfish.images import read_image
from mmhandfish.progress import progress

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
DATASET_CONVERTERS = Registry("dataset converter", scope="mmhandfish")


@DATASET_CONVERTERS.register_module()
class SAMPointToBox:
    """Give each point a box, an outline and a quality score."""

    def __init__(self, model: str = DEFAULT_MODEL, effort: str = "auto") -> None:
        self.model, self.effort = model, effort

    def convert(self, annotations: Annotations, out: Path) -> dict[str, Any]:
        """Write and return the COCO file."""
        coco = annotations.to_coco()
        key = fingerprint([coco, self.model, self.effort])
        if out.exists() and (done := read_json(out))["info"].get("conversion") == key:
            return done
        from mmhandfish.labelling.backends import load_backend

        backend = load_backend(self.model)
        assert annotations.images
        size = 448 if len(annotations.rows) < 500 else 224
        with progress("Outlining", len(annotations.rows)) as advance:
            for name, indices in annotations.rows.groupby("image").indices.items():
                image = read_image(annotations.images / name)
                side = min(image.shape[:2]) // 3
                for record in (coco["annotations"][index] for index in indices):
                    advance()
                    record["quality"] = 1.0
                    if "segmentation" in record:
                        continue
                    point = np.array(record["point"])
                    x, y = np.clip(point - side / 2, 0, np.array(image.shape[1::-1]) - side).astype(int).tolist()
                    embedding = backend.embed(image[y : y + side, x : x + side], size)
                    logits, scores = backend.predict(embedding, (point - [x, y])[None, None] / side, np.ones((1, 1)))
                    best = (scores[0] - ((logits[0] > 0).mean((1, 2)) > 0.4)).argmax()
                    mask = cv2.resize(logits[0, best], (side, side)) > 0
                    cv2.circle(mask.view(np.uint8), (int(point[0] - x), int(point[1] - y)), 3, [1], -1)
                    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
                    polygon = max(contours, key=cv2.contourArea)[:, 0] + [x + 0.5, y + 0.5]
                    pad = np.ptp(polygon, axis=0) * 0.1
                    low, high = np.clip([polygon.min(0) - pad, polygon.max(0) + pad], 0, image.shape[1::-1])
                    if not any(record["bbox"][2:]):
                        record["bbox"] = [*low.tolist(), *(high - low).tolist()]
                    record["segmentation"] = [polygon.ravel().tolist()]
                    record["area"] = cv2.contourArea(polygon.astype(np.float32))
                    record["quality"] = float(scores[0, best])
        coco["info"]["conversion"] = key
        write_json(out, coco)
        return coco
