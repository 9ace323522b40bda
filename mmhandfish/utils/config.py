"""Find and read configs, and change a setting in every place that uses it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size

# A wheel holds the configs inside the package, a checkout beside it.
CONFIGS = next(path for parent in Path(__file__).parents[1:3] if (path := parent / "configs").is_dir())

# Top-level settings that a config copies into its datasets, each before those that it contains.
SHARED = ("copy_paste", "negatives", "crop", "view", "images", "base_file", "novel_file", "test_file")


def load_config(path: Path, options: Mapping[str, Any] | None = None) -> Config:
    if not path.is_file():
        raise InputError(f"{path}: no such config")
    check_size(path, limit=10**7)
    try:
        cfg = Config.fromfile(path)
    except (SyntaxError, ValueError, NameError, OSError) as error:
        raise InputError(f"{path}: not an MMDetection config: {str(error).splitlines()[0]}") from None
    if "model" not in cfg:
        raise InputError(f"{path}: this config has no `model`")
    return override(cfg, options or {})


def override(cfg: Config, options: Mapping[str, Any]) -> Config:
    """Apply dotted `--cfg-options` in place. A changed `SHARED` setting changes wherever the config used it."""
    for name in SHARED:
        if name in cfg and (own := {key: value for key, value in options.items() if key.split(".")[0] == name}):
            old = copy.deepcopy(cfg[name])
            cfg.merge_from_dict(own)
            for parent, key, value in list(walk(cfg._cfg_dict)):
                if value == old:
                    parent[key] = copy.deepcopy(cfg[name])
    cfg.merge_from_dict(
        {key: value for key, value in options.items() if key.split(".")[0] not in set(SHARED) & set(cfg)}
    )
    return cfg


def walk(node: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Every (container, key, value) in nested dicts and lists."""
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, value in items:
        yield node, key, value
        yield from walk(value)


def set_everywhere(node: Any, key: str, value: Any) -> None:
    for parent, name, _ in list(walk(node)):
        if name == key:
            parent[name] = value


def parse_options(words: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE words, with MMDetection's syntax for values."""
    for word in words:
        if "=" not in word:
            raise InputError(f"--cfg-options takes KEY=VALUE, not {word!r}")
    return {key: DictAction._parse_iterable(value) for key, value in (word.split("=", 1) for word in words)}
