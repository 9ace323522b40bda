"""Importing and calling the library leaves the caller's process as it was."""

import subprocess
import sys

from released import unpack

# Other libraries set filters of their own as they are imported, so each change is traced to the code that asked for it.
PROGRAM = """
import gc, importlib, logging, os, pkgutil, sys, warnings

ours = set()

def trace(owner, name):
    real = getattr(owner, name)
    def traced(*args, **kwargs):
        result = real(*args, **kwargs)
        if sys._getframe(1).f_globals.get("__name__", "").startswith("mmhandfish"):
            ours.add(warnings.filters[0] if owner is warnings else args[0])
        return result
    setattr(owner, name, traced)

for owner, name in (warnings, "filterwarnings"), (warnings, "simplefilter"), (logging.Logger, "setLevel"):
    trace(owner, name)
import mmhandfish
for module in pkgutil.walk_packages(mmhandfish.__path__, "mmhandfish."):
    importlib.import_module(module.name)

def state():
    import cv2, torch, transformers
    threads = torch.get_num_threads(), cv2.getNumThreads()
    torch_modes = torch.is_grad_enabled(), torch.get_default_dtype(), torch.initial_seed()
    return threads, torch_modes, transformers.logging.get_verbosity(), logging.root.level, os.getcwd(), gc.isenabled()

before = state()
found = mmhandfish.scan(mmhandfish.load_detector("run", runtime="float"), "survey", "found")
mmhandfish.evaluate("truth.json", "found")
assert state() == before, (state(), before)
assert gc.get_freeze_count() == 0
left = [change for change in ours if change in warnings.filters or getattr(change, "level", 0)]
assert not left, left
"""


def test_no_filter_level_or_frozen_object_is_left(tmp_path):
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=unpack(tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
