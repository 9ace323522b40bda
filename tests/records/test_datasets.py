import io
from dataclasses import replace
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
import yaml
from generated_results import frame, rows_of, save, seafloor, write_scan
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from mmhandfish.annotations import BOX, load_annotations
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.records import DOWNLOADS, download, write_records
from mmhandfish.records.figure import draw_map
from mmhandfish.results.findings import Findings
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

BOXES = [
    ["crab", 200, 100, 320, 240],
    ["fish", 10, 20, 50.5, 60],
    ["fish", 30, 20, 70, 60],
    ["ray", 90, 100, 130, 130],
    ["ray", 100, 100, 140, 130],
]


def boxes(*sets):
    return sorted(row for annotations in sets for row in annotations.rows[["label", *BOX]].round(2).to_numpy().tolist())


def test_yolo(findings, tmp_path):
    (folder,) = write_records(findings, tmp_path / "out", ["yolo"])
    settings = yaml.safe_load((folder / "data.yaml").read_text())
    assert settings == {"train": "images/train", "val": "images/val", "names": {0: "fish", 1: "ray", 2: "crab"}}
    labels = {path.relative_to(folder / "labels").as_posix(): path.read_text() for path in folder.rglob("*.txt")}
    assert sorted(labels) == [  # the frames of one animal are on one side
        "train/clip.mp4_0.500.txt",
        "train/clip.mp4_1.000.txt",
        "train/dive7/empty.tif.txt",
        "val/dive7/f10.txt",
        "val/dive7/f2.txt",
    ]
    assert labels["train/dive7/empty.tif.txt"] == ""
    assert np.fromstring(labels["val/dive7/f10.txt"], sep=" ") == pytest.approx([0, 50 / 320, 40 / 240, 1 / 8, 1 / 6])
    assert boxes(load_annotations(folder)) == BOXES


@pytest.mark.parametrize("name", ["coco", "biigle"])
def test_coco_and_biigle(findings, tmp_path, name):
    (folder,) = write_records(findings, tmp_path / "out", [name])
    assert boxes(load_annotations(folder / "annotations.json", folder / "images")) == BOXES
    images = {image["file_name"]: image for image in COCO(folder / "annotations.json").imgs.values()}
    assert [name for name, image in images.items() if image.get("finished")] == ["dive7/empty.tif.png", "dive7/f2.jpg"]
    assert len(images) == 5 and "43.1" not in (folder / "annotations.json").read_text()
    difference = cv2.absdiff(cv2.imread(folder / "images/clip.mp4_1.000.jpg"), seafloor(4))
    assert difference.mean() < 8


def test_viame(findings, tmp_path):
    (folder,) = write_records(findings, tmp_path / "out", ["viame"])
    assert (folder / "stills.csv").read_text().splitlines()[1:] == [
        "1,dive7/f2.jpg,2,10.0,20.0,50.5,60.0,1.0,-1,fish,1.0",
        "1,dive7/f10.jpg,3,30.0,20.0,70.0,60.0,1.0,-1,fish,1.0",
        "2,dive7/f2.jpg,2,200.0,100.0,320.0,240.0,1.0,-1,crab,1.0",
        "# searched in full: dive7/empty.tif",
        "# searched in full: dive7/f2.jpg",
    ]
    stills, video = (load_annotations(folder / name, tmp_path / "images") for name in ("stills.csv", "clip.mp4.csv"))
    assert boxes(stills, video) == BOXES
    assert video.rows["image"].tolist() == ["clip.mp4#t=0.500", "clip.mp4#t=1.000"]


def test_crops(findings, tmp_path):
    (folder,) = write_records(findings, tmp_path / "out", ["crops"])
    assert [row["file"] for row in rows_of(folder / "crops.csv")] == ["fish/1.jpg", "crab/2.jpg", "ray/3.jpg"]
    crab = read_image(tmp_path / "images/dive7/f2.jpg")[65:, 165:]
    assert cv2.absdiff(cv2.imread(folder / "crab/2.jpg"), crab).mean() < 4


def test_a_copy_has_the_stored_pixels_and_no_position(findings, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.IFD.GPSInfo] = 6, {ExifTags.GPS.GPSLatitude: (43, 7, 24.6)}
    Image.fromarray(seafloor(0)).save(tmp_path / "images/a.jpg", exif=exif.tobytes())
    save(tmp_path / "images/a.png", seafloor(1))
    scan = write_scan(tmp_path / "scan", [frame("a.jpg"), frame("a.png")], tmp_path / "images")
    (folder,) = write_records(Findings(scan, findings.marks[:2].assign(image=["a.jpg", "a.png"])), tmp_path, ["yolo"])
    assert sorted(path.name for path in folder.rglob("*.txt")) == ["a.jpg.txt", "a.png.txt"]
    with Image.open(folder / "images/train/a.jpg.png") as copy:
        assert (copy.size, dict(copy.getexif())) == ((320, 240), {})

    write_records(Findings(scan, findings.marks[:1].assign(image="a.jpg")), tmp_path, ["viame"])
    assert ",a.jpg,0,180.0,10.0,220.0,50.5," in (tmp_path / "viame/stills.csv").read_text()  # upright, as in DIVE
    assert boxes(load_annotations(tmp_path / "viame/stills.csv", tmp_path / "images")) == [BOXES[1]]


def test_a_clicked_animal_gets_its_outlines_box(findings, tmp_path, monkeypatch):
    def outline(self, annotations):
        coco = annotations.to_coco()
        for annotation in coco["annotations"]:
            annotation["bbox"] = [annotation["point"][0] - 60, annotation["point"][1] - 70, 120, 140]
        return coco

    monkeypatch.setattr(SAMPointToBox, "outline", outline)
    findings.marks.loc[2, BOX] = np.nan
    (folder,) = write_records(findings, tmp_path / "out", ["coco"])
    assert boxes(load_annotations(folder / "annotations.json")) == BOXES


def test_writing_again_takes_away_only_what_is_out_of_date(findings, tmp_path, capsys):
    out = tmp_path / "out"
    assert [path.name for path in write_records(findings, out)] == [
        *("yolo", "coco", "biigle", "viame", "crops", "map.png", "report.shared.html")
    ]
    assert "No dwca: " in capsys.readouterr().err
    (out / "crops/notes.txt").write_text("mine")
    write_records(replace(findings, marks=findings.marks[:2]), out, ["crops"])
    assert sorted(path.name for path in out.glob("crops/**/*.*")) == ["1.jpg", "crops.csv", "notes.txt"]
    (out / "crops/crops.csv").write_text("edited")
    with pytest.raises(InputError, match=r"crops\.csv.*--overwrite"):
        write_records(findings, out, ["crops"])


def test_a_replaced_picture_stops_the_export_and_nothing_is_written(findings, tmp_path):
    save(tmp_path / "images/dive7/f10.jpg", seafloor(99))
    with pytest.raises(InputError, match=r"f10\.jpg: this is another picture"):
        write_records(findings, tmp_path / "out", ["coco"])
    assert not [path for path in tmp_path.glob("out/coco/**/*") if path.is_file()]


def test_downloads(findings, tmp_path):
    (tmp_path / "scan/taxa.csv").write_text("label,scientificName\nfish,Pisces\nray,Rajidae\ncrab,Brachyura\n")
    files = {name: download(findings, name) for name in DOWNLOADS}
    inside = {name: ZipFile(io.BytesIO(data)).namelist() for name, data in files.items() if name.endswith(".zip")}
    assert "meta.xml" in inside["dwca.zip"] and "yolo/labels/val/dive7/f2.txt" in inside["yolo.zip"]
    assert files["confirmed.csv"].count(b"\n") == 6 and Image.open(io.BytesIO(files["map.png"])).width > 1000


def test_the_map_is_generalised_unless_asked(findings):
    axes = draw_map(findings, exact=True).axes[0]
    marks = {line.get_label(): line.get_xydata() for line in axes.lines}
    assert marks["ray (n = 1)"] == pytest.approx(np.array([[0, -60]]), abs=0.1)
    assert marks["Searched in full, none found"] == pytest.approx(np.array([[0, -120]]), abs=0.2)
    assert "43.124°S" in [label.get_text() for label in axes.get_yticklabels()]

    axes = draw_map(findings, exact=False).axes[0]
    assert axes.get_xlabel() == "Near 43.1°S, 148.0°E. Sightings are counted in squares of 100 m."
    assert len(axes.get_yticks()) == 0
    ray = next(line for line in axes.lines if "ray" in line.get_label())
    assert ray.get_xydata() == pytest.approx(np.array([[0, -20]]), abs=0.2)  # the first of 3 squares over 240 m


@pytest.mark.parametrize("clicked", [False, True])
def test_frames_that_have_moved_ask_for_their_folder(findings, tmp_path, clicked):
    if clicked:
        findings.marks.loc[2, BOX] = np.nan
    (tmp_path / "images").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"not found.*--images"):
        write_records(findings, tmp_path / "out", ["coco"])
