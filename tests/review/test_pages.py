"""The page, in a real browser."""

import sys
import threading

import numpy as np
import pytest
from generated_results import frame, rows_of, write_scan

from mmhandfish.annotations import load_annotations
from mmhandfish.labelling import backends
from mmhandfish.review import background, pictures
from mmhandfish.review.files import FileReview
from mmhandfish.review.opening import open_folder
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json

MARKUP = "<img src=x onerror=document.title=1>&amp;\"'"
PAGE = 18  # crops in the tests' window
BODY, ANIMAL = pytest.approx([38, 48, 82, 92], abs=2), pytest.approx([36, 48, 124, 92], abs=2)


def stored(scan):
    return [mark.verdict for mark in ScanReview(scan).ranked(0, 100)]


def box_in(path, image):
    rows = load_annotations(path).rows.set_index("image")
    return rows.loc[image, ["x1", "y1", "x2", "y2"]].tolist() if image in rows.index else None


@pytest.fixture
def many():
    """Fifty boxes by falling score, one a frame."""
    return {f"{n:02}.jpg": [(round(0.8 - n / 100, 2), 0, (20, 20, 60, 60))] for n in range(50)}


def test_the_keyboard_reviews_a_scan(make_scan, many, serve, open_tab, tmp_path):
    scan = make_scan(many)
    (tmp_path / "images" / "20.jpg").write_bytes(b"")
    tab = open_tab(serve(scan))
    assert len(tab.verdicts()) == PAGE

    tab.press("y", "n", "u", "ArrowRight", "y")
    first = ["yes", "no", "unsure", None, "yes"]
    assert stored(scan) == first + [None] * 45
    tab.press("r")
    assert stored(scan) == ["yes", "no", "unsure", "no", "yes"] + ["no"] * 13 + [None] * 32
    assert "not the picture that was scanned" in tab.page.get_attribute(".crop[data-state=failed]", "title")
    tab.press("r")
    assert stored(scan)[18:37] == ["no", "no", None] + ["no"] * 15 + [None]  # nobody could see the damaged frame
    assert "15 to review" in tab.text("#left") and "saved" in tab.text("#saved")

    tab.reload()
    assert tab.text("#range") == "Page 3" and len(tab.verdicts()) == 14
    tab.press("z", "z")
    assert stored(scan) == first + [None] * 45
    assert tab.verdicts()[:5] == ["yes", "no", "unsure", "", "yes"]
    tab.press("Shift+Z")
    assert stored(scan).count("no") == 15
    tab.press("3", "y")  # settle the unsure one
    assert tab.verdicts() == ["yes"] and stored(scan)[2] == "yes"
    assert not tab.page.query_selector("#toast.error")


def test_nothing_unseen_gets_a_verdict(make_scan, many, serve, open_tab):
    scan = make_scan(many)
    tab = open_tab(serve(scan))
    tab.page.locator(".tile").last.click()
    tab.press("y", "n")  # on the last crop, and then on none
    tab.page.keyboard.type("rry")  # faster than anyone can look
    tab.rest()
    assert stored(scan) == ["no"] * (PAGE - 1) + ["yes"] + [None] * 32

    tab.page.dblclick("aside .big.yes", delay=60)
    tab.rest()
    assert stored(scan)[PAGE:].count("yes") == 1
    tab.page.dblclick("[data-action=rest][data-key=R]", delay=200)
    tab.rest()
    assert stored(scan).count(None) == 14


def test_verdicts_reorder_only_the_pages_to_come(make_scan, many, serve, open_tab):
    looks = np.tile(np.eye(2), (25, 1)) + np.random.default_rng(0).normal(0, 0.05, (50, 2))
    scan = make_scan(many, looks=looks)
    tab = open_tab(serve(scan))
    first = tab.scores()
    tab.press(*["ArrowRight", "y"] * 9)
    tab.reload()
    assert tab.scores() == first
    tab.press("r")
    second = tab.scores()
    assert second == [mark.score for mark in ScanReview(scan).upcoming(PAGE)]
    assert all(round(score * 100) % 2 for score in second[:10])
    tab.press("z")
    assert tab.scores() == first
    tab.press("r", "PageUp", "l")  # more like the first, which was rejected
    assert not any(round(score * 100) % 2 for score in tab.scores()[:16])


def test_a_detection_is_edited_and_an_animal_is_never_there_twice(scan, serve, open_tab, monkeypatch):
    def offline(*_, **__):
        raise InputError("cannot load the model")

    monkeypatch.setattr(backends, "load_backend", offline)
    tab, review = open_tab(serve(scan)), ScanReview(scan)
    tab.press("Space")
    tab.drag(50, 60, 70, 80)  # its corner
    tab.drag(30, 40, 40, 50)  # all of it
    tab.page.select_option("#label", "")
    tab.page.fill("#naming input", "sea pen")
    tab.press("Enter")
    [mark] = review.animals()
    assert (mark.label, mark.score, mark.place) == ("sea pen", 0.9, pytest.approx((20, 30, 80, 90), abs=0.5))
    tab.press("m", "d")
    tab.drag(20, 30, 42, 52)  # the same animal again, tighter
    assert [mark.place for mark in review.animals()] == [pytest.approx((20, 30, 42, 52), abs=0.5)]
    tab.press("Delete")
    assert [mark.place for mark in review.animals()] == [(10, 20, 50, 60)]

    tab.press("a", "ArrowRight", "n")  # in a neighbour nothing is chosen, so nothing is rejected
    tab.page.select_option("#adding", "urchin")
    tab.page.mouse.dblclick(*tab.on_screen(170, 120))
    tab.rest()
    assert "cannot load the model" in tab.text("#toast")
    tab.click(45, 50)  # on a detection, which it chooses
    tab.press("u")
    point, _, detection = review.decided()
    assert (point.image, point.label, point.place) == ("b/2.jpg", "urchin", pytest.approx((170, 120), abs=0.5))
    assert (detection.score, detection.verdict) == (0.8, "unsure")


def test_two_tabs_never_overrule_each_other_unseen(scan, serve, open_tab):
    url = serve(scan)
    one = open_tab(url)
    one.press("u")
    other = open_tab(url)
    other.page.evaluate("copied => Object.assign(sessionStorage, copied)", one.page.evaluate("({...sessionStorage})"))
    other.reload()  # as a duplicated tab
    other.page.route("**/api/status*", lambda _: None)  # so that it has not yet heard of the next verdict
    one.press("y")
    other.press("n")
    assert stored(scan)[1] == "yes" and other.verdicts()[1] == "yes" and "another tab" in other.text("#toast")
    other.press("n")
    one.press("z")
    assert stored(scan)[:2] == ["unsure", "no"] and "another tab" in one.text("#toast")
    other.press("z", "z")
    assert stored(scan)[:2] == ["unsure", "yes"]
    one.page.wait_for_selector(".tile[data-verdict=yes]")


def test_a_tab_carries_on_after_a_kill(scan, command, open_tab):
    process, url = command("review", scan, "--port", 0)
    tab = open_tab(url)
    tab.press("y")
    process.kill()
    process.wait()
    tab.press("n")
    assert tab.page.is_visible("#offline") and "not saved" in tab.text("#saved") and tab.verdicts()[1] == ""

    command("review", scan, "--port", url.split(":")[2].partition("/")[0])
    tab.page.wait_for_selector("#offline", state="hidden")
    tab.press("n")
    assert stored(scan)[:3] == ["yes", "no", None]


def test_no_picture_work_holds_up_a_verdict(make_scan, many, serve, open_tab, monkeypatch):
    go_on, scan = threading.Event(), make_scan(many)
    monkeypatch.setattr(pictures, "enhance", lambda picture, _: go_on.wait(60) and picture)
    tab = open_tab(serve(scan))
    tab.press("e", "]", "y", "n")
    go_on.set()
    assert stored(scan)[:3] == ["yes", "no", None]
    image = tab.page.wait_for_selector(".tile img[src*='enhance=fusion']")
    assert image.evaluate("image => getComputedStyle(image).filter") == "brightness(1.1) contrast(1)"


def test_a_review_ends_in_a_count_exports_and_a_push(scan, serve, open_tab, squidle):
    squidle.add_media("1", "a")
    squidle.add_media("3", "c")
    tab = open_tab(serve(scan, squidle_host=squidle.url))
    tab.press("y", "n", "y", "5", "j", "ArrowRight", "j")
    assert tab.text("#range") == "1 sighting"
    tab.press("7")
    assert "1 animal found, which is a minimum" in tab.text("#headline")
    tab.press("Enter", *"fffff")
    assert "every frame was searched" in tab.text("#headline")
    assert tab.page.locator("#totals tr").nth(1).locator("td").all_inner_texts()[2:6] == ["5", "5", "1", "0"]
    tab.page.wait_for_function("() => document.querySelector('#plot').naturalWidth > 0")

    tab.press("x")
    assert [row["sighting"] for row in rows_of(scan / "confirmed.csv")] == ["1", "1"]
    with tab.page.expect_download() as download:
        tab.button("confirmed.csv")
    assert download.value.path().read_text().splitlines()[1].startswith("1,handfish,a/1.jpg,30.0,40.0")
    tab.page.fill("[name=set]", "1")
    tab.page.click("[name=check]")
    tab.page.wait_for_selector("text=Ready to send: 1 animal")
    assert not squidle.tables["annotation"]
    tab.page.click("[name=send]")
    tab.page.wait_for_selector("text=Sent: 1 animal")
    (sent,) = squidle.tables["annotation"]
    assert (sent["sent"]["pixels"]["col"], sent["sent"]["pixels"]["row"], sent["label"]["id"]) == (30, 40, 13450)


def test_a_track_is_played_and_judged_once(filmed, serve, open_tab):
    tab = open_tab(serve(filmed))
    tab.press("p", "Space")
    tab.page.fill("#player input", "6")
    seconds = float(tab.text("#player output").split()[0])
    assert float(tab.page.get_attribute("#player rect", "x")) == pytest.approx(200 - 50 * seconds, abs=3)
    tab.press("Escape", "y")
    assert tab.verdicts() == ["yes"] and stored(filmed) == ["yes"] * 4


def test_outlines_are_corrected(conversion, serve, open_tab):
    tab = open_tab(serve(conversion))
    assert "2.png" in tab.text("#facts")
    tab.click(100, 70)
    assert box_in(conversion, "2.png") == ANIMAL
    tab.reload()  # the clicks are stored too
    tab.click(110, 74, "right")
    assert box_in(conversion, "2.png") == BODY
    tab.press("z")
    assert box_in(conversion, "2.png") == ANIMAL

    tab.press("y")
    tab.page.wait_for_selector("#candidates [data-key='2']")
    tab.press("2")
    assert box_in(conversion, "3.png") == ANIMAL
    tab.drag(25, 35, 100, 100)
    assert box_in(conversion, "3.png") == pytest.approx([25, 35, 100, 100], abs=0.5)
    tab.click(110, 70)  # outside that box
    assert box_in(conversion, "3.png") == ANIMAL

    tab.press("Enter", "n", "Escape")
    assert box_in(conversion, "1.png") is None and tab.verdicts() == ["yes", "yes", "no"]


def test_what_is_saved_is_what_was_meant(conversion, serve, open_tab):
    tab = open_tab(serve(conversion))
    for key in "21":
        tab.page.hover(f"#candidates [data-key='{key}']")
        hovered = tab.page.get_attribute(f"#candidates [data-key='{key}'] .outline", "d")
        assert tab.page.get_attribute("#viewer .preview", "d") == hovered
    tab.press("y")
    assert box_in(conversion, "2.png") == [40, 50, 80, 90] and not tab.page.query_selector("#viewer .preview")

    tab.press("+", "+", "+", "+")
    tab.click(62, 72)  # with only a part of the body in view
    assert box_in(conversion, "3.png") == BODY

    tab.press("0")
    x, y = tab.on_screen(100, 70)
    tab.page.mouse.move(x, y)
    tab.page.mouse.down()
    tab.page.mouse.move(x + 7, y + 7)
    tab.page.mouse.up()
    tab.rest()
    assert box_in(conversion, "3.png") == ANIMAL


def test_a_bare_folder_by_mouse_alone(conversion, serve, open_tab, tmp_path, monkeypatch):
    """The stand-in for training and scanning gives the boxes that are prepared here."""
    images, out = tmp_path / "images", tmp_path / "clicks.json"
    boxes = {"2.png": [(38, 48, 82, 92, 0.9)], "3.png": [(20, 30, 80, 110, 0.8), (150, 10, 190, 40, 0.7)]}
    write_scan(tmp_path / "found", [frame(name, boxes[name], size=(200, 150)) for name in boxes], images, ["ray"])
    copy = f"import shutil; shutil.copytree({str(tmp_path / 'found')!r}, {str(tmp_path / 'clicks.find-more/scan')!r})"
    monkeypatch.setattr(background, "WORKER", [sys.executable, "-c", copy])
    tab = open_tab(serve(open_folder(images, out)))

    tab.page.mouse.dblclick(200, 150, delay=150)  # on the first frame, and then on its picture in the editor
    tab.rest()
    assert not tab.page.is_visible("#naming")
    tab.page.mouse.click(*tab.on_screen(55, 65))
    tab.page.fill("#naming input", "ray")
    tab.page.click("#naming [value=add]")
    tab.rest()
    assert box_in(out, "1.png") == BODY
    tab.button("Undo")
    assert box_in(out, "1.png") is None
    tab.button("Redo")
    tab.click(100, 70)
    tab.button("All are marked")
    tab.click(55, 65)
    tab.button("Find more")
    tab.button("Show them")
    assert tab.scores() == [0.8, 0.7]  # the best is on an animal that has its mark
    tab.button("Yes")
    tab.button("Reject the rest")

    read = load_annotations(out, images)
    assert read.rows["image"].tolist() == ["1.png", "1.png", "2.png", "3.png"] and read.rows["score"].isna().all()
    assert box_in(out, "3.png") == BODY  # and not the loose box that was suggested
    assert read.frames["finished"].to_dict() == {"1.png": True, "2.png": False, "3.png": False}
    assert read_json(tmp_path / "clicks.find-more/frames.json") == ["2.png", "3.png"]


def test_a_bare_folder_by_keyboard_alone(conversion, serve, open_tab, tmp_path):
    review = open_folder(tmp_path / "images", tmp_path / "clicks.json")
    tab = open_tab(serve(review))
    tab.page.keyboard.press("Shift+C")
    tab.page.fill("#naming input", "ray")
    tab.press("Enter", "ArrowRight", "Space", "k", "Enter")  # the middle of the frame, on the tail
    assert box_in(review.path, "2.png") == pytest.approx([78, 59, 122, 81], abs=2)
    tab.press("o", *["ArrowLeft"] * 5, "Enter", "k")
    before = box_in(review.path, "2.png")
    assert before == ANIMAL
    tab.press("Shift+ArrowDown", "Alt+ArrowRight", "f")
    assert np.subtract(box_in(review.path, "2.png"), before) == pytest.approx([0, 1, 1, 1])
    assert review.finished() == ["2.png"] and "3.png" in tab.text("#facts")


def test_labels_and_file_names_stay_text(make_scan, conversion, serve, open_tab):
    scan = make_scan({f"{MARKUP}.jpg": [(0.9, 0, (10, 20, 50, 60))]}, classes=[MARKUP, "other"])
    coco = read_json(conversion)
    coco["categories"][0]["name"], coco["images"][1]["file_name"] = MARKUP, f"{MARKUP}.jpg"
    write_json(conversion, coco)
    for review in (ScanReview(scan), FileReview(conversion)):
        tab = open_tab(serve(review))
        tab.press("Space")
        assert tab.text("#name") == MARKUP and f"{MARKUP}.jpg" in tab.text("#facts")
        assert not tab.page.query_selector("[onerror], [data-state=failed]")
