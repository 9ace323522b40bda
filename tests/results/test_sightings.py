import csv

import cv2
import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame

from mmhandfish.results.overlap import features, register
from mmhandfish.results.sightings import group_sightings
from mmhandfish.results.store import Row
from mmhandfish.survey.scan import scan


def seafloor(seed, width=320):
    noise = np.random.default_rng(seed).integers(20, 250, (40, width // 6, 1), np.uint8).repeat(3, axis=2)
    return cv2.resize(noise, (width, 240), interpolation=cv2.INTER_LINEAR)


def detection(number, frame, north=None, label="fish", folder="dive"):
    position = (None, None) if north is None else (-43 + north / 111_195, 148.0)
    return Row(number, frame, label, 1 - number / 100, 0, 0, 10, 10, f"{folder}/{frame}.png", *position)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], []),
        ([(1, 0), (2, 0.5), (3, 1)], [[0, 1, 2]]),
        ([(1, 0), (2, 5)], [[0], [1]]),
        ([(1, 0), (1, 0), (2, 0.5), (2, 0.5)], [[0, 2], [1, 3]]),  # two animals stay two
        ([(1, 0), (2, 0.5, "ray")], [[0], [1]]),
        ([(1, 0), (2, 1.5), (3, 3), (4, 4.5)], [[0, 1], [2, 3]]),  # no chain along a transect
        ([(1, 0), (500, 0)], [[0], [1]]),  # one position given to a whole dive
        ([(1, 0), (2, 0, "fish", "other")], [[0], [1]]),
        ([(1, None), (2, None)], [[0], [1]]),  # order alone is no evidence
    ],
)
def test_grouping_by_position(rows, expected):
    ranked = [detection(number, *row) for number, row in enumerate(rows)]
    assert [[row.id for row in group] for group in group_sightings(ranked, None)] == expected


def test_animals_are_followed_through_overlapping_frames_without_positions(tmp_path):
    write_frame(tmp_path / "strip.png", [(250, 50, 270, 66, 250), (300, 170, 320, 186, 200)], seafloor(0, 600))
    strip = cv2.imread(tmp_path / "strip.png")
    for n, left in enumerate((0, 100, 200, 280)):
        write_frame(tmp_path / f"survey/{n}.png", background=strip[:, left : left + 320])
    write_frame(tmp_path / "survey/4.png", [(20, 170, 40, 186, 150)], seafloor(1))  # the same pixels, elsewhere
    scan(MarkDetector(), tmp_path / "survey", tmp_path / "out")
    rows = csv.DictReader((tmp_path / "out/detections.csv").read_text(encoding="utf-8-sig").splitlines())
    assert " ".join(f"{row['sighting']}:{row['image'][0]}" for row in rows) == "1:0 1:1 1:2 2:0 2:1 2:2 2:3 3:4"
    assert (tmp_path / "out/report.html").read_text().count("<figure") == 3


@pytest.mark.parametrize("seed", range(5))
def test_registration_recovers_a_shift_turn_and_zoom(seed):
    random = np.random.default_rng(seed)
    frame = cv2.resize(seafloor(seed), (960, 720))
    true = cv2.getRotationMatrix2D((480, 360), random.uniform(-180, 180), random.uniform(0.9, 1.1))
    true[:, 2] += random.uniform(-150, 150, 2)
    found = register(features(frame), features(cv2.warpAffine(frame, true, (960, 720))))
    assert found @ [400, 300, 1] == pytest.approx(true @ [400, 300, 1], abs=6)


def test_a_burnt_in_clock_is_not_an_overlap():
    frames = [np.full((480, 480, 3), 90, np.uint8) for _ in range(2)]
    for frame in frames:
        cv2.putText(frame, "2024-03-01 10:15:0", (150, 45), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    assert len(features(frames[0]).points) > 100
    assert register(*map(features, frames)) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (100, 100)])
def test_flat_and_tiny_frames_overlap_nothing(shape):
    assert register(features(np.zeros((*shape, 3), np.uint8)), features(seafloor(0))) is None
