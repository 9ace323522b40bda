import pytest
import torch
from mmdet.models import DetDataPreprocessor
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.structures import InstanceData
from torch.utils.data import DataLoader

from mmhandfish.training.batches import InPlacePreprocessor, collate_crops
from mmhandfish.training.optim import FewGroupsConstructor

COLOURS = {"mean": [10, 20, 30], "std": [2, 3, 4], "bgr_to_rgb": True, "pad_size_divisor": 8}


def samples(widths):
    torch.manual_seed(0)
    made = []
    for count, width in enumerate(widths):
        animals = InstanceData(bboxes=HorizontalBoxes(torch.rand(count, 4)), labels=torch.arange(count))
        sample = DetDataSample(gt_instances=animals, metainfo={"finished": count == 1})
        made.append({"inputs": torch.randint(255, (3, 10, width), dtype=torch.uint8), "data_samples": sample})
    return made


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("widths", [(12, 12, 12), (12, 20, 5)])
def test_a_batch_from_a_worker_reaches_the_model_as_in_mmdetection(widths, device):
    (batch,) = DataLoader(samples(widths), 3, num_workers=1, collate_fn=collate_crops, multiprocessing_context="fork")
    ours = InPlacePreprocessor(**COLOURS).to(device)(batch, True)
    plain = {key: [sample[key] for sample in samples(widths)] for key in ("inputs", "data_samples")}
    theirs = DetDataPreprocessor(**COLOURS).to(device)(plain, True)
    torch.testing.assert_close(ours["inputs"], theirs["inputs"])
    for one, other in zip(ours["data_samples"], theirs["data_samples"], strict=True):
        assert one.metainfo == other.metainfo
        torch.testing.assert_close(one.gt_instances.to_dict(), other.gt_instances.to_dict())


def test_parameters_with_equal_settings_share_a_group():
    model = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in ("backbone", "neck", "head")})
    wrapper = {"type": "OptimWrapper", "optimizer": {"type": "AdamW", "lr": 0.1}}
    built = FewGroupsConstructor(wrapper, {"custom_keys": {"neck": {"lr_mult": 0.5}}})(model)
    names = {parameter: name for name, parameter in model.named_parameters()}
    assert {group["lr"]: [names[p] for p in group["params"]] for group in built.optimizer.param_groups} == {
        0.1: ["backbone.weight", "backbone.bias", "head.weight", "head.bias"],
        0.05: ["neck.weight", "neck.bias"],
    }
