import pytest
import torch

from mmhandfish.training.metric import SurveyMetric


def sample(truth, found):
    return {
        "ori_shape": (100, 100),
        "instances": [{"bbox": box, "bbox_label": 0, "ignore_flag": 0} for box in truth],
        "pred_instances": {
            "bboxes": torch.tensor([box for box, _ in found]),
            "scores": torch.tensor([score for _, score in found]),
            "labels": torch.zeros(len(found), dtype=torch.long),
        },
    }


@pytest.mark.parametrize(("hit", "alarm", "ap50"), [(None, None, 0), (0.9, 0.5, 100), (0.5, 0.9, 50)])
def test_false_alarms_in_empty_frames_count(hit, alarm, ap50):
    box = [10.0, 10.0, 30.0, 40.0]
    metric = SurveyMetric()
    metric.dataset_meta = {"classes": ["fish"]}
    metric.process({}, [sample([box], [(box, hit)] if hit else []), sample([], [(box, alarm)] if alarm else [])])
    assert metric.evaluate(2)["AP50"] == pytest.approx(ap50)


@pytest.mark.parametrize(("truth", "ap50"), [([], None), ([[10.0, 10.0, 30.0, 40.0]], 0)])
def test_undefined_figures_are_none(truth, ap50):
    metric = SurveyMetric()
    metric.dataset_meta = {"classes": ["fish"]}
    metric.process({}, [sample(truth, [([50.0, 50.0, 60.0, 60.0], 0.9)])])
    assert metric.evaluate(1) == {"AP50": ap50, "AP": ap50, "centre_AP": ap50, "frames_found": None}
