"""The figures of `mmhandfish evaluate`, as a metric for MMEngine's test and validation loops."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmhandfish.evaluation import evaluate
from mmhandfish.utils.files import write_json


@METRICS.register_module()
class SurveyMetric(BaseMetric):
    """AP50, COCO AP and frames found, in percent. The pipeline must keep `instances` among its `meta_keys`."""

    default_prefix = ""

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            truth = [(i["bbox"], i["bbox_label"], {"iscrowd": i["ignore_flag"]}) for i in sample["instances"]]
            boxes, labels, scores = (sample["pred_instances"][key].tolist() for key in ("bboxes", "labels", "scores"))
            found = list(zip(boxes, labels, ({"score": score} for score in scores), strict=True))
            self.results.append({"shape": sample["ori_shape"], "truth": truth, "found": found})

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{side}.json") for side in ("truth", "found")]
            for path in paths:
                write_json(path, self._coco(results, path.stem))
            scores = evaluate(*paths)
        return {"AP50": scores.ap50, "AP": scores.ap, "frames_found": scores.frames_found}

    def _coco(self, results: list[dict], side: str) -> dict:
        annotations = [
            {"image_id": image, "category_id": label, "bbox": [x1, y1, x2 - x1, y2 - y1], **more}
            for image, result in enumerate(results)
            for (x1, y1, x2, y2), label, more in result[side]
        ]
        return {
            "images": [
                {"id": image, "file_name": f"{image}.jpg", "height": result["shape"][0], "width": result["shape"][1]}
                for image, result in enumerate(results)
            ],
            "annotations": [{"id": number, **annotation} for number, annotation in enumerate(annotations, 1)],
            "categories": [{"id": label, "name": name} for label, name in enumerate(self.dataset_meta["classes"])],
        }
