import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from mmhandfish.annotations import load_annotations
from mmhandfish.classical import ClassicalDetector, Settings, score_tiles
from mmhandfish.cli.coral import app
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import write_image

RED, BLUE = (30, 40, 220), (220, 60, 30)


def scene(seed):
    """Generated sand with two blocks on the grid: one red and striped, one blue that reaches the ragged edge."""
    generator = np.random.default_rng(seed)
    image = np.full((96, 130, 3), 120)
    x, y = (12 * generator.integers(0, 4, 2)).tolist()
    image[y : y + 36, x : x + 24], image[y : y + 24, 96:] = RED, BLUE
    image[y : y + 36, x : x + 24 : 4, 1] += 60
    return (image + generator.integers(-25, 25, image.shape)).astype(np.uint8), [[x, y, 24, 36], [96, y, 34, 24]]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    categories = [{"id": number, "name": name} for number, name in enumerate(["absent", "red", "blue"])]
    coco = {"images": [], "annotations": [], "categories": categories}
    for seed in range(16):
        image, boxes = scene(seed)
        write_image(folder / f"{seed}.png", image)
        coco["images"].append({"id": seed, "file_name": f"{seed}.png", "width": 130, "height": 96})
        for category, box in enumerate(boxes, 1):
            coco["annotations"].append(
                {"id": 2 * seed + category, "image_id": seed, "category_id": category, "bbox": box}
            )
    (folder / "boxes.json").write_text(json.dumps(coco))
    return load_annotations(folder / "boxes.json", folder)


@pytest.mark.parametrize("pca", [False, True])
@pytest.mark.parametrize("model", ["knn", "bayes"])
def test_finds_and_names_the_blocks_in_a_new_image(training, model, pca):
    detector = ClassicalDetector(training, Settings(model, model, pca, threshold=0.5))
    image, boxes = scene(99)
    found = detector(image)
    named = {detector.classes[label]: box for label, box in zip(found.labels, found.boxes.tolist(), strict=True)}
    assert named == {name: [x, y, x + w, y + h] for name, (x, y, w, h) in zip(["red", "blue"], boxes, strict=True)}
    assert ((found.scores > 0.4) & (found.scores <= 1)).all()
    assert len(detector(image[72:, :90]).boxes) == len(detector(image[:1, :1]).boxes) == 0


def test_statistical_labels_follow_the_frequencies_and_repeat(training):
    rows = training.rows.assign(label=["red", "red", "red", "blue"] * 8)
    detector = ClassicalDetector(replace(training, rows=rows), Settings("bayes", "statistical", threshold=0.5))
    first, second = (np.hstack([detector(scene(seed)[0]).labels for seed in range(100)]) for _ in range(2))
    assert (first == second).all()
    assert np.bincount(first) / len(first) == pytest.approx([0, 0.75, 0.25], abs=0.1)


def test_tile_scores_count_the_blocks_left_out_of_the_truth_as_false(training):
    scores = score_tiles(ClassicalDetector(training, Settings("bayes", threshold=0.5)), training.select(["red"]))
    expected = {"accuracy": 82 / 88, "precision": 0.5, "recall": 1, "inside": 6 / 88, "tiles": 16 * 88}
    assert scores == pytest.approx(expected | {"threshold": 0.5})


def test_an_unfinished_frame_is_not_background(training):
    """Twelve frames have their blocks unmarked. As background, they would outvote the other four."""
    marked = training.frames.index[:4]
    frames = training.frames.assign(finished=training.frames.index.isin(marked))
    partly = replace(training, frames=frames, rows=training.rows[training.rows["image"].isin(marked)])
    scores = score_tiles(ClassicalDetector(partly, Settings(threshold=0.5)), partly)
    assert (scores["precision"], scores["tiles"]) == (1, 4 * 88) and scores["recall"] > 0.9


def test_the_fingerprint_follows_the_data_and_the_settings(training):
    cases = [(training, None), (training, None), (training, "rd"), (training.select(["red"]), None)]
    prints = [ClassicalDetector(data, Settings("bayes", enhance=method)).fingerprint for data, method in cases]
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_unusable_training_sets_are_explained(training):
    for change, message in (
        ({"images": None}, "--images"),
        ({"rows": training.rows.assign(x1=np.nan)}, "convert"),
        ({"sampled": True}, "sample points"),
        ({"rows": training.rows.assign(x1=0, y1=0, x2=3, y2=3)}, "5 tiles of 12 px inside"),
    ):
        with pytest.raises(InputError, match=message):
            ClassicalDetector(replace(training, **change))


@pytest.mark.parametrize("scored", [True, False])
def test_the_command_writes_a_scan(training, tmp_path, scored):
    survey = training.source if scored else training.images
    arguments = ["classical", training.source, survey, "--images", training.images, "--out", tmp_path]
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    coco = json.loads((tmp_path / "detections.json").read_text())
    assert len(coco["images"]) == 16 and len(coco["annotations"]) == 32
    assert ("precision 100.0%" in result.stdout) == (tmp_path / "tiles.json").exists() == scored


@pytest.mark.parametrize("name", ["report.html", "tiles.json"])
def test_a_foreign_file_is_refused_before_training(training, tmp_path, name, monkeypatch):
    monkeypatch.setattr("mmhandfish.classical.ClassicalDetector", None)
    (tmp_path / name).write_text("hers")
    arguments = ["classical", training.source, training.source, "--images", training.images, "--out", tmp_path]
    with pytest.raises(InputError, match=f"{name}.*--overwrite"):
        CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "hers"}
