import pytest

from mmhandfish.annotations import load_annotations

BOX = "1 0.25 0.5 0.1 0.2\n"


@pytest.fixture
def data_set(survey):
    survey.add("train/a.jpg", "train/bare.jpg", "train/empty.png", "val/a.jpg", "unlabelled/c.jpg")
    survey.write(BOX + "\n0 0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.5\n", "labels/train/a.txt")
    survey.write("", "labels/train/empty.txt")
    survey.write("1 0.5 0.5 0.1 0.2 0.75\r\n", "labels/val/a.txt")
    survey.write("path: /elsewhere\ntrain: images/train\nnames:\n  0: eel\n  1: ray\n  2: cod\n", "data.yaml")
    return survey.folder


@pytest.mark.parametrize("entry", ["", "data.yaml"])
def test_a_data_set(survey, data_set, entry):
    annotations = load_annotations(data_set / entry)
    assert survey.points(annotations) == [
        ("images/train/a.jpg", "ray", 50, 50),
        ("images/train/a.jpg", "eel", 40, 30),
        ("images/val/a.jpg", "ray", 100, 50),
    ]
    assert survey.boxes(annotations) == [[40, 40, 60, 60], [20, 10, 60, 50], [90, 40, 110, 60]]
    assert annotations.classes == ["eel", "ray", "cod"] and annotations.rows["score"].fillna(0).tolist() == [0, 0, 0.75]
    empty = set(annotations.frames.index) - set(annotations.rows["image"])
    assert empty == {"images/train/bare.jpg", "images/train/empty.png"} and annotations.exhaustive


def test_one_folder_of_labels_finds_its_names(survey, data_set):
    annotations = load_annotations(data_set / "labels" / "val", data_set / "images" / "val")
    assert survey.points(annotations) == [("a.jpg", "ray", 100, 50)]
    assert len(load_annotations(data_set / "labels", data_set / "images").rows) == 3


@pytest.mark.parametrize(
    ("files", "label"),
    [
        ({"obj.names": "eel\nray\n", "obj_train_data/a.txt": BOX, "train.txt": "data/obj_train_data/a.jpg"}, "ray"),
        ({"classes.txt": "eel\nray\n", "a.txt": BOX}, "ray"),
        ({"data.yaml": "names: [eel, ray]\nkpt_shape: [1, 3]", "labels/a.txt": BOX.strip() + " 0.2 0.5 2"}, "ray"),
        ({"a.txt": BOX}, "1"),
    ],
)
def test_other_layouts(survey, files, label):
    survey.add("a.jpg")
    annotations = survey.load(survey.zipped(files), "export.zip")
    assert survey.points(annotations) == [("a.jpg", label, 50, 50)] and survey.boxes(annotations) == [[40, 40, 60, 60]]


def test_a_bad_label_file_does_not_make_its_image_background(survey, data_set):
    survey.write("ray 0.5 0.5\n", "labels/train/bare.txt")
    survey.write("7 0.5 0.5 0.1 0.1\n", "labels/train/empty.txt")
    annotations = load_annotations(data_set)
    assert list(survey.reasons(annotations).values()) == [
        "labels/train/bare.txt, line 1: not a YOLO label",
        "class 7 is not among the data set's names",
    ]
    assert annotations.frames.index.tolist() == ["images/train/a.jpg", "images/val/a.jpg"]
