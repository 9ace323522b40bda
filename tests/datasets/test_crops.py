import cv2
import numpy as np
import pytest
from mmdet.registry import DATASETS, TRANSFORMS

RED = (0, 0, 255)


def with_steps(dataset, *steps):
    return dataset | {"pipeline": [*dataset["pipeline"], *steps]}


def test_a_turned_box_stays_tight_on_the_animals_pixels(scene):
    frame = scene("novel", (300, 200), 60, [(30, 120, 50, 24)], corners=60)
    dataset = DATASETS.build(with_steps(frame, {"type": "AnimalCrop", "size": 128, "turn": 1.0}))
    whole = 0
    for _ in range(100):
        sample = dataset[0]
        assert sample["img"].shape == (128, 128, 3)
        (box,) = sample["gt_bboxes"].numpy()
        if box.min() > 0 and box.max() < 128:
            whole += 1
            x, y, width, height = cv2.boundingRect(cv2.inRange(sample["img"], (0, 0, 160), (30, 30, 255)))
            assert box == pytest.approx([x, y, x + width, y + height], abs=4)
            assert sample["img"][sample["gt_masks"].to_ndarray()[0] > 0].mean(axis=0) == pytest.approx(RED, abs=8)
    assert whole > 30


def test_crops_from_anywhere_are_labelled_only_when_they_show_the_animal(scene):
    frame = scene("novel", (300, 200), 60, [(130, 80, 30, 30)])
    dataset = DATASETS.build(with_steps(frame, {"type": "AnimalCrop", "size": 96, "around_animal": 0, "zoom": 1}))
    drawn = [dataset[0] for _ in range(200)]
    red = np.array([(sample["img"] == RED).all(axis=2).sum() for sample in drawn])
    labelled = np.array([len(sample["gt_bboxes"]) for sample in drawn], bool)
    assert labelled[red > 350].all() and not labelled[red == 0].any() and 20 < labelled.sum() < 150


@pytest.mark.parametrize(("side", "low", "high"), [(12, 22, 26), (48, 46, 50), (600, 68, 107)])
def test_an_animal_of_any_size_is_shown_whole_and_nearer_the_usual_size(scene, side, low, high):
    frame = scene("novel", (1200, 1200), 60, [(300, 300, side, side)], corners=60)
    crop = {"type": "AnimalCrop", "size": 140, "zoom": 1, "stretch": 1, "turn": 0, "animal_size": 48}
    dataset, whole = DATASETS.build(with_steps(frame, crop)), 0
    for _ in range(60):
        sample = dataset[0]
        (box,) = sample["gt_bboxes"].numpy()
        if box.min() > 0 and box.max() < 140:
            whole += 1
            x, y, width, height = cv2.boundingRect(cv2.inRange(sample["img"], (0, 0, 160), (30, 30, 255)))
            assert box == pytest.approx([x, y, x + width, y + height], abs=3 + 0.06 * high)
            assert low < box[2] - box[0] < high
    assert whole > 5


def test_negatives_are_unlabelled(scene):
    base = scene("base", (80, 80), 160, [(5, 5, 30, 30)])
    step = {"type": "RandomNegative", "datasets": [base], "prob": 0.5}
    dataset = DATASETS.build(with_steps(scene("novel", (80, 80), 60, [(5, 5, 30, 30)]), step))
    drawn = [dataset[0] for _ in range(30)]
    assert {(s["img"][-1, -1, 0], len(s["gt_bboxes"]), len(s["gt_masks"])) for s in drawn} == {(60, 1, 1), (160, 0, 0)}


def test_jitter_keeps_the_order_of_brightness():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (8, 1, 3))
    for _ in range(20):
        image = TRANSFORMS.build({"type": "WaterJitter"})({"img": ramp})["img"]
        assert not np.array_equal(image, ramp) and (np.diff(image[4, 3:-3].astype(int), axis=0) >= 0).all()


@pytest.mark.parametrize(("by_class", "share"), [(False, 1 / 5), (True, 1 / 2)])
def test_a_scarce_class_can_get_as_many_crops_as_a_common_one(scene, by_class, share):
    frame = DATASETS.build(scene("novel", (1000, 100), 60, [(90 + 200 * n, 40, 20, 20) for n in range(5)]))[0]
    frame["gt_bboxes_labels"][0] = 1
    crop = TRANSFORMS.build({"type": "AnimalCrop", "size": 64, "zoom": 1, "by_class": by_class})
    labels = np.concatenate([crop(frame)["gt_bboxes_labels"] for _ in range(400)])
    assert labels.mean() == pytest.approx(share, abs=0.06)
