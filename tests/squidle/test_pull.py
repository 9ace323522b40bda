import shutil

import pytest

from mmhandfish.annotations import load_annotations, read_positions
from mmhandfish.squidle import client
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import list_images

EXPORT = "GET", "/api/annotation_set/1/export"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "deep" / "out"


@pytest.fixture
def pull(run, out):
    return lambda *options: run("pull", "--out", out, *(options or ("--annotation-set", 1)))


@pytest.mark.parametrize("queued", [True, False])
def test_annotation_set(squidle, image_host, pull, out, queued):
    squidle.queues_exports = queued
    for dive in ("dive1", "dive2"):
        squidle.annotate(squidle.add_media("F1", dive))
    assert (
        f"mmhandfish convert {out}/annotations.csv --images {out}/images --out {out}/annotations.json" in pull().stdout
    )
    annotations = load_annotations(out / "annotations.csv", out / "images")
    assert annotations.rows[["image", "x", "y"]].to_numpy().tolist() == [
        ["dive1/F1.jpg", 50, 50],
        ["dive2/F1.jpg", 50, 50],
    ]
    assert annotations.frames["lat"].tolist() == [-43.5, -43.5]
    assert [token for *_, token in image_host.requests] == [None, None]
    assert "secret" not in (out / "annotations.csv").read_text()


@pytest.mark.parametrize("option", [("--deployment", 3), ("--media-collection", 5)])
def test_frames(squidle, pull, out, option):
    ids = [squidle.add_media(f"F{i}")["id"] for i in range(5)]
    pull(*option)
    positions = read_positions(out / "media.csv", list_images(out / "images"))
    assert positions["media_id"].tolist() == ids and positions["lon"].tolist() == [148] * 5


def test_preset(squidle, image_host, pull, out):
    for annotation_set in (13497, 13498, 13499, 13500, 13496, 13372, 13488):
        media = squidle.add_media(f"F{annotation_set}")
        squidle.annotate(media, annotation_set, label=13450)
        squidle.annotate(media, annotation_set, label=7312)
    assert pull("--preset", "handfish").stdout.count("mmhandfish convert") == 6
    labels = {path.stem: load_annotations(path, out / "images").rows["label"].tolist() for path in out.glob("*.csv")}
    counts = {"novel_50": 1, "novel_100": 2, "novel_200": 4, "val": 1, "test": 1}
    assert labels == {"base": ["L7312"]} | {name: ["L13450"] * count for name, count in counts.items()}
    assert len(image_host.requests) == 7


def test_a_redirect_does_not_carry_the_token(squidle, image_host, pull):
    squidle.annotate(squidle.add_media("F1", url=f"{squidle.url}/F1.jpg"))
    squidle.faults["GET", "/F1.jpg"] = [(302, b"", {"Location": f"{image_host.url}/F1.jpg"})]
    pull()
    assert image_host.requests == [("GET", "/F1.jpg", None)]


def test_names_from_the_server_stay_inside_and_apart(squidle, pull, out, tmp_path):
    keys = [
        "../../up",
        str(tmp_path / "absolute"),
        "..\\win",
        "..",
        ".hidden",
        "CON",
        "a" * 300,
        "same",
        "SAME",
        "=1+1",
    ]
    for key in keys:
        squidle.annotate(squidle.add_media(key, deployment="../.."))
    pull()
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert load_annotations(out / "annotations.csv", out / "images").rows["image"].str.lower().nunique() == len(keys)
    assert ",=1+1" not in (out / "annotations.csv").read_text()


def test_passing_failures_are_retried(squidle, image_host, pull, out, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_SECONDS", 0.3)
    monkeypatch.setattr(client, "ATTEMPTS", 8)
    squidle.annotate(squidle.add_media("F1"))
    squidle.faults[EXPORT] = [(503,), (429, b"", {"Retry-After": "0"})]
    image_host.faults["GET", "/100.JPG/"] = ["stall", "cut short", "lose the answer"]
    pull()
    assert (out / "images/dive1/F1.jpg").read_bytes() == image_host.answer()[1]


def test_failed_images_leave_nothing_and_only_they_are_fetched_again(squidle, image_host, pull, out):
    for i in range(4):
        squidle.annotate(squidle.add_media(f"F{i}"))
    for number, faults in {100: [(404,)], 101: [(500,)] * 4, 102: [(200, b"<html>Log in</html>")]}.items():
        image_host.faults["GET", f"/{number}.JPG/"] = faults
    with pytest.raises(InputError, match="3 of 4 images failed"):
        pull()
    assert [path.name for path in (out / "images/dive1").iterdir()] == ["F3.jpg"] and len(image_host.requests) == 7
    pull()
    assert len(list_images(out / "images")) == 4 and len(image_host.requests) == 10


def test_a_dead_image_host_stops_the_job(squidle, image_host, pull):
    for i in range(60):
        image_host.faults["GET", f"/{squidle.annotate(squidle.add_media(f'F{i}'))['media_id']}.JPG/"] = [(503,)] * 4
    with pytest.raises(InputError, match="not answering"):
        pull()


@pytest.mark.parametrize(
    ("request_", "faults", "message"),
    [
        (("GET", "/task/t"), [(200, {"status": "error", "message": "no memory"})], "the export failed: no memory"),
        (EXPORT, [(502,)] * 4, "HTTP 502"),
        (EXPORT, [(200, {"unexpected": 1})], "neither a task nor CSV"),
        (EXPORT, [(200, b"")], "has no images"),
    ],
)
def test_server_faults(squidle, pull, out, request_, faults, message):
    squidle.faults[request_] = list(faults)
    with pytest.raises(InputError, match=message):
        pull()
    assert not out.exists()


def test_an_export_that_never_finishes(squidle, pull, monkeypatch):
    monkeypatch.setattr(client, "EXPORT_SECONDS", 0)
    with pytest.raises(InputError, match="not ready"):
        pull()


def test_a_refused_token_is_not_repeated_or_shown(squidle, pull, monkeypatch):
    monkeypatch.setenv("SQUIDLE_API_TOKEN", "wrong-one")
    with pytest.raises(InputError, match="SQUIDLE_API_TOKEN") as error:
        pull()
    assert "wrong-one" not in str(error.value) and len(squidle.requests) == 1


@pytest.mark.parametrize("name", ["annotations.csv", "images/dive1/F1.jpg"])
def test_another_s_files_are_refused_before_any_request(squidle, pull, out, name):
    squidle.annotate(squidle.add_media("F1"))
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        pull()
    assert (out / name).read_text() == "mine" and not squidle.requests
    pull("--annotation-set", 1, "--overwrite")
    assert len(load_annotations(out / "annotations.csv", out / "images").rows) == 1


def test_a_download_without_a_ledger_resumes(squidle, image_host, pull, out):
    squidle.annotate(squidle.add_media("F1"))
    pull()
    shutil.rmtree(out / ".mmhandfish")
    pull()
    assert len(image_host.requests) == 1
