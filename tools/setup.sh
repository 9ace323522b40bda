#!/usr/bin/env bash
# Install this checkout into .venv. `tools/setup.sh dev` adds the test and lint tools. PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."
# The onedl-* packages overwrite upstream MMDetection's files, so they get an environment of their own.
"${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --editable ".${1:+[$1]}"
# Dependencies bring two builds of OpenCV, which share their files. Only the headless one works without libGL.
.venv/bin/python -m pip install --force-reinstall --no-deps "$(grep '^opencv-python-headless' requirements.txt)"
