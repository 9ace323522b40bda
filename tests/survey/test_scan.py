import csv
import errno
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import threading
import zlib
from dataclasses import replace

import cv2
import generated_survey
import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame

from mmhandfish.detections.view import FrameView
from mmhandfish.results import folder as results
from mmhandfish.results.reading import load_scan
from mmhandfish.survey import journal
from mmhandfish.survey.scan import rescan, scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.parallel import ahead
from mmhandfish.utils.ranks import rank_and_size


def contents(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def listed(out):
    return [image["file_name"] for image in json.loads((out / "detections.json").read_text())["images"]]


@pytest.fixture
def uninterrupted(survey, tmp_path):
    scan(MarkDetector(), survey, tmp_path / "reference")
    return contents(tmp_path / "reference")


def test_every_frame_is_listed_by_path_with_its_own_detections(survey, tmp_path):
    result = scan(MarkDetector(), survey, tmp_path / "out")
    coco = json.loads(result.path.read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    assert list(names.values()) == [f"dive{dive}/{n}.png" for dive in (1, 2) for n in range(6)]
    assert {(image["width"], image["height"]) for image in coco["images"]} == {(64, 48)}
    found = [(names[a["image_id"]], a["bbox"], a["score"]) for a in coco["annotations"]]
    assert [entry for entry in found if entry[0].endswith("/1.png")] == [
        ("dive1/1.png", [5, 4, 10, 8], 0.44),
        ("dive2/1.png", [5, 10, 10, 8], 0.68),
    ]
    assert (result.frames, result.detections, len(found)) == (12, 12, 12)
    assert coco["categories"] == [{"id": 1, "name": "fish"}]
    assert (coco["info"]["format_version"], coco["info"]["images"]) == (2, str(survey))


def test_one_image(survey, tmp_path):
    scan(MarkDetector(), survey / "dive2/1.png", tmp_path / "out")
    assert listed(tmp_path / "out") == ["1.png"]


def test_only_the_frames_of_an_annotation_file(survey, tmp_path):
    images = [{"id": n, "file_name": name} for n, name in enumerate(["dive2/1.png", "dive1/0.png", "dive1/gone.png"])]
    (tmp_path / "t.json").write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    result = scan(MarkDetector(), survey, tmp_path / "out", frames=tmp_path / "t.json")
    assert listed(tmp_path / "out") == ["dive1/0.png", "dive2/1.png"]
    assert list(result.failed) == ["dive1/gone.png"]


def test_nothing_to_scan(tmp_path):
    with pytest.raises(InputError, match="no images"):
        scan(MarkDetector(), tmp_path, tmp_path / "out")
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match="no frame could be read"):
        scan(MarkDetector(), tmp_path, tmp_path / "out")


def test_bad_frames_are_named_left_out_and_tried_again(survey, tmp_path, capsys):
    noise = np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 8, 2, 0, 0, 0)
    png = cv2.imencode(".png", noise)[1].tobytes()
    bad = {
        "empty.jpg": b"",
        "text.jpg": b"not an image",
        "half.jpg": cv2.imencode(".jpg", noise)[1].tobytes()[:4000],
        "half.png": png[:4000],
        "huge.png": png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
    }
    for name, data in bad.items():
        (survey / name).write_bytes(data)
    (survey / "link.jpg").symlink_to("nowhere")
    result = scan(MarkDetector(), survey, tmp_path / "out")
    stderr, report = capsys.readouterr().err, (tmp_path / "out/report.html").read_text()
    assert set(result.failed) == {*bad, "link.jpg"}
    assert all(name in stderr and name in report for name in result.failed)
    assert "80 megapixels" in result.failed["huge.png"]
    assert len(listed(tmp_path / "out")) == 12
    assert str(tmp_path) not in report

    write_frame(survey / "half.png")
    detector = MarkDetector()
    assert "half.png" not in scan(detector, survey, tmp_path / "out").failed
    assert (detector.calls, len(listed(tmp_path / "out"))) == (1, 13)


def test_a_frame_that_is_still_being_copied_is_not_dropped_silently(survey, tmp_path):
    def overwrite(calls):
        if calls == 0:
            write_frame(survey / "dive1/0.png", [(1, 1, 9, 9, 250)])

    result = scan(MarkDetector(before_each=overwrite), survey, tmp_path / "out")
    assert result.failed == {"dive1/0.png": "it changed while it was being scanned"}


def test_a_model_that_gives_nan_stops_the_scan(survey, tmp_path):
    with pytest.raises(InputError, match=r"dive1/1\.png: .* not a number"):
        scan(MarkDetector(gain=np.nan), survey, tmp_path / "out")


def test_added_replaced_and_removed_frames(survey, tmp_path):
    scan(MarkDetector(), survey, tmp_path / "out")
    write_frame(survey / "dive0/new.png", [(1, 1, 9, 9, 250)])
    write_frame(survey / "dive1/2.png")
    (survey / "dive2/5.png").unlink()
    detector = MarkDetector()
    scan(detector, survey, tmp_path / "out")
    scan(MarkDetector(), survey, tmp_path / "fresh")
    assert detector.calls == 2
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def test_a_changed_model_never_mixes_and_the_old_work_is_kept(survey, tmp_path, uninterrupted, capsys):
    scan(MarkDetector(), survey, tmp_path / "out")
    result = scan(MarkDetector("b", gain=0.5), survey, tmp_path / "out")
    assert "starting afresh" in capsys.readouterr().err
    assert max(a["score"] for a in json.loads(result.path.read_text())["annotations"]) == 211 / 500
    first = MarkDetector()
    scan(first, survey, tmp_path / "out")
    assert (first.calls, contents(tmp_path / "out")) == (0, uninterrupted)


def test_another_dive_at_the_same_path_with_equal_sizes_and_times_is_scanned(tmp_path):
    for dive, marks in (("a", []), ("b", [(1, 1, 9, 9, 250)])):
        write_frame(tmp_path / "card/0.bmp", marks)
        os.utime(tmp_path / "card/0.bmp", (0, 0))
        assert scan(MarkDetector(), tmp_path / "card", tmp_path / "out").detections == len(marks)
        (tmp_path / "card").rename(tmp_path / dive)


def test_copied_and_renamed_pictures_are_not_scanned_again(survey, tmp_path):
    before = scan(MarkDetector(), survey, tmp_path / "out").table()
    for drive, dive in (("usb", "dive2"), ("nas", "second")):
        shutil.copytree(survey, tmp_path / drive, copy_function=shutil.copyfile)
        (tmp_path / drive / "dive2").rename(tmp_path / drive / dive)
        detector = MarkDetector()
        after = scan(detector, str(tmp_path / drive), str(tmp_path / "out")).table()
        assert detector.calls == 0
        assert after.drop(columns="image").equals(before.drop(columns="image"))
        assert after["image"].tolist() == before["image"].str.replace("dive2", dive).tolist()


def test_a_scan_replaces_only_its_own_files_and_has_one_writer(survey, tmp_path):
    def second_scan(calls):
        with pytest.raises(InputError, match="another mmhandfish job"):
            scan(MarkDetector("b"), survey, tmp_path / "out")

    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("mine")
    detector = MarkDetector(before_each=second_scan)
    with pytest.raises(InputError, match=r"report\.html.*--overwrite"):
        scan(detector, survey, tmp_path / "out")
    assert (detector.calls, os.listdir(tmp_path / "out")) == (0, ["report.html"])
    assert scan(detector, survey, tmp_path / "out", overwrite=True).frames == 12


def test_looks_survive_the_journal(survey, tmp_path):
    class Describing(MarkDetector):
        def marks(self, image):
            found = super().marks(image)
            return replace(found, looks=found.boxes[:, :3].astype(np.float16))

    scan(Describing(), survey, tmp_path / "out")
    stored = load_scan(scan(MarkDetector(), survey, tmp_path / "out").path)
    assert len(stored.boxes) == 12 and np.array_equal(stored.looks, stored.boxes[:, :3])


def test_a_rescan_keeps_the_frames_and_options(survey, tmp_path):
    (tmp_path / "p.csv").write_text("image,lat,lon\ndive2/1.png,-43.5,147.25")
    scan(MarkDetector(), survey, tmp_path / "out", frames=["dive2/1.png"], positions=tmp_path / "p.csv")
    table = rescan(tmp_path / "out", MarkDetector("b", gain=0.5)).table()
    assert table[["image", "score", "lat", "lon"]].values.tolist() == [["dive2/1.png", 0.34, -43.5, 147.25]]


def test_resumes_after_kill_9(survey, tmp_path, uninterrupted):
    out = tmp_path / "out"
    killed = subprocess.run([sys.executable, generated_survey.__file__, survey, out, "7"])
    assert killed.returncode == -signal.SIGKILL
    detector = MarkDetector()
    scan(detector, survey, out)
    assert (detector.calls, contents(out)) == (5, uninterrupted)


@pytest.mark.parametrize("seed", range(6))
def test_a_journal_cut_or_zeroed_anywhere_gives_the_same_result(survey, tmp_path, uninterrupted, seed):
    scan(MarkDetector(), survey, tmp_path / "out")
    (path,) = tmp_path.glob("out/.journal/*/*.jsonl")
    data = path.read_bytes()
    at = np.random.default_rng(seed).integers(len(data))
    path.write_bytes(data[:at] + (bytes(30) + data[at + 30 :] if seed % 2 else b""))
    detector = MarkDetector()
    scan(detector, survey, tmp_path / "out")
    assert detector.calls > 0
    assert contents(tmp_path / "out") == uninterrupted


def test_a_full_disk_while_scanning(survey, tmp_path, uninterrupted, monkeypatch):
    def append(self, identity, *result, real=journal.Journal.append):
        if identity.name == "dive2/0.png":
            with self.own.open("ab") as file:
                file.write(b'["dive2/0.png", [')
            raise OSError(errno.ENOSPC, "No space left on device")
        real(self, identity, *result)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the same command carries on"):
        patch.setattr(journal.Journal, "append", append)
        scan(MarkDetector(), survey, tmp_path / "out")
    detector = MarkDetector()
    scan(detector, survey, tmp_path / "out")
    assert (detector.calls, contents(tmp_path / "out")) == (6, uninterrupted)


def test_a_full_disk_while_writing_leaves_the_old_results_whole(survey, tmp_path, uninterrupted, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(results, "reports", full)
    with pytest.raises(OSError, match="disk is full"):
        scan(MarkDetector("b", gain=0.5), survey, tmp_path / "reference")
    assert contents(tmp_path / "reference") == uninterrupted


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, (0, 1)),
        ({"RANK": "1"}, (0, 1)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, (0, 1)),  # a batch script
        ({"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "4"}, (2, 4)),
        # torchrun under srun
        ({"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "RANK": "5", "WORLD_SIZE": "8"}, (5, 8)),
    ],
)
def test_rank_and_size(environment, expected):
    assert rank_and_size(environment) == expected


def test_an_impossible_rank():
    with pytest.raises(InputError, match="RANK=2"):
        rank_and_size({"RANK": "2", "WORLD_SIZE": "2"})


@pytest.mark.parametrize(("finished", "left"), [((1, 2), 4), ((2,), 8), ((), 12)])
def test_ranks_share_the_frames_and_the_first_covers_for_the_dead(
    survey, tmp_path, uninterrupted, monkeypatch, finished, left
):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "3")
    for rank in (*finished, 0):
        monkeypatch.setenv("SLURM_PROCID", str(rank))
        detector = MarkDetector()
        result = scan(detector, survey, tmp_path / "out")
        assert (detector.calls, result is None) == ((4, True) if rank else (left, False))
    assert contents(tmp_path / "out") == uninterrupted


def test_two_processes_under_torchrun(survey, tmp_path):
    (survey / "dive1/0b.png").touch()  # falls to the second process
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch += ["--local-addr=127.0.0.1", generated_survey.__file__, survey, tmp_path / "out"]
    done = subprocess.run(launch, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Left out dive1/0b.png") == 1
    scan(MarkDetector(), survey, tmp_path / "one")
    assert contents(tmp_path / "out") == contents(tmp_path / "one")


def test_frames_load_in_the_background_and_only_a_few_ahead():
    started = [threading.Event() for _ in range(50)]

    def load(n):
        started[n].set()
        return n * n

    for n, loaded in ahead(load, range(50), threads=2):
        assert loaded == n * n
        assert started[min(n + 2, 49)].wait(60)
        assert not any(event.is_set() for event in started[n + 3 :])


def test_a_file_name_that_is_not_utf8(tmp_path):
    name = os.fsdecode(b"r\xe9cif.png")
    write_frame(tmp_path / "survey" / name, [(1, 1, 9, 9, 250)])
    scan(MarkDetector(), tmp_path / "survey", tmp_path / "out")
    assert listed(tmp_path / "out") == ["r%E9cif.png"]
    assert len(list(csv.reader((tmp_path / "out/detections.csv").read_text().splitlines()))) == 2


def test_a_changed_altitude_rescans_that_frame_at_its_new_scale(survey, tmp_path, capsys):
    def scanned(rows):
        detector = MarkDetector()
        detector.view = FrameView(altitude=2.0)
        (tmp_path / "p.csv").write_text("\n".join(["image,altitude", *rows]))
        scan(detector, survey, tmp_path / "out", positions=tmp_path / "p.csv")
        return detector.calls, json.loads((tmp_path / "out/detections.json").read_text())["annotations"]

    calls, _ = scanned(["dive1/1.png,2"])
    assert calls == 12 and "Scale of dive1: by each frame's altitude" in capsys.readouterr().err
    calls, found = scanned(["dive1/1.png,4"])
    [box] = [record["bbox"] for record in found if record["image_id"] == 2]
    assert calls == 1 and box == [5.5, 4.5, 9, 7]  # the mark, less the half pixel that enlarging blurred


def test_batches_skip_bad_frames_and_keep_the_order(survey, tmp_path, uninterrupted):
    detector = MarkDetector()
    detector.batch = 5
    (survey / "dive1/2b.png").touch()
    assert list(scan(detector, survey, tmp_path / "out").failed) == ["dive1/2b.png"]
    assert contents(tmp_path / "out")["detections.csv"] == uninterrupted["detections.csv"]
