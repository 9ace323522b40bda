"""The folder that `fit` writes. A finished run in it stays whole until the run that replaces it is."""

import itertools
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmhandfish.engine.report import LOSSES, PREDICTIONS, VALIDATION
from mmhandfish.engine.runner import check_folder_name
from mmhandfish.engine.stages import KEY, STEPS, stored_settings
from mmhandfish.runs.checkpoints import load_file
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS, Run
from mmhandfish.runs.samples import SAMPLES
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import say

VERSION = 2  # of settings.json, which had only its `key` in version 1
DATA = "data"
NEXT = "unfinished"  # the work on a run that will replace the finished one
WORK = (DATA, *STEPS)
FOLDERS = (*WORK, NEXT, SAMPLES, VALIDATION)


class RunFolder:
    """A claimed run folder, and the `request` that it will record in settings.json.

    That has a `key` for the annotations and settings, the `content` of the frames, and the `recipe` with its `options`.
    """

    def __init__(self, outputs: Outputs, request: dict[str, Any]) -> None:
        self.outputs, self.path, self.request = outputs, outputs.folder, request
        self.earlier = stored_settings(self.path)
        if self.earlier.get("version", 1) > VERSION:
            raise InputError(f"{self.path}: written by a newer mmhandfish; upgrade it")

    @property
    def is_finished(self) -> bool:
        return (self.path / DESCRIPTION).exists()

    @property
    def is_as_requested(self) -> bool:
        """Whether it holds a finished run of the same data and settings."""
        same_pictures = self.earlier.get("content") in (None, self.request["content"])
        return self.is_finished and self.earlier.get("key") == self.request["key"] and same_pictures

    def start(self, other: Path | None = None) -> Path:
        """The folder to work in: this one, or a subfolder with a copy of the work of its finished run or an `other`.

        Only what has changed is then done again.
        """
        move_foreign_aside(self.outputs, FOLDERS)
        source = self.path if self.is_finished else other
        if not (source and "version" in stored_settings(source)):
            source = None
        if not (self.is_finished or source):
            for name in WORK:
                self.outputs.subfolder(name)
            return self.path
        work = self.outputs.subfolder(NEXT)
        for name in WORK:
            if source and (source / name).is_dir() and not (work / name).exists():
                shutil.copytree(source / name, work / ".copy", dirs_exist_ok=True).rename(work / name)
        return work

    def finish(self, work: Path, stages: Sequence[str]) -> None:
        """Make the last stage in `work` the run."""
        last, outputs = work / stages[-1], self.outputs
        if (last / SAMPLES).is_dir():
            shutil.copytree(last / SAMPLES, outputs.subfolder(NEXT) / SAMPLES, dirs_exist_ok=True)
        sources = {name: work / name for name in (DATA, *stages)} | {SAMPLES: self.path / NEXT / SAMPLES}
        with outputs.write(KEY) as settings:  # all that needs room on the disk comes before anything is removed
            settings.write_text(json.dumps({"version": VERSION, **self.request}), encoding="utf-8")
            Run.load(last).write(outputs, load_file(str(last / WEIGHTS)))
            for name in (LOSSES, PREDICTIONS):
                (self.path / name).unlink(missing_ok=True)
            for name in (*WORK, SAMPLES, VALIDATION):
                if sources.get(name) != self.path / name:
                    shutil.rmtree(outputs.subfolder(name))
                    if name in sources and sources[name].exists():
                        sources[name].rename(self.path / name)
        shutil.rmtree(self.path / NEXT, ignore_errors=True)


@contextmanager
def claimed_run(
    out: Path, request: dict[str, Any], inputs: Iterable[str | Path | None], overwrite: bool
) -> Iterator[RunFolder]:
    """Claim `out` for the run that `request` describes. Another finished run in it needs `overwrite`."""
    check_folder_name(out)
    names = [DESCRIPTION, WEIGHTS, KEY, LOSSES, PREDICTIONS, *FOLDERS]
    with claim(out, names, kind="run", inputs=inputs, overwrite=overwrite, recognise=_is_ours) as outputs:
        folder = RunFolder(outputs, request)
        if folder.is_finished and not folder.is_as_requested and not overwrite:
            raise InputError(f"{out}: holds a run of other data or settings. Choose another --out, or --overwrite")
        yield folder


def move_foreign_aside(outputs: Outputs, folders: Iterable[str]) -> None:
    """Rename those of `folders` that are another's. Overwriting replaces files, but should not empty whole folders."""
    for name in folders:
        if not outputs.is_ours(name):
            places = (outputs.folder / f"{name}.{number}" for number in itertools.count(1))
            aside = next(place for place in places if not place.exists())
            say(f"{outputs.folder / name}: this command did not make it, so it is moved to {aside}")
            (outputs.folder / name).rename(aside)


def _is_ours(path: Path) -> bool:
    """Whether `path` lies in a run that has no ledger."""
    return (
        bool(re.fullmatch(r'{"key": "[0-9a-f]{16}"}', json.dumps(stored_settings(path.parent)))) and path.name != NEXT
    )
