"""BIIGLE, iFDO, VIAME and ImageCLEFcoral."""

import io
import json
import zipfile

import cv2
import numpy as np
import pytest
import yaml


def report(*rows):
    lines = [f'{i},a.jpg,Fish,Biota > Fish,{shape},"{points}"' for i, (shape, points) in enumerate(rows, 1)]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        header = "annotation_id,filename,label_name,label_hierarchy,shape_name,points"
        archive.writestr("1-volume.csv", "\n".join([header, *lines]))
    return content.getvalue()


def test_biigle_header_only(survey):
    annotations = survey.load(report(), "report.zip")
    assert annotations.format == "biigle" and annotations.rows.empty


@pytest.mark.parametrize(
    ("shape", "points", "point", "boxes"),
    [
        ("Point", [10, 20], (10, 20), []),
        ("Circle", [10, 20, 5], (10, 20), [[5, 15, 15, 25]]),
        ("Rectangle", [10, 20, 30, 20, 30, 60, 10, 60], (20, 40), [[10, 20, 30, 60]]),
        (
            "Ellipse",
            [53, 54, 58, 44, 47, 46, 42, 56],
            (50, 50),
            [[50 - 73**0.5, 50 - 52**0.5, 50 + 73**0.5, 50 + 52**0.5]],
        ),
        ("LineString", [10, 10, 10, 40, 20, 40], (10, 30), [[10, 10, 20, 40]]),
        ("Polygon", [10, 10, 30, 10, 30, 30, 10, 30], (20, 20), [[10, 10, 30, 30]]),
    ],
)
def test_biigle_shapes(survey, shape, points, point, boxes):
    annotations = survey.load(report((shape, points)), "report.zip")
    assert survey.points(annotations) == [("a.jpg", "Fish", *point)]
    np.testing.assert_allclose(survey.boxes(annotations), boxes)


def test_biigle_unusable_shapes(survey):
    annotations = survey.load(report(("WholeFrame", []), ("Circle", [1, 2]), ("Point", "[oops")), "report.zip")
    assert survey.reasons(annotations) == {
        2: "no position (a whole-frame label)",
        3: "the coordinates do not make a circle",
        4: "the coordinates do not make a point",
    }


def test_the_point_of_a_random_outline_is_inside_it_and_the_image(survey):
    survey.add("a.jpg")
    rng, polygons = np.random.default_rng(0), []
    for _ in range(60):  # Crescents, whose centre is outside them, some over the image's edge.
        angles = rng.uniform(0, 6.3) + np.linspace(0, 5, 20)
        arc = np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(10, 40)
        polygons.append(np.vstack([arc, 0.7 * arc[::-1]]) + rng.uniform([5, 5], [195, 95]))
    rows = survey.load(report(*(("Polygon", p.ravel().tolist()) for p in polygons)), "report.zip").rows
    for polygon, row in zip(polygons, rows.itertuples(), strict=True):
        assert cv2.pointPolygonTest(polygon.astype(np.float32), (row.x, row.y), False) > 0
        assert 0 <= row.x1 <= row.x <= row.x2 <= 200 and 0 <= row.y1 <= row.y <= row.y2 <= 100


@pytest.mark.parametrize(("name", "dump"), [("set.json", json.dumps), ("set.yaml", yaml.safe_dump)])
def test_ifdo(survey, name, dump):
    animals = [
        {"shape": "single-pixel", "coordinates": [[10, 20]], "labels": [{"label": x} for x in ("7", 7, 7.0)]},
        {"shape": "circle", "coordinates": [50, 50, 5], "labels": [{"label": "7", "confidence": 0.5}]},
    ]
    document = {
        "image-set-header": {"image-annotation-labels": [{"id": 7, "name": "Sponge"}], "image-event": {"name": "E1"}},
        "image-set-items": {"a.jpg": [{"image-annotations": animals, "image-altitude-meters": -900}], "b.jpg": {}},
    }
    annotations = survey.load(dump(document), name)
    assert survey.points(annotations) == [("a.jpg", "Sponge", 10, 20), ("a.jpg", "Sponge", 50, 50)]
    assert annotations.frames["deployment"].to_dict() == {"a.jpg": "E1", "b.jpg": "E1"}
    assert annotations.frames["depth"]["a.jpg"] == 900 and annotations.rows["score"][1] == 0.5


@pytest.mark.parametrize("dialect", [str, lambda text: text.replace(",", ";").replace("0.", "0,")])
def test_viame(survey, dialect):
    annotations = survey.load(
        dialect(
            "# a comment\n1,a.png,0,10,20,30,60,0.9,-1,cod,0.2,ling,0.7,,,a note\n"
            "1,b.png,1,0,0,40,40,1,0,cod,1,(kp) head 1 2,(poly) 0 0 10 0 10 10 0 10\n2,b.png,1,5\n"
        )
    )
    assert annotations.format == "viame"
    assert survey.points(annotations) == [("a.png", "ling", 20, 40), ("b.png", "cod", 5, 5)]
    assert annotations.rows["score"].tolist() == [0.7, 1] and list(survey.reasons(annotations)) == [4]


def test_imageclef_labels(survey):
    lines = ["im1 0 c_sponge 1 -1 60 30 20", "im1 1 c_sponge 1 5 9 8 9", "im2 0 c_coral 1 0 0 10 0 10 10 0 10"]
    annotations = survey.load("\r\n".join(lines), "labels.txt")
    assert survey.boxes(annotations) == [[0, 20, 30, 60], [0, 0, 10, 10]]
    assert survey.reasons(annotations) == {2: "the box or outline has no area inside the image"}


def test_imageclef_run(survey):
    annotations = survey.load("im0\nim1;c_sponge 0.9:20x10+5+6,0.5:2x2+0+0;c_coral 0.7:0+0+8+0+8+8\n", "run.txt")
    assert survey.boxes(annotations) == [[5, 6, 25, 16], [0, 0, 2, 2], [0, 0, 8, 8]]
    assert annotations.rows["score"].tolist() == [0.9, 0.5, 0.7] and annotations.frames.index.tolist() == ["im0", "im1"]


@pytest.mark.parametrize("seed", range(5))
def test_viame_holes_are_not_part_of_the_animal(survey, seed):
    survey.add("a.jpg")
    rng = np.random.default_rng(seed)
    holes = [(x, *rng.integers([10, 5, 5], [40, 45, 50])) for x in (10, 60, 110)]  # left, top, width, height
    rings = [f"(hole) {x} {y} {x + w} {y} {x + w} {y + h} {x} {y + h}" for x, y, w, h in holes]
    annotations = survey.load(",".join(["1,a.jpg,0,0,-9,180,95,1,-1,sponge,1,(poly) 0 -9 180 -9 180 95 0 95", *rings]))
    [record] = annotations.to_coco()["annotations"]
    assert record["area"] == pytest.approx(180 * 95 - sum(w * h for _, _, w, h in holes))
    assert not any(x <= record["point"][0] <= x + w and y <= record["point"][1] <= y + h for x, y, w, h in holes)


@pytest.mark.parametrize(
    ("shape", "boxes"),
    [
        ("50,60,50,60,1,-1,f,1", []),
        ("0,0,0,0,1,-1,f,1,(kp) head 50 60", []),
        ("30,50,70,70,1,-1,f,1,(atr) rotation 1.5707963268", [[40, 40, 60, 80]]),
    ],
)
def test_viame_points_and_rotation(survey, shape, boxes):
    annotations = survey.load(f"1,a.jpg,0,{shape}\n")
    assert survey.points(annotations) == [("a.jpg", "f", 50, 60)] and survey.boxes(annotations) == boxes


def test_biigle_altitude_and_depth(survey):
    attributes = '"{""metadata"":{""distance_to_ground"":2.5,""gps_altitude"":""-900""}}"'
    header = "filename,label_name,shape_name,points,attributes"
    frames = survey.load(f'{header}\na,f,Point,"[5,6]",{attributes}\nb,f,Point,"[5,6]",\n').frames
    assert frames[["altitude", "depth"]].fillna(0).to_numpy().tolist() == [[2.5, 900], [0, 0]]


def test_ifdo_empty_items_several_pixels_and_machines(survey):
    pixels = {"shape": "single-pixel", "coordinates": [[1, 2], [3, 4]], "labels": [{"label": "f", "annotator": "kim"}]}
    guess = {"coordinates": [5, 6], "labels": [{"label": "f", "annotator": "net"}]}
    document = {
        "image-set-header": {"image-annotation-creators": [{"id": "net", "type": "AI"}]},
        "image-set-items": {"a": {"image-annotations": [pixels, guess]}, "b": [], "c": None, "d": [None]},
    }
    annotations = survey.load(json.dumps(document), "set.json")
    assert survey.points(annotations) == [("a", "f", 1, 2), ("a", "f", 3, 4)] and list(survey.reasons(annotations)) == [
        3
    ]
    assert annotations.frames.index.tolist() == ["a", "b", "c", "d"]
