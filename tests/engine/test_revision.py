import shutil
from dataclasses import replace

import numpy as np
import pytest
from mmdet.registry import TRANSFORMS
from mmengine.registry import init_default_scope
from safetensors.torch import load_file
from typer.testing import CliRunner

from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.cli import app
from mmhandfish.detections import Detections
from mmhandfish.engine import revision, steps
from mmhandfish.engine.data import TrainingData, stored
from mmhandfish.engine.fit import fit
from mmhandfish.engine.revision import false_alarms, with_chosen_boxes
from mmhandfish.utils.config import load_config
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import write_image

ROCK, ANIMAL = [0, 0, 100, 100], [40, 40, 60, 60]
OFFERED = [[0, 0, 100, 100, 0.81], [40, 40, 20, 20, 0.09]]


def detections(*rows):
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int))


def annotated(rows, frames, **options):
    rows = [{"label": "a", **dict(zip(BOX, box, strict=True)), **row} for box, row in rows]
    return Annotations.from_rows(rows, [{"width": 200, "height": 200, **frame} for frame in frames], **options)


@pytest.mark.parametrize(
    ("seen", "offered", "box", "quality"),
    [
        ([(*ANIMAL, 0.3, 0), (*ROCK, 0.2, 0)], OFFERED, ANIMAL, 0.25),
        ([(*ROCK, 0.3, 0)], OFFERED, ROCK, 0.25),
        ([(*ANIMAL, 0.3, 1)], OFFERED, ROCK, 0.1),
        ([(55, 40, 75, 60, 0.3, 0)], OFFERED, ROCK, 0.1),
        ([(*ANIMAL, 0.3, 0)], OFFERED[:1], ROCK, 0.1),
        ([(*ANIMAL, 0.3, 0)], None, ROCK, 0.1),
        ([], OFFERED, ROCK, 0.1),
    ],
    ids=["corrected", "confirmed", "another class", "beside the click", "nothing fits", "a person's box", "not found"],
)
def test_the_draft_chooses_among_a_clicks_boxes(seen, offered, box, quality):
    click = {"image": "1.png", "x": 50, "y": 50, "extra": {"quality": 0.1, "alternatives": offered}}
    novel = annotated([(ROCK, click), (ROCK, click | {"image": "unsearched.png"})], [], classes=["a", "b"])
    rows = with_chosen_boxes(novel, {"1.png": detections(*seen)}).rows
    assert rows[BOX].to_numpy().tolist() == [box, ROCK]
    assert [extra["quality"] for extra in rows["extra"]] == [quality, 0.1]


def test_a_good_outline_is_not_overruled():
    click = {"image": "1.png", "x": 50, "y": 50, "extra": {"quality": 0.3, "alternatives": OFFERED}}
    chosen = with_chosen_boxes(annotated([(ROCK, click)], []), {"1.png": detections((*ANIMAL, 0.9, 0))})
    assert chosen.rows[BOX].to_numpy().tolist() == [ROCK]


def test_false_alarms_are_the_best_boxes_off_the_animals_of_finished_frames():
    frames = [{"image": "1.png"}, {"image": "2.png"}, {"image": "partial.png", "finished": False}]
    known = annotated([(ANIMAL, {"image": "1.png"})], frames)
    found = {
        "1.png": detections((59, 59, 90, 90, 0.9, 0), (150, 150, 170, 170, 0.5, 0)),
        "2.png": detections((0, 0, 9, 9, 0.2, 0), (20, 0, 29, 9, 0.6, 0)),
        "partial.png": detections((0, 0, 9, 9, 0.9, 0)),
    }
    alarms = false_alarms(known, found, 2)
    assert alarms.rows[["image", "x1"]].to_numpy().tolist() == [["2.png", 20], ["1.png", 150], ["1.png", 40]]
    assert alarms.rows["extra"].tolist() == [None, None, {"iscrowd": 1}]


def test_no_crop_of_an_animal_beside_a_false_alarm_becomes_background(tmp_path):
    picture = np.zeros((200, 200, 3), np.uint8)
    picture[40:60, 40:60, 2] = picture[40:60, 75:95, 0] = 255
    write_image(tmp_path / "1.png", picture)
    known = annotated([(ANIMAL, {"image": "1.png"})], [{"image": "1.png"}], images=tmp_path)
    stored(false_alarms(known, {"1.png": detections((75, 40, 95, 60, 0.5, 0))}, 1), tmp_path / "alarms.json")
    init_default_scope("mmdet")
    pipeline = [{"type": "LoadSurveySample", "view": {}}, {"type": "AnimalCrop", "size": 64, "zoom": 1, "turn": 0}]
    alarms = {"ann_file": str(tmp_path / "alarms.json"), "data_prefix": {"img": str(tmp_path)}, "pipeline": pipeline}
    negative = TRANSFORMS.build(
        {"type": "RandomNegative", "datasets": [{"type": "SurveyDataset", **alarms}], "prob": 1}
    )
    np.random.seed(0)
    crops = [sample["img"] > 200 for sample in (negative({}) for _ in range(60)) if sample]
    assert 10 < len(crops) < 60
    assert all(crop[..., 0].sum() > 300 and crop[..., 2].sum() < 0.35 * 400 for crop in crops)


@pytest.mark.parametrize(("occupied", "taken"), [(0, 5), (1, 5), (2, 0)])
def test_a_surveys_weak_detections_are_background_only_where_strong_ones_are_rare(
    tiny_data, tmp_path, monkeypatch, capsys, occupied, taken
):
    novel = load_annotations(tiny_data / "novel.json", tiny_data / "images")
    weak, strong = (0, 0, 9, 9, 0.19, 0), (40, 40, 60, 60, 0.2, 0)
    found = {name: detections(weak, *[strong] * (n < occupied)) for n, name in enumerate(novel.frames.index)}
    monkeypatch.setattr(revision, "load_detector", lambda *_, **__: None)
    monkeypatch.setattr(revision, "detect", lambda *_: found)
    survey = replace(novel, rows=novel.rows[:0], info={"content": "five"})
    suspects = revision.surveyed(TrainingData(novel), survey, tmp_path, None).suspects
    rows = [(row.x1, (row.extra or {}).get("iscrowd", 0)) for some in suspects for row in some.rows.itertuples()]
    assert rows == [(0, 0)] * taken + [(40, 1)] * (occupied if taken else 0)
    assert ("nothing in it is safe" in capsys.readouterr().err) == (not taken)


@pytest.fixture(scope="module")
def drafted(tiny_data, tiny_recipe, tmp_path_factory):
    options = tiny_recipe("fast") | {"finetune.train_cfg.max_iters": 20, "model.min_score": 0.0}
    options["model.test_cfg.score_thr"] = 0.0

    def again(out, **more):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(steps, "SHORTEST_DRAFT", 1)
            given = {"base": tiny_data / "base.json", "recipe": "fast", "cfg_options": options}
            return fit(tiny_data / "novel.json", tiny_data / "images", out, **given, **more)

    return again(tmp_path_factory.mktemp("drafted") / "run"), again


def step_config(run, step):
    return load_config(run / step / "resnet18_finetune.py")


def negative_files(run, step):
    dataset = step_config(run, step).train_dataloader.dataset
    pipeline = dataset.get("datasets", [dataset])[0].pipeline
    return {found.ann_file.rpartition("/")[2] for found in pipeline[2].datasets}


def test_a_draft_takes_its_share_of_the_iterations_and_hands_on_its_head_and_mistakes(drafted):
    run, _ = drafted
    first, last = step_config(run, "draft"), step_config(run, "finetune")
    assert (first.train_cfg.max_iters, last.train_cfg.max_iters) == (7, 13)
    assert (len(first.custom_hooks), last.custom_hooks) == (1, [])
    assert (run / "draft" / "model.safetensors").samefile(last.load_from)
    assert negative_files(run, "finetune") - negative_files(run, "draft") == {"mistakes.json"}


def test_a_survey_and_a_review_go_on_from_the_earlier_run(drafted, tiny_data, tmp_path, capsys):
    run, again = drafted
    survey = tmp_path / "secret_reef"
    survey.mkdir()
    shutil.copy(tiny_data / "images" / "test1.png", survey)
    (survey / "cut.png").write_bytes((survey / "test1.png").read_bytes()[:200])
    scanned = load_annotations(tiny_data / "test.json", tiny_data / "images")
    review = scanned.subset(["test2.png"]), scanned.subset(["test3.png"])
    adapted = again(tmp_path / "adapted", earlier=run, survey=survey, reviewed=[review])

    said = capsys.readouterr().err
    assert "Adapting: 4 iterations" in said and "Training" not in said and "cut.png" in said
    (suspects,) = adapted.glob("finetune/suspects_*.json")
    assert list(load_annotations(suspects).frames.index) == ["test1.png"]
    assert negative_files(adapted, "adapt") == {"base.json", "mistakes.json", "rejected_1.json", suspects.name}
    before, kept, after = (load_file(folder / "model.safetensors") for folder in (run, adapted / "finetune", adapted))
    name = "bbox_head.conv_cls.weight"
    assert kept[name].equal(before[name]) and 0 < (after[name] - before[name]).abs().max() < 0.01
    assert not any(b"secret_reef" in path.read_bytes() for path in adapted.rglob("*") if path.is_file())
    with pytest.raises(InputError, match="other data"):
        again(adapted, reviewed=[review])


@pytest.mark.parametrize(("recipe", "folder", "cause"), [("instant", ".", "cannot learn"), ("fast", "none", "none")])
def test_a_survey_that_cannot_be_used_is_refused_before_any_work(tiny_data, tmp_path, recipe, folder, cause):
    words = ["fit", tiny_data / "novel.json", "--images", tiny_data / "images", "--out", tmp_path / "run"]
    result = CliRunner().invoke(app, [*map(str, words), "--recipe", recipe, "--survey", str(tiny_data / folder)])
    assert cause in str(result.exception) and not (tmp_path / "run").exists()
