"""Converting again after a review."""

import pytest

from mmhandfish.utils.files import read_json, write_json

ROWS = ["a.png,crab,80,60", "a.png,star,230,150", "b.png,crab,80,60"]
DRAWN = [50, 30, 70, 70]
CORRECTED = {"bbox": DRAWN, "reviewed": True}
DELETED = {"bbox": [80, 60, -1, -1], "reviewed": True, "rejected": True, "review": {"shape": {"bbox": DRAWN}}}


@pytest.fixture
def review(convert, tmp_path):
    """Convert ROWS, and change the annotation of the last row as a review would."""

    def review(fields, label=None, old_format=False):
        coco = convert()
        coco["annotations"][2] |= fields
        if label:
            coco["categories"].append({"id": 7, "name": label})
            coco["annotations"][2]["category_id"] = 7
        for record in coco["annotations"] if old_format else []:
            del record["source"], record["alternatives"]
        write_json(tmp_path / "out.json", coco)
        return coco

    return review


def reviewed(coco):
    names, labels = {i["id"]: i["file_name"] for i in coco["images"]}, {c["id"]: c["name"] for c in coco["categories"]}
    assert len({record["id"] for record in coco["annotations"]}) == len(coco["annotations"])
    return [(names[a["image_id"]], labels[a["category_id"]], a["bbox"]) for a in coco["annotations"] if "reviewed" in a]


@pytest.mark.parametrize("old_format", [False, True])
@pytest.mark.parametrize("fields", [CORRECTED, DELETED])
@pytest.mark.parametrize(
    ("rows", "label"),
    [
        (["c.png,eel,80,60", *ROWS[::-1]], "crab"),  # other row numbers and ids
        ([*ROWS[:2], "b.png,crab,82,61"], "crab"),  # the point moved within the animal
        ([*ROWS[:2], "b.png,prawn,80,60"], "prawn"),  # relabelled
        ([*ROWS[:2], "b.png,prawn,80,60", ROWS[2]], "crab"),  # a second label on the point
        ([*ROWS[:2], "b.png,crab,230,150"], None),  # its row now holds another animal
        (ROWS[1:2], None),  # its row, image and class are gone
    ],
)
def test_the_table_names_the_rows_and_the_review_shapes_them(convert, review, rows, label, fields, old_format):
    review(fields, old_format=old_format)
    coco = convert(rows)
    assert len(coco["annotations"]) == len(rows)
    assert reviewed(coco) == ([("b.png", label, fields["bbox"])] if label else [])


def test_a_row_that_comes_back_has_its_review(convert, review, capsys):
    review(CORRECTED)
    convert(ROWS[:2])
    assert "1 reviewed annotations have lost their row" in capsys.readouterr().err
    convert(ROWS[:1])
    assert reviewed(convert()) == [("b.png", "crab", DRAWN)]


def test_a_reviewers_label_holds_until_the_table_changes_it(convert, review):
    review(CORRECTED, "hermit")
    assert reviewed(convert(ROWS[::-1])) == [("b.png", "hermit", DRAWN)]
    assert reviewed(convert(ROWS[1:])) == [("b.png", "hermit", DRAWN)]
    assert reviewed(convert(["b.png,prawn,80,60"])) == [("b.png", "prawn", DRAWN)]


def test_an_added_animal_stays_and_its_frame_does_not_become_background(convert, review):
    review(CORRECTED | {"added": True}, "eel")
    coco = convert(ROWS[:2])
    assert reviewed(coco) == [("b.png", "eel", DRAWN)]
    assert [image.get("finished", True) for image in coco["images"]] == [True, False]


def test_an_added_animal_belongs_to_its_picture_and_not_to_the_name(convert, review, draw):
    review(CORRECTED | {"added": True})
    draw("b.png", shift=10)
    assert reviewed(convert()) == []
    draw("b.png")
    assert reviewed(convert()) == [("b.png", "crab", DRAWN)]


def test_a_frame_stays_as_the_review_left_it(convert, tmp_path):
    coco = convert()
    coco["images"][1]["finished"] = False
    write_json(tmp_path / "out.json", coco)
    for rows in (ROWS[1:], ROWS):
        assert [image.get("finished", True) for image in convert(rows)["images"]] == [True, False]


def test_a_decision_made_during_the_conversion_is_kept(convert, model, monkeypatch, tmp_path):
    coco, embed = convert(), model.embed
    coco["annotations"][2] |= CORRECTED

    def embed_and_decide(*arguments):
        write_json(tmp_path / "out.json", coco)
        return embed(*arguments)

    monkeypatch.setattr(model, "embed", embed_and_decide)
    convert([*ROWS, "c.png,crab,80,60"])
    assert reviewed(read_json(tmp_path / "out.json")) == [("b.png", "crab", DRAWN)]


def test_a_later_review_of_the_source_wins(convert):
    def source(box):
        record = {"id": 1, "image_id": 1, "category_id": 1, "bbox": box, "point": [80, 60], "reviewed": True}
        images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "crab"}]
        return {"images": images, "annotations": [record | {"box_from_point": True}], "categories": categories}

    convert(source(DRAWN))
    [record] = convert(source([55, 35, 70, 50]))["annotations"]
    assert (record["bbox"], "box_from_point" in record) == ([55, 35, 70, 50], False)
