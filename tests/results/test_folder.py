import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated_results import frame, rows_of, write_scan
from pycocotools.coco import COCO
from released import unpack

from mmhandfish.results.folder import ScanResult, store_looks
from mmhandfish.results.ground import metres_from
from mmhandfish.results.reading import load_scan
from mmhandfish.utils.errors import InputError

KNOWN = {"depth": 21.5, "altitude": 2.0, "time": "2024-03-01T10:15:00+11:00", "deployment": "007"}
FRAMES = [
    frame("f1.jpg", [(5, 4, 15.126, 12, 0.4), (1, 2, 3, 4, 0.7, 1)], (21.3, 202.1), content="ab", **KNOWN),
    frame("f10.jpg"),
    frame("f2.jpg", [(10, 10, 50, 50, 0.9)]),
]


def test_the_csv_is_ranked_and_its_ids_are_the_coco_files(tmp_path):
    write_scan(tmp_path, FRAMES)
    assert (tmp_path / "detections.csv").read_bytes().decode().split("\n") == [
        "rank,score,label,image,x1,y1,x2,y2,sighting,lat,lon,id,depth,altitude,time,deployment,seconds",
        "1,0.9,fish,f2.jpg,10.0,10.0,50.0,50.0,1,,,3,,,,,",
        "2,0.7,ray,f1.jpg,1.0,2.0,3.0,4.0,2,21.3,-157.9,2,21.5,2.0,2024-03-01T10:15:00+11:00,007,",
        "3,0.4,fish,f1.jpg,5.0,4.0,15.13,12.0,3,21.3,-157.9,1,21.5,2.0,2024-03-01T10:15:00+11:00,007,",
        "",
    ]
    coco = COCO(tmp_path / "detections.json")
    assert (coco.anns[1]["bbox"], coco.anns[1]["sighting"], len(coco.imgs)) == ([5, 4, 10.13, 8], 3, 3)
    assert coco.imgs[1].items() >= {**KNOWN, "lat": 21.3, "lon": -157.9, "content": "ab"}.items()
    assert ScanResult(tmp_path, 3, 3, {}).table()["x2"].tolist() == [50, 3, 15.13]


def test_geojson_has_the_located_detections_and_goes_with_the_positions(tmp_path):
    write_scan(tmp_path, FRAMES)
    first, _ = json.loads((tmp_path / "detections.geojson").read_text())["features"]
    assert (first["id"], first["geometry"]) == (2, {"type": "Point", "coordinates": [-157.9, 21.3]})
    assert first["properties"].items() >= {**KNOWN, "rank": 2, "label": "ray"}.items()
    write_scan(tmp_path, FRAMES[1:])
    assert not (tmp_path / "detections.geojson").exists()


@pytest.mark.parametrize(("failed", "number"), [({}, 1), ({"f1b.jpg": "damaged", "a": "not readable"}, 2)])
def test_viame_numbers_frames_as_dive_does(tmp_path, failed, number):
    write_scan(tmp_path, FRAMES, failed=failed)
    last = (tmp_path / "detections.viame.csv").read_bytes().split(b"\n")[-2]
    assert last.decode() == f"3,f2.jpg,{number},10.0,10.0,50.0,50.0,0.9,-1,fish,0.9"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"])
def test_names_are_not_formulas(tmp_path, text):
    scan = write_scan(tmp_path, [frame(f"{text}.png", [(1, 1, 5, 5, 1)], deployment=text)], classes=[text])
    (row,) = rows_of(tmp_path / "detections.csv")
    assert (row["image"], row["label"], row["deployment"]) == (f"'{text}.png", f"'{text}", f"'{text}")
    assert f",./{text}.png," in (tmp_path / "detections.viame.csv").read_text()
    assert scan.classes == [text]


def test_excel_is_told_of_accents(tmp_path):
    write_scan(tmp_path, [frame("a.png", [(1, 1, 5, 5, 1)], deployment="récif")])
    assert (tmp_path / "detections.csv").read_bytes().startswith(b"\xef\xbb\xbfrank")


def test_no_detections(tmp_path):
    assert write_scan(tmp_path, [frame("a.png", position=(1, 2))]).boxes.shape == (0, 4)
    assert rows_of(tmp_path / "detections.csv") == []
    assert json.loads((tmp_path / "detections.geojson").read_text())["features"] == []
    assert "Nothing was detected" in (tmp_path / "report.html").read_text()


def test_looks_follow_their_detections(tmp_path):
    looks = {"f1.jpg": [[1, 2], [3, 4]], "f2.jpg": [[5, 6]]}
    frames = [
        f._replace(found=replace(f.found, looks=np.float16(looks[f.name]))) if f.name in looks else f for f in FRAMES
    ]
    scan = write_scan(tmp_path, frames)
    assert scan.looks[scan.ranking].tolist() == [[5, 6], [3, 4], [1, 2]]
    scan = write_scan(tmp_path, [*frames[:2], FRAMES[2]])
    assert scan.looks is None
    store_looks(scan, np.eye(3))
    assert load_scan(tmp_path).looks.tolist() == np.eye(3).tolist()
    assert write_scan(tmp_path, FRAMES).looks is None


@pytest.mark.parametrize("name", ["report.html", "detections.csv", "detections.json", "looks.npy"])
def test_a_foreign_file_is_refused_until_overwrite(tmp_path, name):
    (tmp_path / name).write_text("<!doctype html><title>Scan report of mine</title>")
    with pytest.raises(InputError, match=rf"{name}.*--overwrite"):
        write_scan(tmp_path, FRAMES)
    assert "mine" in (tmp_path / name).read_text()
    assert len(write_scan(tmp_path, FRAMES, overwrite=True).scores) == 3


def test_the_quick_copy_equals_the_file_and_never_outlives_it(tmp_path):
    quick = write_scan(tmp_path / "a", FRAMES, failed={"x.jpg": "damaged"})
    parsed = load_scan(shutil.copy(quick.source, tmp_path / "b.json"))
    pd.testing.assert_frame_equal(quick.frames, parsed.frames)
    pd.testing.assert_frame_equal(quick.table(), parsed.table())
    assert quick.failed == parsed.failed == {"x.jpg": "damaged"}
    quick.source.write_text(quick.source.read_text().replace('"score":0.4', '"score":1.0'))
    assert load_scan(tmp_path / "a").table()["id"].tolist() == [1, 3, 2]


def test_a_scan_of_the_first_release_opens_whole_and_can_be_replaced(tmp_path):
    unpack(tmp_path)
    (folder,) = {path.parent for path in tmp_path.rglob("detections.csv")}
    written = pd.read_csv(folder / "detections.csv")
    pd.testing.assert_frame_equal(load_scan(folder).table()[written.columns], written, check_dtype=False)
    confirmed = (folder / "confirmed.csv").read_bytes()
    assert len(write_scan(folder, FRAMES).scores) == 3
    assert (folder / "confirmed.csv").read_bytes() == confirmed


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
        (lambda coco: coco["images"][1].update(file_name="f1.jpg"), "'f1.jpg' is listed twice"),
    ],
)
def test_a_bad_detections_file_is_explained(tmp_path, change, message):
    path = write_scan(tmp_path, FRAMES).source
    coco = json.loads(path.read_text())
    change(coco)
    path.write_text(json.dumps(coco))
    with pytest.raises(InputError, match=message):
        load_scan(path)


@pytest.mark.parametrize("images", [[], [{"id": 1, "file_name": "a.jpg", "depth": 3, "lat": 1, "lon": 181}]])
def test_another_tools_file(tmp_path, images):
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    for _ in ("parsed", "from the quick copy"):
        scan = load_scan(tmp_path / "a.json", cache=True)
        assert scan.frames["lon"].tolist() == [-179 for _ in images]
        assert scan.frames["depth"].isna().all() and scan.table().empty


def test_a_run_with_outlines(tmp_path):
    (tmp_path / "run.txt").write_text("a;coral 0.9:10+12+50+10+52+50+10+50\n")
    assert load_scan(tmp_path / "run.txt").boxes.tolist() == [[10, 10, 52, 50]]


@pytest.mark.parametrize("name", ["../a.jpg", "/etc/a.jpg", "C:/a.jpg", "a\\..\\..\\b.jpg"])
def test_a_name_cannot_lead_out_of_the_images(tmp_path, name):
    with pytest.raises(InputError, match="not a path under"):
        replace(write_scan(tmp_path, FRAMES), images=tmp_path).path_of(name)
