"""What release 0.1 documented is still at its place."""

import json

from mmhandfish.utils.config import CONFIGS
from released import HERE
from released.interface import describe

RELEASED = json.loads((HERE / "interface.json").read_text())
RELEASED["python"]["labelling.views:View"] = "backend image window size *"  # its `mirror` was never documented


def test_every_command_keeps_its_options():
    now = describe()["commands"]
    lost = {name: set(flags.split()) - set(now[name].split()) for name, flags in RELEASED["commands"].items()}
    assert not any(lost.values()), lost


def test_every_python_call_keeps_its_parameters_and_their_order():
    now = describe()["python"]
    for name, parameters in RELEASED["python"].items():
        assert now[name].startswith(parameters.partition("*")[0]), name
        assert set(parameters.split()) <= set(now[name].split()), name


def test_every_config_keeps_its_path():
    assert [name for name in RELEASED["configs"] if not (CONFIGS / name).is_file()] == []
