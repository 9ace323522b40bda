import csv

import cv2
import numpy as np
import pytest
from generated_results import burn_in, frame, save, seafloor, write_scan
from generated_video import write_video

from mmhandfish.results.fuse import fuse
from mmhandfish.results.reading import load_scan
from mmhandfish.results.tracks import Tracker

UNKNOWN = np.full((2, 3), np.nan)


def track(frames, shift=(0, 0), step=0.5):
    """The track of each 20 px box, from its centre and score. The seafloor moves by `shift` in each step."""
    tracker, numbers = Tracker(), []
    for n, rows in enumerate(frames):
        found = frame("", [(x - 10, y - 10, x + 10, y + 10, *rest) for x, y, *rest in rows]).found
        numbers.append(tracker(found, np.column_stack([np.eye(2), shift]) if shift else UNKNOWN, n * step).tolist())
    return numbers


@pytest.mark.parametrize(
    ("frames", "shift", "expected"),
    [
        ([[], []], (0, 0), [[], []]),
        # The second animal arrives just where the first was.
        ([[(200, 50, 0.9), (300, 50, 0.9)], [(100, 50, 0.9), (200, 50, 0.9)]], (-100, 0), [[0, 1], [0, 1]]),
        ([[(300, 50, 0.9)], [], [], [(30, 50, 0.9)]], (-90, 0), [[0], [], [], [0]]),  # missed twice
        ([[(50, 50, 0.9)], *[[]] * 5, [(50, 50, 0.9)]], (0, 0), [[0], *[[]] * 5, [1]]),
        ([[(50, 50, 0.9)], [(50, 50, 0.9, 1)]], (0, 0), [[0], [1]]),  # another class
        ([[(50, 50, 0.9)], [(95, 50, 0.8)], [], [(185, 50, 0.9)]], (0, 0), [[0], [0], [], [0]]),  # it swims
        ([[(50, 50, 0.9)], [(50, 50, 0.9)], [(95, 50, 0.9)]], (0, 0), [[0], [0], [1]]),  # it sat, so that is another
        ([[(50, 50, 0.9)], [(68, 50, 0.05)], [(50, 50, 0.9)]], (0, 0), [[0], [1], [0]]),  # a weak box beside it
        ([[(50, 50, 0.9)], [(52, 50, 0.9)], [(49, 51, 0.9)]], (-100, 0), [[0], [0], [0]]),  # the pilot follows it
        ([[(50, 50, 0.9)], [(80, 50, 0.9)], [(115, 50, 0.9)]], None, [[0], [0], [0]]),  # open water
    ],
)
def test_tracker(frames, shift, expected):
    assert track(frames, shift) == expected


def test_two_swimmers_that_cross_keep_their_tracks():
    assert track([[(10 + 16 * n, 50, 0.9), (170 - 16 * n, 58, 0.9)] for n in range(11)]) == [[0, 1]] * 11


def test_a_track_waits_as_long_however_densely_frames_are_sampled():
    assert track([[(50, 50, 0.9)], *[[]] * 15, [(50, 50, 0.9)]], step=0.1)[-1] == [0]


def test_frames_far_apart_in_time_do_not_join():
    assert track([[(50, 50, 0.9)]] * 2, step=60) == [[0], [1]]


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_bed_with_misses_and_weak_boxes(seed):
    random = np.random.default_rng(seed)
    animals = np.mgrid[0:2000:50, 0:400:50].reshape(2, -1).T + random.uniform(-10, 10, (320, 2))
    frames, truth = [], []
    for n in range(20):
        places = animals - [70 * n, 0]
        seen = np.flatnonzero((places[:, 0] > 0) & (places[:, 0] < 600) & (random.random(320) > 0.1))
        rows = [(*(places[i] + random.normal(0, 1.5, 2)), random.uniform(0.5, 0.9)) for i in seen]
        frames.append(rows + [(*random.uniform(0, (600, 400)), 0.05) for _ in range(20)])
        truth.append(seen.tolist())
    pairs = {pair for ids, numbers in zip(truth, track(frames, (-70, 0)), strict=True) for pair in zip(ids, numbers)}  # noqa: B905
    count = len({animal for animal, _ in pairs})
    assert len(pairs) <= 1.03 * count and len({number for _, number in pairs}) >= 0.98 * count


TEXT, BAR = (14, 18, 290, 42), (270, 120, 320, 170)


def dive(path, lefts, animals=(), flickering=False):
    """A video at 4 frames a second over a strip, and every second frame with its known boxes. `animals(n)` gives the
    x and y in the picture of each; the text and a part of the vehicle are detected too, with the highest scores."""
    strip, pictures, frames = seafloor(0, max(lefts) + 324), [], []
    for n, left in enumerate(lefts):
        picture, found = burn_in(strip[:, left : left + 320], f"2024-03-01 10:15:{n:02} D=512m"), []
        picture[120:170, 270:] = cv2.resize(seafloor(9, 48, 48), (50, 50))
        for number, (x, y) in enumerate(animals(n) if animals else []):
            if 12 <= x <= 250:
                cv2.ellipse(picture, (x, y), (12, 6), 25 * n, 0, 360, (0, 0, 255), -1)
                found.append((x - 12, y - 12, x + 12, y + 12, 0.6 - 0.1 * number - abs(n - 6) / 1000))
        if not flickering or n % 5 == 0:
            found += [(*TEXT, 0.95), (*BAR, 0.9)]
        pictures += [picture, picture]
        frames.append(frame(f"{path.name}#t={n / 2:.3f}", found))
    write_video(path, pictures, rate=4, options={"preset": "ultrafast"}, gop=2)
    return frames


@pytest.mark.parametrize("flickering", [False, True])
def test_a_video_gives_its_known_tracks_and_what_stays_put_comes_last(tmp_path, flickering):
    lefts = np.cumsum([0, *[40, 25, 55] * 5]).tolist()

    def animals(n):  # two on the seafloor, and one that keeps pace with the camera
        return [(420 - lefts[n], 80), (460 - lefts[n], 80), (100 + n % 3, 160)]

    frames = dive(tmp_path / "images/clip.mp4", lefts, animals, flickering)
    scan = write_scan(tmp_path / "out", frames, tmp_path / "images")
    tracks = (
        scan.table().groupby("sighting").agg(best=("score", "max"), start=("seconds", "min"), end=("seconds", "max"))
    )
    assert tracks.head(3).to_numpy().tolist() == [[0.6, 2.5, 5], [0.5, 3, 5.5], [0.4, 0, 7.5]]
    assert tracks["best"][3:].tolist() == [0.0095, 0.009]
    assert scan.info["overlays"] == tracks.index[3:].tolist()
    assert (tmp_path / "out/report.html").read_text().count("<figure") == 3


def test_under_a_hovering_camera_an_animal_is_no_overlay(tmp_path):
    frames = dive(tmp_path / "images/clip.mp4", [0, 2, 1, 3] * 3, lambda n: [(100, 100)])
    scan = write_scan(tmp_path / "out", frames, tmp_path / "images")
    assert (scan.info["overlays"], scan.sighting.max(), scan.scores.min()) == ([], 3, 0.594)


def test_over_bare_mud_what_stays_put_is_one_sighting_and_keeps_its_score(tmp_path):
    picture = cv2.circle(burn_in(np.full((240, 320, 3), 90, np.uint8)), (160, 120), 10, (0, 0, 255), -1)
    write_video(tmp_path / "a.mp4", [picture] * 13, rate=1, options={"preset": "ultrafast"})
    found = [(*TEXT, 0.9), (150, 110, 170, 130, 0.6)]
    scan = write_scan(
        tmp_path / "out", [frame(f"a.mp4#t={n:.3f}", [] if n % 6 else found) for n in range(13)], tmp_path
    )
    assert (scan.sighting.tolist(), scan.scores.tolist()) == ([1, 2] * 3, [0.9, 0.6] * 3)


def viame(path):
    rows = list(csv.reader(path.read_text().splitlines()))
    return [row for row in rows if row[0] == "# metadata"], [row for row in rows if row[0][0] != "#"]


def test_tracks_for_dive_and_through_fuse(tmp_path):
    frames = dive(tmp_path / "images/a.mp4", [0, 30, 60], lambda n: [(200 - 30 * n, 80)])
    frames = [one._replace(found=one.found.only([0])) for one in frames]
    write_scan(tmp_path / "one", frames, tmp_path / "images")
    metadata, rows = viame(tmp_path / "one/detections.viame.csv")
    assert metadata == [["# metadata", "fps: 4"]]
    assert [row[:4] + row[7:] for row in rows] == [
        ["1", "a.mp4#t=0.000", "0", "188.0", "0.594", "-1", "fish", "0.596"],
        ["1", "a.mp4#t=0.500", "2", "158.0", "0.595", "-1", "fish", "0.596"],
        ["1", "a.mp4#t=1.000", "4", "128.0", "0.596", "-1", "fish", "0.596"],
    ]

    save(tmp_path / "images/b.png", seafloor(1))
    write_scan(tmp_path / "mixed", [*frames, frame("b.png", [(1, 1, 9, 9, 0.1)])], tmp_path / "images")
    assert viame(tmp_path / "mixed/detections.viame/a.mp4.csv")[1] == rows
    assert [row[1:3] for row in viame(tmp_path / "mixed/detections.viame.csv")[1]] == [["b.png", "0"]]
    for _ in range(2):
        write_scan(tmp_path / "edited", [*frames, frame("b.png")], tmp_path / "images")
        with (tmp_path / "edited/detections.viame/a.mp4.csv").open("a") as file:
            file.write("# mine\n")
    assert (tmp_path / "edited/detections.viame/a.mp4.csv").read_text().count("# mine") == 2

    (tmp_path / "images/a.mp4").unlink()  # the stored motion is enough
    fuse([tmp_path / "one", tmp_path / "mixed"], tmp_path / "fused", method="nms")
    assert load_scan(tmp_path / "fused").sighting.tolist() == [1, 1, 1]
    write_scan(tmp_path / "mixed", [frame("b.png")], tmp_path / "images")
    assert not (tmp_path / "mixed/detections.viame/a.mp4.csv").exists()
