import importlib.util
import sys
from pathlib import Path

import pytest

spec = importlib.util.spec_from_file_location("generated_survey", Path(__file__).with_name("generated_survey.py"))
sys.modules[spec.name] = generated_survey = importlib.util.module_from_spec(spec)
spec.loader.exec_module(generated_survey)


@pytest.fixture(autouse=True)
def single_process(monkeypatch):
    for name in ("RANK", "WORLD_SIZE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def survey(tmp_path):
    """Twelve generated frames in two dives with equal file names. Frame n holds n % 3 marks."""
    for n in range(12):
        marks = [(5 + 20 * k, 3 + n, 15 + 20 * k, 11 + n, 100 + 10 * n + k) for k in range(n % 3)]
        generated_survey.write_frame(tmp_path / "survey" / f"dive{1 + n // 6}" / f"{n % 6}.png", marks)
    return tmp_path / "survey"
