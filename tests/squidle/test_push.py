import json

import pytest

from mmhandfish.utils.errors import InputError

POINT = "POST", "/api/point"


@pytest.fixture
def push(squidle, run, tmp_path):
    """Three detections of 0.5 and over in the set's frames, a weak one, and one in a frame that is not in the set."""
    for key, dive in (("other", "dive1"), ("F1", "dive1"), ("F1", "dive2")):
        squidle.add_media(key, dive)
    names = ["dive1/F1.jpg", "dive2/F1.jpg", "elsewhere.jpg"]
    found = [(1, 10, 0.9), (0, 10, 0.8), (0, 100, 0.7), (0, 150, 0.1), (2, 10, 0.9)]
    coco = {
        "images": [{"id": i, "file_name": name, "width": 200, "height": 100} for i, name in enumerate(names)],
        "annotations": [{"image_id": i, "category_id": 1, "bbox": [x, 20, 40, 10], "score": s} for i, x, s in found],
        "categories": [{"id": 1, "name": "handfish"}],
    }
    (tmp_path / "detections.json").write_text(json.dumps(coco))
    return lambda *options: run("push", tmp_path / "detections.json", "--annotation-set", 1, *options)


def test_nothing_is_sent_unless_asked(squidle, push):
    result = push()
    assert len(result.stdout.splitlines()) == 4 and "Would send 3" in result.stderr and "elsewhere.jpg" in result.stderr
    assert {method for method, *_ in squidle.requests} == {"GET"}


def test_suggestions_follow_the_api(squidle, push):
    push("--send")
    child = squidle.tables["annotation_set"][1]
    assert child.items() >= {"parent_id": 1, "media_collection_id": 5, "label_scheme_id": 7, "user_id": 42}.items()
    polygon = [[10, 20], [50, 20], [50, 30], [10, 30], [10, 20]]
    assert squidle.tables["annotation"][0]["sent"] == {
        "annotation_set_id": 1,
        "media_id": 102,
        "pixels": {"row": 25, "col": 30, "width": 200, "height": 100, "polygon": polygon},
        "annotation_label": {"label_id": 13450, "likelihood": 0.9, "needs_review": True, "annotation_set_id": 2},
    }


def test_running_again_adds_only_what_is_new(squidle, push):
    push("--send")
    assert "Sent 0 suggestions; 3 were there" in push("--send").stderr
    push("--send", "--min-score", 0)
    assert len(squidle.tables["annotation"]) == 4 and len(squidle.tables["annotation_set"]) == 2


def test_lost_answers_make_no_duplicates(squidle, push):
    squidle.faults["POST", "/api/annotation_set"] = ["lose the answer"]
    squidle.faults[POINT] = ["lose the answer", (503,), "cut short"]
    push("--send")
    assert len(squidle.tables["annotation"]) == 3 and len(squidle.tables["annotation_set"]) == 2


def test_a_stopped_upload_resumes(squidle, push):
    squidle.faults[POINT] = [None, (400, {"message": "Invalid point"})]
    with pytest.raises(InputError, match="Invalid point"):
        push("--send")
    assert "Sent 2 suggestions; 1 were there" in push("--send").stderr


def test_a_class_that_the_scheme_lacks_needs_its_id(squidle, push):
    with pytest.raises(InputError, match="no label named 'fish'; give --label-id"):
        push("--send", "--label", "fish=handfish")
    assert len(squidle.tables["annotation_set"]) == 1
    push("--send", "--label", "fish=handfish", "--label-id", "fish=77")
    assert {annotation["label"]["id"] for annotation in squidle.tables["annotation"]} == {77}
