import json

import numpy as np
import pytest
from generated_results import frame, write_scan
from generated_survey import MarkDetector
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.detections import Detections
from mmhandfish.results.fuse import combine, fuse
from mmhandfish.results.reading import load_scan
from mmhandfish.survey.scan import scan
from mmhandfish.utils.errors import InputError


def coco(path, frames, classes, found, width=100):
    images = [{"id": name, "file_name": name, "width": width, "height": 100} for name in frames]
    annotations = [dict(zip(("image_id", "category_id", "bbox", "score"), row, strict=True)) for row in found]
    categories = [{"id": name, "name": name} for name in classes]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


@pytest.fixture
def scans(tmp_path):
    """They agree on a fish, and list their frames and classes in different orders."""
    one = [("a", "fish", [10, 10, 20, 20], 0.9), ("b", "ray", [0, 0, 10, 10], 0.08)]
    other = [("a", "fish", [14, 10, 20, 20], 0.3), ("a", "ray", [10, 10, 20, 20], 0.4)]
    return [
        coco(tmp_path / "1.json", "abc", ["fish", "ray"], one),
        coco(tmp_path / "2.json", "cba", ["ray", "fish"], other),
    ]


def rows(out):
    fused = load_scan(out)
    names, labels = fused.frames.index[fused.frame], np.array(fused.classes)[fused.labels]
    return sorted(zip(names, labels, fused.boxes[:, 0].tolist(), fused.scores.tolist(), strict=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"method": "union"}, [("a", "fish", 10, 0.9), ("a", "fish", 14, 0.3), ("a", "ray", 10, 0.4)]),
        (
            {"method": "union", "thresholds": [0.08, 0.35]},
            [("a", "fish", 10, 0.9), ("a", "ray", 10, 0.4), ("b", "ray", 0, 0.08)],
        ),
        ({"method": "nms"}, [("a", "fish", 10, 0.9), ("a", "ray", 10, 0.4), ("b", "ray", 0, 0.08)]),
        ({}, [("a", "fish", 11, 0.6), ("a", "ray", 10, 0.2), ("b", "ray", 0, 0.04)]),
        ({"weights": [1, 3]}, [("a", "fish", 12, 0.45), ("a", "ray", 10, 0.3), ("b", "ray", 0, 0.02)]),
        ({"thresholds": [1]}, []),
    ],
)
def test_methods(scans, tmp_path, options, expected):
    assert fuse(scans, tmp_path / "out", **options).frames == 3
    assert rows(tmp_path / "out") == expected


@pytest.mark.parametrize("seed", range(10))
def test_weighted_fusion_equals_mmdetections(seed):
    from mmdet.models.utils import weighted_boxes_fusion

    rng, found = np.random.default_rng(seed), []
    for count in (40, seed, 25):
        corners = rng.uniform(0, 40, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(20, 40, (count, 2))])
        found.append(Detections(boxes, rng.uniform(0.01, 1, count), rng.integers(3, size=count)))
    weights = rng.uniform(0.5, 3, 3).tolist()
    theirs = weighted_boxes_fusion(*zip(*found, strict=True), weights, 0.55, conf_type="box_and_model_avg")
    for ours, expected in zip(combine(found, "wbf", 0.55, weights), theirs, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_one_models_duplicates_are_not_agreement(tmp_path):
    twice = coco(tmp_path / "1.json", "a", ["fish"], [("a", "fish", [10, 10, 20, 20], 0.8)] * 2)
    fuse([twice, coco(tmp_path / "2.json", "a", ["fish"], [])], tmp_path / "out")
    assert rows(tmp_path / "out") == [("a", "fish", 10, 0.4)]


def test_a_frame_that_one_scan_lacks_is_named_and_left_out(scans, tmp_path, capsys):
    result = fuse([scans[0], coco(tmp_path / "3.json", "ac", ["fish"], [])], tmp_path / "out", method="nms")
    assert (result.frames, result.failed) == (2, {"b": "not in scan 2"})
    assert "Left out b" in capsys.readouterr().err


def test_the_command_writes_what_scan_writes(survey, tmp_path):
    (tmp_path / "p.csv").write_text("image,lat,lon\ndive1/2.png,10.5,20.5\n")
    scan(MarkDetector(), survey, tmp_path / "a")
    scan(MarkDetector(), survey, tmp_path / "b", positions=tmp_path / "p.csv")
    arguments = ["fuse", tmp_path / "a", tmp_path / "b/detections.json", "--out", tmp_path / "out", "--method", "nms"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    for name in ("report.shared.html", "detections.geojson"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "b" / name).read_text()
    assert rows(tmp_path / "out") == rows(tmp_path / "b")
    with pytest.raises(InputError, match="would replace the input"):
        fuse([tmp_path / "a", tmp_path / "b"], tmp_path / "a")


def test_bad_input(scans, tmp_path):
    for inputs, options, message in [
        (scans[:1], {}, "at least two"),
        (scans, {"method": "mean"}, "choose from"),
        (scans, {"thresholds": [0.1] * 3}, "3 thresholds for 2 scans"),
        (scans, {"weights": [1, 0]}, "above 0"),
        ([scans[0], coco(tmp_path / "3.json", "x", ["fish"], [])], {}, "no frame in common"),
        ([scans[0], coco(tmp_path / "4.json", "abc", ["fish"], [], width=50)], {}, "the size of a"),
    ]:
        with pytest.raises(InputError, match=message):
            fuse(inputs, tmp_path / "out", **options)


def test_bare_results_lists_take_their_names_from_the_file_that_they_were_made_for(scans, tmp_path):
    lists = [tmp_path / "a.json", tmp_path / "b.json"]
    for path, scan_path in zip(lists, scans, strict=True):
        path.write_text(json.dumps(json.loads(scan_path.read_text())["annotations"]))
    with pytest.raises(InputError, match=r"a\.json: a bare COCO results list.*--ids"):
        fuse(lists, tmp_path / "out")
    fuse(lists, str(tmp_path / "out"), method="nms", ids=scans[0])
    assert rows(tmp_path / "out") == [("a", "fish", 10, 0.9), ("a", "ray", 10, 0.4), ("b", "ray", 0, 0.08)]


def test_frames_keep_their_records_and_must_be_the_same_pictures(tmp_path):
    write_scan(tmp_path / "a", [frame("1.jpg", content="aa", time="2024-03-01")])
    write_scan(tmp_path / "b", [frame("1.jpg", position=(1, 2), depth=30, deployment="d")])
    write_scan(tmp_path / "c", [frame("1.jpg", content="cc")])
    fuse([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    kept = load_scan(tmp_path / "out").frames.loc["1.jpg", ["content", "time", "lat", "depth", "deployment"]]
    assert kept.tolist() == ["aa", "2024-03-01", 1, 30, "d"]
    with pytest.raises(InputError, match=r"1\.jpg is another picture"):
        fuse([tmp_path / "a", tmp_path / "c"], tmp_path / "out")
