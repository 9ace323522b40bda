import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

import mmhandfish.modules  # noqa: F401
from mmhandfish.models.mirrored import best_match, cut, supported
from mmhandfish.utils.config import CONFIGS, load_config


def found(*rows):
    table = torch.tensor(rows).reshape(-1, 6)
    return InstanceData(bboxes=table[:, :4], scores=table[:, 4], labels=table[:, 5].long())


def test_a_box_with_agreeing_neighbours_overtakes_a_lone_one():
    _, scores, _ = supported(found((0, 0, 10, 10, 0.9, 0), *[(50, 0, 60, 10, 0.4, 0)] * 12), 0.4, 10)
    assert scores.tolist() == pytest.approx([0.3, 0.4])
    assert len(supported(found(), 0.4, 10)[0]) == 0


def test_a_second_look_scores_only_the_same_animal():
    boxes = torch.tensor([[50.0, 0, 60, 10], [2, 0, 12, 10], [1, 0, 11, 10]]).repeat(2, 1, 1)
    scores = torch.tensor([0.9, 0.6, 0.3]).repeat(2, 1)
    best, score = best_match(torch.tensor([[0.0, 0, 10, 10], [0, 30, 10, 40]]), boxes, scores, 0.4)
    assert best[0].tolist() == [2, 0, 12, 10]
    assert score.tolist() == pytest.approx([(0.6 * 0.1) ** 0.5, 0])


def test_crops_stay_inside_the_picture_and_a_small_one_is_padded():
    pictures = torch.rand(2, 3, 6, 30, generator=torch.manual_seed(0))
    crops, corners = cut(pictures, torch.tensor([1, 0, 1]), torch.tensor([[1.0, 1], [14, 3], [29, 5]]), 8)
    assert corners.tolist() == [[0, 0], [10, 0], [22, 0]]
    assert torch.equal(
        crops[:, :, :6], torch.stack([pictures[1, ..., :8], pictures[0, ..., 10:18], pictures[1, ..., 22:]])
    )
    assert not crops[:, :, 6:].any()


class BrightBox(torch.nn.Module):
    """As a head, it sees the picture itself, and every position answers with the box around the bright pixels."""

    def __init__(self, logits):
        super().__init__()
        self.logits, self.batches = iter(logits), []

    def forward(self, pictures):
        height, width = (side // 16 for side in pictures.shape[2:])
        y, x = torch.meshgrid(torch.arange(height) * 16 + 8.0, torch.arange(width) * 16 + 8.0, indexing="ij")
        sides = []
        self.batches.append(len(pictures))
        for picture in pictures:
            rows, columns = torch.nonzero(picture[0]).T
            sides.append(torch.stack([x - columns.min(), y - rows.min(), columns.max() + 1 - x, rows.max() + 1 - y]))
        ones = torch.ones(len(pictures), 1, height, width)
        return [ones * torch.tensor(next(self.logits)).reshape(-1, 1, 1, 1)], [torch.stack(sides)], [ones * 50]


def detector(head, crop, promising):
    init_default_scope("mmdet")
    options = {"model.promising": promising, "model.backbone.base_channels": 8, "model.neck.in_channels": [32]}
    older = {"model.type": "MirroredDetector", "model.crop": crop}
    model = MODELS.build(load_config(CONFIGS / "crops/resnet18_finetune.py", options | older).model)
    model.extract_feat, model.bbox_head.forward = lambda pictures: pictures, head.forward
    return model


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("crop", "promising", "score"),
    [(96, 0.4, (0.5 + 2 * 0.7311) / 3), (168, 0.4, (0.5 + 0.7311) / 2), (168, 0.6, 0.5), (168, None, 0.5)],
)
def test_every_look_puts_the_animal_in_the_same_place(seed, crop, promising, score):
    model = detector(BrightBox([0.0, 1.0, 1.0]), crop, promising)
    x, y = torch.randint(0, 270, (2,), generator=torch.manual_seed(seed)).tolist()
    picture = torch.zeros(1, 3, 304, 320)
    picture[..., y : y + 20, x : x + 45] = 1
    result = model.predict(picture, [DetDataSample(metainfo={"scale_factor": (0.5, 0.5)})])[0].pred_instances
    assert result.bboxes.tolist() == [pytest.approx([2 * x, 2 * y, 2 * x + 90, 2 * y + 40], abs=1e-3)]
    assert result.scores.item() == pytest.approx(score, abs=1e-4)
    model.bbox_head.forward = BrightBox([-4.0]).forward  # a score of 0.018
    assert not model.predict(picture, [DetDataSample()], rescale=False)[0].pred_instances


@pytest.mark.parametrize(("crop", "looks"), [(96, 2), (168, 1)])
def test_a_batch_looks_again_together_and_only_at_its_promising_pictures(crop, looks):
    head, pictures = BrightBox([[0.0, -1.0, 0.0], *[[1.0, 2.0]] * looks]), torch.zeros(3, 3, 304, 320)
    boxes = [[10, 20, 50, 50], [100, 200, 130, 240], [250, 90, 290, 110]]
    for picture, (x1, y1, x2, y2) in zip(pictures, boxes, strict=True):
        picture[:, y1:y2, x1:x2] = 1
    results = detector(head, crop, 0.4).predict(pictures, [DetDataSample() for _ in boxes], rescale=False)
    assert head.batches == [3] + [2] * looks
    scores = (0.5 + looks * 0.7311) / (1 + looks), 0.2689, (0.5 + looks * 0.8808) / (1 + looks)
    for result, box, score in zip(results, boxes, scores, strict=True):
        assert result.pred_instances.bboxes.tolist() == [pytest.approx(box, abs=1e-3)]
        assert result.pred_instances.scores.item() == pytest.approx(score, abs=1e-4)


def test_the_crops_are_as_large_as_the_backbones_windows():
    init_default_scope("mmdet")
    options = {"model.type": "MirroredDetector", "model.backbone.window": 16, "model.backbone.embed_dim": 64}
    model = load_config(CONFIGS / "crops/dinov2_finetune.py", options).model
    del model["look_space"], model["crop"]
    assert MODELS.build(model).crop == 224
