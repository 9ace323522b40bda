import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

import mmhandfish
from mmhandfish.cli import JOBS, app, options
from mmhandfish.utils import images

COMMANDS = list(typer.main.get_command(app).commands)


def printed(*words):
    result = CliRunner().invoke(app, words, env={"COLUMNS": "200"})
    assert result.exit_code == 0
    return result.stdout


def test_version():
    assert printed("--version") == f"mmhandfish {mmhandfish.__version__}\n"


def test_every_command_has_a_job_and_the_ecologists_come_first():
    assert set(COMMANDS) <= {name for names in JOBS.values() for name in names}
    listed = re.findall(r"^│ ([a-z]+) ", printed("--help"), re.MULTILINE)
    assert listed.index("fit") < listed.index("scan") < listed.index("review") < listed.index("points")


@pytest.mark.parametrize("command", ["", *COMMANDS, "squidle pull", "squidle push"])
def test_a_flag_is_shown_without_a_value(command):
    assert "<bool>" not in printed(*command.split(), "--help")


def test_the_default_time_between_frames_is_the_librarys():
    assert options.EVERY == images.EVERY


def test_help_loads_no_heavy_library():
    code = "import sys, mmhandfish.cli; sys.exit(any(name in sys.modules for name in ('torch', 'pandas', 'cv2')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
