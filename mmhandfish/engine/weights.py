"""Everything that the commands would download."""

from pathlib import Path

from mmhandfish.engine.recipes import RECIPES
from mmhandfish.labelling.converter import DEFAULT_MODEL
from mmhandfish.utils.config import CONFIGS, load_config, walk
from mmhandfish.utils.hub import fetch


def fetch_weights() -> dict[str, Path]:
    """Put the default Segment Anything model and every recipe's Hugging Face backbone into the cache."""
    fetch(DEFAULT_MODEL, "config.json")
    names = [DEFAULT_MODEL]
    for recipe in RECIPES.values():
        values = (value for _, _, value in walk(load_config(CONFIGS / recipe).model) if isinstance(value, str))
        names += [value.removeprefix("hf://") for value in values if value.startswith("hf://")]
    return {name: fetch(name) for name in names}
