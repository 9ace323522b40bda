"""MMEngine's runner, with atomic checkpoints, and with records that can be kept free of the user's paths."""

import io
import itertools
import logging
import os
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import RUNNERS
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.logging import MMLogger
from mmengine.runner import BaseLoop, Runner

import mmhandfish.modules  # noqa: F401
from mmhandfish.engine.anonymous import without_paths
from mmhandfish.utils.files import atomic

_RUN_NUMBERS = itertools.count(1)


@RUNNERS.register_module()
class SurveyRunner(Runner):
    """With `quiet=True` in the config, it logs to its file only. `hidden` maps paths to what it records instead."""

    def __init__(self, *, cfg: Config, experiment_name: str | None = None, **kwargs: Any) -> None:
        self.hidden: Mapping[str, str] = cfg.pop("hidden", {})
        # MMEngine finds a logger by this name and the second, so two quick runs would otherwise share one.
        name = experiment_name or f"{Path(cfg.filename or 'run').stem}_{next(_RUN_NUMBERS)}"
        # Formatting would take half a second for each of the logs and checkpoints that hold the config.
        recorded = Config(without_paths(cfg, self.hidden), " ", cfg.filename, format_python_code=False)
        super().__init__(cfg=recorded, experiment_name=name, **kwargs)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(partial(_edit_record, self.hidden))
        if self.cfg.get("quiet"):
            logger.handlers = [handler for handler in logger.handlers if isinstance(handler, logging.FileHandler)]
        return logger

    def _log_env(self, env_cfg: dict) -> None:
        """It names the user's folders, and takes a second."""
        if not self.hidden:
            super()._log_env(env_cfg)

    def dump_config(self) -> None:
        """`train` saves the config. A test in the same folder must not replace it."""

    def build_model(self, model: Any) -> Any:
        built = super().build_model(model)
        return built if get_device() == "mps" else built.to(memory_format=torch.channels_last)  # which is faster

    def load_checkpoint(self, *args: Any, **kwargs: Any) -> dict:
        with redirect_stdout(io.StringIO()) as printed:  # MMEngine prints which layers did not fit
            checkpoint = super().load_checkpoint(*args, **kwargs)
        self.logger.info(printed.getvalue())
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs["meta"] = {**(kwargs.get("meta") or {}), "processes": self.world_size}
        with atomic(Path(out_dir, filename)) as temporary:
            super().save_checkpoint(out_dir, temporary.name, *args, **kwargs)

    def close(self) -> None:
        """Close the log, without which Windows cannot move its folder, and stop the loaders' workers.

        Left to the garbage collector, each worker takes 5 s to stop.
        """
        for handler in list(self.logger.handlers):
            if isinstance(handler, logging.FileHandler):
                self.logger.removeHandler(handler)
                handler.close()
        self.logger.addHandler(logging.NullHandler())
        for loop in self._train_loop, self._val_loop, self._test_loop:
            if isinstance(loop, BaseLoop):
                loop.__dict__.pop("dataloader_iterator", None)
                loop.dataloader._iterator = None  # that of persistent workers


def _edit_record(hidden: Mapping[str, str], record: logging.LogRecord) -> bool:
    """A log filter. It is no method, as a logger lives for ever and would keep the runner and its process group."""
    message = record.getMessage()
    for path in sorted(hidden, key=len, reverse=True):
        message = message.replace(os.path.abspath(path), hidden[path]).replace(path, hidden[path])
    record.msg, record.args = message, ()
    return "be deprecated in future" not in message  # MMEngine's own use of its FileClient
