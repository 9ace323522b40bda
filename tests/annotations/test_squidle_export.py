import json

import pytest

from mmhandfish.utils.errors import InputError

HEADER = "point.id,point.media.key,label.name,point.x,point.y"


@pytest.fixture(autouse=True)
def images(survey):
    survey.add("dive1/F1.JPG", "dive1/F2.JPG")


@pytest.mark.parametrize("header", [HEADER, HEADER.replace(".", "_"), HEADER.upper()])
def test_fractions_become_pixels(survey, header):
    annotations = survey.load(f",{header}\n0,71,F1,Handfish,0.25,0.5\n1,72,F2,,,\n")
    assert annotations.format == "squidle" and annotations.exhaustive
    assert survey.points(annotations) == [("dive1/F1.JPG", "Handfish", 50, 50)]
    assert annotations.rows["point_id"].tolist() == [71]
    assert annotations.frames["width"].to_dict() == {"dive1/F1.JPG": 200, "dive1/F2.JPG": 200}


@pytest.mark.parametrize("column", ["point.polygon", "point.data.polygon"])
def test_polygons_are_offsets_and_are_clipped(survey, column):
    square = "[[-0.1,-0.1],[0.1,-0.1],[0.1,0.1],[-0.1,0.1]]"
    rows = [f'1,F1,a,0.5,0.5,"{square}"', f'2,F1,a,0.95,0.5,"{square}"', "3,F1,a,0.5,0.5,[]", '4,F1,a,0.5,0.5,"[[1,2"']
    annotations = survey.load("\n".join([f"{HEADER},{column}", *rows]))
    assert survey.boxes(annotations) == [[80, 40, 120, 60], [170, 40, 200, 60]]
    assert annotations.rows["outline"][0] == [[80, 40, 120, 40, 120, 60, 80, 60]]
    assert [a["area"] for a in annotations.to_coco()["annotations"]] == [800, 600, 0]
    assert survey.reasons(annotations) == {5: "the polygon is not a list of x, y pairs"}


NESTED = {
    "label": {"name": "Handfish"},
    "point": {
        "id": 5,
        "x": 0.25,
        "y": 0.5,
        "pose": {"lat": -43.5, "lon": 148, "dep": 20, "alt": 2, "timestamp": "2021-06-01T10:00:00"},
        "media": {"path_best": "https://example.org/dive1/full%20res/F1.JPG/", "deployment": {"key": "dive1"}},
    },
}


@pytest.mark.parametrize("document", [[NESTED], {"objects": [NESTED]}])
def test_json(survey, document):
    annotations = survey.load(json.dumps(document), "export.json")
    assert survey.points(annotations) == [("dive1/F1.JPG", "Handfish", 50, 50)]
    assert annotations.rows["row"].tolist() == [1]
    assert annotations.frames.iloc[0].tolist()[2:8] == [-43.5, 148, 20, 2, "2021-06-01T10:00:00", "dive1"]


def test_unreviewed_and_repeated_rows_are_skipped(survey):
    rows = ["1,F1,a,0.5,0.5,False", "1,F1,a,0.5,0.5,False", "1,F1,b,0.5,0.5,False", "2,F2,a,0.5,0.5,True"]
    annotations = survey.load("\n".join([f"{HEADER},needs_review", *rows]))
    assert survey.reasons(annotations) == {3: "the same id and label as an earlier row", 5: "flagged as needing review"}
    assert annotations.frames.index.tolist() == ["dive1/F1.JPG"]
    assert len(annotations.select(["both=a,b"]).rows) == 1


def test_pixels_are_not_taken_for_fractions(survey):
    content = f"{HEADER}\n1,F1,a,120,30\n"
    with pytest.raises(InputError, match=r"look like pixels.*--format table"):
        survey.load(content)
    assert survey.points(survey.load(content, format="table")) == [("dive1/F1.JPG", "a", 120, 30)]


@pytest.mark.parametrize(
    ("rows", "exhaustive"),
    [
        (["F1,Sand flathead,Biota > Sand flathead"], True),
        (["F1,Cobbles,Physical > Substrate > Cobbles"], False),
        (["F1,Kelp,", "F2,Kelp,", "F3,Kelp,"] * 5, False),
    ],
)
def test_sample_points_are_recognised(survey, rows, exhaustive):
    lines = ["point.media.key,label.name,label.lineage_names,point.x,point.y", *(f"{row},0.5,0.5" for row in rows)]
    assert survey.load("\n".join(lines)).exhaustive == exhaustive


@pytest.mark.parametrize(
    ("rows", "sampled"),
    [
        (["F1,fish,0.5,0.5,", "F1,Sand,,,"], False),
        (["F1,Rock,0.5,0.5,True", "F1,Sand,,,False"], False),
        (["F1,fish,0.5,0.5,True", "F1,kelp,0.5,0.5,False"], True),
    ],
)
def test_whole_frame_labels_and_targeted_points_are_no_sample(survey, rows, sampled):
    annotations = survey.load("\n".join(["point.media.key,label.name,point.x,point.y,point.is_targeted", *rows]))
    assert annotations.sampled == sampled and annotations.frames["finished"].tolist() == [not sampled]


def test_a_polygon_inside_the_data_column(survey):
    data = "\"{'polygon': [[-0.1, -0.1], [0.1, -0.1], [0, 0.1]], 'tags': []}\""
    assert survey.boxes(survey.load(f"{HEADER},point.data\n1,F1,a,0.5,0.5,{data}\n2,F1,a,0.5,0.5,{{}}")) == [
        [80, 40, 120, 60]
    ]
