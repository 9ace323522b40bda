import numpy as np
import pytest
import torch
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmhandfish.engine.fit import fit
from mmhandfish.models.discriminant_head import DiscriminantHead
from mmhandfish.survey.detector import load_detector
from mmhandfish.utils.images import read_image


def test_the_class_layer_cancels_what_varies_everywhere():
    """An animal raises the first channel by 2. Lighting moves the first two together, by far more."""
    init_default_scope("mmdet")
    torch.manual_seed(0)
    head = DiscriminantHead(2, 64, shrinkage=0.01, strides=[8], regress_ranges=[(-1, 999)])
    animal = InstanceData(bboxes=torch.tensor([[24.0, 24, 48, 48]]), labels=torch.tensor([0]))

    def pictures():
        maps = 5 + 0.2 * torch.randn(32, 64, 12, 12)
        maps[:, :2] += 3 * torch.randn(32, 1, 1, 1)
        maps[:, 0, 3:6, 3:6] += 2
        return maps

    head.learn(pictures(), [animal] * 32)
    logits = head((pictures(),))[0][0]
    animals, ground = logits[:, 0, 4, 4], logits[:, 0, 8:]
    assert animals.min() > ground.flatten().quantile(0.99) and ground.median().item() == pytest.approx(-5.5, abs=1.5)
    assert animals.median() > 0
    assert logits[:, 1].max().item() == pytest.approx(-5.5)  # a class without an example


def test_the_instant_recipe_finds_the_red_square(tiny_data, tiny_recipe, tmp_path):
    options = tiny_recipe("instant") | {"train_cfg.max_iters": 6, "train_dataloader.batch_size": 16}
    run = fit(tiny_data / "novel.json", tiny_data / "images", tmp_path, recipe="instant", cfg_options=options)
    frame = read_image(tiny_data / "images" / "test2.png")
    found = load_detector(run, runtime="float")(frame)
    y, x = np.argwhere((frame == (0, 0, 255)).all(axis=2)).mean(axis=0)
    assert found.boxes[0].reshape(2, 2).mean(axis=0) == pytest.approx([x, y], abs=10)
    assert found.looks.shape == (len(found.scores), 64)
