"""Every command, with each of its inputs in turn missing, empty, huge or of the wrong kind."""

import os
import shutil

import pytest

from mmhandfish.cli import app, run
from mmhandfish.utils.files import write_json

COMMANDS = [
    "points <boxes> --images <images>",
    "convert <boxes> --images <images> --out OUT/a.json",
    "split <boxes> --out OUT",
    "fit <boxes> --base <base> --val <boxes> --images <images> --out OUT",
    "fit BOXES --images IMAGES --reviewed <scan> --out OUT",
    "experiment <boxes> --base <base> --test <boxes> --images <images> --out OUT",
    "scan <run> IMAGES --out OUT",
    "scan <config> IMAGES --checkpoint <weights> --out OUT",
    "export <run> --out OUT/a.onnx",
    "evaluate <boxes> <scan> --by <table> --out OUT",
    "fuse <scan> SCAN --out OUT",
    "imageclef <scan> --out OUT/a.txt",
    "review <scan> --export",
    "estimate <scan> --out OUT",
    "records <scan> --out OUT",
    "annotate IMAGES --from <boxes> --out OUT/a.json --no-browser",
    "enhance <images> --out OUT",
    "quality <images> --pristine <images>",
    "anchors <boxes> --out OUT/a.py",
    "classical <boxes> <boxes> --images <images> --out OUT",
]
CASES = [(command, n) for command in COMMANDS for n, word in enumerate(command.split()) if word.startswith("<")]


@pytest.fixture(scope="module")
def good(tiny_data, tmp_path_factory):
    import json

    import torch

    from mmhandfish.utils.config import CONFIGS

    folder = tmp_path_factory.mktemp("good")
    coco = json.loads((tiny_data / "test.json").read_text())
    write_json(folder / "detections.json", coco | {"annotations": [a | {"score": 0.5} for a in coco["annotations"]]})
    (folder / "regions.csv").write_text("image,region\ntest1.png,north\n")
    torch.save({"state_dict": {}, "meta": {"dataset_meta": {"classes": ["red"]}}}, folder / "weights.pth")
    paths = {"boxes": tiny_data / "test.json", "base": tiny_data / "base.json", "images": tiny_data / "images"}
    paths |= {"scan": folder, "table": folder / "regions.csv", "weights": folder / "weights.pth"}
    return paths | {"config": CONFIGS / "crops/resnet18_finetune.py", "run": folder / "run"}


@pytest.mark.parametrize(
    "kind", ["missing", "empty file", "empty folder", "picture", "other json", "deep json", "huge"]
)
@pytest.mark.parametrize(("command", "position"), CASES)
def test_one_line_names_the_bad_input(command, position, kind, good, tmp_path, capsys):
    words = command.split()
    bad = tmp_path / f"bad{good[words[position].strip('<>')].suffix}"
    {
        "missing": lambda: None,
        "empty file": bad.touch,
        "empty folder": bad.mkdir,
        "picture": lambda: shutil.copy(good["images"] / "test1.png", bad),
        "other json": lambda: bad.write_text('{"a": [1]} ['[: None if "config" in words[position] else -2]),
        "deep json": lambda: bad.write_text("[" * 100_000),
        "huge": lambda: (bad.touch(), os.truncate(bad, 5 * 10**9)),  # sparse
    }[kind]()
    words = [
        str(good.get(word.strip("<>").lower(), word)) if word[0] == "<" or word.isupper() else word for word in words
    ]
    words = [word.replace("OUT", str(tmp_path / "out")) for word in words]
    words[position] = str(bad)
    with pytest.raises(SystemExit) as stopped:
        run(lambda: app(words))
    last = capsys.readouterr().err.splitlines()[-1]
    assert stopped.value.code == 1 and last.startswith("Error: ") and str(bad) in last


def test_an_error_of_the_system_reads_as_the_others_do(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run((tmp_path / "a.csv").read_text)
    assert capsys.readouterr().err == f"Error: {tmp_path / 'a.csv'}: No such file or directory\n"
