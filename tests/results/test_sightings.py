import numpy as np
import pandas as pd
import pytest
from generated_results import burn_in, frame, save, seafloor, write_scan

from mmhandfish.results.sightings import group_sightings

BOX = (100, 100, 130, 120)


def north(metres):
    return None if metres is None else (-43 + metres / 111_195, 148.0)


def sightings(scan):
    """Each sighting as its frames' names."""
    return sorted(sorted(names) for _, names in scan.table().groupby("sighting")["image"])


@pytest.mark.parametrize("step", [None, 0, 0.2, 1])
def test_nearness_alone_joins_nothing(tmp_path, step):
    names = [f"{n:02}.png" for n in range(8)]
    for seed, name in enumerate(names):
        save(tmp_path / "images" / name, burn_in(seafloor(seed)))
    frames = [frame(name, [(*BOX, 0.9)], north(step and n * step)) for n, name in enumerate(names)]
    assert sightings(write_scan(tmp_path / "out", frames, tmp_path / "images")) == [[name] for name in names]


def test_without_pictures_nothing_joins(tmp_path):
    scan = write_scan(tmp_path, [frame(f"{n}.png", [(*BOX, 0.9)], north(n / 10)) for n in range(3)])
    assert scan.sighting.tolist() == [1, 2, 3]


@pytest.fixture
def transect(tmp_path):
    """Write frames from one strip of seafloor, given their names and left edges."""

    def write(lefts, animals, positions=None):
        strip, frames = seafloor(0, 720), []
        for name, left in lefts.items():
            save(tmp_path / "images" / name, strip[:, left : left + 320])
            seen = [(x - left, y, x - left + 20, y + 16, *rest) for x, y, *rest in animals if left <= x <= left + 300]
            frames.append(frame(name, seen, north((positions or {}).get(name))))
        return write_scan(tmp_path / "out", frames, tmp_path / "images")

    return write


def test_animals_are_followed_through_overlapping_frames_in_natural_order(transect):
    lefts = {f"f{n}.png": 100 * (n - 8) for n in (8, 9, 10, 11)}
    scan = transect(dict(sorted(lefts.items())), [(250, 50, 0.9), (274, 50, 0.8), (250, 50, 0.7, 1), (500, 170, 0.6)])
    table = scan.table().groupby("sighting").agg({"score": list, "image": sorted})
    assert table["score"].tolist() == [[0.9] * 3, [0.8] * 3, [0.7] * 3, [0.6] * 2]
    assert table.loc[4, "image"] == ["f10.png", "f11.png"]


@pytest.mark.parametrize(("metres", "count"), [(None, 2), (1, 1), (50, 2)])
def test_a_position_says_which_other_dive_to_compare(transect, metres, count):
    scan = transect({"a/1.png": 0, "b/1.png": 90}, [(200, 50, 0.9)], {"a/1.png": 0, "b/1.png": metres})
    assert len(sightings(scan)) == count


def test_a_click_joins_a_sighting_and_given_ones_stay_as_they_are(transect):
    scan = transect({"1.png": 0, "2.png": 60, "3.png": 120}, [])
    table = pd.DataFrame(
        [
            {"image": "1.png", "x1": 200, "y1": 50, "x2": 220, "y2": 70, "sighting": 7},
            {"image": "2.png", "x1": 140, "y1": 50, "x2": 160, "y2": 70, "sighting": 7},
            {"image": "3.png", "x": 92, "y": 58, "sighting": 0},
            {"image": "3.png", "x": 200, "y": 200, "sighting": 0},
            {"image": "1.png", "x1": 200, "y1": 150, "x2": 220, "y2": 170, "sighting": 8},
            {"image": "2.png", "x1": 140, "y1": 150, "x2": 160, "y2": 170, "sighting": 9},
        ]
    ).assign(label="fish")
    assert group_sightings(scan, table).tolist() == [1, 1, 1, 2, 3, 4]
    assert np.size(group_sightings(scan, table[:0])) == 0
