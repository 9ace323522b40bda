from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated_video import numbered, write_video

from mmhandfish.annotations import Annotations
from mmhandfish.evaluation import evaluate
from mmhandfish.results.scan import Scan


def box(seconds, top=10):
    """A fish that crosses five of its own lengths a second."""
    return [100 * seconds, top, 100 * seconds + 20, top + 20]


def truth(*tracks, video="clip.mp4"):
    rows = [
        {"image": f"{video}#t={seconds:.3f}", "label": "fish", "extra": {"sighting": number}}
        | dict(zip(["x1", "y1", "x2", "y2"], box(seconds, 10 + 50 * number), strict=True))
        for number, times in enumerate(tracks)
        for seconds in times
    ]
    return Annotations.from_rows(rows)


def scan(found, **more):
    """Samples at 0 to 4 s, with (second, box, score) detections."""
    frames = pd.DataFrame(index=[f"dive/clip.mp4#t={second}.000" for second in range(5)])
    seconds, boxes, scores = map(np.array, zip(*found, strict=True))
    return Scan(Path("scan"), ["fish"], frames, seconds, boxes.astype(float), scores, np.zeros(len(found), int), **more)


@pytest.mark.parametrize("times", [np.arange(0.3, 3.7, 1 / 29.97), [0.3, 3.7]])
def test_a_track_is_scored_at_the_sampled_times(times):
    result = evaluate(truth(times), scan([(second, box(second), 0.9) for second in (1, 2)]))
    assert (result.overall.animals, result.recall, result.precision) == (3, pytest.approx(200 / 3), 100)
    assert result.unscanned == []


def test_samples_between_tracks_are_empty_frames():
    found = [(0, box(0), 0.8), (2, box(0), 0.9), (4, box(4, 60), 0.8)]
    result = evaluate(truth([0, 0.5], [3.5, 4]), scan(found))
    assert (result.frames, result.empty_frames, result.precision) == (5, 3, pytest.approx(200 / 3))


def test_an_animal_that_no_sample_shows_is_a_miss():
    result = evaluate(truth([0, 0.1], [2.3, 2.4, 2.5]), scan([(0, box(0), 0.9)]))
    assert (result.overall.animals, result.recall) == (2, 50)


@pytest.mark.parametrize("seconds", [0.4, 1.7, 4.3])
@pytest.mark.parametrize(
    "more", [{"sighting": np.ones(5, int)}, {"motion": np.tile([[1.0, 0, 100], [0, 1, 0]], (5, 1, 1))}]
)
def test_detections_move_to_a_single_mark_along_their_track_or_with_the_camera(seconds, more):
    found = [(second, box(second), 0.9) for second in range(5)]
    assert evaluate(truth([seconds]), scan(found, **more)).ap == 100
    assert evaluate(truth([seconds]), scan(found)).ap50 == 0


def test_a_mark_beyond_the_scanned_part_is_named():
    result = evaluate(truth([1], [9]), scan([(1, box(1), 0.9)]))
    assert (result.recall, result.unscanned) == (50, ["clip.mp4#t=9.000"])


@pytest.mark.parametrize("second_cell", ["clip.mp4", "", "00:00:{:09.6f}"])
def test_a_viame_track_is_placed_in_the_scanned_video(tmp_path, second_cell):
    write_video(tmp_path / "dive/clip.mp4", numbered(30), rate=10)
    rows = [f"7,{second_cell.format(n / 10)},{n},{n},10,{n + 20},30,1,-1,fish,1\n" for n in range(3, 28, 4)]
    (tmp_path / "truth.csv").write_text("".join(rows))
    found = scan([(1, [10, 10, 30, 30], 0.9), (2, [20, 10, 40, 30], 0.9)], images=tmp_path)
    result = evaluate(tmp_path / "truth.csv", found)
    assert (result.overall.animals, result.ap, result.warnings) == (2, 100, [])
