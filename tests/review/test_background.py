import sys
import time

import pytest

from mmhandfish.review import background
from mmhandfish.review.background import Background
from mmhandfish.review.opening import open_folder
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json


@pytest.fixture
def clicks(conversion, tmp_path):
    review = open_folder(tmp_path / "images", tmp_path / "clicks.json")
    review.add_class("ray")
    for x in (10, 50, 90):
        review.add("1.png", "ray", (x, 60))
    return review


def outcome(work):
    while work.status()["state"] == "running":
        time.sleep(0.05)
    return work.status()


def test_find_more_needs_examples_and_runs_once_at_a_time(clicks, monkeypatch):
    monkeypatch.setattr(background, "WORKER", [sys.executable, "-c", "input()"])
    monkeypatch.setattr(background, "MOST_FRAMES", 2)
    work = Background(clicks, None)
    clicks.undo()
    with pytest.raises(InputError, match="at least 3 animals"):
        work.train()
    clicks.redo()
    work.train()
    with pytest.raises(InputError, match="wait"):
        work.train()
    clicks.add("2.png", "ray", (5, 5))  # meanwhile
    work.stop()
    assert work.status()["state"] == "stopped"
    assert len(read_json(clicks.find_more_folder / "examples.json")["annotations"]) == 3
    assert len(read_json(clicks.find_more_folder / "frames.json")) == 2


def test_the_workers_failure_reaches_the_page_as_one_line(scan, tmp_path):
    (scan / "looks.npy").unlink()
    work = Background(ScanReview(scan, tmp_path / "unplugged"), None)
    work.resume()
    status = outcome(work)
    assert (status["name"], status["state"]) == ("describe", "failed") and "unplugged" in status["line"]
    with pytest.raises(InputError, match="fit --reviewed"):
        work.train()
