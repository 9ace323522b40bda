import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

from mmhandfish.annotations import Annotations
from mmhandfish.cli import app
from mmhandfish.evaluation import evaluate
from mmhandfish.utils.errors import InputError

A, B, C = [10, 10, 20, 20], [100, 100, 20, 20], [150, 20, 20, 20]


@pytest.fixture
def example(coco):
    """Three animals. The ranking is hit, false alarm on an empty frame, hit; one animal is missed."""
    truth = {"n/1.jpg": [("fish", A), ("fish", B)], "n/2.jpg": [], "s/1.jpg": [("fish", C)], "s/2.jpg": []}
    found = {"s/2.jpg": [], "s/1.jpg": [("fish", C, 0.4)], "n/2.jpg": [("fish", A, 0.6)], "n/1.jpg": [("fish", A, 0.9)]}
    return coco("truth.json", truth), coco("found.json", found)


def test_a_worked_example(example):
    result = evaluate(*example)
    assert result.ap50 == result.ap == pytest.approx((34 * 100 + 33 * 200 / 3) / 101)
    assert result.frames_found == 50  # the 95th percentile of 0 and 0.6 lies between 0.4 and 0.9
    assert result.threshold == result.suggested_threshold == 0.4
    assert (result.precision, result.recall) == pytest.approx((200 / 3, 200 / 3))
    (fish,) = result.classes
    assert (fish.presence_precision, fish.presence_recall, fish.pixel_accuracy) == pytest.approx((200 / 3, 100, 50))
    assert fish.presence_ap == pytest.approx((51 * 100 + 50 * 200 / 3) / 101)
    sweep = {point.threshold: (point.detections, point.precision, point.f1) for point in result.sweep}
    assert (sweep[0.6], sweep[0.65], sweep[0.95]) == ((2, 50, 40), (1, 100, 50), (0, None, 0))
    assert (result.frames, result.empty_frames, result.warnings) == (4, 2, [])


def reference(truth, found):
    boxes = COCO(truth)
    evaluation = COCOeval(boxes, boxes.loadRes(json.loads(found.read_text())["annotations"]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats[[1, 0]]


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_pycocotools_on_crowded_frames_with_tied_scores(coco, seed):
    random = np.random.default_rng(seed)
    classes = ("a", "b", "unseen")

    def box():
        return (5 * np.append(random.integers(0, 4, 2), random.integers(5, 9, 2))).tolist()

    truth = {f"{n}.jpg": [(classes[random.integers(2)], box()) for _ in range(random.integers(6))] for n in range(10)}
    found = {
        name: [
            (classes[random.integers(3)], box(), random.integers(1, 9) / 8) for _ in range(random.choice([0, 6, 330]))
        ]
        for name in truth
    }
    paths = coco("truth.json", truth, classes), coco("found.json", found, classes)
    document = json.loads(paths[0].read_text())
    for annotation in document["annotations"][1::5]:
        annotation["iscrowd"] = seed % 2
    paths[0].write_text(json.dumps(document))
    result = evaluate(*paths)
    assert (result.ap50, result.ap) == pytest.approx(reference(*paths), abs=1e-6)


def test_agrees_with_pycocotools_on_real_boxes(real_data, tmp_path):
    truth = real_data / "seafloor/test_all_classes.json"
    document, random = json.loads(truth.read_text()), np.random.default_rng(0)
    for annotation in document["annotations"]:
        annotation["bbox"] = abs(annotation["bbox"] + random.normal(0, 5, 4)).tolist()
        annotation["score"] = random.random()
    (tmp_path / "found.json").write_text(json.dumps(document))
    result = evaluate(truth, tmp_path / "found.json")
    assert (result.ap50, result.ap) == pytest.approx(reference(truth, tmp_path / "found.json"), abs=0.05)


def test_classes_match_by_name_and_other_frames_and_classes_are_ignored(coco):
    truth = coco("truth.json", {"1.jpg": [("fish", A), ("ray", B)]}, ("fish", "ray"))
    found = {"0.jpg": [("fish", A, 1)], "1.jpg": [("ray", B, 0.5), ("fish", A, 0.5), ("crab", C, 1)]}
    result = evaluate(truth, coco("found.json", found, ("crab", "ray", "fish")))
    assert [(scores.name, scores.ap50) for scores in result.classes] == [("fish", 100), ("ray", 100)]
    assert result.precision == 100


def test_classes_that_the_detector_lacks(coco):
    truth = coco("truth.json", {"1.jpg": [("fish", A), ("ray", B)]}, ("fish", "ray"))
    found = coco("found.json", {"1.jpg": [("fish", A, 0.5)]})
    assert evaluate(truth, found).ap50 == 50
    assert "ray" in evaluate(truth, found).warnings[0]
    assert evaluate(truth, found, labels=["fish"]).ap50 == 100
    other = coco("other.json", {"1.jpg": [("skate", B, 0.5)]}, ("skate",))
    with pytest.raises(InputError, match=r"skate, but .* fish, ray"):
        evaluate(truth, other)
    assert evaluate(truth, other, labels=["skate=ray"]).ap50 == 100


def test_no_detections(coco, tmp_path):
    frames = {"1.jpg": [], "2.jpg": []}
    result = evaluate(coco("t.json", frames | {"1.jpg": [("fish", A)]}), coco("f.json", frames), tmp_path / "out")
    assert (result.ap50, result.frames_found, result.suggested_threshold, result.projection.high) == (0, 0, None, 0)
    assert "not reached" in result.summary()
    with pytest.raises(InputError, match="no annotations"):
        evaluate(coco("t.json", frames), tmp_path / "f.json")


def test_unscanned_frames_are_named_and_never_count_as_right(coco, capsys):
    truth = coco("truth.json", {"n/1.jpg": [("fish", A)], "n/2.jpg": [("fish", A)], "s/1.jpg": []})
    result = evaluate(truth, coco("found.json", {"n/1.jpg": [("fish", A, 0.5)], "west/2.jpg": [("fish", A, 0.5)]}))
    assert (result.recall, result.frames_found, result.empty_frames) == (50, None, 0)
    assert result.unscanned == ["n/2.jpg", "s/1.jpg"]
    assert "n/2.jpg, s/1.jpg" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("named", "scanned"),
    [("1.jpg", "images/1.jpg"), ("data/test/1.jpg", "1.jpg"), ("C:\\dive\\1.JPG", "dive/1.jpg"), ("1.jpg", "1")],
)
def test_the_scan_may_start_at_another_folder(coco, named, scanned):
    truth, found = coco("truth.json", {named: [("fish", A)]}), coco("found.json", {scanned: [("fish", A, 1)]})
    assert evaluate(truth, found).ap50 == 100


@pytest.mark.parametrize(
    ("named", "scanned", "message"),
    [
        (["1.jpg"], ["dive1/1.jpg", "dive2/1.jpg"], "could be"),
        (["dive1/1.jpg", "dive2/1.jpg"], ["1.jpg"], "both match"),
        (["dive1/1.jpg"], ["dive2/1.jpg"], "none of the frames"),
    ],
)
def test_equal_file_names_are_never_guessed(coco, named, scanned, message):
    truth = coco("truth.json", {name: [("fish", A)] for name in named})
    with pytest.raises(InputError, match=message):
        evaluate(truth, coco("found.json", {name: [("fish", A, 1)] for name in scanned}))


def test_squidle_points_are_placed_with_the_scanned_images(coco, tmp_path):
    Image.new("RGB", (200, 200)).save(tmp_path / "k.jpg")
    rows = ["point.id,point.media.key,label.name,point.x,point.y", "1,k,fish,0.1,0.1", "2,k,fish,0.9,0.9"]
    (tmp_path / "points.csv").write_text("\n".join([*rows, "3,absent,fish,0.5,0.5"]))
    found = {"k.jpg": [("fish", A, 0.9), ("fish", A, 0.8), ("fish", B, 0.7)]}
    path = coco("found.json", found, info={"format_version": 1, "images": str(tmp_path)})
    result = evaluate(tmp_path / "points.csv", path, threshold=0.1)
    assert (result.precision, result.recall, result.overall.pixel_accuracy) == (pytest.approx(100 / 3), 50, None)
    assert result.unscanned == ["absent"]
    assert any("bare points" in warning for warning in result.warnings)


@pytest.mark.parametrize("seed", range(4))
def test_pixel_accuracy_equals_painting(coco, seed):
    random = np.random.default_rng(seed)
    painted, sides = np.zeros((2, 5, 200, 200), bool), [{f"{n}.jpg": [] for n in range(5)} for _ in range(2)]
    for side, frame, x, y, width, height in random.integers(
        [0, 0, 0, 0, 1, 1], [2, 5, 100, 100, 101, 101], (20, 6)
    ).tolist():
        painted[side, frame, y : y + height, x : x + width] = True
        sides[side][f"{frame}.jpg"].append(("fish", [x, y, width, height], 0.9))
    sides[1]["0.jpg"].append(("fish", [0, 0, 200, 200], 0.1))
    result = evaluate(coco("truth.json", sides[0]), coco("found.json", sides[1]), threshold=0.5)
    assert result.overall.pixel_accuracy == pytest.approx(100 * painted.all(axis=0).sum() / painted.any(axis=0).sum())


def test_breakdown(example, tmp_path):
    def groups(by):
        return [(s.name, s.animals, s.precision, s.recall) for s in evaluate(*example, by=by).groups]

    with pytest.raises(InputError, match="none of the frames"):
        groups("deployment")
    document = json.loads(example[0].read_text())
    for image in document["images"]:
        image["deployment"] = image["file_name"][0]
    example[0].write_text(json.dumps(document))
    assert groups("folder") == groups("deployment") == [("n", 2, 50, 50), ("s", 1, 100, 100)]
    (tmp_path / "regions.csv").write_text("My regions\n\nImage;Region\ns/2.jpg;Reef\nn/1;reef\n")
    assert groups(tmp_path / "regions.csv") == [("(none)", 1, 50, 100), ("Reef", 2, 100, 50)]
    with pytest.raises(InputError, match="expected 'dive'"):
        groups("colour")


def test_the_command(example, tmp_path):
    arguments = ["evaluate", *map(str, example)]
    assert CliRunner().invoke(app, [*arguments, "--sweep"]).stdout.split()[:2] == ["AP50", "55.4"]
    assert Image.open(tmp_path / "evaluation.png").width > 1000
    printed = json.loads(CliRunner().invoke(app, [*arguments, "--json", "--no-plots"]).stdout)
    assert next(iter(printed)) == "ap50"
    assert printed == json.loads((tmp_path / "evaluation.json").read_text())


def test_scanning_and_scoring_do_not_import_torch():
    code = "import sys, mmhandfish.evaluation, mmhandfish.survey.scan, mmhandfish.results.fuse; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_centre_ap_forgives_a_loose_box_and_gives_it_the_smaller_animal(coco):
    truth = coco("truth.json", {"1.jpg": [("fish", [0, 0, 90, 90]), ("fish", A), ("fish", B)]})
    boxes = [[18, 18, 4, 4], C, [60, 60, 4, 4], [19, 19, 4, 4]]  # in both animals; in none; in the large one; a repeat
    found = coco("found.json", {"1.jpg": [("fish", box, 0.9 - n / 10) for n, box in enumerate(boxes)]})
    result = evaluate(str(truth), str(found))
    assert (result.ap50, result.boxed) == (0, 0)
    assert (result.centre_ap, result.centred) == pytest.approx((100 * (1 + 2 / 3) / 3, 200 / 3))


def test_centre_ap_against_bare_points_takes_the_nearest(coco):
    truth = Annotations.from_rows([{"image": "1.jpg", "label": "fish", "x": place, "y": place} for place in (12, 21)])
    result = evaluate(truth, coco("found.json", {"1.jpg": [("fish", A, 0.9), ("fish", [10, 10, 4, 4], 0.8)]}))
    assert (result.centre_ap, result.ap, result.sizes) == (100, None, [])


def test_recall_by_size(coco):
    large, wide = [0, 0, 150, 150], [0, 160, 200, 8]
    truth = coco("truth.json", {"1.jpg": [("fish", A), ("fish", B), ("fish", wide)], "2.jpg": [("fish", large)]})
    found = {"1.jpg": [("fish", A, 0.9), ("fish", B, 0.1)], "2.jpg": [("fish", A, 0.9)]}
    result = evaluate(truth, coco("found.json", found), threshold=0.5)
    rows = [(0, 25, 2, 50, 100, 100), (25, 50, 1, 0, 0, 0), (100, 200, 1, 0, 0, 100)]
    assert [tuple(row.values()) for row in result.to_dict()["sizes"]] == rows
    assert (result.boxed, result.centred) == (50, 75)


def test_undefined_figures_are_never_numbers(coco, tmp_path):
    truth, found = coco("truth.json", {"1.jpg": [("fish", A)]}), coco("found.json", {"1.jpg": [("fish", B, 0.2)]})
    summary = evaluate(truth, found, tmp_path).summary()
    assert "Frames found undefined" in summary
    assert "Precision    undefined" in summary  # nothing scores 0.5
    stored = json.loads((tmp_path / "evaluation.json").read_text())
    assert {stored["frames_found"], stored["precision"], stored["overall"]["presence_ap"]} == {None}


def test_false_alarms_count_only_in_finished_frames(coco):
    rows = [{"image": name, "label": "fish", "x": 20, "y": 20} for name in ("1.jpg", "2.jpg")]
    truth = Annotations.from_rows(rows, [{"image": "1.jpg", "finished": True}, {"image": "3.jpg"}], finished=False)
    found = {"1.jpg": [("fish", A, 0.5)], "2.jpg": [("fish", B, 0.9)], "3.jpg": [("fish", B, 0.9)]}
    result = evaluate(truth, coco("found.json", found))
    assert (result.centre_ap, result.frames) == (100, 1)
    assert "2 frames" in result.warnings[-1]


@pytest.mark.parametrize("name", ["evaluation.json", "evaluation.png"])
def test_a_foreign_file_is_kept(example, tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(InputError, match="--overwrite"):
        evaluate(*example, tmp_path)
    assert (tmp_path / name).read_text() == '{"format_version": 1}'
    evaluate(*example, str(tmp_path), overwrite=True)
    assert json.loads((tmp_path / "evaluation.json").read_text())["frames_found"] == 50


def test_the_first_releases_files_are_replaced_and_an_input_never(example, tmp_path):
    (tmp_path / "evaluation.json").write_text('{"ap50": 1, "frames_found": 2, "format_version": 1}')
    Image.new("RGB", (1400, 460)).save(tmp_path / "evaluation.png")
    evaluate(*example, tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())["frames_found"] == 50
    with pytest.raises(InputError, match="would replace the input"):
        evaluate(example[0].replace(tmp_path / "evaluation.json"), example[1], tmp_path, overwrite=True)


def test_a_bare_results_list_uses_the_truths_ids(example, tmp_path):
    found = [{"image_id": 3, "category_id": 1, "bbox": C, "score": 0.5}]
    (tmp_path / "list.json").write_text(json.dumps(found))
    result = evaluate(example[0], tmp_path / "list.json")
    assert (result.precision, result.recall, result.unscanned) == (100, pytest.approx(100 / 3), [])
