import base64
import csv
import html
import json
import re

import cv2
import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from mmhandfish.results.ground import metres_from
from mmhandfish.results.reading import load_scan
from mmhandfish.survey.camera import read_metadata
from mmhandfish.survey.scan import scan
from mmhandfish.utils.errors import InputError

MARK = [(8, 8, 24, 20, 250)]


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def with_gps(path, **tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS[f"GPS{name}"]: value for name, value in tags.items()}
    with Image.open(path) as image:
        image.load()
    image.save(path, exif=exif.tobytes())
    return path


TASMANIA = {"Latitude": (43, 7, 24.6), "LatitudeRef": "S", "Longitude": (147, 58, 30), "LongitudeRef": "E"}


@pytest.fixture
def positions(tmp_path):
    """The survey's frames, 50 m apart on a line to the south."""
    lines = [f"dive{1 + n // 6}/{n % 6}.png,{-43.123456 - n * 0.00045:.6f},147.987654" for n in range(12)]
    (tmp_path / "positions.csv").write_text("\n".join(["image,lat,lon", *lines]))
    return tmp_path / "positions.csv"


def test_the_csv_is_ranked_and_its_ids_are_the_coco_files(survey, tmp_path):
    coco = COCO(scan(MarkDetector(), survey, tmp_path / "out").path)
    rows = table(tmp_path / "out/detections.csv")
    assert [round(250 * float(row["score"])) for row in rows] == [
        211,
        210,
        200,
        181,
        180,
        170,
        151,
        150,
        140,
        121,
        120,
        110,
    ]
    assert [row["rank"] for row in rows] == [str(n) for n in range(1, 13)]
    assert [rows[0][key] for key in ("image", "label", "x1", "y1", "x2", "y2")] == [
        "dive2/5.png",
        "fish",
        "25.0",
        "14.0",
        "35.0",
        "22.0",
    ]
    assert coco.anns[int(rows[0]["id"])]["bbox"] == [25, 14, 10, 8]


def test_viame(survey, tmp_path):
    scan(MarkDetector(), survey, tmp_path / "out")
    comment, first, *others = (tmp_path / "out/detections.viame.csv").read_text().splitlines()
    assert (comment[0], first, len(others)) == ("#", "1,dive1/1.png,1,5.0,4.0,15.0,12.0,0.44,-1,fish,0.44", 11)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"])
def test_names_are_not_formulas(tmp_path, text):
    write_frame(tmp_path / "survey" / f"{text}.png", MARK)
    scan(MarkDetector(classes=[text]), tmp_path / "survey", tmp_path / "out")
    (row,) = table(tmp_path / "out/detections.csv")
    assert (row["image"], row["label"]) == (f"'{text}.png", f"'{text}")
    assert f",./{text}.png," in (tmp_path / "out/detections.viame.csv").read_text()
    assert load_scan(tmp_path / "out").classes == [text]


def test_names_stay_text(tmp_path):
    name, label = '<img src=x onerror="a">,é.png', '"><script>{{ 1 }}'
    write_frame(tmp_path / "<i>" / name, MARK)
    (tmp_path / "<i>" / "<u>.png").touch()
    scan(MarkDetector(classes=[label]), tmp_path / "<i>", tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert not re.search("<script|<img src=x|<i>|<u>", report)
    assert name in html.unescape(report) and label in html.unescape(report)
    assert (tmp_path / "out/detections.csv").read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel garbles the é
    assert [(row["image"], row["label"]) for row in table(tmp_path / "out/detections.csv")] == [(name, label)]


@pytest.mark.parametrize("mark", [(0, 0, 10, 10), (150, 40, 200, 60), (0, 0, 200, 60), (90, 25, 100, 35)])
def test_the_reports_box_lies_on_the_animal_in_its_crop(tmp_path, mark):
    write_frame(tmp_path / "a.png", [(*mark, 250)], np.full((60, 200, 3), 60, np.uint8))
    scan(MarkDetector(), tmp_path / "a.png", tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text()
    assert not re.search(r"(src|href)=\"(?!data:|#)|url\(", report)
    jpeg, *box = re.search(r'base64,(.*?)".*left:(.*)%;top:(.*)%;width:(.*)%;height:(.*?)%', report).groups()
    crop = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR)
    red = cv2.boundingRect((crop[..., 2] > 155).astype(np.uint8))
    assert 100 * np.array(red) / len(crop) == pytest.approx(np.array(box, float), abs=1.5)


def test_no_detections(tmp_path):
    write_frame(tmp_path / "a.png")
    scan(MarkDetector(), with_gps(tmp_path / "a.png", **TASMANIA), tmp_path / "out")
    assert table(tmp_path / "out/detections.csv") == []
    assert json.loads((tmp_path / "out/detections.geojson").read_text())["features"] == []
    assert "Nothing was detected" in (tmp_path / "out/report.html").read_text()
    assert load_scan(tmp_path / "out").boxes.shape == (0, 4)


def test_geojson_is_exact_and_the_report_is_coarse_unless_asked(survey, positions, tmp_path):
    out = tmp_path / "out"
    scan(MarkDetector(), survey, out, positions=positions)
    features = json.loads((out / "detections.geojson").read_text())["features"]
    assert (len(features), features[0]["properties"]["image"]) == (12, "dive2/5.png")
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [147.987654, -43.128406]}
    assert table(out / "detections.csv")[0]["lat"] == "-43.128406"
    report = re.sub(r"base64,[^\"]*", "", (out / "report.html").read_text())
    assert "about -43.1, 148.0" in report
    assert not re.search(r"-43\.1\d|147\.9", report)

    detector = MarkDetector()
    scan(detector, survey, out, positions=positions, exact_positions=True)
    report = (out / "report.html").read_text()
    assert (detector.calls, report.count("<circle")) == (0, 12)
    assert "-43.128406, 147.987654" in report

    scan(detector, survey, out)
    assert not (out / "detections.geojson").exists()


def test_a_table_overrides_exif_frame_by_frame(survey, tmp_path, capsys):
    for name in ("1.png", "2.png"):
        with_gps(survey / "dive1" / name, **TASMANIA)
    (tmp_path / "p.csv").write_text("image,lat,lon\ndive1/2.png,10.5,20.5\n")
    scan(MarkDetector(), survey, tmp_path / "out", positions=tmp_path / "p.csv")
    located = load_scan(tmp_path / "out").frames[["lat", "lon"]].dropna()
    assert located.T.to_dict("list") == {"dive1/1.png": [-43.1235, 147.975], "dive1/2.png": [10.5, 20.5]}
    assert "11 of 12" in capsys.readouterr().err


def test_positions_of_another_survey_stop_the_scan_before_it_starts(survey, tmp_path):
    (tmp_path / "p.csv").write_text("image,lat,lon\nother.png,10.5,20.5\n")
    detector = MarkDetector()
    with pytest.raises(InputError, match=r"p\.csv"):
        scan(detector, survey, tmp_path / "out", positions=tmp_path / "p.csv")
    assert detector.calls == 0


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        (TASMANIA, (-43.1235, 147.975)),
        (TASMANIA | {"LatitudeRef": "N", "LongitudeRef": "W"}, (43.1235, -147.975)),
        (TASMANIA | {"Status": "V"}, None),
        (TASMANIA | {"Latitude": (0, 0, 0), "Longitude": (0, 0, 0)}, None),
        (TASMANIA | {"Latitude": (95, 0, 0)}, None),
        (TASMANIA | {"LatitudeRef": ""}, None),
    ],
)
def test_exif_position(tmp_path, suffix, tags, expected):
    write_frame(tmp_path / "a.bmp")
    path = (tmp_path / "a.bmp").rename(tmp_path / f"a{suffix}")
    assert read_metadata(with_gps(path, **tags)).position == expected


def test_distances_cross_the_antimeridian():
    east, north = metres_from((60, 179.9995), np.array([[60.001, -179.9995]]))[0]
    assert (east, north) == pytest.approx((55.6, 111.2), abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco["info"].update(format_version=3), "newer"),
        (lambda coco: coco.pop("images"), "must be COCO"),
        (lambda coco: coco["annotations"][0].pop("score"), "no 'score'"),
        (lambda coco: coco["annotations"][1].update(score=None), "detection 2: its box or score"),
        (lambda coco: coco["annotations"][0].update(bbox=[1, 2]), "not a detections file"),
        (lambda coco: coco["annotations"][2].update(image_id=99), "detection 3: image_id 99"),
        (lambda coco: coco["images"][1].update(file_name="dive1/0.png"), "'dive1/0.png' is listed twice"),
    ],
)
def test_a_bad_detections_file_is_explained(survey, tmp_path, change, message):
    path = scan(MarkDetector(), survey, tmp_path / "out").path
    coco = json.loads(path.read_text())
    change(coco)
    path.write_text(json.dumps(coco))
    with pytest.raises(InputError, match=message):
        load_scan(path)
