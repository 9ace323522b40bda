"""Read configs whose declared settings have their final value wherever they are used.

MMEngine runs a base config before the file that inherits from it, so a variable that the child changes has already
been copied into the datasets. `load_config` therefore runs the files again, with `setting` returning the final values:

    _base_ = []  # MMEngine allows an import only below this line

    from mmhandfish.utils.config import setting

    view = setting("view", dict(short_side=1000))
    load = dict(type="LoadSurveySample", view=view)

Under MMEngine's own `Config.fromfile`, `setting` and `from_fit` return their defaults.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict, DictAction

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size

# A wheel holds the configs inside the package, a checkout beside it.
CONFIGS = next(path for parent in Path(__file__).parents[1:3] if (path := parent / "configs").is_dir())
# The settings of the manual, which are refused where they would change nothing.
DOCUMENTED = ("images", "base_file", "novel_file", "test_file", "view", "copy_paste", "crop")
MAX_PASSES = 8
MARK = "_setting_"  # the key under which a dict setting carries its name while the files run


class _MarkedText(str):
    """A text setting that carries its name while the files run."""

    name: str


@dataclass
class _Pass:
    """One run of a config's files."""

    facts: Callable[..., Any] | None
    earlier: dict[str, tuple[Any, Any]]  # each setting's default and final value in the pass before
    defaults: dict[str, Any] = field(default_factory=dict)
    given: dict[str, Any] = field(default_factory=dict)


_PASS: ContextVar[_Pass | None] = ContextVar("config pass", default=None)


def setting(name: str, default: Any) -> Any:
    """The final value of the top-level variable `name`, after inheritance and `--cfg-options`."""
    current = _PASS.get()
    if current is None:
        return default
    value = current.defaults[name] = copy.deepcopy(default)
    if name in current.earlier:
        old_default, final = current.earlier[name]
        value = _follow(final, old_default, default)
    current.given[name] = value
    if isinstance(value, str):
        value = _MarkedText(value)
        value.name = name
    return {**copy.deepcopy(value), MARK: name} if isinstance(value, dict) else value


def from_fit(fact: str, default: Any, **arguments: Any) -> Any:
    """What `fit` knows as `fact` about its data or machine (see `engine.facts`), or `default` outside `fit`."""
    current = _PASS.get()
    return current.facts(fact, **_unmarked(arguments)) if current and current.facts else default


def load_config(
    path: str | Path, options: Mapping[str, Any] | None = None, facts: Callable[..., Any] | None = None
) -> Config:
    """A config with dotted `--cfg-options` applied. `facts(name, **arguments)` answers its calls of `from_fit`.

    Its `shared_settings` records each setting's value and the places that use it, so that the settings still work in
    the flat copy that training saves.
    """
    path, options = Path(path), options or {}
    if not path.is_file():
        raise InputError(f"{path}: no such config")
    check_size(path, limit=10**7)
    earlier: dict[str, tuple[Any, Any]] = {}
    for _ in range(MAX_PASSES):
        current = _Pass(facts, earlier)
        cfg = _run_files(path, options, current)
        if unassigned := set(current.given) - set(cfg):
            raise InputError(f"{path}: assign setting({min(unassigned)!r}, …) to a variable of that name")
        if all(_unmarked(cfg[name]) == _unmarked(value) for name, value in current.given.items()):
            break
        earlier = {name: (default, cfg[name]) for name, default in current.defaults.items()}
    else:
        raise InputError(f"{path}: a setting is defined by its own value, so it never settles")
    if "model" not in cfg:
        raise InputError(f"{path}: this config has no `model`")
    _record_settings(cfg, list(current.given))
    if unused := {key.split(".")[0] for key in options}.intersection(DOCUMENTED).difference(cfg.shared_settings):
        raise InputError(f"{path}: this config declares no setting `{min(unused)}`: give the option's full dotted key")
    return cfg


def _run_files(path: Path, options: Mapping[str, Any], current: _Pass) -> Config:
    token = _PASS.set(current)
    try:
        cfg = Config.fromfile(path)
    except InputError:
        raise
    except (SyntaxError, ValueError, NameError, OSError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path}: not an MMDetection config: {str(error).splitlines()[0]}") from None
    finally:
        _PASS.reset(token)
    for key, value in options.items():
        try:
            cfg.merge_from_dict({key: copy.deepcopy(value)})  # it takes `_delete_` out of what it is given
        except (TypeError, KeyError) as error:
            raise InputError(f"{path}: cannot set {key}: {error}") from None
    return cfg


def _record_settings(cfg: Config, declared: Sequence[str]) -> None:
    """Turn the marks into lists of places, and bring the places that a saved config lists up to date."""
    saved = cfg.pop("shared_settings", {})
    places: dict[str, list[str]] = {name: [] for name in (*saved, *declared)}
    for place, value in _by_place(cfg._cfg_dict).items():
        name = value.get(MARK) if isinstance(value, dict) else value.name if isinstance(value, _MarkedText) else None
        if name and place != name:
            places[name].append(place)
    if declared:
        for name in list(cfg):
            cfg[name] = _unmarked(cfg[name])
    for name, record in saved.items():
        values = _by_place(cfg._cfg_dict)
        for place in filter(values.__contains__, record["places"]):
            parent, _, key = place.rpartition(".")
            container = values[parent] if parent else cfg
            container[int(key) if isinstance(container, list) else key] = _follow(
                values[place], record["value"], cfg[name]
            )
            places[name].append(place)
    cfg.shared_settings = {name: {"value": copy.deepcopy(cfg[name]), "places": used} for name, used in places.items()}


def _follow(value: Any, old: Any, new: Any) -> Any:
    """`value`, a copy of `old` with changes of its own, as a copy of `new` with the same changes.

    >>> _follow(dict(size=168, zoom=2), dict(size=168, zoom=1), dict(size=56, zoom=3))
    {'size': 56, 'zoom': 2}
    """
    if all(isinstance(each, dict) for each in (value, old, new)):
        shared = {key: _follow(value[key], old[key], new[key]) for key in value if key in old and key in new}
        added = {key: each[key] for each in (new, value) for key in each if key not in old}
        return ConfigDict(shared | added)
    if all(isinstance(each, list) for each in (value, old, new)) and len(value) == len(old) == len(new):
        return list(map(_follow, value, old, new, strict=True))
    return copy.deepcopy(new if value == old else value)


def _unmarked(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _unmarked(value) for key, value in node.items() if key != MARK}
    if isinstance(node, list | tuple):
        return type(node)(map(_unmarked, node))
    return str(node) if isinstance(node, _MarkedText) else node


def _by_place(node: Any, prefix: str = "") -> dict[str, Any]:
    """Every value in nested dicts and lists, by its dotted key."""
    found: dict[str, Any] = {}
    for key, value in _items(node):
        found |= {f"{prefix}{key}": value, **_by_place(value, f"{prefix}{key}.")}
    return found


def _items(node: Any) -> Iterable[tuple[Any, Any]]:
    return node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()


def walk(node: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Every (container, key, value) in nested dicts and lists."""
    for key, value in _items(node):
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
