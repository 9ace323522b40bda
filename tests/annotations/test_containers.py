import gzip
import json
import os
import sys

import openpyxl
import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.utils.errors import InputError

TABLE = "image,label,x,y\na.jpg,fish,50,60\n"
POINTS = [("a.jpg", "fish", 50, 60)]
BIIGLE = "annotation_id,image_id,filename,label_name,shape_name,points\n"
CPC = (
    '"codes.txt","D:\\x\\{}.jpg",3000,1500,100,100\n0,1500\n3000,1500\n3000,0\n0,0\n1\n750,900\n"1","fish","Notes",""\n'
)


def test_archives_and_other_file_endings(survey):
    coco = json.dumps(survey.load(TABLE).to_coco())
    files = {
        "a.dat": TABLE,
        "a.csv.gz": gzip.compress(TABLE.encode()),
        "a.zip": survey.zipped(
            {"report/A.TSV": TABLE.replace(",", "\t"), "__MACOSX/report/._A.TSV": "x", "a.jpg": "x"}
        ),
        "coco.zip": survey.zipped({"annotations/instances_default.json": coco, "empty.json": ""}),
        "project.zip": survey.zipped({"1.zip": survey.zipped({"v.csv": TABLE}), "2.zip": survey.zipped({})}),
    }
    for name, content in files.items():
        assert survey.points(survey.load(content, name)) == POINTS, name


def test_what_is_not_read_is_named(survey, capsys):
    assert survey.points(survey.load(survey.zipped({"a.csv": TABLE, "b.csv": "file;who\n"}), "a.zip")) == POINTS
    assert "not read: b.csv" in capsys.readouterr().err


def test_two_volumes_of_a_biigle_project_keep_their_namesakes_apart(survey):
    survey.add("dive1/a.jpg", "dive2/a.jpg")
    volumes = {
        f"{n}_report.zip": survey.zipped({f"{n}-dive{n}.csv": BIIGLE + f'{n},{n},a.jpg,fish,Point,"[{n}0,60]"\n'})
        for n in (1, 2)
    }
    annotations = survey.load(survey.zipped(volumes | {"3_report.zip": survey.zipped({"3.csv": BIIGLE})}), "p.zip")
    assert survey.points(annotations) == [("dive1/a.jpg", "fish", 10, 60), ("dive2/a.jpg", "fish", 20, 60)]


def test_biigle_s_full_report(survey):
    book = openpyxl.Workbook()
    for row in (
        ["Volume"],
        ["image filename", "annotation id", "annotation shape", "x/radius", "y", "labels", "image area in m²"],
        ["a.jpg", 1, "Circle", 50, 60, "Biota > fish ,ray", None],
        [None, None, None, 5],
        ["a.jpg", 2, "Point", 7, 8, "eel"],
    ):
        book.active.append(row)
    book.save(survey.folder / "full.xlsx")
    annotations = survey.load(survey.zipped({"1.xlsx": (survey.folder / "full.xlsx").read_bytes()}), "project.zip")
    assert survey.points(annotations) == [*POINTS, ("a.jpg", "ray", 50, 60), ("a.jpg", "eel", 7, 8)]
    assert survey.boxes(annotations) == [[45, 55, 55, 65]] * 2


def test_a_folder_with_a_table_for_each_dive(survey):
    survey.add("dive1/a.jpg", "dive2/a.jpg")
    for dive in ("dive1", "dive2"):
        survey.write(TABLE, f"tables/{dive}/points.csv")
    annotations = load_annotations(str(survey.folder / "tables"), str(survey.images))
    assert annotations.rows["image"].tolist() == ["dive1/a.jpg", "dive2/a.jpg"]


def test_cpce_files_by_any_name(survey):
    survey.add("a.jpg", "b.jpg")
    assert survey.points(survey.load(CPC.format("a"), "images/a.txt")) == POINTS
    survey.write(CPC.format("b"), "images/b.cpc")
    survey.write(CPC.format("b"), "images/b.bak")
    assert survey.points(load_annotations(survey.images)) == [*POINTS, ("b.jpg", "fish", 50, 60)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(survey):
    survey.add(os.fsdecode(b"c\xf4te/r\xe9cif.jpg"))
    table = survey.load("image,label,x,y\ncôte/récif.jpg,fish,50,60\n".encode("cp1252"), os.fsdecode(b"\xe9.csv"))
    survey.write(CPC.format("récif"), os.fsdecode(b"images/c\xf4te/r\xe9cif.cpc"))
    for annotations in (table, load_annotations(survey.images), survey.load(json.dumps(table.to_coco()), "a.json")):
        assert survey.points(annotations) == [("c%F4te/r%E9cif.jpg", "fish", 50, 60)]


def test_faults(survey):
    nested = TABLE.encode()
    for _ in range(6):
        nested = survey.zipped({"a.zip": nested})
    for content, message in {
        nested: "more than 4 deep",
        survey.zipped({"a.csv": TABLE, "copy.csv": TABLE}): "'a.jpg' is also in a.csv",
        survey.zipped({"a.csv": TABLE, "b.json": '{"images": []}'}): "holds coco annotations, and table in a.csv",
        survey.zipped({"a.xml": "<annotations><image>"}): "a.zip/a.xml: not valid XML",
        gzip.compress(TABLE.encode())[:-9]: "damaged",
    }.items():
        with pytest.raises(InputError, match=message.replace("/", ".")):
            survey.load(content, "a.zip")
