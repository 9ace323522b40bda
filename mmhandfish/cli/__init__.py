"""The `mmhandfish` command. Each module holds thin commands that import their work only when they run."""

import logging
import sys
from collections.abc import Callable

import typer

from mmhandfish.cli import annotations, coral, evaluation, labelling, review, survey, training
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

HEADLESS_OPENCV = f'{sys.executable} -m pip install --force-reinstall --no-deps "opencv-python-headless<4.13"'

app = typer.Typer(
    help="Find rare marine animals in seafloor surveys from a few dozen point annotations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (training, labelling, survey, evaluation, review, annotations, coral):
    app.add_typer(commands.app)


def run(command: Callable[[], object]) -> None:
    """Run a command, and turn the failures that users can fix into one line."""
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of a log
    try:
        command()
    except (InputError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except ImportError as error:
        if "libGL" not in str(error) and "libgthread" not in str(error) and "libglib" not in str(error):
            raise
        say(f"Error: this build of OpenCV needs a desktop's libraries ({error}). Fix: {HEADLESS_OPENCV}")
        sys.exit(1)


def main() -> None:
    run(app)
