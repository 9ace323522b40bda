import pytest
from mmengine.config import Config

from mmhandfish.utils.config import CONFIGS, load_config, parse_options, walk
from mmhandfish.utils.errors import InputError

FCOS, CROPS = CONFIGS / "fcos/fcos_r50_fpn_finetune.py", CONFIGS / "crops/resnet18_finetune.py"
LEAVES = sorted(CONFIGS.glob("[a-z]*/*.py"))


def values(node, name):
    return [value for _, key, value in walk(node) if key == name]


def child(folder, base, text):
    (folder / "child.py").write_text(f"_base_ = {str(base)!r}\n{text}\n")
    return folder / "child.py"


def saved(folder, cfg):
    (folder / "saved.py").write_text(cfg.pretty_text)
    return folder / "saved.py"


@pytest.mark.parametrize("flat", [False, True], ids=["shipped", "saved"])
@pytest.mark.parametrize("inherited", [False, True], ids=["options", "inheritance"])
def test_a_setting_reaches_every_use(tmp_path, flat, inherited):
    base = saved(tmp_path, load_config(FCOS)) if flat else FCOS
    if inherited:
        text = "images = 'pics'\nbase_file = 'b.json'\ncopy_paste = dict(novel_mask='box')\nview = dict(short_side=320)"
        cfg = load_config(child(tmp_path, base, text))
    else:
        words = ["images=pics", "base_file=b.json", "copy_paste.novel_mask=box", "view.short_side=320"]
        cfg = load_config(base, parse_options(words))
    dataset = cfg.train_dataloader.dataset
    assert values(dataset, "ann_file") == ["data/handfish/novel_50.json", "b.json"]
    assert (values(dataset, "img"), values(dataset, "short_side")) == (["pics", "pics"], [320, 320])
    assert dataset.pipeline[1].novel_mask == "box"
    assert cfg.test_dataloader.dataset.pipeline[0].view == {"short_side": 320}


@pytest.mark.parametrize("flat", [False, True], ids=["shipped", "saved"])
def test_settings_that_are_equal_stay_apart(tmp_path, flat):
    same = {"novel_file": "a.json", "test_file": "a.json"}
    base = (
        saved(tmp_path, load_config(FCOS, same)) if flat else child(tmp_path, FCOS, "novel_file = test_file = 'a.json'")
    )
    cfg = load_config(base, {"test_file": "held_out.json"})
    assert (cfg.train_dataloader.dataset.ann_file, cfg.test_dataloader.dataset.ann_file) == ("a.json", "held_out.json")


@pytest.mark.parametrize("flat", [False, True], ids=["shipped", "saved"])
def test_a_copy_follows_its_setting_and_keeps_its_own_differences(tmp_path, flat):
    base = saved(tmp_path, load_config(CROPS)) if flat else CROPS
    dataset = load_config(base, {"crop.size": 56, "crop.around_animal": 0.5}).train_dataloader.dataset
    assert values(dataset, "size") == [56, 56, 56]
    assert values(dataset, "around_animal") == [0.5, 0.3, 0.3]


def test_a_full_key_changes_only_its_place(tmp_path):
    cfg = load_config(child(tmp_path, FCOS, "train_dataloader = dict(dataset=dict(ann_file='own.json'))"))
    again = load_config(saved(tmp_path, cfg), {"novel_file": "other.json"})
    assert cfg.train_dataloader.dataset.ann_file == again.train_dataloader.dataset.ann_file == "own.json"


@pytest.mark.parametrize("base", [FCOS, CROPS], ids=["paper", "crops"])
def test_without_a_base_file_nothing_is_pasted_or_pretrained(tmp_path, base):
    for cfg in load_config(base, {"base_file": None}), load_config(child(tmp_path, base, "base_file = None")):
        assert values(cfg.train_dataloader, "base_mask") == values(cfg.train_dataloader, "novel_mask") == [None]
        assert not any(values(cfg.train_dataloader, "datasets")) and cfg.load_from is None


@pytest.mark.parametrize("path", LEAVES, ids=lambda path: path.stem)
def test_mmengines_own_loader_gives_the_same_config(path):
    ours = load_config(path).to_dict()
    del ours["shared_settings"]
    assert Config.fromfile(path).to_dict() == ours


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {"crop.size": 3}, "declares no setting `crop`"),
        ("images = _base_.images + '/more'", {}, "never settles"),
        ("from mmhandfish.utils.config import setting\nsize = setting('side', 3)", {}, "a variable of that name"),
        ("", {"images.folder": 3}, "cannot set images.folder"),
    ],
)
def test_a_setting_without_effect_is_refused(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load_config(child(tmp_path, FCOS, text), options)


def test_an_option_can_replace_a_whole_entry_beside_a_changed_setting():
    cfg = load_config(FCOS, {"images": "pics", "optim_wrapper.optimizer": {"_delete_": True, "type": "AdamW"}})
    assert cfg.optim_wrapper.optimizer == {"type": "AdamW"}
