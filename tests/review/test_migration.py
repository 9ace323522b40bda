"""Reviews that release 0.1 wrote."""

import shutil
import stat

import numpy as np
import pytest
from generated_results import frame, save, seafloor, write_scan
from released import unpack

from mmhandfish.results.reading import load_scan
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.scans import ScanReview
from mmhandfish.runtimes import looks
from mmhandfish.utils.files import read_json

VERDICTS = ["yes", "yes", "unsure", None, None, "no", "no", None]


@pytest.fixture
def project(tmp_path):
    return unpack(tmp_path)


def verdicts(review):
    return [mark.verdict for mark in review.ranked(0, 8)]


def scan_again(project, images):
    """The same boxes again, with the content of the frames now under `images`."""
    scan = load_scan(project / "results")
    rows = np.column_stack([scan.boxes, scan.scores])
    frames = [frame(name, rows[scan.frame == n], size=(256, 192)) for n, name in enumerate(scan.frames.index)]
    write_scan(project / "results", frames, images, scan.classes)
    return ScanReview(project / "results")


def test_a_scans_review_becomes_private_and_can_still_be_undone(project):
    review = ScanReview(project / "results")
    assert verdicts(review) == VERDICTS and review.counts() == {"yes": 3, "unsure": 1, "no": 2}
    assert stat.S_IMODE(review.decisions.path.stat().st_mode) == 0o600
    review.decide(review.ranked(3, 1), "yes")
    assert [[mark.place for mark in review.undo()] for _ in range(2)][1] == [(161, 30)]
    assert verdicts(review) == VERDICTS and review.counts()["yes"] == 2


@pytest.mark.parametrize("opened_before", [False, True])
def test_its_verdicts_stay_with_their_pictures(project, opened_before):
    if opened_before:
        ScanReview(project / "results")
    moved = shutil.copytree(project / "survey", project / "moved")
    for number, path in enumerate((project / "survey").rglob("*.jpg")):
        save(path, seafloor(number, 256, 192))
    assert not scan_again(project, project / "survey").decided()
    assert verdicts(scan_again(project, moved)) == VERDICTS


def test_it_opens_while_its_drive_is_unplugged(project):
    away = shutil.move(project / "survey", project / "away")
    assert verdicts(ScanReview(project / "results")) == VERDICTS
    assert verdicts(ScanReview(project / "results", away)) == VERDICTS


def test_its_scan_is_described_once(project, monkeypatch):
    calls = []
    monkeypatch.setattr(looks, "describe", lambda *given: calls.append(given) or np.eye(len(given[3]), 4))
    for _ in range(2):
        assert len(ScanReview(project / "results").upcoming(5)) == 5
    assert len(calls) == 1 and load_scan(project / "results").looks.shape == (34, 4)


def test_a_conversion_is_not_rewritten_and_can_still_be_undone(project):
    before, review = (project / "novel.json").read_bytes(), ConversionReview(project / "novel.json")
    assert (project / "novel.json").read_bytes() == before
    assert [review.undo().image for _ in range(3)] == ["novel2.jpg", "novel1.jpg", "novel0.jpg"]
    records = read_json(project / "novel.json")["annotations"]
    assert not any(record.get("reviewed") or record["quality"] == 1 for record in records)
    assert all(record["bbox"][2] > 0 and record["bbox"] != [89, 154, 28, 28] for record in records)
