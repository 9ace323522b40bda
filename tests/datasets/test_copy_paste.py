import numpy as np
import pytest
from mmdet.registry import DATASETS, TRANSFORMS

from mmhandfish.datasets.copy_paste import random_window
from mmhandfish.utils.errors import InputError

RED, YELLOW, BLUE, CYAN = (0, 0, 255), (0, 255, 255), (255, 0, 0), (255, 255, 0)
NOVEL_GROUND, BASE_GROUND = 60, 160
STOCK = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations", "with_mask": True}]


def where(image, colour):
    return (image == colour).all(axis=2)


def samples(novel, base, count=40, **settings):
    paste = {"type": "TwoWayCopyPaste", "base": base, "prob": 1.0} | settings
    dataset = DATASETS.build(novel | {"pipeline": [*novel["pipeline"], paste]})
    return [dataset[0] for _ in range(count)]


@pytest.fixture(params=["ours", "stock"])
def pair(scene, request):
    """Frames of different sizes, loaded with polygons by our transform or with bitmaps by MMDetection's."""
    novel = scene("novel", (240, 180), NOVEL_GROUND, [(20, 110, 60, 40)])
    base = scene("base", (150, 200), BASE_GROUND, [(5, 5, 30, 30), (90, 150, 40, 30)], BLUE, CYAN)
    return [dataset | {"pipeline": STOCK} if request.param == "stock" else dataset for dataset in (novel, base)]


def assert_one_whole_novel_animal(sample):
    image, boxes = sample["img"], sample["gt_bboxes"].numpy()
    assert sample["gt_bboxes_labels"].tolist() == [0] and len(boxes) == len(sample["gt_ignore_flags"]) == 1
    assert sample["img_shape"] == image.shape[:2]
    x1, y1, x2, y2 = np.rint(boxes[0]).astype(int)
    assert 0 <= x1 < x2 <= image.shape[1] and 0 <= y1 < y2 <= image.shape[0]
    assert (x2 - x1) / (y2 - y1) == pytest.approx(1.5, abs=0.06)
    assert where(image[y1:y2, x1:x2], RED).mean() > 0.46  # a diamond fills half of its box


def test_no_masks_changes_nothing(pair):
    (sample,) = samples(pair[0], None, 1, novel_mask=None, base_mask=None)
    assert np.array_equal(sample["img"], DATASETS.build(pair[0])[0]["img"])
    assert sample["gt_bboxes"].numpy().tolist() == [[20, 110, 80, 150]]


def test_base_outlines_land_on_the_novel_image_unlabelled_and_clear_of_the_animal(pair):
    drawn = samples(*pair, novel_mask=None, base_mask="outline")
    for sample in drawn:
        assert_one_whole_novel_animal(sample)
        x1, y1, x2, y2 = np.rint(sample["gt_bboxes"].numpy()[0]).astype(int)
        assert not where(sample["img"][y1:y2, x1:x2], BLUE).any()
        assert not where(sample["img"], CYAN).any() and not where(sample["img"], BASE_GROUND).any()
    assert all(where(sample["img"], BLUE).sum() > 400 for sample in drawn)
    widths = [sample["gt_bboxes"].widths.item() for sample in drawn]
    assert min(widths) == pytest.approx(60) and 80 < max(widths) <= 120


@pytest.mark.parametrize("mask", ["box", "outline"])
def test_novel_animals_land_on_a_base_image(pair, mask):
    for sample in samples(*pair, novel_mask=mask, base_mask=None):
        assert_one_whole_novel_animal(sample)
        assert where(sample["img"], BASE_GROUND).any() and not where(sample["img"], NOVEL_GROUND).any()
        assert where(sample["img"], YELLOW).any() == (mask == "box")


@pytest.mark.parametrize("mask", ["box", "outline"])
def test_half_of_the_samples_are_pasted_equally_in_each_direction(pair, mask):
    drawn = samples(*pair, 400, novel_mask=mask, base_mask="outline", prob=0.5)
    onto_base = np.array([where(sample["img"], BASE_GROUND).any() for sample in drawn])
    onto_novel = np.array([where(sample["img"], BLUE).any() for sample in drawn]) & ~onto_base
    assert [onto_base.mean(), onto_novel.mean()] == pytest.approx([0.25, 0.25], abs=0.07)


def test_an_animal_larger_than_its_target_is_shrunk(scene):
    novel = scene("novel", (400, 300), NOVEL_GROUND, [(20, 20, 300, 200)])
    for sample in samples(
        novel, scene("base", (150, 120), BASE_GROUND, []) | {"test_mode": True}, novel_mask="outline", base_mask=None
    ):
        assert_one_whole_novel_animal(sample)


def test_poor_outlines_are_not_pasted(scene):
    novel = scene("novel", (99, 99), NOVEL_GROUND, [(20, 20, 30, 20)], quality=0.0)
    base = scene("base", (99, 99), BASE_GROUND, [(20, 20, 30, 20)], BLUE, CYAN, quality=0.0)
    assert not any(where(s["img"], BASE_GROUND).any() for s in samples(novel, base, novel_mask="box", base_mask=None))
    with pytest.raises(InputError, match="no good outline"):
        samples(novel, base)


def test_an_unknown_mask_is_an_error():
    with pytest.raises(InputError, match="'segment'"):
        TRANSFORMS.build({"type": "TwoWayCopyPaste", "novel_mask": "segment"})


def test_a_window_is_inside_the_image_large_enough_and_holds_the_boxes():
    for _ in range(500):
        size, shares = np.random.randint(1, 300, 2), np.random.uniform(0.5, 1, 2)
        keep = np.sort(np.random.uniform(0, size, (np.random.randint(3), 2, 2)), axis=1).reshape(-1, 4)
        first, last = np.reshape(random_window(size, shares, keep), (2, 2))
        assert (first >= 0).all() and (last <= size).all() and (last - first >= size * shares).all()
        assert (keep[:, :2] >= first).all() and (keep[:, 2:] <= last).all()
