"""The learning-rate schedule, the optimiser's groups, and mixed precision on a CPU."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, PARAM_SCHEDULERS
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, _ParamScheduler


@PARAM_SCHEDULERS.register_module()
class WarmupDecayLR(_ParamScheduler):
    """Linear warm-up, then a decay that is placed by shares of the run, so that it moves with `max_iters`.

    Args:
        warmup_iters: Length of the warm-up, but at most a tenth of the run.
        start_factor: The first iteration's share of the rate.
        milestones: Shares of the run at which the rate is multiplied by `gamma`. None gives a half cosine.
    """

    def __init__(
        self,
        optimizer: Any,
        end: int,
        warmup_iters: int,
        start_factor: float = 0.001,
        milestones: Sequence[float] | None = None,
        gamma: float = 0.1,
        by_epoch: bool = False,
    ) -> None:
        self.warmup_iters = min(warmup_iters, end // 10)
        self.start_factor, self.gamma = start_factor, gamma
        self.milestones = None if milestones is None else [round(share * end) for share in milestones]
        super().__init__(optimizer, "lr", end=end, by_epoch=by_epoch)

    def load_state_dict(self, state_dict: dict) -> None:
        """Resume at the same iteration of this config's schedule, which may be longer than the checkpoint's."""
        self.last_step = self._global_step = state_dict["_global_step"]
        for group, rate in zip(self.optimizer.param_groups, self._get_value(), strict=False):
            group["lr"] = rate

    def _get_value(self) -> list[float]:
        step = self.last_step
        if self.milestones is None:
            factor = (1 + math.cos(math.pi * step / self.end)) / 2
        else:
            factor = self.gamma ** sum(step >= milestone for milestone in self.milestones)
        if step < self.warmup_iters:
            factor *= self.start_factor + (1 - self.start_factor) * step / self.warmup_iters
        return [rate * factor for rate in self.base_values]


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class FewGroupsConstructor(DefaultOptimWrapperConstructor):
    """Parameters that `paramwise_cfg` gives equal settings share a group, which a fused optimiser steps at once."""

    def add_params(self, params: list[dict], module: torch.nn.Module, prefix: str = "", **kwargs: Any) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if not prefix:  # the outermost call
            merged: dict[str, dict] = {}
            for group in params:
                members = group.pop("params")
                merged.setdefault(repr(group), group | {"params": []})["params"] += members
            params[:] = merged.values()


@OPTIM_WRAPPERS.register_module()
class Bfloat16OptimWrapper(OptimWrapper):
    """Mixed precision on a CPU, which MMEngine's `AmpOptimWrapper` refuses. bfloat16 needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield
