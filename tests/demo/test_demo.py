import json

import numpy as np
import pytest
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.demo.job import demo
from mmhandfish.demo.seafloor import COMMON, RARE, generate_frame
from mmhandfish.evaluation import evaluate
from mmhandfish.utils.errors import InputError


def test_each_click_is_inside_its_own_box_only():
    rng = np.random.default_rng(0)
    for _ in range(5):
        _, animals = generate_frame([RARE, *COMMON], rng)
        points, boxes = np.array([a.point for a in animals]), np.array([a.box for a in animals])
        inside = ((points[:, None] > boxes[:, :2]) & (points[:, None] < boxes[:, :2] + boxes[:, 2:])).all(axis=2)
        assert np.array_equal(inside, np.eye(4))


def test_the_demo_finds_its_animals_with_the_real_models(tmp_path):
    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.exception
    assert result.stdout.startswith("AP50")
    assert len(json.loads((tmp_path / "scan" / "detections.json").read_text())["images"]) == 48
    assert evaluate(tmp_path / "generated" / "truth.json", tmp_path / "scan").ap50 > 50
    pictures = "run/predictions.jpg", "run/loss.png", "scan/evaluation.png", "scan/report.html"
    assert all((tmp_path / name).stat().st_size > 5000 for name in pictures)


def test_a_folder_of_the_users_called_generated_is_refused(tmp_path):
    (tmp_path / "generated").mkdir()
    (tmp_path / "generated" / "novel.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        demo(tmp_path)
    assert (tmp_path / "generated" / "novel.csv").read_text() == "mine"
