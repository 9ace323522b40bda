import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def requirements(name):
    lines = (line.partition("#")[0].strip() for line in (ROOT / name).read_text().splitlines())
    return [Requirement(line) for line in lines if line]


def test_every_dependency_has_a_tested_version_in_its_range():
    pins = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in requirements("constraints.txt")}
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["dev"]
    for wanted in [*requirements("requirements.txt"), *map(Requirement, tools)]:
        assert wanted.specifier.contains(pins[canonicalize_name(wanted.name)]), wanted
