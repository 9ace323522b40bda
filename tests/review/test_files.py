import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.review import files
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.files import FileReview
from mmhandfish.review.jobs import Session, page_app
from mmhandfish.review.opening import open_folder, open_review
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json

TRIANGLE = [10, 20, 70, 20, 10, 80]


def trained_on(path):
    rows = load_annotations(path, path.parent / "images").rows
    return {row.image: (row.x1, row.y1, row.x2, row.y2) for row in rows.itertuples()}


def test_decisions_reach_training_and_undo_takes_them_back(conversion):
    before, review = read_json(conversion), ConversionReview(conversion)
    worst, middle, best = review.items()
    assert [item.image for item in (worst, middle, best)] == ["2.png", "3.png", "1.png"]
    review.decide(worst, "rejected")
    review.correct(middle, (10, 20, 70, 80), TRIANGLE)
    review.decide(best, "accepted")

    assert trained_on(conversion) == {"1.png": (40, 50, 80, 90), "3.png": (10, 20, 70, 80)}
    accepted, _, corrected = read_json(conversion)["annotations"]
    assert (corrected["segmentation"], corrected["area"]) == ([TRIANGLE], 1800)
    assert accepted["quality"] == corrected["quality"] == 1  # so they are used for copy-paste
    assert [item.verdict for item in ConversionReview(conversion).items()] == ["rejected", "corrected", "accepted"]

    assert [review.undo().image for _ in range(3)] == ["1.png", "3.png", "2.png"]
    assert review.undo() is None and read_json(conversion) == before


def test_a_frame_whose_only_outline_was_rejected_is_not_empty_seafloor(conversion):
    review = ConversionReview(conversion)
    review.decide(review.items()[0], "rejected")
    assert list(load_annotations(conversion).frames.index) == ["1.png", "3.png"]


def test_a_rejected_outline_can_be_accepted_after_all(conversion):
    review = ConversionReview(conversion)
    for verdict in ("rejected", "rejected", "accepted"):
        review.decide(review.items()[0], verdict)
    assert trained_on(conversion)["2.png"] == (40, 50, 80, 90)
    assert "rejected" not in read_json(conversion)["annotations"][1]


def test_converting_again_keeps_corrections_and_rejections(conversion, sam, tmp_path):
    def convert(*names, label="handfish"):
        (tmp_path / "points.csv").write_text("image,label,x,y\n" + "".join(f"{n},{label},55,65\n" for n in names))
        SAMPointToBox(effort="fast").convert(load_annotations(tmp_path / "points.csv", tmp_path / "images"), conversion)

    conversion.unlink()
    convert("2.png", "3.png")
    review = ConversionReview(conversion)
    items = {item.image: item for item in review.items()}
    review.decide(items["2.png"], "rejected")
    review.correct(items["3.png"], (10, 20, 70, 80), TRIANGLE)
    convert("1.png", "2.png", "3.png")  # a new first row changes every id

    boxes = trained_on(conversion)
    assert boxes.keys() == {"1.png", "3.png"} and boxes["3.png"] == (10, 20, 70, 80)
    assert {i.image: i.verdict for i in review.items()} == {"1.png": None, "2.png": "rejected", "3.png": "corrected"}
    review.undo()
    assert trained_on(conversion)["3.png"] != (10, 20, 70, 80)

    review.correct(items["3.png"], (10, 20, 70, 80), TRIANGLE)
    convert("3.png", label="ray")  # the table lost two rows, and relabelled one
    assert [(i.image, i.label, i.place) for i in review.items()] == [("3.png", "ray", (10, 20, 70, 80))]
    assert load_annotations(conversion).rows["label"].tolist() == ["ray"]


def test_a_decision_that_never_reached_the_file_arrives_at_the_next_start(conversion, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    review = ConversionReview(conversion)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(files, "write_json", full_disk)
        review.decide(review.items()[0], "rejected")
    assert "2.png" in trained_on(conversion)
    ConversionReview(conversion)
    assert "2.png" not in trained_on(conversion)


def test_a_correction_made_in_a_copy_is_not_overwritten(conversion, tmp_path):
    review = ConversionReview(conversion)
    review.decide(review.items()[0], "rejected")
    write_json(tmp_path / "copy.json", read_json(conversion))
    colleague = ConversionReview(tmp_path / "copy.json")
    colleague.correct(colleague.items()[0], (10, 20, 70, 80))
    (tmp_path / "copy.json").replace(conversion)
    assert review.items()[0].verdict == "corrected" and trained_on(conversion)["2.png"] == (10, 20, 70, 80)


def test_an_undone_decision_does_not_bring_back_an_older_conversion(conversion):
    review = ConversionReview(conversion)
    review.decide(review.items()[0], "accepted")
    review.undo()
    coco = read_json(conversion)
    coco["annotations"][1]["bbox"] = [30, 40, 60, 60]
    write_json(conversion, coco)
    assert review.items()[0].place == (30, 40, 90, 100)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco.clear(), "not a COCO file"),
        (lambda coco: coco["annotations"][0].pop("bbox"), "'bbox' is missing"),
        (lambda coco: coco["annotations"][0].update(quality="good"), "not a COCO file"),
        (lambda coco: coco["info"].update(mmhandfish_format=99), "newer"),
        (lambda coco: coco["images"][0].update(file_name="elsewhere.png"), "--images"),
    ],
)
def test_unusable_files_are_named(conversion, change, message):
    coco = read_json(conversion)
    change(coco)
    write_json(conversion, coco)
    with pytest.raises(InputError, match=message) as error:
        page_app(Session(open_review(conversion)))
    assert "out.json" in str(error.value)


def annotated(path):
    """The file as `fit` reads it: each animal, and each frame with whether it is finished."""
    read = load_annotations(path, path.parent / "images")
    assert not read.sampled
    return read.rows[["image", "label", "x", "y"]].to_numpy().tolist(), read.frames["finished"].to_dict()


def test_a_conversion_gains_an_animal_and_loses_a_wrong_label(conversion):
    before, review = read_json(conversion), FileReview(conversion, reviewer="Ana")
    worst, middle, _ = review.annotations()
    review.add("1.png", review.add_class("ray"), (150, 100, 190, 140))
    review.delete(worst)
    review.relabel(middle, "ray")
    expected = [["1.png", "handfish", 55, 65], ["3.png", "ray", 55, 65], ["1.png", "ray", 170, 120]]
    assert annotated(conversion)[0] == expected
    assert {record["review"]["by"] for record in read_json(conversion)["annotations"][1:]} == {"Ana"}
    review = FileReview(conversion)
    for _ in range(4):
        review.undo()
    assert read_json(conversion) == before


def test_the_models_outline_is_kept_in_the_file_itself(conversion):
    review = FileReview(conversion)
    review.reshape(review.annotations()[0], (10, 20, 70, 80), [TRIANGLE])
    review.decisions.path.unlink()
    review = FileReview(conversion)
    review.restore(review.annotations()[0])
    assert read_json(conversion)["annotations"][1]["segmentation"] == [[40, 50, 80, 50, 80, 90, 40, 90]]


def test_the_log_brings_back_no_row_or_label_that_the_table_lost(conversion):
    fresh, review = read_json(conversion), FileReview(conversion)
    for mark in review.annotations():
        review.reshape(mark, (10, 20, 70, 80))
    fresh["categories"].append({"id": 2, "name": "ray"})
    fresh["annotations"] = [fresh["annotations"][0], fresh["annotations"][1] | {"category_id": 2}]
    write_json(conversion, fresh)
    assert [(mark.image, mark.label) for mark in review.decided()] == [("1.png", "handfish"), ("2.png", "ray")]
    assert trained_on(conversion) == dict.fromkeys(["1.png", "2.png"], (10, 20, 70, 80))


def test_only_finished_frames_of_a_bare_folder_are_background(conversion, tmp_path):
    out = tmp_path / "clicks.json"
    review = open_folder(str(tmp_path / "images"), str(out))
    review.add_class("hadnfish")
    mark = review.add("1.png", "hadnfish", (55, 65))
    review.add("2.png", "hadnfish", (60, 70))
    review.finish("2.png")
    review.finish("3.png")
    review.rename_class("hadnfish", "handfish")
    review.complete(mark, (40, 50, 80, 90), [[40, 50, 80, 50, 80, 90]])
    animals = [["1.png", "handfish", 55, 65], ["2.png", "handfish", 60, 70]]
    assert annotated(out) == (animals, {"1.png": False, "2.png": True, "3.png": True})
    assert trained_on(out)["1.png"] == (40, 50, 80, 90) and review.classes == ["handfish"]

    review = open_folder(tmp_path / "images", out)
    review.decide(review.in_frame("2.png"), "unsure")
    assert annotated(out) == (animals[:1], {"1.png": False, "3.png": True})
    while review.step("python").changed:
        pass
    assert [read_json(out)[name] for name in ("images", "annotations", "categories")] == [[], [], []]


def test_any_annotation_file_can_be_gone_on_with_and_none_is_lost(conversion, tmp_path):
    images, table, out = tmp_path / "images", tmp_path / "points.csv", tmp_path / "clicks.json"
    table.write_text("image,label,x,y\n1.png,ray,55,65\n")
    open_folder(images, out, source=table).add("3.png", "ray", (5, 6))
    review = open_folder(images, out, source=table)
    assert review.names == ["1.png", "2.png", "3.png"] and [mark.place for mark in review.unchecked()] == [(55, 65)]
    assert annotated(out) == ([["1.png", "ray", 55, 65], ["3.png", "ray", 5, 6]], {"1.png": True, "3.png": False})

    (tmp_path / "notes.json").write_text("[1, 2]")
    for path, source in ((out, conversion), (tmp_path / "notes.json", None), (table, None)):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            open_folder(images, path, source=source)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="not a readable image"):
        open_folder(table, out)
    assert len(open_folder(images, out, overwrite=True).decided()) == 1
    assert not open_folder(images, out, source=conversion, overwrite=True).decided()
    assert (tmp_path / "clicks.review.1.sqlite").exists()


def test_an_animal_that_is_marked_again_is_in_the_file_once(conversion):
    review = FileReview(conversion)
    for box in ((42, 50, 84, 90), (150, 100, 190, 140), (152, 100, 190, 142)):
        review.add("1.png", "handfish", box)

    def boxes():
        return [record["bbox"] for record in read_json(conversion)["annotations"] if record["image_id"] == 1]

    assert boxes() == [[42, 50, 42, 40], [152, 100, 38, 42]]
    FileReview(conversion).undo()
    assert boxes() == [[42, 50, 42, 40], [150, 100, 40, 40]]
