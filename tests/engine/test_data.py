import json
from collections import Counter

import pytest

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.engine.data import choose_sets, covering_frames
from mmhandfish.engine.estimate import training_seconds
from mmhandfish.engine.inputs import read_sets
from mmhandfish.engine.recipes import Recipe


def clicks(*animals, frames=(), **more):
    rows = [{"image": image, "label": label, "x": 20, "y": 20} for image, label in animals]
    return Annotations.from_rows(rows, frames, **more)


def common_and_scarce():
    """Forty frames of three urchins each. Two of them also hold a star."""
    return clicks(*((f"{n}.png", "urchin") for n in range(40) for _ in range(3)), ("7.png", "star"), ("9.png", "star"))


@pytest.mark.parametrize(("limit", "expected"), [(1, {"urchin": 3, "star": 1}), (20, {"urchin": 18, "star": 2})])
def test_few_whole_frames_cover_every_class(limit, expected):
    base = common_and_scarce()
    assert Counter(base.subset(covering_frames(base, limit)).rows["label"]) == expected


def test_base_frames_that_are_not_outlined_still_serve_as_negatives():
    sets = choose_sets(clicks(("a.png", "fish"), frames=[{"image": "b.png"}]), common_and_scarce(), base_limit=20)
    assert (len(sets.base.frames), len(sets.empty.frames), len(sets.empty.rows)) == (6, 1 + 34, 0)
    assert not set(sets.base.frames.index) & set(sets.empty.frames.index)


def test_only_a_finished_frame_is_an_empty_one(tiny_data, tmp_path):
    frames = [{"image": "test1.png"}, {"image": "test5.png", "finished": True}]
    (tmp_path / "a.json").write_text(
        json.dumps(clicks(("novel1.png", "fish"), frames=frames, finished=False).to_coco())
    )
    sets = choose_sets(*read_sets(tmp_path / "a.json", None, tiny_data / "images"))
    assert sets.novel.frames["finished"].to_dict() == {"novel1.png": False, "test5.png": True}
    assert list(sets.empty.frames.index) == ["test5.png"]


def test_a_class_that_a_review_added_is_left_out_aloud(capsys):
    review = clicks(("c.png", "fish"), ("c.png", "ray"), ("d.png", "ray"), finished=False), clicks(("e.png", "fish"))
    [confirmed] = choose_sets(clicks(("a.png", "fish")), None, [review]).confirmed
    assert (confirmed.classes, list(confirmed.frames.index), len(confirmed.rows)) == (["fish"], ["c.png"], 1)
    assert "2 confirmed as ray are left out" in capsys.readouterr().err


def test_the_time_of_training_is_known_before_any_point_is_outlined(tiny_data, tmp_path, options, monkeypatch):
    (tmp_path / "points.csv").write_text("image,label,x,y\nnovel1.png,red,20,20")
    novel, base = (
        load_annotations(path, tiny_data / "images") for path in (tmp_path / "points.csv", tiny_data / "base.json")
    )
    clock = iter(range(1000))
    monkeypatch.setattr("mmhandfish.engine.progress_hook.monotonic", lambda: next(clock) / 4)
    recipe = Recipe.named("paper-fcos", options | {"pretrain.train_cfg.max_iters": 600, "train_cfg.max_iters": 2000})
    assert training_seconds(recipe, novel, base, "cpu") == (600 + 2000) / 4
