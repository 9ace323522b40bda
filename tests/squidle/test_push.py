import io
import json

import pytest
from PIL import Image

from mmhandfish import squidle as api
from mmhandfish.annotations import Annotations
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
        "is_targeted": True,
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


def send(squidle, rows, frames, images=None, **options):
    """Push rows, each by default a box in the first frame, and return the result."""
    box = {"image": frames[0]["image"], "label": "handfish", "x1": 10, "y1": 20, "x2": 50, "y2": 30}
    sized = [frame | {"width": 200, "height": 100} for frame in frames]
    with api.Client(squidle.url) as client:
        found = Annotations.from_rows([box | row for row in rows], sized, images=images)
        return api.push(client, found, 1, send=True, **options)


def test_an_animal_is_sent_once_from_its_best_view_in_the_set(squidle):
    for key in "abc":
        squidle.add_media(key)
    frames = [{"image": f"{key}.jpg"} for key in "abcd"]
    views = [("a", 1, 50), ("b", 1, 60), ("d", 1, 90), ("a", 2, 150), ("a", 0, 100), ("a", 0, 120)]
    rows = [{"image": f"{key}.jpg", "extra": {"sighting": number}, "x2": x2} for key, number, x2 in views]
    assert sorted(send(squidle, rows, frames).new[["media_id", "x2"]].to_numpy().tolist()) == [
        [100, 100],
        [100, 120],
        [100, 150],
        [101, 60],
    ]
    again = send(squidle, [*rows, {"image": "c.jpg", "extra": {"sighting": 1}, "x2": 199}], frames)
    assert (len(again.new), again.present, len(squidle.tables["annotation"])) == (0, 4, 4)


@pytest.mark.parametrize(
    ("frame", "dives", "options", "expected"),
    [
        ({"image": "F1.jpg"}, ["north"], {}, 100),
        ({"image": "South/raw/f1.png"}, ["north", "south"], {}, 101),
        ({"image": "F1.jpg", "deployment": "south"}, ["north", "south"], {}, 101),
        ({"image": "F1.jpg"}, ["north", "south"], {"images": "/survey/north"}, 100),
        ({"image": "card/F1.jpg"}, ["north", "south"], {"deployment": "south"}, 101),
        ({"image": "card/F1.jpg", "lat": -43.5001, "lon": 148}, ["north"], {}, 100),
        ({"image": "F1.jpg"}, ["north", "south"], {}, "--deployment"),
        ({"image": "south/F1.jpg"}, ["north"], {}, "--deployment"),
        ({"image": "F1.jpg", "deployment": "south"}, ["north"], {}, "only in another deployment"),
        ({"image": "F1.jpg"}, ["dive1"], {"images": "/survey/dive2"}, "only in another deployment"),
        ({"image": "F1.jpg", "lat": -43.6, "lon": 148}, ["north"], {}, "only in another deployment or place"),
    ],
)
def test_a_namesake_in_another_deployment_gets_nothing(squidle, frame, dives, options, expected):
    for dive in dives:
        squidle.add_media("F1", dive)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            send(squidle, [{}], [frame], **options)
    else:
        assert send(squidle, [{}], [frame], **options).new["media_id"].tolist() == [expected]


def test_a_name_that_holds_the_time_needs_no_deployment(squidle):
    squidle.add_media("PR_20100604_231041_196", "r20100604_lanterns")
    assert len(send(squidle, [{}], [{"image": "left/PR_20100604_231041_196.jpg"}]).new) == 1


@pytest.mark.parametrize("local", [True, False])
def test_points_are_sent_in_the_upright_picture(squidle, image_host, tmp_path, local):
    content, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (200, 100)).save(content, "JPEG", exif=exif)
    squidle.add_media("F1")
    if local:
        (tmp_path / "F1.jpg").write_bytes(content.getvalue())
    else:
        image_host.faults["GET", "/100.JPG/"] = [(200, content.getvalue())]
    send(squidle, [{}], [{"image": "F1.jpg"}], tmp_path)
    polygon = [[70, 10], [80, 10], [80, 50], [70, 50], [70, 10]]
    pixels = {"row": 30, "col": 75, "width": 100, "height": 200, "polygon": polygon}
    assert squidle.tables["annotation"][0]["sent"]["pixels"] == pixels


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((500, {"message": "Traceback: sqlalchemy"}), r"the server has a fault; try again later \(HTTP 500\)$"),
        ((404, b"<html>nginx</html>"), r"not found; check the id.*\(HTTP 404\)$"),
        ((400, {"message": "Invalid point\nSELECT", "trace": "x"}), r"refused \(HTTP 400: Invalid point\)$"),
    ],
)
def test_server_errors_are_plain_sentences(squidle, push, fault, message):
    squidle.faults[POINT] = [fault] * 4
    with pytest.raises(InputError, match=message):
        push("--send")
