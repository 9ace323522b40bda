"""A progress bar and the expected time, in place of MMEngine's log."""

import time
from contextlib import ExitStack
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmhandfish.utils.progress import duration, progress, say

UNTIMED, TIMED = 2, 4  # iterations: the first ones also set things up


class ProgressHook(Hook, ExitStack):
    """Use it as a context around training. `later` iterations follow in other stages."""

    def __init__(self, name: str, later: int = 0) -> None:
        ExitStack.__init__(self)
        self.name, self.later = name, later

    def before_train(self, runner: Runner) -> None:
        self.first = runner.iter
        say(f"{self.name}: {runner.max_iters:,} iterations" + (f", resuming at {runner.iter:,}" if runner.iter else ""))
        self.advance = self.enter_context(progress(self.name, runner.max_iters, runner.iter))

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        self.advance()
        done = runner.iter + 1 - self.first
        if done == UNTIMED:
            self.started = time.monotonic()
        elif done == UNTIMED + TIMED:
            each = (time.monotonic() - self.started) / TIMED
            total = f", {duration(each * (runner.max_iters - runner.iter + self.later))} in all" if self.later else ""
            say(f"Expected time: {duration(each * (runner.max_iters - runner.iter))} for this stage{total}")
