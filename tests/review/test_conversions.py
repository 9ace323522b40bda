import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.review import conversions
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.jobs import open_review, review_app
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
    def convert(*names):
        (tmp_path / "points.csv").write_text("image,label,x,y\n" + "".join(f"{n},handfish,55,65\n" for n in names))
        SAMPointToBox(effort="fast").convert(load_annotations(tmp_path / "points.csv", tmp_path / "images"), conversion)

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


def test_a_decision_that_never_reached_the_file_arrives_at_the_next_start(conversion, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    review = ConversionReview(conversion)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(conversions, "write_json", full_disk)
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
    assert review.items()[0].shape["bbox"] == [30, 40, 60, 60]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco.clear(), "'images' is missing"),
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
        review_app(open_review(conversion))
    assert "out.json" in str(error.value)
