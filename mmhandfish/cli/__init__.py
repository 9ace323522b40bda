"""The `mmhandfish` command. Each module holds thin commands that import their work only when they run."""

import gc
import io
import logging
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mmhandfish import __version__
from mmhandfish.cli import annotations, coral, counting, evaluation, labelling, results, review, survey, training
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

HEADLESS_OPENCV = f'{sys.executable} -m pip install --force-reinstall --no-deps "opencv-python-headless<4.13"'

# The commands as --help groups them, in order.
JOBS = {
    "From a survey to a count": ["demo", "annotate", "fit", "scan", "review", "estimate", "records"],
    "Annotations": ["points", "convert", "split", "squidle"],
    "Score and compare detectors": ["evaluate", "fuse", "experiment", "imageclef"],
    "Work offline or on a vehicle": ["weights", "export"],
    "Image enhancement and the coral paper's baselines": ["enhance", "quality", "anchors", "classical"],
}
# What the detection libraries say on every run, and no user can act on.
NOISE = (
    "faster_coco_eval is not installed",
    "torch.meshgrid: in an upcoming release",
    "`broadcast_buffers` is deprecated",
    "Setting MKL_NUM_THREADS",
)


class GroupedCommands(TyperGroup):
    """Lists the commands by job."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        jobs = {name: job for job, names in JOBS.items() for name in names if name in self.commands}
        self.commands = {name: self.commands[name] for name in [*jobs, *self.commands]}
        for name, command in self.commands.items():
            command.rich_help_panel = jobs.get(name)  # type: ignore[attr-defined]
        _show_flags_bare(self)


def _show_flags_bare(command: Any) -> None:
    """Keep Typer from printing `<bool>` beside a flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _show_flags_bare(subcommand)


app = typer.Typer(cls=GroupedCommands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (annotations, coral, counting, evaluation, labelling, results, review, survey, training):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mmhandfish {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find rare marine animals in seafloor surveys from a few dozen point annotations."""


def run(command: Callable[[], object]) -> None:
    """Run a command as the process's one job: quietly, and with one line for a failure that users can fix."""
    gc.set_threshold(50_000)  # searching the libraries' million objects for garbage as they load would take a second
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of a log
    for message in NOISE:
        warnings.filterwarnings("ignore", message)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names that the terminal's encoding lacks
    try:
        command()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        path = error.filename2 or error.filename
        _fail(f"{path}: {error.strerror}" if path else error.strerror or str(error))
    except ImportError as error:
        if "libGL" not in str(error) and "libgthread" not in str(error) and "libglib" not in str(error):
            raise
        _fail(f"this build of OpenCV needs a desktop's libraries ({error}). Fix: {HEADLESS_OPENCV}")


def _fail(message: str) -> None:
    say(f"Error: {message}")
    sys.exit(1)


def main() -> None:
    run(app)
