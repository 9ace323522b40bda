import numpy as np
import pytest
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.evaluation import evaluate
from mmhandfish.results.imageclef import read_run, run_text
from mmhandfish.results.reading import load_scan
from mmhandfish.utils.errors import InputError

CLASSES = ("c_sponge", "soft coral")


def test_a_run_is_written_and_scored(coco, tmp_path):
    sponges = [("c_sponge", [1, 2, 30, 40], 0.5), ("c_sponge", [50, 60, 7, 8], 0.75)]
    frames = {"2018_01.JPG": [*sponges, ("soft coral", [9, 9, 5, 5], 0.25)], "2018_02.JPG": []}
    found = coco("found.json", frames | {"2018_02.JPG": [("c_sponge", [1, 1, 1, 1], 0.05)]}, CLASSES)
    CliRunner().invoke(app, ["imageclef", str(found), "--out", str(tmp_path / "run.txt"), "--threshold", "0.1"])
    assert (tmp_path / "run.txt").read_text().splitlines() == [
        "2018_01;c_sponge 0.750000:7x8+50+60,0.500000:30x40+1+2;soft coral 0.250000:5x5+9+9",
        "2018_02",
    ]
    result = evaluate(coco("truth.json", frames, CLASSES), tmp_path / "run.txt")
    assert (result.ap, result.unscanned) == (100, [])


@pytest.mark.parametrize("seed", range(3))
def test_round_trip(coco, tmp_path, seed):
    random = np.random.default_rng(seed)
    frames = {
        f"dive {n}/a.b.jpg": [
            (CLASSES[k % 2], random.integers(0, 99, 4).tolist(), k / 8) for k in range(random.integers(6))
        ]
        for n in range(6)
    }
    scan = load_scan(coco("found.json", frames, CLASSES))
    (tmp_path / "run.txt").write_text(run_text(scan))

    def rows(s):
        return sorted(zip(s.frame, np.array(s.classes)[s.labels], s.scores, s.boxes.tolist(), strict=True))

    assert rows(read_run(tmp_path / "run.txt")) == rows(scan)


def test_a_run_as_typed(tmp_path):
    (tmp_path / "run.txt").write_bytes(b"\xef\xbb\xbf\r\na ; x  1e-1:4X5+-1+2, 6x7+0+0 ;\r\n;;\r\nb;\r\n")
    run = read_run(tmp_path / "run.txt")
    assert (run.frames.index.tolist(), run.classes) == (["a", "b"], ["x"])
    assert (run.boxes.tolist(), run.scores.tolist()) == ([[-1, 2, 3, 7], [0, 0, 6, 7]], [0.1, 1])


@pytest.mark.parametrize("line", ["b;x", "b;0.5:1x1+1+1", "b;x 0,5:1x1+1+1", "b;x 0.5:1x1+1", ";x 1x1+1+1"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "run.txt").write_text(f"a\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_run(tmp_path / "run.txt")


@pytest.mark.parametrize("names", [["a;b.jpg"], ["a.jpg", "a.png"]])
def test_names_that_a_run_cannot_hold(coco, names):
    with pytest.raises(InputError):
        run_text(load_scan(coco("found.json", {name: [] for name in names})))


def test_a_run_of_outlines_is_scored_by_their_boxes(coco, tmp_path):
    (tmp_path / "run.txt").write_text("reef;c_sponge 0.9:10+20+40+20+40+60+10+60\n")
    truth = coco("truth.json", {"reef.jpg": [("c_sponge", [10, 20, 30, 40])]}, CLASSES)
    assert evaluate(truth, tmp_path / "run.txt").ap == 100


@pytest.mark.parametrize(("before", "kept"), [("a;x 0.5:1x1+1+1\n", True), ("a;x 0.500000:1x1+1+1\nb\n", False)])
def test_only_our_own_run_is_replaced(coco, tmp_path, before, kept):
    (tmp_path / "run.txt").write_text(before)
    CliRunner().invoke(app, ["imageclef", str(coco("found.json", {"c.jpg": []})), "--out", str(tmp_path / "run.txt")])
    assert (tmp_path / "run.txt").read_text() == (before if kept else "c\n")
