import shutil

import numpy as np
import pytest
from generated_results import frame, rows_of, save, seafloor, write_scan

from mmhandfish.counting import count_animals
from mmhandfish.review.api.session import Session
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError


def verdicts(review):
    return [mark.verdict for mark in review.ranked(0, 100)]


def scores(marks):
    return [mark.score for mark in marks]


def exported(review, *columns):
    Session(review).export()
    return [tuple(row[name] for name in columns) for row in rows_of(review.scan.beside("confirmed.csv"))]


def test_ranking_and_classes(scan):
    review = ScanReview(str(scan))
    assert scores(review.ranked(0, 100)) == [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
    assert [mark.image for mark in review.ranked(1, 2, "handfish")] == ["c/3.jpg", "d/4.jpg"]
    review.decide(review.ranked(0, 1), "no")
    assert scores(review.upcoming(9, "urchin")) == [0.8]
    assert sorted(scores(review.upcoming(9))) == [0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


@pytest.mark.parametrize("found", [{}, {"1.jpg": []}])
def test_a_scan_that_found_nothing(make_scan, found):
    review = ScanReview(make_scan(found))
    assert review.ranked(0, 10) == review.upcoming(10) == review.undo() == exported(review) == []
    assert review.sample(3) == list(found)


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
    review = ScanReview(make_scan({"b/2.jpg": [(0.8, 1, (30, 30.02, 60, 70))], "c/3.jpg": [(1, 0, (1, 1, 9, 9))]}))
    assert verdicts(review) == [None, "yes"] and review.counts() == {"yes": 1}

    review = ScanReview(make_scan({"a/1.jpg": [(0.3, 0, (11, 21, 52, 61)), (0.2, 0, (150, 5, 190, 40))]}))
    assert [(mark.place, mark.verdict) for mark in review.in_frame("a/1.jpg")][2:] == [((10, 20, 50, 60), "yes")]
    assert scores(review.upcoming(9)) == [0.2]  # another model's box on the same animal is not asked about again


def test_a_verdict_belongs_to_its_picture(make_scan, found, tmp_path):
    images = tmp_path / "images"
    review = ScanReview(make_scan(found, positions={"a/1.jpg": (-43.1, 147.5)}))
    review.decide(review.ranked(0, 1), "yes")
    review.finish("e/5.jpg")
    assert exported(review, "image", "lat") == [("a/1.jpg", "-43.1")]

    first_dive = shutil.move(images, tmp_path / "first")
    review = ScanReview(make_scan(found, positions={"a/1.jpg": (10.0, 20.0)}, seed=1))  # the next card, at that path
    assert not any(verdicts(review)) and not review.finished()
    assert exported(review, "image", "lat") == [("a/1.jpg", "-43.1")]  # left as it was

    renamed = {f"first/{name}": boxes for name, boxes in found.items()}
    for _ in range(2):
        review = ScanReview(make_scan(renamed, images=first_dive.parent))
        assert verdicts(review)[0] == "yes" and review.finished() == ["first/e/5.jpg"]
        review.decide(review.ranked(0, 2)[1:], "no")
    assert verdicts(ScanReview(make_scan(found, images=first_dive)))[:3] == ["yes", "no", None]


def test_copies_of_one_picture_have_their_own_verdicts(make_scan, tmp_path):
    for name in ("1.jpg", "2.jpg"):
        save(tmp_path / "images" / name, seafloor(0, 200, 150))
    scan = make_scan(dict.fromkeys(["1.jpg", "2.jpg"], ((0.9, 0, (10, 10, 50, 50)),)))
    review = ScanReview(scan)
    review.decide(review.ranked(1, 1), "yes")
    assert verdicts(ScanReview(scan)) == [None, "yes"]


@pytest.mark.parametrize("place", [(), (1,), (201, 5), (-1, 5), (5, 5, 5, 9), (300, 0, 400, 9), (float("nan"), 1)])
def test_an_added_animal_lies_in_its_frame(scan, place):
    review = ScanReview(scan)
    with pytest.raises(InputError, match="200×150"):
        review.add("a/1.jpg", "handfish", place)
    assert review.add("a/1.jpg", "handfish", (250, 90, 150, -10)).place == (150, 0, 200, 90)


def test_edits_reach_the_exports_and_each_is_undone_alone(scan):
    review, columns = ScanReview(scan, reviewer="Ana"), ("label", "x1", "reviewer")
    [best] = review.ranked(0, 1)
    states = [exported(review, *columns)]
    for step in (
        lambda: review.reshape(best, (12, 20, 58, 66)),
        lambda: review.relabel(best, review.add_class("  sea   pen ", tab="other")),
        lambda: review.restore(best),
        lambda: review.delete(best),
    ):
        step()
        states.append(exported(ScanReview(scan), *columns))
    rows = [("handfish", "12.0", "Ana"), ("sea pen", "12.0", "Ana"), ("sea pen", "10.0", "Ana")]
    assert states == [[], *([row] for row in rows), []]
    for state in states[-2::-1]:
        review.undo()
        assert exported(review, *columns) == state
    assert review.add_class("Sea Pen") == "sea pen" and review.classes == ["handfish", "urchin", "sea pen"]


@pytest.fixture
def ropes(make_scan):
    """Forty boxes by falling score. Every other one is a rope, and the rest are fish."""
    found = {f"{n:02}.jpg": [(round(0.7 - n / 1000, 3), 0, (20, 20, 60, 60))] for n in range(40)}
    return make_scan(found, looks=np.tile(np.eye(2), (20, 1)) + np.random.default_rng(0).normal(0, 0.05, (40, 2)))


def test_verdicts_reorder_the_rest_and_undo_and_a_restart_agree(ropes):
    review = ScanReview(ropes)
    page = review.upcoming(12)
    assert [mark.rank for mark in page] == list(range(12))
    review.decide(page[1::2], "yes")
    before = review.upcoming(12)
    review.decide(page[::2], "no")
    assert {mark.rank % 2 for mark in review.upcoming(10)} == {1}
    assert ScanReview(ropes).upcoming(20) == review.upcoming(20)
    assert {mark.rank % 2 for mark in review.alike(page[0], 10)} == {0}
    assert scores(review.ranked(0, 40)) == sorted(scores(review.ranked(0, 40)), reverse=True)
    review.undo()
    assert review.upcoming(12) == before


def test_a_drawn_frame_is_offered_until_it_is_finished(ropes):
    review = ScanReview(ropes)
    review.decide(review.ranked(0, 1), "yes")
    first, second = review.sample(2)
    review.undo()
    review.redo()
    assert (
        ScanReview(ropes).sample(2) == [first, second] and count_animals(review.tally()).to_dict()["estimate"] is None
    )
    review.add(first, "handfish", (150, 100))
    review.finish(first)
    assert review.sample(1) == [second] and first not in {mark.image for mark in review.upcoming(99)}
    assert sorted(review.tally().animals["after_draws"]) == [0, 2]
    for image in review.sample(99):
        review.finish(image)
    count = count_animals(review.tally()).to_dict()
    assert review.sample(1) == [] and [count[name] for name in ("found", "estimate", "low", "high")] == [2, 2, 2, 2]


def test_sightings_are_split_and_joined_by_eye(tmp_path):
    ground, frames = seafloor(1, 700, 240), []
    for n in range(3):  # one animal, in frames that overlap
        save(tmp_path / "images" / f"{n}.png", ground[:, 40 * n : 40 * n + 320])
        frames.append(frame(f"{n}.png", [(200 - 40 * n, 100, 240 - 40 * n, 140, 0.9 - n / 10)]))
    save(tmp_path / "images" / "9.png", seafloor(2))
    write_scan(tmp_path / "scan", [*frames, frame("9.png", [(10, 10, 50, 50, 0.5)])], tmp_path / "images")
    review = ScanReview(tmp_path / "scan")
    marks = review.ranked(0, 4)
    review.decide(marks, "yes")

    def groups():
        return sorted(sorted(mark.image[0] for mark in group) for group in review.sightings())

    assert groups() == [["0", "1", "2"], ["9"]] and "2 animals in 4 frames" in Session(review).export()
    review.split(marks[1])
    assert groups() == [["0", "2"], ["1"], ["9"]]
    review.join(marks[3], marks[0])
    assert groups() == [["0", "2", "9"], ["1"]]
    assert [number for (number,) in exported(review, "sighting")] == ["1", "1", "1", "2"]
    with pytest.raises(InputError, match="two animals"):
        review.join(review.add("1.png", "fish", (5, 5)), marks[1])


def test_a_track_is_judged_once(filmed):
    review = ScanReview(filmed)
    [best] = review.upcoming(9)
    assert best.image == "clip.mp4#t=0.400"
    assert review.decide([best], "yes") == 1 and review.counts() == {"yes": 1} and not review.upcoming(9)
    assert exported(review, "sighting", "start", "end") == [("1", "0.0", "1.2")] * 4
    review.split(review.track(best)[2])
    review.decide(review.track(best)[3:], "no")
    assert [mark.verdict for mark in review.track(best)] == ["yes", "yes", "no", "no"]
    for _ in range(3):
        review.undo()
    assert review.upcoming(9) == [best]
