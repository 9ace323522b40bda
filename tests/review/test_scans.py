import csv
import json
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.review import ranking
from mmhandfish.review.decisions import Decisions
from mmhandfish.review.exports import write_exports
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError


def verdicts(review):
    return [mark.verdict for mark in review.ranked(0, 100)]


def test_ranking_and_classes(scan):
    review = ScanReview(scan)
    assert [mark.score for mark in review.ranked(0, 100)] == [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
    assert [mark.image for mark in review.ranked(1, 2, "handfish")] == ["c/3.jpg", "d/4.jpg"]
    assert review.place_of(review.find(3), "handfish") == 2
    review.decide(review.ranked(0, 1) + review.ranked(2, 1), "no")
    assert (review.first_open(), review.first_open("handfish")) == (1, 2)


@pytest.mark.parametrize("found", [{}, {"1.jpg": []}])
def test_a_scan_that_found_nothing(make_scan, found):
    for _ in range(2):
        review = ScanReview(make_scan(found))
        assert review.ranked(0, 10) == review.undo() == [] and review.first_open() == 0
    table, features, _ = write_exports(review)
    assert len(table.read_text().splitlines()) == 1 and json.loads(features.read_text())["features"] == []


def test_only_the_first_opening_parses_the_scan(scan, monkeypatch):
    first = ScanReview(scan).ranked(0, 100)
    (scan / ".detections.ranking.npz").write_bytes(b"PK\3\4 damaged")
    assert ScanReview(scan).ranked(0, 100) == first
    monkeypatch.setattr(ranking, "load_scan", None)
    assert ScanReview(scan).ranked(0, 100) == first


def test_the_log_agrees_with_a_list_of_steps(tmp_path):
    rng, steps = random.Random(0), []
    processes = [Decisions(tmp_path / "log.sqlite") for _ in range(2)]
    for number in range(120):
        tab, log = rng.choice("ab"), rng.choice(processes)
        if rng.random() < 0.6:
            steps.append((tab, dict.fromkeys(rng.sample("uvwxyz", rng.randint(1, 3)), number)))
            log.record(steps[-1][1], tab)
        else:
            own = [step for step in steps if step[0] == tab]
            assert log.undo(tab) == (own[-1][1] if own else {})
            steps = [step for step in steps if step not in own[-1:]]
        assert rng.choice(processes).current() == {key: value for _, step in steps for key, value in step.items()}


def test_simultaneous_writers_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: Decisions(tmp_path / "log.sqlite").record({f"{n}": n}, "tab"), range(24)))
    assert sorted(Decisions(tmp_path / "log.sqlite").current().values()) == list(range(24))


def test_rejecting_the_rest_spares_another_tabs_verdict(scan):
    one, other = ScanReview(scan), ScanReview(scan)
    page = one.ranked(0, 3)
    other.decide([page[1]], "yes", tab="other")
    assert one.decide(page, "no", overrule=False) == 2
    assert verdicts(other)[:4] == ["no", "yes", "no", None]
    one.undo()
    assert verdicts(other)[:4] == [None, "yes", None, None]


def test_decisions_follow_their_boxes_into_a_new_scan(make_scan, found):
    review = ScanReview(make_scan(found))
    review.decide(review.ranked(0, 2), "yes")
    review = ScanReview(make_scan({"0.jpg": [(0.95, 0, (1, 1, 9, 9))], "b/2.jpg": found["b/2.jpg"]}))
    assert verdicts(review) == [None, "yes", None] and review.counts() == {"yes": 1}

    review = ScanReview(make_scan({"a/1.jpg": [(0.2, 0, (150, 5, 190, 40))]}))  # another model
    assert [(mark.place, mark.verdict) for mark in review.in_frame("a/1.jpg")] == [
        ((150, 5, 190, 40), None),
        ((10, 20, 50, 60), "yes"),
    ]


def test_decisions_follow_a_moved_survey_but_not_another_with_its_names(make_scan, found, tmp_path):
    review = ScanReview(make_scan(found))
    review.decide(review.ranked(0, 1), "yes")
    moved = shutil.move(tmp_path / "images", tmp_path / "moved")
    assert verdicts(ScanReview(make_scan(found, images=moved)))[0] == "yes"
    with pytest.raises(InputError, match="is another picture"):
        ScanReview(make_scan(found, images=tmp_path / "other", seed=1))


@pytest.mark.parametrize("place", [(), (1,), (201, 5), (-1, 5), (5, 5, 5, 9), (300, 0, 400, 9), (float("nan"), 1)])
def test_an_added_animal_lies_in_its_frame(scan, place):
    review = ScanReview(scan)
    with pytest.raises(InputError, match="200×150"):
        review.add("a/1.jpg", "handfish", place)
    assert review.add("a/1.jpg", "handfish", (250, 90, 150, -10)).place == (150, 0, 200, 90)


def test_a_newer_or_damaged_log_is_refused_and_left_alone(scan):
    with closing(sqlite3.connect(scan / "review.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer"):
        ScanReview(scan)
    (scan / "review.sqlite").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(InputError, match="cannot use the stored decisions"):
        ScanReview(scan)
    assert (scan / "review.sqlite").read_text().startswith("not a database")


def test_exports(make_scan):
    found = {"=1.jpg": [(0.9, 0, (10, 20, 50, 60)), (0.1, 0, (90, 90, 99, 99))], "=2.jpg": [(0.8, 0, (0, 0, 8, 6))]}
    positions = dict.fromkeys(found, (-43.1, 147.5))
    review = ScanReview(make_scan(found | {"far/é.jpg": []}, classes=["@fish"], positions=positions))
    review.decide(review.ranked(0, 2), "yes")
    review.decide(review.ranked(2, 1), "unsure")
    review.add("far/é.jpg", "@fish", (7, 9))

    table, features, coco = write_exports(review)

    assert list(csv.reader(table.read_text("utf-8-sig").splitlines())) == [
        ["sighting", "label", "image", "x", "y", "x1", "y1", "x2", "y2", "score", "origin", "lat", "lon"],
        ["1", "'@fish", "far/é.jpg", "7.0", "9.0", "", "", "", "", "", "added", "", ""],
        ["2", "'@fish", "'=1.jpg", "30.0", "40.0", "10.0", "20.0", "50.0", "60.0", "0.9", "scan", "-43.1", "147.5"],
        ["2", "'@fish", "'=2.jpg", "4.0", "3.0", "0.0", "0.0", "8.0", "6.0", "0.8", "scan", "-43.1", "147.5"],
    ]
    added, best, _ = json.loads(features.read_text())["features"]
    assert added["geometry"] is None and best["geometry"] == {"type": "Point", "coordinates": [147.5, -43.1]}
    assert best["properties"].items() >= {"image": "=1.jpg", "label": "@fish", "score": 0.9}.items()
    assert load_annotations(coco).rows["x"].tolist() == [7, 30, 4]
