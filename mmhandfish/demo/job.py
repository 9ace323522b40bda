"""Generate a survey, then outline, train, scan and evaluate as for a real one."""

from pathlib import Path

from mmhandfish.demo.survey import generate_survey
from mmhandfish.engine.fit import fit
from mmhandfish.evaluation import Evaluation, evaluate
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.progress import say

SHORT_SCHEDULE = {"pretrain.train_cfg.max_iters": 40, "finetune.train_cfg.max_iters": 140}


def demo(out: Path) -> Evaluation:
    """Run the job in the folder `out`. Call it again to resume."""
    data = out / "generated"
    if not (data / "positions.csv").exists():  # the last file to be written
        say(f"Generating a survey in {data}")
        generate_survey(data)
    run = fit(data / "novel.csv", data / "images", out / "run", base=data / "base.csv", cfg_options=SHORT_SCHEDULE)
    found = scan(load_detector(run), data / "survey", out / "scan", positions=data / "positions.csv")
    assert found
    say(found.summary())
    return evaluate(data / "truth.json", found.path, out / "scan")
