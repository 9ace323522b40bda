"""Train one config: on a CPU or GPUs, in one process or several."""

import copy
import gc
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
from mmdet.registry import DATASETS, OPTIMIZERS
from mmengine.config import Config
from mmengine.dist import barrier, get_world_size, is_distributed, is_main_process
from mmengine.hooks import Hook

from mmhandfish.engine.anonymous import stand_ins, without_paths
from mmhandfish.engine.processes import prepared
from mmhandfish.engine.survey_runner import SurveyRunner
from mmhandfish.runs.checkpoints import load_file
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS, Run, is_of_a_run
from mmhandfish.runs.samples import AS_SEEN, SAMPLES, write_samples
from mmhandfish.utils.config import set_everywhere
from mmhandfish.utils.devices import cpu_has_bfloat16
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk, stamp
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import say

SESSION = ("resume", "quiet", "launcher", "model_wrapper_cfg")  # how a config was run, not what it learns


def train(
    cfg: Config,
    hooks: Sequence[Hook] = (),
    *,
    device: str | None = None,
    overwrite: bool = False,
    anonymous_in: Path | None = None,
) -> Path:
    """Train, and return `cfg.work_dir`, which then holds a run that `scan` can use.

    The number of classes comes from the training data. `cfg.resume` continues from the folder's last checkpoint,
    or from the one that it names. `cfg.amp` is True, False or "auto", which is mixed precision wherever it is faster.

    Args:
        overwrite: Replace files that training did not make.
        anonymous_in: A run folder around `cfg.work_dir`. The saved config and the logs then name no path outside it.
    """
    cfg, folder = copy.deepcopy(cfg), Path(cfg.work_dir)
    check_folder_name(folder)
    with prepared(cfg, device) as chosen, _claimed(cfg, overwrite) as outputs:
        optimizer = cfg.optim_wrapper.get("optimizer", {}).get("type")
        if isinstance(optimizer, str) and not OPTIMIZERS.get(optimizer):
            raise InputError(f"{cfg.filename}: a setting is wrong: there is no optimizer {optimizer}")
        dataset = DATASETS.build(cfg.train_dataloader.dataset)
        classes = list(dataset.metainfo["classes"])
        set_everywhere(cfg.model, "num_classes", len(classes))
        for loader in ("val_dataloader", "test_dataloader"):
            if cfg.get(loader):
                cfg[loader].dataset.metainfo = {"classes": classes}
        run = Run.from_config(cfg, classes)
        share_schedule(cfg, get_world_size())
        hidden = stand_ins(cfg, anonymous_in) if anonymous_in else {}
        if outputs and (name := _config_name(cfg)):
            left_out = (*SESSION, "work_dir") if anonymous_in else SESSION
            entries = {key: value for key, value in without_paths(cfg, hidden).items() if key not in left_out}
            outputs.write_text(name, Config(entries).pretty_text)
        cfg.hidden = hidden
        _choose_precision(cfg, chosen)
        _choose_start(cfg)
        with explained_full_disk(folder):
            weights = _run(cfg, hooks)
        if outputs:
            frames = [dataset.get_data_info(index) for index in range(0, len(dataset), len(dataset) // 100 + 1)]
            run.frame_size = _usual_size(frames)
            if not run.pipeline:
                write_samples(outputs, frames, run.view, classes)
            run.write(outputs, weights)
    barrier()  # so that the run exists for every process that this returns to
    return folder


def check_folder_name(folder: Path) -> None:
    """Refuse a folder whose path MMEngine could not record after training in it."""
    try:
        str(folder.resolve()).encode()
    except UnicodeEncodeError:
        raise InputError(f"{folder}: cannot train in a folder whose path is not UTF-8; choose another") from None


def _usual_size(frames: Sequence[dict]) -> list[int] | None:
    """The median width and height of a dataset's records, as the camera took them."""
    sizes = [[int(frame["width"]), int(frame["height"])] for frame in frames if not frame.get(AS_SEEN)]
    return sorted(sizes, key=math.prod)[len(sizes) // 2] if sizes else None


def _claimed(cfg: Config, overwrite: bool) -> AbstractContextManager[Outputs | None]:
    """The work folder, for the first process."""
    if not is_main_process():
        return nullcontext()
    names = [DESCRIPTION, WEIGHTS, SAMPLES, *filter(None, [_config_name(cfg)])]
    if not cfg.get("resume"):
        names += [path.name for path in checkpoints_in(Path(cfg.work_dir))]
    inputs = [] if cfg.get("resume") else [cfg.get("load_from")]
    return claim(cfg.work_dir, names, kind="training", inputs=inputs, overwrite=overwrite, recognise=_is_ours)


def _is_ours(path: Path) -> bool:
    if path.suffix == ".pth":
        return "processes" in load_file(str(path)).get("meta", {})
    return is_of_a_run(path) or (path.suffix == ".py" and any(path.parent.glob("*/vis_data/config.py")))


def _config_name(cfg: Config) -> str | None:
    """The name of the config's copy in the work folder, or None if it is itself in there."""
    source = Path(cfg.filename or "config.py")
    return None if source.resolve().parent == Path(cfg.work_dir).resolve() else f"{source.stem}.py"


def _run(cfg: Config, hooks: Sequence[Hook]) -> dict[str, torch.Tensor]:
    """Train, and return the weights. Out of GPU memory, go on from the last checkpoint with half the batch."""
    folder = Path(cfg.work_dir)
    earlier = {(path, stamp(path)) for path in checkpoints_in(folder)} if is_main_process() else set()

    def new_checkpoint() -> str | None:
        latest = last_checkpoint(folder)
        return str(latest) if latest and (latest, stamp(latest)) not in earlier else None

    while True:
        runner = None
        try:
            runner = SurveyRunner.from_cfg(cfg)
            runner.register_custom_hooks(list(hooks))
            model = runner.train()
            # A hook, such as a moving average, may put other weights than the model's own into the checkpoints.
            final = is_main_process() and new_checkpoint()
            return load_file(final)["state_dict"] if final else getattr(model, "module", model).state_dict()
        except RuntimeError as error:
            if "out of memory" not in str(error):  # Apple's GPU has no error class for it
                raise
            if cfg.train_dataloader.batch_size == 1 or is_distributed():  # the other processes wait for this one
                raise InputError(
                    f"the GPU has too little free memory for batches of {cfg.train_dataloader.batch_size}: "
                    "lower train_dataloader.batch_size or view.short_side, or give --device cpu"
                ) from None
        finally:
            if runner:
                runner.close()
        del runner
        gc.collect()  # the model and its optimiser refer to each other
        cfg.train_dataloader.batch_size //= 2
        say(f"The GPU is out of memory. Going on in batches of {cfg.train_dataloader.batch_size}")
        if resumed := new_checkpoint():
            cfg.resume, cfg.load_from = True, resumed


def _choose_start(cfg: Config) -> None:
    """Leave the checkpoint to start from in `load_from`, and in `resume` whether it is continued."""
    resume = cfg.get("resume")
    resumed = resume if isinstance(resume, str) else resume and last_checkpoint(Path(cfg.work_dir))
    cfg.resume = bool(resumed)
    if resumed:
        cfg.load_from = str(resumed)
        if (before := load_file(cfg.load_from).get("meta", {}).get("processes")) not in (None, get_world_size()):
            raise InputError(f"{resumed}: was trained by {before} process(es), so it must be resumed by as many")
    elif (start := cfg.get("load_from")) and "://" not in start and not Path(start).expanduser().is_file():
        raise InputError(f"{start}: no such checkpoint: pre-train first, or set load_from to a file or to None")


def checkpoints_in(folder: Path) -> list[Path]:
    return [*folder.glob("iter_*.pth"), *folder.glob("epoch_*.pth")]


def last_checkpoint(folder: Path) -> Path | None:
    """The checkpoint written last. MMEngine records an absolute path, which a moved folder makes stale."""
    record = folder / "last_checkpoint"
    recorded = Path(record.read_text().strip()).name if record.is_file() else None
    return max(checkpoints_in(folder), key=lambda path: (path.name == recorded, path.stat().st_mtime), default=None)


def share_schedule(cfg: Config, processes: int) -> None:
    """Keep the number of images seen. `cfg.processes` records what the schedule is for, so it is shared once only."""
    factor = processes / cfg.get("processes", 1)
    if factor != 1 and "warmup_iters" in (cfg.get("param_scheduler") or ()):
        cfg.processes = processes
        cfg.train_cfg.max_iters = math.ceil(cfg.train_cfg.max_iters / factor)
        cfg.param_scheduler.warmup_iters = round(cfg.param_scheduler.warmup_iters / factor)
        optimizer = cfg.optim_wrapper.optimizer
        if not cfg.get("auto_scale_lr", {}).get("enable"):  # which counts the processes itself
            optimizer.lr *= factor if optimizer.type == "SGD" else math.sqrt(factor)


def _choose_precision(cfg: Config, device: torch.device) -> None:
    amp = cfg.get("amp", False)
    if amp and device.type == "cuda":
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    elif device.type == "cpu" and (amp is True or (amp and cpu_has_bfloat16())):
        cfg.optim_wrapper.type = "Bfloat16OptimWrapper"
