"""Describe the documented commands and Python names. As a script under release 0.1, this writes `interface.json`."""

import inspect
import json
import pkgutil
from pathlib import Path

import typer

NAMES = {
    "anchors": "fit_anchors",
    "annotations": "load_annotations read_positions Annotations.to_coco",
    "classical": "ClassicalDetector Settings",
    "detections": "Detector.detect Detector.__call__",
    "engine.fit": "fit",
    "engine.runner": "train",
    "enhancement": "enhance",
    "evaluation": "evaluate",
    "labelling": "SAMPointToBox SAMPointToBox.convert DATASET_CONVERTERS.build",
    "labelling.views": "View",
    "review.conversions": "ConversionReview "
    + " ".join(f"ConversionReview.{name}" for name in ("items", "decide", "correct", "undo")),
    "review.loop": "reviewed_sets",
    "review.scans": "ScanReview ScanReview.ranked ScanReview.decide ScanReview.add",
    "splits": "split_annotations",
    "squidle": "Client push",
    "survey.detector": "load_detector",
    "survey.export": "export",
    "survey.scan": "scan",
}


def options(command, words=()):
    """Each command's options, by the words that call it."""
    if hasattr(command, "commands"):
        parts = [options(part, (*words, name)) for name, part in command.commands.items()]
        return {name: flags for part in parts for name, flags in part.items()}
    flags = (flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts))
    return {" ".join(words): " ".join(flag for flag in flags if flag.startswith("-"))}


def parameters(name):
    """A function's parameters, with `*` before those that are given by name only."""
    found = inspect.signature(pkgutil.resolve_name(f"mmhandfish.{name}")).parameters.values()
    positional = [parameter.name for parameter in found if parameter.kind != parameter.KEYWORD_ONLY]
    return " ".join([*positional, "*", *(parameter.name for parameter in found if parameter.name not in positional)])


def describe():
    from mmhandfish.cli import app

    names = [f"{module}:{name}" for module, names in NAMES.items() for name in names.split()]
    return {"commands": options(typer.main.get_command(app)), "python": {name: parameters(name) for name in names}}


if __name__ == "__main__":
    from mmhandfish.config import CONFIGS

    configs = sorted(path.relative_to(CONFIGS).as_posix() for path in CONFIGS.glob("[a-z]*/*.py"))
    Path(__file__).with_suffix(".json").write_text(json.dumps(describe() | {"configs": configs}, indent=1) + "\n")
