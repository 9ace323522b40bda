import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from mmhandfish.detections.view import FrameView
from mmhandfish.runs.checkpoints import load_file, refusing_pickled_code
from mmhandfish.runs.description import Run
from mmhandfish.utils.errors import InputError


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_pickled_code_is_refused_and_not_run(tmp_path):
    torch.save({"state_dict": Calls(open, str(tmp_path / "made"), "w")}, tmp_path / "code.pth")
    stock = dict(CheckpointLoader._schemes)
    with refusing_pickled_code(), pytest.raises(InputError, match=r"code\.pth: refused"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "code.pth"))
    assert list(CheckpointLoader._schemes.items()) == list(stock.items())
    assert not (tmp_path / "made").exists()


def test_only_the_history_methods_can_be_looked_up(tmp_path):
    torch.save({"x": Calls(getattr, HistoryBuffer, "__init__")}, tmp_path / "code.pth")
    with pytest.raises(InputError, match="refused"):
        load_file(str(tmp_path / "code.pth"))


def test_a_training_checkpoint_loads_without_its_executable_config(tmp_path):
    torch.save({"meta": {"config": "1 / 0", "iter": np.int64(3)}, "log": HistoryBuffer([1, 3], [1, 1])}, tmp_path / "a")
    checkpoint = load_file(str(tmp_path / "a"))
    assert checkpoint["meta"] == {"iter": 3} and checkpoint["log"].statistics("mean") == 2


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"image,label\n", b"PK\x03\x04cut short"])
def test_other_files_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_file(str(tmp_path / name))


def test_a_run_reads_back_and_a_newer_one_is_refused(tmp_path):
    run = Run(["fish"], {"type": "FCOS"}, FrameView(480, "rd"), [640, 480])
    run.save(tmp_path, {"weight": torch.ones(2)})
    assert Run.load(tmp_path) == run
    (tmp_path / "run.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="newer"):
        Run.load(tmp_path)


@pytest.mark.parametrize("name", ["os.getcwd", "mmengine.runner.Runner", "builtins.print"])
def test_a_run_can_name_registered_parts_only(tmp_path, name):
    Run(["fish"], {"type": "mmdet.FCOS", "backbone": {"type": name}}, FrameView()).save(tmp_path, {})
    with pytest.raises(InputError, match=f"refused: '{name}'"):
        Run.load(tmp_path)
