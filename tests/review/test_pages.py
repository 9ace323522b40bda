"""Both pages, in a real browser."""

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.review.conversion_app import conversion_app
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.jobs import open_review, review_app
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json

MARKUP = "<img src=x onerror=document.title=1>&amp;\"'"


def stored(scan):
    return [mark.verdict for mark in ScanReview(scan).ranked(0, 100)]


def test_the_keyboard_reviews_a_scan(make_scan, serve, open_tab, tmp_path):
    found = {
        f"{n}.jpg": [(1 - (n * 10 + k) / 100, 0, (k * 15, 20, k * 15 + 30, 60)) for k in range(10)] for n in range(4)
    }
    scan = make_scan(found)
    (tmp_path / "images" / "2.jpg").write_bytes(b"")
    tab = open_tab(serve(review_app(open_review(scan))))
    assert len(tab.verdicts()) == 15

    tab.press("y", "n", "u", "ArrowRight", "y")
    first = ["yes", "no", "unsure", None, "yes"]
    assert stored(scan) == first + [None] * 35
    tab.press("r")
    assert stored(scan) == ["yes", "no", "unsure", "no", "yes"] + ["no"] * 10 + [None] * 25
    assert tab.page.inner_text("#range") == "16–30 of 40"
    tab.press("r")
    assert stored(scan)[15:30] == ["no"] * 5 + [None] * 10  # nobody could see those of the damaged frame

    tab.reload()
    assert tab.page.inner_text("#range") == "31–40 of 40"
    tab.press("z", "z")
    assert stored(scan) == first + [None] * 35
    assert tab.verdicts()[:5] == ["yes", "no", "unsure", "", "yes"]
    tab.press("3", "y")  # settle the unsure one
    assert tab.verdicts() == [] and stored(scan)[2] == "yes"
    assert not tab.page.query_selector("#toast.error")


def test_missed_animals_are_added_in_the_whole_frame(scan, serve, open_tab):
    tab = open_tab(serve(review_app(open_review(scan))))
    tab.press("Space", "ArrowRight", "n")  # in a neighbour nothing is chosen, so nothing is rejected
    assert "b/2.jpg" in tab.page.inner_text("#facts")
    tab.page.select_option("#adding", "urchin")
    tab.click(170, 120)
    tab.page.keyboard.down("Shift")
    tab.drag(120, 130, 80, 90)
    tab.page.keyboard.up("Shift")
    tab.click(45, 50)  # on a detection, which it chooses
    tab.press("u")

    point, box, detection = ScanReview(scan).decided()
    assert (point.image, point.label, point.place) == ("b/2.jpg", "urchin", pytest.approx((170, 120), abs=0.5))
    assert box.place == pytest.approx((80, 90, 120, 130), abs=0.5)
    assert (detection.score, detection.verdict) == (0.8, "unsure")

    left, right = (tab.on_screen(x, 50)[0] for x in (40, 50))
    tab.press("+", "e")
    assert tab.on_screen(50, 50)[0] - tab.on_screen(40, 50)[0] == pytest.approx((right - left) * 1.69, abs=0.5)
    assert "enhance=fusion" in tab.page.get_attribute("#viewer image", "href")
    tab.drag(40, 50, 60, 60)  # pans
    assert len(ScanReview(scan).decided()) == 3


def test_two_tabs_through_a_kill(scan, command, open_tab):
    process, url = command(scan, "--port", 0)
    one, other = open_tab(url), open_tab(url)
    one.press("y")
    other.press("ArrowRight", "u")
    one.page.wait_for_selector(".tile[data-verdict=unsure]")

    process.kill()
    process.wait()
    other.press("n")
    assert other.page.is_visible("#offline") and other.verdicts()[2] == ""

    command(scan, "--port", url.rpartition(":")[2].strip("/"))
    other.page.wait_for_selector("#offline", state="hidden")
    other.press("n")
    one.press("z")
    assert stored(scan)[:4] == [None, "unsure", "no", None]


def test_confirmed_animals_are_downloaded_and_pushed(scan, serve, open_tab, squidle):
    squidle.add_media("1", "a")
    tab = open_tab(serve(review_app(open_review(scan), squidle_host=squidle.url)))
    tab.press("y", "n", "x")
    with tab.page.expect_download() as download:
        tab.page.click("text=CSV")
    assert download.value.path().read_text().splitlines()[1].startswith("1,handfish,a/1.jpg,30.0,40.0")

    tab.page.fill("[name=set]", "1")
    tab.page.click("[name=check]")
    tab.page.wait_for_selector("text=Ready to send: 1")
    assert not squidle.tables["annotation"]
    tab.page.click("[name=send]")
    tab.page.wait_for_selector("text=Sent: 1")
    (sent,) = squidle.tables["annotation"]
    assert (sent["sent"]["pixels"]["col"], sent["sent"]["pixels"]["row"], sent["label"]["id"]) == (30, 40, 13450)


def test_outlines_are_corrected(conversion, sam, serve, open_tab):
    def box(image):
        rows = load_annotations(conversion).rows.set_index("image")
        return rows.loc[image, ["x1", "y1", "x2", "y2"]].tolist() if image in rows.index else None

    body, animal = pytest.approx([38, 48, 82, 92], abs=1.5), pytest.approx([36, 48, 124, 92], abs=1.5)
    tab = open_tab(serve(conversion_app(ConversionReview(conversion), lambda: sam)))
    assert "2.png" in tab.page.inner_text("#facts")
    tab.click(100, 70)
    assert box("2.png") == animal
    tab.reload()  # the clicks are stored too
    tab.click(110, 74, "right")
    assert box("2.png") == body
    tab.press("z")
    assert box("2.png") == animal

    tab.press("y")
    tab.page.wait_for_selector("#candidates [data-key='2']")
    tab.press("2")
    assert box("3.png") == animal
    tab.drag(30, 40, 100, 100)
    assert box("3.png") == pytest.approx([30, 40, 100, 100], abs=0.5)
    tab.click(110, 70)  # outside that box
    assert box("3.png") == animal

    tab.press("Enter", "n")
    assert box("1.png") is None
    assert (
        tab.verdicts() == ["corrected", "corrected", "rejected"] and tab.page.inner_text("#done") == "3 of 3 reviewed"
    )


def test_a_box_can_be_dragged_without_the_model(conversion, serve, open_tab):
    def offline():
        raise InputError("cannot load the model")

    tab = open_tab(serve(conversion_app(ConversionReview(conversion), offline)))
    tab.page.wait_for_selector("#candidates >> text=cannot load the model")
    tab.drag(30, 40, 100, 100)
    record = read_json(conversion)["annotations"][1]
    assert record["bbox"] == pytest.approx([30, 40, 70, 60], abs=0.5) and "segmentation" not in record


def test_labels_and_file_names_stay_text(make_scan, conversion, sam, serve, open_tab):
    scan = make_scan({f"{MARKUP}.jpg": [(0.9, 0, (10, 20, 50, 60))]}, classes=[MARKUP, "other"])
    coco = read_json(conversion)
    coco["categories"][0]["name"], coco["images"][1]["file_name"] = MARKUP, f"{MARKUP}.jpg"
    write_json(conversion, coco)
    for app in (review_app(open_review(scan)), conversion_app(ConversionReview(conversion), lambda: sam)):
        tab = open_tab(serve(app))
        tab.press("Space")
        assert tab.page.inner_text("#name") == MARKUP and f"{MARKUP}.jpg" in tab.page.inner_text("#facts")
        assert not tab.page.query_selector("[onerror], [data-state=failed]")
