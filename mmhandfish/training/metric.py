"""The figures of `mmhandfish evaluate`, as a metric for MMEngine's test and validation loops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.detections import Detections
from mmhandfish.evaluation import evaluate
from mmhandfish.results.scan import Scan

MEASURES = {"AP50": "ap50", "AP": "ap", "frames_found": "frames_found", "centre_AP": "centre_ap"}


@METRICS.register_module()
class SurveyMetric(BaseMetric):
    """AP50, COCO AP, frames found and centre AP, in percent, or None where undefined.

    The pipeline must keep `instances` among its `meta_keys`.
    """

    default_prefix = ""

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            found = sample["pred_instances"]
            boxes, scores, labels = (np.array(found[key].tolist()) for key in ("bboxes", "scores", "labels"))
            self.results.append((sample["instances"], Detections(boxes.reshape(-1, 4), scores, labels.astype(int))))

    def compute_metrics(self, results: list[tuple[list[dict], Detections]]) -> dict[str, float | None]:
        classes = list(self.dataset_meta["classes"])
        rows = [
            {"image": str(frame), "label": classes[animal["bbox_label"]], "extra": {"iscrowd": animal["ignore_flag"]}}
            | dict(zip(BOX, animal["bbox"], strict=True))
            for frame, (animals, _) in enumerate(results)
            for animal in animals
        ]
        if all(row["extra"]["iscrowd"] for row in rows):
            return dict.fromkeys(MEASURES)
        truth = Annotations.from_rows(rows, [{"image": str(frame)} for frame in range(len(results))], classes=classes)
        found = [detections for _, detections in results]
        frame = np.repeat(range(len(found)), [len(detections.scores) for detections in found])
        scores = evaluate(truth, Scan(Path("predictions"), classes, truth.frames, frame, *Detections.joined(found)))
        return {name: getattr(scores, attribute) for name, attribute in MEASURES.items()}
