#!/usr/bin/env bash
# Install this checkout into .venv, with the tested versions of its dependencies.
# `tools/setup.sh dev` adds the test and lint tools. PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."
# The onedl-* packages overwrite upstream MMDetection's files, so they get an environment of their own.
"${PYTHON:-python$(<.python-version)}" -m venv .venv
.venv/bin/python -m pip install --constraint constraints.txt --editable ".${1:+[$1]}"
# Dependencies bring two builds of OpenCV, which share their files. Only the headless one works without libGL.
.venv/bin/python -m pip install --constraint constraints.txt --force-reinstall --no-deps opencv-python-headless
