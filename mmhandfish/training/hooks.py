"""The two hooks of fine-tuning. Both work on MMEngine's stock runner."""

from collections.abc import Sequence

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import Tensor, nn

from mmhandfish.utils.errors import InputError


def _model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class FreezeBackboneHook(Hook):
    """Freeze the backbone's stem and first `stages` stages, normalisation statistics included.

    It sets the backbone's own `frozen_stages`, which every later `model.train()` respects.
    """

    priority = "VERY_HIGH"

    def __init__(self, stages: int = 3) -> None:
        self.stages = stages

    def before_run(self, runner: Runner) -> None:
        model = _model(runner)
        backbone = model.get_submodule("backbone")
        if not hasattr(backbone, "frozen_stages"):
            raise InputError(f"FreezeBackboneHook: {type(backbone).__name__} has no `frozen_stages` to set")
        vars(backbone)["frozen_stages"] = self.stages
        backbone.train(backbone.training)
        if is_model_wrapper(runner.model):
            # DDP waits for a gradient of every parameter that was trainable when it wrapped the model.
            runner.model = runner.wrap_model(runner.cfg.get("model_wrapper_cfg"), model)


@HOOKS.register_module()
class ResetHeadHook(Hook):
    """Start the last class and box layers afresh, even where their shapes match those in `load_from`.

    Resuming and testing load them as usual.

    Args:
        layers: Names of the modules to reset. The default finds those of FCOS, RetinaNet, YOLOv3 and Faster R-CNN.
    """

    priority = "VERY_HIGH"
    LAST_LAYERS = (
        *(f"bbox_head.{name}" for name in ("conv_cls", "conv_reg", "conv_centerness", "scales")),
        *(f"bbox_head.{name}" for name in ("retina_cls", "retina_reg", "convs_pred")),
        *(f"roi_head.bbox_head.{name}" for name in ("fc_cls", "fc_reg")),
    )

    def __init__(self, layers: Sequence[str] | None = None) -> None:
        self.layers = layers
        self.fresh: dict[str, Tensor] = {}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """MMEngine calls this after initialising the model and before copying the checkpoint into it."""
        model = _model(runner)
        modules = dict(model.named_modules())
        layers = self.layers or [name for name in self.LAST_LAYERS if name in modules]
        if not layers or not set(layers) <= set(modules):
            raise InputError(f"ResetHeadHook: set `layers` to modules of this {type(model).__name__}, not {layers}")
        prefixes = tuple(f"{name}." for name in layers)
        self.fresh = {name: value.clone() for name, value in model.state_dict().items() if name.startswith(prefixes)}

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            _model(runner).load_state_dict(self.fresh, strict=False)
