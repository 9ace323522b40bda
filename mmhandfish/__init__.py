"""Find rare marine animals in seafloor surveys from a few dozen point annotations.

    run = mmhandfish.fit("handfish.csv", "images", "run")
    found = mmhandfish.scan(mmhandfish.load_detector(run), "survey", "found")
    print(mmhandfish.evaluate("truth.json", found.path).summary())

Importing the package is cheap: each of these names is imported when it is first used.
`mmhandfish.modules` registers its parts with MMDetection.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmhandfish import compat

if TYPE_CHECKING:
    from mmhandfish.engine.fit import fit
    from mmhandfish.evaluation import evaluate
    from mmhandfish.survey.detector import load_detector
    from mmhandfish.survey.scan import scan
    from mmhandfish.utils.errors import InputError

__all__ = ["InputError", "evaluate", "fit", "load_detector", "scan"]
__version__ = "0.2.0"

_HOMES = {
    "InputError": "utils.errors",
    "evaluate": "evaluation",
    "fit": "engine.fit",
    "load_detector": "survey.detector",
    "scan": "survey.scan",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


compat.install()
