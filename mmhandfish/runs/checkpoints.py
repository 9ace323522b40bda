"""Load weights from a file, an address or `hf://NAME`, without ever running pickled code."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import safetensors.torch
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader
from mmengine.runner import checkpoint as mmengine_checkpoint

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint
from mmhandfish.utils.hub import fetch


def _history_method(owner: object, name: str) -> Any:
    """Stands in for `getattr`, by which MMEngine's loss history pickles four methods. The real one reaches any code."""
    if owner is not HistoryBuffer or name not in ("current", "min", "max", "mean"):
        raise pickle.UnpicklingError(f"it looks up `{name}`")
    return getattr(HistoryBuffer, name)


_DATA_TYPES: list[Any] = [
    HistoryBuffer,
    (_history_method, "builtins.getattr"),
    np.ndarray,
    np.dtype,
    *{type(np.dtype(code)) for code in "?ilqIfd"},
    *[
        (function, f"numpy.{core}.multiarray.{function.__name__}")
        for function in (np.empty(0).__reduce__()[0], np.float64().__reduce__()[0])
        if callable(function)
        for core in ("core", "_core")  # NumPy 1 and 2
    ],
]


def load_file(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    """A `.safetensors` or PyTorch file that holds data only."""
    path = Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load(path.read_bytes())  # its own reader takes only UTF-8 paths
        with torch.serialization.safe_globals(_DATA_TYPES):
            checkpoint = torch.load(path, map_location=map_location or "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path}: refused: it is not a checkpoint, or it holds pickled code") from None
    except RuntimeError, EOFError, LookupError, safetensors.SafetensorError:
        raise InputError(f"{path}: not a checkpoint, or a truncated one") from None
    checkpoint.get("meta", {}).pop("config", None)  # MMEngine would execute this text on resuming
    return checkpoint


@CheckpointLoader.register_scheme("hf://")
def load_from_hub(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    return load_file(str(fetch(filename.removeprefix("hf://"))))


def load_from_address(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    cached = Path(torch.hub.get_dir(), "checkpoints", fingerprint(filename) + Path(filename).suffix)
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(filename, str(cached))
    return load_file(str(cached), map_location)


@contextmanager
def refusing_pickled_code() -> Iterator[None]:
    """Inside the block, replace MMEngine's loaders, which fall back to unrestricted pickle."""
    ours = {"": load_file, "http://": load_from_address, "https://": load_from_address}
    # The model zoo's schemes call `load_from_http` by name.
    with (
        patch.dict(CheckpointLoader._schemes, ours),
        patch.object(mmengine_checkpoint, "load_from_http", load_from_address),
    ):
        yield


def load_weights(model: torch.nn.Module, weights: dict[str, Any], source: object) -> None:
    """Load every weight or fail. MMEngine only warns, and would go on with random layers."""
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:200]
        raise InputError(f"{source}: these weights do not fit the model: {cause}") from None
