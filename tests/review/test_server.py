import io
import signal
import stat
import webbrowser
from pathlib import Path
from queue import Queue
from urllib.parse import urlparse

import httpx
import pytest
from generated_results import rows_of, save, seafloor
from PIL import Image

from mmhandfish.review.files import FileReview
from mmhandfish.review.opening import open_review
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import listen, opened_in_browser, token_for
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json

WHOLE = {"window": "0,0,200,150", "size": 100}


def best(client, count=1):
    marks = client.post("list", json={"name": "upcoming", "count": count}).json()["marks"]
    return [{"key": mark["key"], "version": mark["version"]} for mark in marks]


def test_only_its_owners_page_gets_answers(scan, serve, api):
    url = serve(scan)
    client, page = api(url), url.partition("?")[0]
    decision = {"marks": best(client), "verdict": "yes"}
    for wrong in (
        {"params": {"token": ""}},
        {"params": {"token": "é" * 48}},
        {"params": {"token": token_for(scan / "another")}},
        {"headers": {"Host": "survey.example"}},
        {"headers": {"Host": "127.0.0.1.survey.example"}},
        {"headers": {"Host": "localhost:80@survey.example"}},
        {"headers": {"Origin": "https://survey.example"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ):
        for path in (page, "job", "picture/0", "download/confirmed.csv"):
            assert client.get(path, **wrong).status_code == 403
        assert client.post("decide", json=decision, **wrong).status_code == 403
    assert httpx.get(page, trust_env=False).status_code == 403
    assert client.post("decide", content=b" " * 1_000_001).status_code == 413
    assert client.post("decide", json=decision, params={"job": "another"}).status_code == 410
    assert not ScanReview(scan).decided()

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("decide", json=decision, headers=tunnel).json()["changed"] == 1
    assert "default-src 'self'" in client.get(page).headers["Content-Security-Policy"]
    assert not any(client.params["token"].encode() in path.read_bytes() for path in scan.glob("*.*") if path.is_file())


def test_the_token_is_each_users_own_and_on_no_command_line(tmp_path, monkeypatch):
    token, opened = token_for(tmp_path), Queue()
    assert token == token_for(tmp_path)
    assert stat.S_IMODE((tmp_path / "state/mmhandfish/review-secret").stat().st_mode) == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    assert token != token_for(tmp_path)

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", opened.put)
    with opened_in_browser(f"http://127.0.0.1:1/?token={token}"):
        file = Path(urlparse(opened.get(timeout=10)).path)
        assert token in file.read_text() and token not in str(file) and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not file.exists()


def test_only_the_pictures_that_were_scanned_are_served(scan, serve, api, tmp_path):
    Image.new("RGB", (200, 150)).save(tmp_path / "private.jpg")
    coco = read_json(scan / "detections.json")
    coco["images"][3]["file_name"], coco["images"][4]["file_name"] = "z/../../private.jpg", f"{tmp_path}/private.jpg"
    (tmp_path / "images" / "z").mkdir()
    write_json(scan / "detections.json", coco)
    save(tmp_path / "images" / "b" / "2.jpg", seafloor(99, 200, 150))  # another card
    review = ScanReview(scan)
    client = api(url := serve(review))
    answers = {name: client.get(f"picture/{number}", params=WHOLE) for number, name in enumerate(review.names)}
    assert [name for name, answer in answers.items() if answer.is_success] == ["a/1.jpg", "c/3.jpg"]
    assert "not the picture that was scanned" in answers["b/2.jpg"].text
    assert {client.get(f"picture/{number}", params=WHOLE).status_code for number in (-1, 5)} == {400}
    assert client.get(url.partition("?")[0] + "static/%2e%2e/server.py").status_code == 404
    assert client.get("download/review.sqlite").status_code == 400


def test_pictures_are_the_stored_pixels(make_scan, serve, api, tmp_path):
    picture, exif = Image.new("RGB", (200, 150), (20, 90, 60)), Image.Exif()
    picture.paste((250, 250, 250), (150, 0, 200, 50))
    exif[0x0112] = 6  # a browser would turn it
    (tmp_path / "images").mkdir()
    picture.save(tmp_path / "images" / "1.jpg", exif=exif)
    client = api(serve(make_scan({"1.jpg": []})))

    def fetch(**query):
        return Image.open(io.BytesIO(client.get("picture/0", params=WHOLE | query).content))

    assert fetch().size == (100, 75) and not fetch().getexif()
    for size in (40, 10):  # the second is cut from a frame that is decoded at a quarter of its size
        corner = fetch(window="130,10,40,40", size=size)
        assert min(corner.getpixel((size - 2, 2))) > 200 > max(corner.getpixel((1, 2))) + 50
    assert fetch(enhance="rd").tobytes() != fetch().tobytes()


def test_clicks_reuse_the_embedding(conversion, sam, serve, api):
    review = FileReview(conversion)
    client, key = api(serve(review)), review.annotations()[0].key

    def box(**prompt):
        return client.post("outline", json={"key": key, "prompt": prompt}).json()["place"]

    assert box(positive=[[55, 65], [100, 70]]) == pytest.approx([36, 48, 124, 92], abs=1.5)  # with 5% on each side
    assert box(positive=[[100, 70]], negative=[[55, 65]]) == pytest.approx([78, 59, 122, 81], abs=1.5)
    assert box(box=[30, 40, 100, 100]) == [30, 40, 100, 100]
    assert sam.embeddings == 1 and not review.decided()


def test_a_taken_port_and_a_wrong_path_are_explained(tmp_path):
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match=f"port {port}"):
            listen(port)
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="neither"):
            open_review(path)
    (tmp_path / "points.csv").write_text("image,label,x,y\n")
    with pytest.raises(InputError, match="annotate IMAGES --from"):
        open_review(tmp_path / "points.csv")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_exports_when_stopped(scan, command, api, stop):
    process, url = command("review", scan, "--port", 0, "--reviewer", "Ana")
    client = api(url)
    client.post("decide", json={"marks": best(client, 2), "verdict": "yes"})
    process.send_signal(stop)
    assert process.wait(60) == 0
    assert [row["reviewer"] for row in rows_of(scan / "confirmed.csv")] == ["Ana", "Ana"]
