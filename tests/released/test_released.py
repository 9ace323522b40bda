"""What release 0.1 stored opens whole, and its commands run again into the same places."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from mmhandfish.cli import app
from released import COMMANDS, unpack

CONFIRMED = [
    ("dive1/IMG_0004.jpg", 161.0, -43.2003),
    ("dive2/IMG_0001.jpg", 227.83, -43.2004),
    ("dive2/IMG_0004.jpg", 234.47, -43.2007),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    return tmp_path


def again(command):
    return CliRunner().invoke(app, COMMANDS[command], catch_exceptions=False).stdout


def confirmed(project):
    table = pd.read_csv(project / "results/confirmed.csv")
    return sorted(table[["image", "x", "lat"]].itertuples(index=False, name=None))


def verdicts_of_conversion(project):
    from mmhandfish.review.conversions import ConversionReview

    items = ConversionReview(project / "novel.json").items()
    assert len(items) == 8
    return {item.image: item.verdict for item in items if item.verdict}


def test_a_conversion_keeps_its_review_when_converted_again(project):
    expected = {"novel0.jpg": "accepted", "novel1.jpg": "corrected", "novel2.jpg": "rejected"}
    assert verdicts_of_conversion(project) == expected
    again("convert")
    assert verdicts_of_conversion(project) == expected
    boxes = [record["bbox"] for record in json.loads((project / "novel.json").read_text())["annotations"]]
    assert [89, 154, 28, 28] in boxes


@pytest.mark.parametrize("moved", [False, True])
def test_a_review_has_every_verdict(tmp_path, moved):
    from mmhandfish.review.scans import ScanReview

    unpack(tmp_path, moved)
    review = ScanReview(tmp_path / "results", tmp_path / "survey" if moved else None)
    marks = review.ranked(0, 100)
    assert len(marks) == 34
    assert [mark.verdict for mark in marks[:8]] == ["yes", "yes", "unsure", None, None, "no", "no", None]
    assert ("dive1/IMG_0004.jpg", (161, 30)) in [(mark.image, mark.place) for mark in review.decided("yes")]


def test_a_run_finds_the_same_and_scanning_again_keeps_the_review(project):
    columns = ["score", "x1", "y1", "x2", "y2", "lat"]
    before = pd.read_csv(project / "results/detections.csv")
    again("scan")
    after = pd.read_csv(project / "results/detections.csv")
    assert after["image"].tolist() == before["image"].tolist()
    pd.testing.assert_frame_equal(after[columns], before[columns], atol=0.011, rtol=0)
    assert confirmed(project) == CONFIRMED
    (project / "results/confirmed.csv").unlink()
    again("review")
    assert confirmed(project) == CONFIRMED


def test_a_finished_run_is_not_trained_again(project):
    weights = (project / "run/model.safetensors").read_bytes()
    again("fit")
    assert (project / "run/model.safetensors").read_bytes() == weights


def test_the_other_commands_replace_their_own_outputs(project):
    import onnx

    scores = pd.read_csv(project / "quality.csv")
    for command in ("review", "split", "quality", "anchors", "export"):
        again(command)
    assert "57.1" in again("evaluate")
    assert confirmed(project) == CONFIRMED
    assert len(json.loads((project / "splits/val.json").read_text())["annotations"]) == 3
    pd.testing.assert_frame_equal(pd.read_csv(project / "quality.csv"), scores, rtol=0.01)
    assert "handfish" in str(onnx.load(project / "model.onnx").metadata_props)
