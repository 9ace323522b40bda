"""What release 0.1 documented is still at its place."""

import json

from mmhandfish.utils.config import CONFIGS
from released import HERE
from released.interface import describe

RELEASED = json.loads((HERE / "interface.json").read_text())
# Parameters that its docs never named, and that are gone.
DROPPED = {
    "labelling.views:View": {"mirror"},
    "review.conversions:ConversionReview.decide": {"tab"},
    "review.conversions:ConversionReview.correct": {"prompt", "tab"},
    "review.conversions:ConversionReview.undo": {"tab"},
}


def test_every_command_keeps_its_options():
    now = describe()["commands"]
    lost = {name: set(flags.split()) - set(now[name].split()) for name, flags in RELEASED["commands"].items()}
    assert not any(lost.values()), lost


def test_every_python_call_keeps_its_parameters_and_their_order():
    now = describe()["python"]
    for name, parameters in RELEASED["python"].items():
        kept = [parameter for parameter in parameters.split() if parameter not in DROPPED.get(name, ())]
        positional = kept[: kept.index("*")]
        assert now[name].split()[: len(positional)] == positional, name
        assert set(kept) <= set(now[name].split()), name


def test_every_config_keeps_its_path():
    assert [name for name in RELEASED["configs"] if not (CONFIGS / name).is_file()] == []
