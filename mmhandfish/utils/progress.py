"""Messages and progress on standard error. Standard output is kept for results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_SECONDS = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Print a message for the user on standard error."""
    console.print(message)


def duration(seconds: float) -> str:
    """A time as "40 s", "12 min" or "2.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(n=1)`. A terminal gets a bar; a log file gets a line every half minute."""
    started = logged = time.monotonic()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=total, completed=done)

        def advance(n: int = 1) -> None:
            nonlocal logged
            bar.advance(task, n)
            now, completed = time.monotonic(), int(bar.tasks[0].completed)
            if not console.is_terminal and now - logged > LOG_SECONDS and completed > done:
                logged = now
                left = (now - started) * (total - completed) / (completed - done)
                say(f"{description}: {completed}/{total}, about {duration(left)} left")

        yield advance
