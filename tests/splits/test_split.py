import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.cli.split import app
from mmhandfish.splits import balance, split_annotations
from mmhandfish.utils.errors import InputError


@pytest.fixture(autouse=True)
def short_search(monkeypatch, request):
    if "real_data" not in request.fixturenames:
        monkeypatch.setattr(balance, "STEPS", 200)


@pytest.fixture
def load(tmp_path):
    def load(images, label="fish", **columns):
        table = pd.DataFrame({"image": images, "label": label, "x": 5, "y": 5, **columns})
        table.to_csv(tmp_path / "points.csv", index=False)
        return load_annotations(tmp_path / "points.csv")

    return load


def names(count):
    return [f"{i:03}.jpg" for i in range(count)]


def numbers(split, part):
    return {int(name[-7:-4]) for name in split.parts[part].frames.index}


def clock(seconds, pattern="%Y-%m-%d %H:%M:%S"):
    return (pd.Timestamp("2020-01-02") + pd.to_timedelta(seconds, unit="s")).strftime(pattern)


def jensen_shannon(a, b):
    p, q = a / a.sum(), b / b.sum()
    return np.sqrt(
        sum(x * np.log(2 * x / (x + y)) / 2 for x, y in [*zip(p, q, strict=True), *zip(q, p, strict=True)] if x)
    )


@pytest.mark.parametrize("seed", range(3))
def test_swapping_comes_close_to_trying_every_split(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson([9, 4, 2], (15, 3)).astype(float)

    def score(val):
        return jensen_shannon(counts[val].sum(0), counts.sum(0) - counts[val].sum(0))

    chosen = balance.balanced_choice(sparse.csr_array(counts), np.ones(15, int), 3, rng)
    assert chosen.sum() == 3
    assert score(chosen) <= np.quantile([score(list(val)) for val in combinations(range(15), 3)], 0.01)


@pytest.mark.parametrize("seed", range(3))
def test_default_is_80_20_with_rare_classes_on_both_sides(load, seed):
    images = names(50) * 3 + ["000.jpg", "001.jpg"] * 4 + ["002.jpg"]
    split = split_annotations(load(images, ["a", "b", "b"] * 50 + ["rare"] * 8 + ["single"]), seed=seed)
    assert len(numbers(split, "val")) == 10 and numbers(split, "train") == set(range(50)) - numbers(split, "val")
    counts = split.counts()
    assert counts.loc["rare"].tolist() == [4, 4] and counts.loc["single"].tolist() == [1, 0]
    assert split.distance == pytest.approx(jensen_shannon(*counts.to_numpy().T))
    assert "Not in val: single" in split.summary()


def test_empty_frames_are_shared_out_in_proportion(load):
    split = split_annotations(load(names(100), ["fish"] * 10 + ["other"] * 90).select(["fish"]))
    assert (len(split.parts["val"].frames), len(split.parts["val"].rows)) == (20, 2)


def test_the_seed_decides_and_the_order_of_rows_does_not(load):
    val = [numbers(split_annotations(load(names(50)[::step]), seed=s), "val") for step, s in ((1, 1), (-1, 1), (1, 2))]
    assert val[0] == val[1] != val[2]


@pytest.mark.parametrize("sizes", [[10] * 10, [50, 30, 20], [50, 50]])
def test_deployments_stay_whole_by_default(load, sizes):
    dives = np.repeat([f"d{i}" for i in range(len(sizes))], sizes)
    split = split_annotations(load(names(100), dive=dives))
    train, val = (set(split.parts[name].frames["deployment"]) for name in ("train", "val"))
    assert not train & val and len(numbers(split, "val")) == max(20, min(sizes)) and not split.left_out


def test_folders_stay_whole_unless_they_are_classes(load):
    images = [f"{'abcde'[i % 5]}/{name}" for i, name in enumerate(names(50))]
    assert len({i % 5 for i in numbers(split_annotations(load(images)), "val")}) == 1
    assert len({i % 5 for i in numbers(split_annotations(load(images, list("abcde") * 10)), "val")}) == 5


@pytest.mark.parametrize(
    ("seconds", "most_lost"), [(np.arange(500) * 2, 50), (np.arange(500) + np.arange(500) // 5 * 60, 0)]
)
def test_neighbours_in_one_dive_never_sit_on_both_sides(load, seconds, most_lost):
    split = split_annotations(load(names(500), time=clock(seconds), dive="d1"))
    train, val = (seconds[list(numbers(split, name))] for name in ("train", "val"))
    assert abs(train[:, None] - val).min() > 10
    assert len(val) == 100 and len(split.left_out) == 400 - len(train) <= most_lost


def test_a_date_alone_makes_no_neighbours(load):
    split = split_annotations(load(names(50), date="01/02/2020"))
    assert (len(numbers(split, "train")), split.group) == (40, "image")


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y", "%Y:%m:%d %H:%M:%S", "%d %b %Y"]
)
def test_the_papers_protocol(load, pattern):
    annotations = load(names(284), time=clock(np.arange(284)[::-1] * 86400, pattern))
    split = split_annotations(annotations, recent=42, val=42, shots=[200, 50, 100])
    assert numbers(split, "test") == set(range(42)) and len(numbers(split, "val")) == 42
    assert numbers(split, "train_50") < numbers(split, "train_100") < numbers(split, "train_200")
    assert numbers(split, "train_200") == set(range(42, 284)) - numbers(split, "val")
    assert len(numbers(split, "train_50")) == 50


def test_the_test_sets_neighbours_are_left_out(load):
    split = split_annotations(load(names(100), time=clock(np.arange(100) * 4)), recent=0.1)
    assert numbers(split, "test") == set(range(90, 100)) and {"088.jpg", "089.jpg"} <= set(split.left_out)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"recent": 2}, "000.jpg has no time"),
        ({"time": "01/02/2020"}, {"recent": 2}, "day first or month first"),
        ({"time": "noon"}, {"recent": 2}, "is not a date"),
        ({}, {"shots": [9]}, "8 annotated training images are too few"),
        ({}, {"val": 10}, "too few"),
        ({}, {"val": 0}, "above 0"),
        ({}, {"group": "deployment"}, "needs two deployments"),
    ],
)
def test_faults(load, columns, options, message):
    with pytest.raises(InputError, match=message):
        split_annotations(load(names(10), **columns), **options)


def test_command_keeps_conversion_keys_and_never_overwrites_its_input(tmp_path):
    own = {"category_id": 1, "bbox": [1, 2, 3, 4], "point": [2, 3], "quality": 0.5}
    annotations = [{"id": i, "image_id": i, "point_id": 100 + i, **own} for i in range(10)]
    images = [{"id": i, "file_name": name} for i, name in enumerate(names(10))]
    source = tmp_path / "all.json"
    source.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "f"}]})
    )

    def run(path, *options):
        return CliRunner().invoke(app, [str(path), "--out", str(tmp_path), *options], catch_exceptions=False)

    assert "100.0%" in run(source, "--shots", "2,4").stdout
    train, val = (json.loads((tmp_path / f"{name}.json").read_text())["annotations"] for name in ("train", "val"))
    assert len(val) == 2 and len(train) == 8
    assert all(written.items() >= annotations[written["id"]].items() for written in train + val)
    with pytest.raises(InputError, match="would replace the input"):
        run(tmp_path / "train.json")
    with pytest.raises(InputError, match=r"train_2\.json: may overlap"):
        run(source, "--seed", "1")
    run(source, "--seed", "1", "--overwrite")
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["all.json", "train.json", "val.json"]


def test_only_an_earlier_split_is_replaced(tmp_path):
    rows = [{"image": name, "label": "f", "x": 5, "y": 6} for name in names(10)]
    split = split_annotations(Annotations.from_rows(rows))
    drawn = json.dumps(Annotations.from_rows([rows[0] | {"x": 9}]).to_coco())
    for foreign in ("{}", "not JSON", drawn):
        (tmp_path / "val.json").write_text(foreign)
        with pytest.raises(InputError, match=r"val\.json.*--overwrite"):
            split.write(str(tmp_path))
        assert (tmp_path / "val.json").read_text() == foreign and not (tmp_path / "train.json").exists()
    (tmp_path / "val.json").write_text(json.dumps(split.parts["train"].to_coco()))  # as 0.1 left it: in no ledger
    split.write(tmp_path)
    assert len(json.loads((tmp_path / "val.json").read_text())["images"]) == 2


@pytest.mark.parametrize("videos", [1, 5])
def test_neighbouring_frames_of_a_video_stay_on_one_side(videos):
    moments = [(video, 100 * burst + step / 2) for video in range(videos) for burst in range(5) for step in range(4)]
    rows = [{"image": f"{video}.mp4#t={time:.3f}", "label": "f", "x": 5, "y": 6} for video, time in moments]
    held = split_annotations(Annotations.from_rows(rows)).parts["val"].frames.index
    units = {name.partition("#")[0] if videos > 1 else float(name.partition("=")[2]) // 100 for name in held}
    assert len(held) == len(rows) / 5 and len(units) == 1


def test_the_coral_papers_labels(real_data):
    split = split_annotations(load_annotations(real_data / "exports/imageclef/train_2020_boxes.txt"))
    assert jensen_shannon(*split.counts().to_numpy().T) <= 0.003
    assert split.counts().all(axis=None) and len(split.parts["val"].frames) == 88


SECONDS = np.arange(600) * 5


@pytest.mark.parametrize("times", [clock(SECONDS, "%Y-%m-%d %H:%M"), 43832 + SECONDS / 86400, 1577923200 + SECONDS])
def test_neighbours_are_found_in_times_that_a_spreadsheet_rewrote(load, times):
    split = split_annotations(load(names(600), time=times))
    train, val = (SECONDS[list(numbers(split, name))] for name in ("train", "val"))
    assert abs(train[:, None] - val).min() > 10
