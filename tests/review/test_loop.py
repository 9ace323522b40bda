import subprocess
import sys

import numpy as np
import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.review.loop import reviewed_sets
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import write_json

COLUMNS = ["image", "label", "x", "y", "x1", "y1", "x2", "y2"]


def table(annotations):
    return annotations.rows[COLUMNS].replace(np.nan, None).to_numpy().tolist()


def test_positives_and_hard_negatives(scan, tmp_path):
    review = ScanReview(scan)
    for mark, verdict in zip(review.ranked(0, 7), ["yes", "no", "unsure", None, "no", "no", "no"], strict=True):
        if verdict:
            review.decide([mark], verdict)
    review.add("e/5.jpg", "urchin", (12, 34))

    positives, negatives = reviewed_sets(scan)

    assert table(positives) == [
        ["e/5.jpg", "urchin", 12, 34, None, None, None, None],
        ["a/1.jpg", "handfish", 30, 40, 10, 20, 50, 60],
    ]
    assert table(negatives) == [
        ["b/2.jpg", "urchin", 45, 50, 30, 30, 60, 70],
        ["b/2.jpg", "handfish", 135, 35, 120, 20, 150, 50],
    ]
    assert negatives.rows["score"].tolist() == [0.8, 0.4]
    assert positives.frames[["width", "height", "lat"]].to_numpy().tolist() == [[200, 150, -43.1], [200, 150, -43.2]]
    assert list(negatives.frames.index) == ["b/2.jpg"]
    for annotations in (positives, negatives):
        assert annotations.images == tmp_path / "images" and not annotations.exhaustive
        assert f"{len(annotations.rows)} annotations" in annotations.summary()
        write_json(tmp_path / "set.json", annotations.to_coco())
        assert table(load_annotations(tmp_path / "set.json", annotations.images)) == table(annotations)


def test_an_added_animal_keeps_its_frame_out_of_the_negatives(scan):
    review = ScanReview(scan)
    review.decide(review.in_frame("d/4.jpg"), "no")
    added = review.add("d/4.jpg", "handfish", (1, 2, 30, 40))
    positives, negatives = reviewed_sets(scan)
    assert table(positives) == [["d/4.jpg", "handfish", 15.5, 21, 1, 2, 30, 40]]
    assert negatives.to_coco()["images"] == negatives.to_coco()["annotations"] == []
    assert "0 annotations" in negatives.select(["handfish"]).summary()

    review.decide([added], "no")
    positives, negatives = reviewed_sets(scan)
    assert positives.rows.empty
    assert table(negatives) == [["d/4.jpg", "handfish", 90, 100, 70, 80, 110, 120]]


def test_two_boxes_on_one_animal_count_once(make_scan):
    scan = make_scan({"1.jpg": [(0.9, 0, (10, 10, 50, 50)), (0.8, 0, (12, 10, 52, 50)), (0.7, 0, (40, 10, 80, 50))]})
    review = ScanReview(scan)
    review.decide(review.ranked(0, 3), "yes")
    assert reviewed_sets(scan)[0].rows["x1"].tolist() == [10, 40]


def test_a_scan_that_nobody_reviewed_teaches_nothing(scan):
    with pytest.raises(InputError, match="nothing has been reviewed"):
        reviewed_sets(scan)
    assert not (scan / "review.sqlite").exists()


def test_needs_neither_torch_nor_a_server():
    code = "import sys, mmhandfish.review.loop; print({'torch', 'fastapi'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_only_a_searched_frame_is_background(scan):
    review = ScanReview(scan)
    review.decide(review.ranked(0, 2), "yes")
    review.decide(review.ranked(2, 1), "unsure")
    for image in ("b/2.jpg", "c/3.jpg", "e/5.jpg"):
        review.finish(image)
    assert reviewed_sets(scan)[0].frames["finished"].to_dict() == {"a/1.jpg": False, "b/2.jpg": True, "e/5.jpg": True}
