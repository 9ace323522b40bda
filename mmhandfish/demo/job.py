"""Generate a survey, then outline, train, scan and evaluate as for a real one."""

from pathlib import Path
from typing import Any

from mmhandfish.demo.survey import generate_survey
from mmhandfish.engine.fit import fit
from mmhandfish.evaluation import Evaluation, evaluate
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.progress import say

GENERATED = "generated"
SCHEDULE = {"pretrain.train_cfg.max_iters": 40, "finetune.train_cfg.max_iters": 140}


def demo(out: str | Path, *, device: str | None = None, overwrite: bool = False) -> Evaluation:
    """Run the job in the folder `out`. Call it again to resume."""
    out = Path(out)
    with claim(out, [GENERATED], kind="demo", overwrite=overwrite, recognise=_is_generated) as outputs:
        data = outputs.subfolder(GENERATED)
        if not _is_generated(data):
            say(f"Generating a survey in {data}")
            generate_survey(data)
        shared: dict[str, Any] = {"device": device, "overwrite": overwrite}
        run = fit(
            data / "novel.csv", data / "images", out / "run", base=data / "base.csv", cfg_options=SCHEDULE, **shared
        )
        detector, positions = load_detector(run, device=device), data / "positions.csv"
        found = scan(detector, data / "survey", out / "scan", positions=positions, overwrite=overwrite)
        assert found
        say(found.summary())
        return evaluate(data / "truth.json", found.path, out / "scan", overwrite=overwrite)


def _is_generated(folder: Path) -> bool:
    truth = folder / "truth.json"  # the last file to be written
    return truth.is_file() and b'"description": "Generated"' in truth.read_bytes()
