import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.registry import init_default_scope

import mmhandfish.modules  # noqa: F401
from mmhandfish.models.boxes import distinct, supported
from mmhandfish.models.look_space import LookSpace
from mmhandfish.utils.config import CONFIGS, load_config


def found(*rows):
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    return table[:, :4], table[:, 4], table[:, 5].long()


def test_suppressed_boxes_vote_by_their_squared_scores():
    kept, boxes, scores = supported(*found((0, 0, 10, 10, 0.6, 0), (0, 0, 15, 10, 0.3, 0)), 0.4, 10)
    assert kept.tolist() == [0] and boxes.tolist() == [pytest.approx([0, 0, 11, 10])]
    assert scores.tolist() == pytest.approx([(0.6 * 0.1) ** 0.5])
    assert len(supported(*found(), 0.4, 10)[0]) == 0


def test_a_box_has_one_class_and_a_part_ranks_below_its_whole():
    whole, other_class, fin = (0, 0, 90, 90, 0.8, 0), (1, 0, 90, 90, 0.7, 1), (5, 5, 25, 25, 0.6, 0)
    rider, apart = (50, 50, 70, 70, 0.5, 1), (200, 0, 220, 20, 0.3, 0)
    kept, scores = distinct(*found(whole, other_class, fin, rider, apart), 0.4)
    assert kept.tolist() == [0, 3, 4, 2] and scores.tolist() == pytest.approx([0.8, 0.5, 0.3, 0.18])


class OneSize(torch.nn.Module):
    """As a head, it sees the picture itself, and knows a bright box only if that is 20 to 70 px wide."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def forward(self, pictures):
        height, width = (-(-side // 16) for side in pictures.shape[2:])
        y, x = torch.meshgrid(torch.arange(height) * 16 + 8.0, torch.arange(width) * 16 + 8.0, indexing="ij")
        sides, logits = torch.ones(len(pictures), 4, height, width), torch.full((len(pictures), 1, height, width), -9.0)
        self.batches.append(tuple(pictures.shape))
        for number, picture in enumerate(pictures):
            rows, columns = torch.nonzero(picture[0] > 0.5).T
            if len(rows) and 20 <= columns.max() - columns.min() <= 70:
                sides[number] = torch.stack(
                    [x - columns.min(), y - rows.min(), columns.max() + 1 - x, rows.max() + 1 - y]
                )
                logits[number] = 0
        return [logits], [sides], [torch.full_like(logits, 50)]


def detector(promising):
    init_default_scope("mmdet")
    options = {"model.promising": promising, "model.backbone.base_channels": 8, "model.neck.in_channels": [32]}
    model, head = MODELS.build(load_config(CONFIGS / "crops/resnet18_finetune.py", options).model), OneSize()
    model.extract_feat, model.bbox_head.forward = lambda pictures: pictures, head.forward
    return model, head


@pytest.mark.parametrize("promising", [None, 0.2])
@pytest.mark.parametrize("side", [30, 60, 130, 200, 400])
def test_an_animal_of_any_size_gets_its_box(side, promising):
    x, y = torch.randint(0, 150, (2,), generator=torch.manual_seed(side)).tolist()
    picture = torch.zeros(1, 3, 600, 640)
    picture[..., y : y + side, x : x + side] = 1
    sample = DetDataSample(metainfo={"scale_factor": (0.5, 0.5)})
    result = detector(promising)[0].predict(picture, [sample])[0].pred_instances
    assert (result.bboxes / 2).tolist() == [pytest.approx([x, y, x + side, y + side], abs=0.03 * side)]
    # Three looks agree fully, which is 4/3 of the usual.
    assert result.scores.item() == pytest.approx((0.5 + 3 * 0.5 * 4 / 3) / 4 if promising else 0.5, abs=0.015)


def test_a_batch_looks_again_together_and_only_at_its_animals():
    pictures, (model, head) = torch.zeros(3, 3, 130, 320), detector(0.2)
    pictures[0, :, 20:50, 10:50] = pictures[2, :, 90:120, 250:290] = 1
    first, empty, last = model.predict(pictures, [DetDataSample() for _ in pictures], rescale=False)
    assert head.batches == [(3, 3, 130, 320), *[(2, 3, 140, 140)] * 3]
    assert first.pred_instances.bboxes.tolist() == [pytest.approx([10, 20, 50, 50], abs=1)]
    assert last.pred_instances.bboxes.tolist() == [pytest.approx([250, 90, 290, 120], abs=1)]
    assert not empty.pred_instances


def test_looks_keep_the_directions_in_which_features_vary():
    torch.manual_seed(0)
    space, spread = LookSpace(6, 2), torch.tensor([9.0, 0.1, 0.1, 0.1, 0.1, 3, 2])  # the first is not among the last 6
    for _ in range(50):
        space.learn(torch.randn(64, 7) * spread)
    assert space(torch.eye(7)).norm(dim=1).tolist() == pytest.approx([0, 0, 0, 0, 0, 1, 1], abs=0.05)
