import io
import json

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.coco import coco_file, stream_json

ROWS = [
    {"image": "a.jpg", "label": "ray", "x": 5, "y": 6},
    {"image": "a.jpg", "label": "eel", "x1": 10, "y1": 20, "x2": 30, "y2": 60, "score": 0.5},
    {"image": "b.jpg", "label": "eel", "outline": [[0, 0, 8, 0, 8, 4, 0, 4]], "extra": {"iscrowd": 1}},
]


def test_plain_rows_become_a_coco_file():
    frames = [{"image": "empty.jpg", "width": 200, "height": 100, "lat": -43.5}]
    coco = Annotations.from_rows(iter(ROWS), frames, classes=["ray"]).to_coco()
    assert coco["images"] == [
        {"id": 1, "file_name": "empty.jpg", "width": 200, "height": 100, "lat": -43.5},
        {"id": 2, "file_name": "a.jpg"},
        {"id": 3, "file_name": "b.jpg"},
    ]
    keys = "image_id", "category_id", "bbox", "area", "point", "iscrowd"
    assert [[annotation[key] for key in keys] for annotation in coco["annotations"]] == [
        [2, 1, [5, 6, 0, 0], 0, [5, 6], 0],
        [2, 2, [10, 20, 20, 40], 800, [20, 40], 0],
        [3, 2, [0, 0, 8, 4], 32, [4, 2], 1],
    ]


def test_no_rows_make_an_empty_file():
    coco = Annotations.from_rows([], classes=["ray"]).to_coco()
    assert (coco["images"], coco["annotations"], coco["categories"]) == ([], [], [{"id": 1, "name": "ray"}])


def test_finished_frames_survive_coco(survey):
    made = Annotations.from_rows(ROWS, [{"image": "b.jpg", "finished": True}], finished=False)
    read = survey.load(json.dumps(made.to_coco()), "a.json")
    assert read.frames["finished"].to_dict() == {"b.jpg": True, "a.jpg": False}
    assert not read.exhaustive and not read.sampled and "1 images are not marked as finished" in read.summary()
    assert survey.load(json.dumps(read.subset(["b.jpg"]).to_coco()), "b.json").exhaustive


def test_a_streamed_file_reads_back(survey):
    text = io.StringIO()
    stream_json(text, coco_file(({"image": name} for name in ("a.jpg", "b.jpg")), iter(ROWS[:2]), ["ray", "eel"], {}))
    assert survey.boxes(survey.load(text.getvalue(), "a.json")) == [[10, 20, 30, 60]]
