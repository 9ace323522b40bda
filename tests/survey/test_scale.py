import shutil

import cv2
import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame

from mmhandfish.detections.view import FrameView
from mmhandfish.results.reading import load_scan
from mmhandfish.survey import ruler
from mmhandfish.survey.scale import zoom_for
from mmhandfish.survey.scan import scan
from mmhandfish.utils.errors import InputError


def pebbles(seed, size=12):
    """A 240 px seafloor of pebbles that are about `size` px across."""
    coarse = np.random.default_rng(seed).integers(40, 200, (240 // size,) * 2, np.uint8)
    return np.dstack([cv2.resize(coarse, (240, 240), interpolation=cv2.INTER_CUBIC)] * 3)


class PebbleDetector(MarkDetector):
    """Its features are the strength of detail at four sizes. It notes the heights of the pictures that it searches."""

    samples = tuple(map(pebbles, range(8)))
    view = FrameView(240)

    def __init__(self):
        super().__init__()
        self.heights, self.described = [], 0

    def detect(self, pictures):
        self.heights += [len(picture) for picture in pictures]
        return super().detect(pictures)

    def features(self, pictures):
        self.described += len(pictures)
        greys = [picture[..., 0].astype(np.float32) for picture in pictures]
        strengths = [[cv2.GaussianBlur(grey, (0, 0), sigma).std() for sigma in (1, 2, 4, 8)] for grey in greys]
        return np.log(np.add(strengths, 1))[:, None, None]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(ruler, "user_cache_path", lambda name: tmp_path / "cache")


def write_dive(folder, sizes, first=0):
    for number, size in enumerate(sizes, first):
        write_frame(folder / f"{number}.png", background=pebbles(100 + number, size))


def scanned(tmp_path, folder="survey", **options):
    detector = PebbleDetector()
    scan(detector, tmp_path / folder, tmp_path / "out", **options)
    return detector


def test_each_dive_is_brought_to_the_training_scale_and_that_is_said(tmp_path, capsys):
    for dive, size in (("a_same", 12), ("b_far", 6), ("c_near", 24)):
        write_dive(tmp_path / "survey" / dive, [size] * 8)
    assert scanned(tmp_path).heights == [240] * 8 + [480] * 8 + [120] * 8
    assert "Scale of b_far: ×2, as the seafloor in a sample looks farther off" in capsys.readouterr().err
    assert load_scan(tmp_path / "out").info["scales"]["c_near"].startswith("×0.5")


def test_a_choice_holds_for_added_frames_and_a_renamed_dive_but_not_for_another_dive(tmp_path):
    write_dive(tmp_path / "survey/dive", [6] * 8)
    scanned(tmp_path)
    write_dive(tmp_path / "survey/dive", [12] * 2, first=8)
    added = scanned(tmp_path)
    assert (added.heights, added.described) == ([480] * 2, 0)

    shutil.copytree(tmp_path / "survey/dive", tmp_path / "moved/renamed")
    moved = scanned(tmp_path, "moved")
    assert (moved.heights, moved.described) == ([], 0)

    write_dive(tmp_path / "survey/dive", [10] * 10)
    assert scanned(tmp_path).heights == [240] * 10


def test_altitudes_tell_a_dives_frames_apart_even_if_the_run_had_none(tmp_path):
    write_dive(tmp_path / "survey", [12, 12, 6, 12, 24])
    (tmp_path / "p.csv").write_text("image,altitude\n0.png,2\n1.png,2\n2.png,4\n3.png,2\n4.png,1")
    assert scanned(tmp_path, positions=tmp_path / "p.csv").heights == [240, 240, 480, 240, 120]


def test_a_stated_scale_is_not_measured_and_the_nearest_folder_counts(tmp_path):
    for dive in ("a", "b/1", "b/2"):
        write_dive(tmp_path / "survey" / dive, [6])
    detector = scanned(tmp_path, scale={"b/2": 0.5, ".": 1, "b/": 1.5})
    assert (detector.heights, detector.described) == ([240, 360, 120], 0)
    for scale, message in (({"c": 2}, "no such folder"), (0, "give a factor"), (np.nan, "give a factor")):
        with pytest.raises(InputError, match=message):
            scanned(tmp_path, scale=scale)


def test_training_pictures_that_cannot_tell_their_zoom_change_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(PebbleDetector, "samples", [np.full((240, 240, 3), 90, np.uint8)] * 8)
    write_dive(tmp_path / "survey", [6] * 4)
    assert scanned(tmp_path).heights == [240] * 4
    assert "could not be measured" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("octaves", "frames", "zoom"),
    [
        (0.5, 24, 1),
        (-0.5, 24, 1),
        (-0.7, 24, 0.5),
        (-2, 24, 0.5),
        (0.9, 1, 1),
        (0.55, 24, 2**0.5),
        (0.9, 24, 2),
        (2, 9, 4),
    ],
)
def test_a_doubtful_reading_changes_nothing(octaves, frames, zoom):
    assert zoom_for(octaves, frames) == zoom
