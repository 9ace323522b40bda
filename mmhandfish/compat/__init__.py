"""Let MMDetection import without MMCV's compiled extension, and without importing anything heavy here."""

import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class StandInOps(MetaPathFinder, Loader):
    """Serve `mmhandfish.compat.ops` as `mmcv._ext`. It is the last finder asked, so a real extension always wins."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "mmcv._ext" else None

    def exec_module(self, module: ModuleType) -> None:
        from mmhandfish.compat import ops

        def operator(name: str) -> Callable[..., Any]:
            def missing(*_: Any, **__: Any) -> None:
                raise NotImplementedError(
                    f"This model needs MMCV's compiled operator `{name}`. Build MMCV with its operators: "
                    "MMCV_WITH_OPS=1 pip install --force-reinstall --no-deps --no-build-isolation "
                    "--no-binary onedl-mmcv onedl-mmcv"
                )

            if name.startswith("__"):
                raise AttributeError(name)
            return getattr(ops, name) if name in ops.__all__ else missing

        vars(module)["__getattr__"] = operator


def install() -> None:
    """Offer the stand-in to later imports of MMCV."""
    sys.meta_path.append(StandInOps())
