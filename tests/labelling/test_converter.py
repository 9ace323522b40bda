import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from generated_video import write_video
from typer.testing import CliRunner

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.cli import app
from mmhandfish.labelling import DATASET_CONVERTERS, SAMPointToBox
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.images import read_image, write_image

ROWS = ["a.png,crab,80,60", "a.png,star,230,150", "b.png,crab,80,60"]
PADDED = [[57, 38, 66, 44], [197, 117, 66, 66], [57, 38, 66, 44]]  # the drawn animals, and 5% a side


def boxes(coco):
    return np.array([a["bbox"] for a in coco["annotations"]])


@pytest.mark.parametrize("effort", ["auto", "fast", "thorough"])
def test_points_become_padded_boxes_and_outlines(convert, tmp_path, effort):
    coco = convert(effort=effort)
    assert coco == read_json(tmp_path / "out.json")
    assert boxes(coco) == pytest.approx(np.array(PADDED), abs=4)
    assert [a["area"] for a in coco["annotations"]] == pytest.approx([2400, 3600, 2400], rel=0.1)
    assert [a["point"] for a in coco["annotations"]] == [[80, 60], [230, 150], [80, 60]]
    assert all(POOR_QUALITY < a["quality"] < 1 for a in coco["annotations"])
    assert [a["alternatives"] for a in coco["annotations"]] == [[[*a["bbox"], 1]] for a in coco["annotations"]]


def test_outlining_without_files(model, draw, tmp_path):
    draw("a.png")
    points = Annotations.from_rows(
        [{"image": "a.png", "label": "crab", "x": 80, "y": 60}],
        [{"image": "a.png", "width": 320, "height": 240}],
        images=tmp_path / "images",
    )
    assert boxes(SAMPointToBox().outline(points)) == pytest.approx(np.array(PADDED[:1]), abs=4)
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_finished_work_needs_no_model(convert, tmp_path, monkeypatch):
    first = convert()
    monkeypatch.setattr("mmhandfish.labelling.backends.load_backend", None)
    assert convert() == first


def test_moved_images_are_not_outlined_again(convert, model, tmp_path):
    convert()
    model.limit = 0
    moved = shutil.copytree(tmp_path / "images", tmp_path / "drive", copy_function=shutil.copy)
    coco = SAMPointToBox("any").convert(load_annotations(tmp_path / "in.csv", moved), tmp_path / "out.json")
    assert coco["info"]["images"] == str(moved)
    assert boxes(coco) == pytest.approx(np.array(PADDED), abs=4)


def test_an_interrupted_job_resumes(convert, model, tmp_path):
    model.limit = 4
    with pytest.raises(KeyboardInterrupt):
        convert()
    assert not (tmp_path / "out.json").exists()
    model.limit = np.inf
    assert boxes(convert()) == pytest.approx(np.array(PADDED), abs=4)
    assert model.embeddings == 8  # three zooms of three points, of which two share their whole image


def test_a_common_class_gets_two_views_a_point_after_its_scouts(convert, model, draw):
    for number in range(30):
        draw(f"{number}.png", shift=number)
    coco = convert([f"{number}.png,crab,{90 + number},60" for number in range(30)], effort="fast")
    assert boxes(coco) == pytest.approx(np.array([[57 + number, 38, 66, 44] for number in range(30)]), abs=4)
    assert model.embeddings == 16 * 3 + 14 * 2


def test_a_full_gpu_halves_the_batch(convert, model, monkeypatch):
    embed = model.embed

    def embed_one(pictures, size):
        if len(pictures) > 1:
            raise torch.OutOfMemoryError
        return embed(pictures, size)

    monkeypatch.setattr(model, "embed", embed_one)
    assert boxes(convert()) == pytest.approx(np.array(PADDED), abs=4)


def test_the_expected_time_follows_the_work_left(convert, tmp_path, monkeypatch):
    monkeypatch.setattr("mmhandfish.labelling.backends.seconds_per_view", lambda device: 0.5)
    convert(ROWS[:2])
    (tmp_path / "all.csv").write_text("\n".join(["image,label,x,y", *ROWS]))
    annotations = load_annotations(tmp_path / "all.csv", tmp_path / "images")
    assert SAMPointToBox("any").expected_seconds(annotations) == 3 * 3 * 0.5
    assert SAMPointToBox("any").expected_seconds(annotations, tmp_path / "out.json") == 3 * 0.5


def test_frames_of_a_video(convert, tmp_path, draw):
    draw("later.png", shift=40)
    pictures = [read_image(tmp_path / "images" / name) for name in ["a.png"] * 10 + ["later.png"] * 10]
    write_video(tmp_path / "images" / "dive.mp4", pictures, rate=10)
    coco = convert(["dive.mp4#t=0.200,crab,110,60", "dive.mp4#t=1.500,crab,110,60"])
    assert boxes(coco) == pytest.approx(np.array([[57, 38, 66, 44], [97, 38, 66, 44]]), abs=5)
    assert (tmp_path / "out.report.html").read_text().count("<figure>") == 2


def test_changed_points_images_and_models_are_redone(convert, model, draw):
    convert()
    assert boxes(convert([*ROWS[:2], "b.png,crab,230,150"]))[2] == pytest.approx(PADDED[1], abs=4)
    draw("a.png", shift=15)
    assert boxes(convert())[0] == pytest.approx([72, 38, 66, 44], abs=4)
    before = model.embeddings
    convert(model="another")
    assert model.embeddings > before


def test_users_outlines_boxes_and_empty_frames_are_kept(convert):
    triangle = [[60, 40, 120, 40, 60, 80]]
    annotations = [
        {"bbox": [60, 40, 60, 40], "segmentation": triangle},
        {"bbox": [190, 110, 80, 80]},
        {"bbox": [60, 40, 60, 40], "segmentation": triangle, "quality": 0.1},
    ]
    coco = convert(
        {
            "images": [
                {"id": n, "file_name": f"{name}.png", "width": 320, "height": 240} for n, name in enumerate("ab")
            ],
            "annotations": [a | {"id": n, "image_id": 0, "category_id": 1} for n, a in enumerate(annotations)],
            "categories": [{"id": 1, "name": "crab"}],
        }
    )
    outlined, boxed, converted_before = coco["annotations"]
    assert (outlined["segmentation"], outlined["quality"], converted_before["quality"]) == (triangle, 1, 0.1)
    assert boxed["bbox"] == [190, 110, 80, 80]
    assert boxed["area"] == pytest.approx(3600, rel=0.1)
    assert [image["file_name"] for image in coco["images"]] == ["a.png", "b.png"]


def test_a_point_with_no_outline_is_kept_as_poor(convert, tmp_path):
    write_image(tmp_path / "images/c.png", np.full((240, 320, 3), 90, np.uint8))
    lost = convert([*ROWS, "c.png,crab,2,238"])["annotations"][-1]
    x, y, width, height = lost["bbox"]
    assert lost["quality"] == 0
    assert (x, y + height) == (0, 240)
    assert width > 2 and height > 2


def test_bad_rows_are_reported_and_the_rest_go_on(convert, tmp_path):
    (tmp_path / "images/b.png").write_bytes((tmp_path / "images/a.png").read_bytes()[:200])
    coco = convert([*ROWS, "gone.png,crab,5,5"])
    assert len(coco["annotations"]) == 2
    assert [image["file_name"] for image in coco["images"]] == ["a.png"]
    reasons = {skipped["row"]: skipped["reason"] for skipped in coco["info"]["skipped"]}
    assert set(reasons) == {4, 5}
    assert re.match("b.png: .*damaged", reasons[4])
    with pytest.raises(InputError, match="no image could be read"):
        convert(ROWS[2:])


def test_the_report_is_worst_first_and_keeps_text_as_text(convert, tmp_path):
    coco = convert([*ROWS, "c.png,<i>Thymichthys</i> & co,5,5"])
    page = (tmp_path / "out.report.html").read_text()
    shown = [float(quality) for quality in re.findall(r"<b>(.*?)</b>", page)]
    assert shown == pytest.approx(sorted(a["quality"] for a in coco["annotations"]), abs=0.006)
    assert "&lt;i&gt;Thymichthys&lt;/i&gt; &amp; co" in page


HAND_DRAWN = {"info": {}, "images": [], "annotations": [{"id": 1, "bbox": [1, 2, 3, 4]}], "categories": []}


@pytest.mark.parametrize(
    ("name", "content"),
    [("out.json", json.dumps(HAND_DRAWN)), ("out.json", "[1]"), ("out.json", "{"), ("out.report.html", "<p>Mine")],
)
def test_only_overwrite_replaces_another_file(convert, model, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="--overwrite"):
        convert()
    assert ((tmp_path / name).read_text(), model.embeddings) == (content, 0)
    assert boxes(convert(overwrite=True)) == pytest.approx(np.array(PADDED), abs=4)


@pytest.mark.parametrize("drawn", [False, True])
def test_boxes_edited_outside_a_review_are_not_lost(convert, tmp_path, drawn):
    coco = convert()
    if drawn:
        coco["annotations"].append({"id": 9, "image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]})
    else:
        coco["annotations"][0]["bbox"] = [1, 2, 3, 4]
    write_json(tmp_path / "out.json", coco)
    with pytest.raises(InputError, match="--overwrite"):
        convert()
    assert boxes(convert(overwrite=True)) == pytest.approx(np.array(PADDED), abs=4)


def test_a_newer_conversion_is_left_alone(convert, tmp_path):
    write_json(tmp_path / "out.json", {"info": {"mmhandfish_format": 99}})
    with pytest.raises(InputError, match="newer"):
        convert()


def test_a_second_conversion_into_the_file_is_refused(convert, model, monkeypatch):
    monkeypatch.setattr(model, "embed", lambda *_: convert())
    with pytest.raises(InputError, match="another mmhandfish job"):
        convert()


def test_an_anonymous_conversion_names_no_folder(convert, tmp_path):
    (tmp_path / "images/b.png").write_bytes((tmp_path / "images/a.png").read_bytes()[:200])
    (tmp_path / "weights").mkdir()
    assert len(convert(model=tmp_path / "weights", anonymous=True)["annotations"]) == 2
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in written if tmp_path.name.encode() in path.read_bytes()]


def test_the_input_is_never_replaced(convert, tmp_path):
    convert()
    with pytest.raises(InputError, match="replace the input"):
        SAMPointToBox().convert(load_annotations(tmp_path / "out.json", tmp_path / "images"), tmp_path / "out.json")


def test_a_model_of_fixed_size_embeds_each_image_once(convert, model):
    model.resizable = False
    assert boxes(convert()) == pytest.approx(np.array(PADDED), abs=8)
    assert model.embeddings == 2


def test_command(convert, tmp_path):
    convert()
    arguments = [
        tmp_path / "in.csv",
        "--images",
        tmp_path / "images",
        "--out",
        tmp_path / "stars.json",
        "--label",
        "star",
    ]
    assert CliRunner().invoke(app, ["convert", *map(str, arguments)]).exit_code == 0
    assert boxes(json.loads((tmp_path / "stars.json").read_text())) == pytest.approx(np.array(PADDED[1:2]), abs=4)


def test_registered_and_light():
    assert DATASET_CONVERTERS.build({"type": "SAMPointToBox", "effort": "fast"}).effort == "fast"
    with pytest.raises(InputError, match="auto, fast, thorough"):
        SAMPointToBox(effort="high")
    code = "import sys, mmhandfish.labelling.quality; assert not {'torch', 'mmdet'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
