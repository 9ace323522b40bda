import shutil

import cv2
import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame
from generated_video import write_video

from mmhandfish.detections import Detections
from mmhandfish.results.reading import load_scan
from mmhandfish.survey.scan import scan
from mmhandfish.utils.errors import InputError

SPEED = 20  # px a second by which the seafloor moves left


class RedDetector(MarkDetector):
    """Tolerates compression."""

    def marks(self, image):
        self.before_each(self.calls)
        self.calls += 1
        red = (image[..., 2] > 150) & (image[..., 1] < 60)
        x, y, width, height = cv2.connectedComponentsWithStats(red.astype(np.uint8))[2][1:, :4].T
        return Detections(np.column_stack([x, y, x + width, y + height]).astype(float), y / 200, np.zeros(len(x), int))


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    """16 s at 10 frames a second over a seafloor with animals at x = 200 and 400, and a still."""
    floor = cv2.resize(np.random.default_rng(0).integers(70, 200, (30, 130), np.uint8), (520, 120))
    floor = np.dstack([floor] * 3)
    floor[40:56, 200:216] = floor[80:96, 400:416] = 0, 0, 230
    folder = tmp_path_factory.mktemp("video")
    pictures = (floor[:, 2 * n : 2 * n + 160] for n in range(160))
    write_video(folder / "dive/clip.mp4", pictures, rate=10, gop=20, created="2026-03-01T10:00:00Z")
    write_frame(folder / "dive/still.png", [(1, 20, 9, 29, 250)])
    return folder


def test_a_video_beside_stills_gives_named_frames_times_motion_and_tracks(dive, tmp_path):
    result = scan(RedDetector(), dive, tmp_path)
    stored, table = load_scan(result.path), result.table()
    assert list(stored.frames.index) == [*(f"dive/clip.mp4#t={n / 2:.3f}" for n in range(32)), "dive/still.png"]
    assert stored.frames.loc["dive/clip.mp4#t=12.500", "time"] == "2026-03-01T10:00:12.500"
    assert stored.motion[1:32, :, 2] == pytest.approx(np.tile([-SPEED / 2, 0], (31, 1)), abs=2)
    whole = table[(table["x2"] - table["x1"] > 14) & table["seconds"].notna()]
    assert set(((whole["x1"] + SPEED * whole["seconds"]) / 4).round() * 4) == {200, 400}
    assert whole["sighting"].nunique() == 2


def test_one_video_at_another_interval_reuses_its_frames(dive, tmp_path):
    assert scan(RedDetector(), dive / "dive/clip.mp4", tmp_path, every=2).frames == 8
    detector = RedDetector()
    stored = load_scan(scan(detector, dive / "dive/clip.mp4", tmp_path, every=1).path)
    assert (len(stored.frames), detector.calls) == (16, 8)
    assert stored.motion[1:, 0, 2] == pytest.approx(-SPEED, abs=2)
    with pytest.raises(InputError, match="--every 0"):
        scan(detector, dive, tmp_path, every=0)


def test_a_scan_resumes_inside_a_video_and_on_a_copy_of_it(dive, tmp_path):
    def stop(calls):
        if calls == 13:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(RedDetector(before_each=stop), dive, tmp_path / "out")
    detector = RedDetector()
    resumed = scan(detector, shutil.copytree(dive, tmp_path / "copy"), tmp_path / "out")
    assert detector.calls == 33 - 13
    assert resumed.table().equals(scan(RedDetector(), dive, tmp_path / "whole").table())


def test_processes_share_one_video(dive, tmp_path, monkeypatch):
    alone = scan(RedDetector(), dive / "dive/clip.mp4", tmp_path / "alone").table()
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "10":
        monkeypatch.setenv("RANK", rank)
        detector = RedDetector()
        result = scan(detector, dive / "dive/clip.mp4", tmp_path / "out")
        assert detector.calls == 16
    assert result.table().equals(alone)


def test_damaged_videos_give_what_they_can_and_are_named_once(dive, tmp_path, capsys):
    data = bytearray((dive / "dive/clip.mp4").read_bytes())
    (tmp_path / "no_index.mp4").write_bytes(data[: len(data) // 2])
    data[len(data) // 2 : len(data) // 2 + 3000] = np.random.default_rng(0).bytes(3000)
    (tmp_path / "hole.mp4").write_bytes(data)
    result = scan(RedDetector(), tmp_path, tmp_path / "out")
    assert 20 < result.frames == 32 - (len(result.failed) - 1) < 32 and "no_index.mp4" in result.failed
    assert capsys.readouterr().err.count("Left out hole.mp4#t=") == 1
    with pytest.raises(InputError, match=r"no_index\.mp4: not a readable video"):
        scan(RedDetector(), tmp_path / "no_index.mp4", tmp_path / "out")


def test_frames_that_are_chosen_by_name(dive, tmp_path):
    names = ["dive/clip.mp4#t=10.100", "dive/clip.mp4#t=9.000", "dive/clip.mp4#t=99.000", "gone.mp4#t=0.000"]
    result = scan(RedDetector(), dive, tmp_path, frames=names)
    assert list(load_scan(result.path).frames.index) == names[1::-1]
    assert result.failed["dive/clip.mp4#t=99.000"] == "no frame at 99.000 s; the last is at 15.900 s"
    assert len(result.failed) == 2
