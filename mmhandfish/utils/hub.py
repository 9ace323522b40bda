"""Weights from Hugging Face. A cached copy is used without asking the network, which a ship may be slow to refuse."""

from pathlib import Path

import httpx
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from mmhandfish.utils.errors import InputError

WEIGHTS = "model.safetensors"


def cached(name: str, file: str = WEIGHTS) -> Path | None:
    found = try_to_load_from_cache(name, file)
    return Path(found) if isinstance(found, str) else None


def fetch(name: str, file: str = WEIGHTS) -> Path:
    try:
        return cached(name, file) or Path(hf_hub_download(name, file))
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise InputError(
            f"cannot fetch {name} from Hugging Face ({type(error).__name__}): "
            "run `mmhandfish weights` while you are online, or give the path of a copy"
        ) from None
