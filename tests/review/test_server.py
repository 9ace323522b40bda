import io
import signal

import httpx
import pytest
from PIL import Image

from mmhandfish.review.conversion_app import conversion_app
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.jobs import open_review, review_app
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import listen
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json


def api(url):
    client = httpx.Client(params={"tab": "test"}, trust_env=False, verify=False)
    client.base_url = f"{url}api/{client.get(f'{url}api/job').json()['id']}/"
    return client


def test_only_its_own_page_gets_answers(scan, serve):
    url = serve(review_app(open_review(scan)))
    client, decision = api(url), {"marks": [0], "verdict": "yes"}
    for headers in (
        {"Host": "survey.example"},
        {"Host": "127.0.0.1.survey.example"},
        {"Host": "localhost:80@survey.example"},
        {"Origin": "https://survey.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        for path in (url, "picture/0", "export/confirmed.csv"):
            assert client.get(path, headers=headers).status_code == 403
        assert client.post("decide", json=decision, headers=headers).status_code == 403
    assert client.post("decide", content=b" " * 1_000_001).status_code == 413
    assert client.post(f"{url}api/another-job/decide", json=decision).status_code == 404
    assert not ScanReview(scan).decided()

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("decide", json=decision, headers=tunnel).json() == 1
    assert "default-src 'self'" in client.get(url).headers["Content-Security-Policy"]


def test_only_the_jobs_images_are_served(scan, serve, tmp_path):
    Image.new("RGB", (200, 150)).save(tmp_path / "private.jpg")
    coco = read_json(scan / "detections.json")
    coco["images"][3]["file_name"], coco["images"][4]["file_name"] = "z/../../private.jpg", f"{tmp_path}/private.jpg"
    (tmp_path / "images" / "z").mkdir()
    write_json(scan / "detections.json", coco)
    url = serve(review_app(open_review(scan)))
    client = api(url)
    codes = [client.get(f"picture/{number}", params={"window": "0,0,9,9"}).status_code for number in range(-1, 6)]
    assert codes == [400, 400, 200, 200, 200, 400, 400]  # frames are numbered in name order
    assert client.get(f"{url}static/%2e%2e/server.py").status_code == 404
    assert client.get("export/review.sqlite").status_code == 400


def test_pictures_are_the_stored_pixels(scan, serve, tmp_path):
    picture, exif = Image.new("RGB", (200, 150), (20, 90, 60)), Image.Exif()
    picture.paste((250, 250, 250), (150, 0, 200, 50))
    exif[0x0112] = 6  # a browser would turn it
    picture.save(tmp_path / "images" / "a" / "1.jpg", exif=exif)
    client = api(serve(review_app(open_review(scan))))

    def fetch(**query):
        return Image.open(io.BytesIO(client.get("picture/0", params=query).content))

    whole = fetch(window="0,0,200,150", size=100)
    assert whole.size == (100, 75) and not whole.getexif()
    assert min(fetch(window="160,10,30,30").getpixel((15, 15))) > 240
    assert fetch(window="0,0,200,150", size=100, enhance="rd").tobytes() != whole.tobytes()


def test_clicks_reuse_the_embedding(conversion, sam, serve):
    review = ConversionReview(conversion)
    client = api(serve(conversion_app(review, lambda: sam)))
    look = {"key": review.items()[0].key, "seen": [20, 10, 150, 140]}

    def box(**prompt):
        return client.post("outline", json=look | {"prompt": prompt}).json()["box"]

    client.post("embed", json=look)
    assert box(positive=[[55, 65], [100, 70]]) == pytest.approx([36, 48, 124, 92], abs=1)  # with 5% on each side
    assert box(positive=[[100, 70]], negative=[[55, 65]]) == pytest.approx([78, 59, 122, 81], abs=1)
    assert box(box=[30, 40, 100, 100]) == [30, 40, 100, 100]
    assert sam.embeddings == 1 and not any(item.verdict for item in review.items())


def test_a_model_of_fixed_size_looks_once_for_candidates(conversion, sam, serve):
    review, sam.resizable = ConversionReview(conversion), False
    found = api(serve(conversion_app(review, lambda: sam))).post("candidates", json={"key": review.items()[0].key})
    assert found.json()[0]["box"] == pytest.approx([38, 48, 82, 92], abs=1.5) and sam.embeddings == 1


def test_a_taken_port_and_a_wrong_path_are_explained(tmp_path):
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match=f"port {port}"):
            listen(port)
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="neither"):
            open_review(path)


def test_the_command_survives_a_kill_and_exports_when_stopped(scan, command):
    process, url = command(scan, "--port", 0)
    api(url).post("decide", json={"marks": [0, 1], "verdict": "yes"})
    process.kill()
    process, url = command(scan, "--port", 0)
    page = api(url).get("page", params={"count": 3}).json()
    assert [mark["verdict"] for mark in page["marks"]] == ["yes", "yes", None] and page["at"] == 2
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert len((scan / "confirmed.csv").read_text().splitlines()) == 3
