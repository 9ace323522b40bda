"""A progress bar and the expected time, in place of MMEngine's log."""

from contextlib import ExitStack
from time import monotonic
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmhandfish.utils.progress import duration, progress, say

TIMED, ENOUGH_SECONDS = 4, 2  # timing ends after so many iterations, or sooner once it has taken this long


class TimingHook(Hook):
    """Calls `timed` once it knows how long an iteration takes. The first one also sets things up, and is left out."""

    def before_train(self, runner: Runner) -> None:
        self.ends: list[float] | None = []

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        if self.ends is None:
            return
        self.ends.append(monotonic())
        count, seconds = len(self.ends) - 1, self.ends[-1] - self.ends[0]
        if count == TIMED or seconds > ENOUGH_SECONDS:
            self.ends = None
            self.timed(runner, seconds / count)

    def timed(self, runner: Runner, seconds: float) -> None:
        raise NotImplementedError


class ProgressHook(TimingHook, ExitStack):
    """Use it as a context around training. `later` iterations follow in other stages."""

    def __init__(self, name: str, later: int = 0) -> None:
        ExitStack.__init__(self)
        self.name, self.later = name, later

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self.close()  # the bar of an attempt that ran out of memory
        say(f"{self.name}: {runner.max_iters:,} iterations" + (f", resuming at {runner.iter:,}" if runner.iter else ""))
        self.advance = self.enter_context(progress(self.name, runner.max_iters, runner.iter))

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self.advance()
        super().after_train_iter(runner, *args, **kwargs)

    def timed(self, runner: Runner, seconds: float) -> None:
        left = runner.max_iters - runner.iter
        total = f", {duration(seconds * (left + self.later))} in all" if self.later else ""
        say(f"Expected time: {duration(seconds * left)} for this stage{total}")
