import json
import re
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from mmhandfish.annotations import load_annotations
from mmhandfish.cli import app
from mmhandfish.labelling import DATASET_CONVERTERS, SAMPointToBox, candidates
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.images import write_image

ROWS = ["a.png,crab,80,60", "a.png,star,230,150", "b.png,crab,80,60"]
PADDED = [[57, 38, 66, 44], [197, 117, 66, 66], [57, 38, 66, 44]]  # the drawn animals, and 5% a side


def draw(path, shift=0):
    image = np.full((240, 320, 3), 90, np.uint8)
    image[40:80, 60 + shift : 120 + shift], image[120:180, 200:260] = 200, 20
    write_image(path, image)


@pytest.fixture
def convert(tmp_path, model):
    for name in ("a.png", "b.png", "c.png"):
        draw(tmp_path / name)

    def convert(rows=ROWS, **settings):
        if isinstance(rows, dict):
            write_json(source := tmp_path / "in.json", rows)
        else:
            (source := tmp_path / "in.csv").write_text("\n".join(["image,label,x,y", *rows]))
        return SAMPointToBox(**settings).convert(load_annotations(source, tmp_path), tmp_path / "out.json")

    return convert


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


def test_finished_work_needs_no_model(convert, monkeypatch):
    first = convert()
    monkeypatch.setattr(candidates.Candidates, "backend", None)
    assert convert() == first


def test_an_interrupted_job_resumes(convert, model, tmp_path):
    model.limit = 30
    with pytest.raises(KeyboardInterrupt):
        convert()
    assert not (tmp_path / "out.json").exists()
    model.limit = np.inf
    resumed, both_runs = convert(), model.embedded
    fresh = SAMPointToBox().convert(load_annotations(tmp_path / "in.csv", tmp_path), tmp_path / "fresh.json")
    assert resumed == fresh
    assert model.embedded - both_runs >= both_runs - 1


def test_changed_points_images_and_models_are_redone(convert, model, tmp_path):
    convert()
    assert boxes(convert([*ROWS[:2], "b.png,crab,230,150"]))[2] == pytest.approx(PADDED[1], abs=4)
    draw(tmp_path / "a.png", shift=15)
    assert boxes(convert())[0] == pytest.approx([72, 38, 66, 44], abs=4)
    before = model.embedded
    convert(model="another")
    assert model.embedded > before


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


def test_a_point_with_no_outline_is_kept_as_poor(convert):
    lost = convert([*ROWS, "c.png,crab,2,238"])["annotations"][-1]
    x, y, width, height = lost["bbox"]
    assert lost["quality"] == 0
    assert (x, y + height) == (0, 240)
    assert width > 2 and height > 2


def test_bad_rows_are_reported_and_the_rest_go_on(convert, tmp_path):
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    coco = convert([*ROWS, "gone.png,crab,5,5"])
    assert len(coco["annotations"]) == 2
    assert [image["file_name"] for image in coco["images"]] == ["a.png"]
    reasons = {skipped["row"]: skipped["reason"] for skipped in coco["info"]["skipped"]}
    assert set(reasons) == {4, 5}
    assert "damaged" in reasons[4]
    with pytest.raises(InputError, match="no image could be read"):
        convert(ROWS[2:])


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (ROWS, 3),
        (["c.png,eel,80,60", *ROWS[::-1]], 4),  # other row numbers and ids
        ([*ROWS[:2], "b.png,crab,82,61"], 3),  # the point moved within the animal
        ([*ROWS[:2], "b.png,crab,230,150"], 4),  # its row now holds another animal
        (ROWS[1:2], 2),  # its row, image and class are gone
    ],
)
def test_reviewed_annotations_are_never_overwritten(convert, tmp_path, rows, count):
    coco = convert()
    coco["annotations"][2] |= {"bbox": [50, 30, 70, 70], "reviewed": True}
    write_json(tmp_path / "out.json", coco)
    coco = convert(rows, effort="fast")
    [kept] = [a for a in coco["annotations"] if a.get("reviewed")]
    assert kept["bbox"] == [50, 30, 70, 70]
    assert {i["id"]: i["file_name"] for i in coco["images"]}[kept["image_id"]] == "b.png"
    assert {c["id"]: c["name"] for c in coco["categories"]}[kept["category_id"]] == "crab"
    assert len({a["id"] for a in coco["annotations"]}) == len(coco["annotations"]) == count


def test_the_report_is_worst_first_and_keeps_text_as_text(convert, tmp_path):
    coco = convert([*ROWS, "c.png,<i>Thymichthys</i> & co,5,5"])
    page = (tmp_path / "out.report.html").read_text()
    shown = [float(quality) for quality in re.findall(r"<b>(.*?)</b>", page)]
    assert shown == pytest.approx(sorted(a["quality"] for a in coco["annotations"]), abs=0.006)
    assert "&lt;i&gt;Thymichthys&lt;/i&gt; &amp; co" in page


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1]", "not a conversion"), ('{"info": {"mmhandfish_format": 99}}', "newer"), ("{", "JSON")],
)
def test_an_output_that_cannot_be_checked_for_reviews_is_left_alone(convert, tmp_path, content, message):
    (tmp_path / "out.json").write_text(content)
    with pytest.raises(InputError, match=message):
        convert()
    assert (tmp_path / "out.json").read_text() == content


def test_the_input_is_never_replaced(convert, tmp_path):
    convert()
    with pytest.raises(InputError, match="replace the input"):
        SAMPointToBox().convert(load_annotations(tmp_path / "out.json", tmp_path), tmp_path / "out.json")


def test_a_model_of_fixed_size_embeds_each_image_once(convert, model):
    model.resizable = False
    assert boxes(convert()) == pytest.approx(np.array(PADDED), abs=8)
    assert model.embedded == 2


def test_command(convert, tmp_path):
    convert()
    arguments = [tmp_path / "in.csv", "--images", tmp_path, "--out", tmp_path / "stars.json", "--label", "star"]
    assert CliRunner().invoke(app, ["convert", *map(str, arguments)]).exit_code == 0
    assert boxes(json.loads((tmp_path / "stars.json").read_text())) == pytest.approx(np.array(PADDED[1:2]), abs=4)


def test_registered_and_light():
    assert DATASET_CONVERTERS.build({"type": "SAMPointToBox", "effort": "fast"}).effort == "fast"
    with pytest.raises(InputError, match="auto, fast, thorough"):
        SAMPointToBox(effort="high")
    code = "import sys, mmhandfish.labelling.quality; assert not {'torch', 'mmdet'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
