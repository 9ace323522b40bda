"""The sizes of many images."""

from collections.abc import Sequence
from pathlib import Path

from mmhandfish.errors import InputError
from mmhandfish.images import image_size


def image_sizes(folder: Path, names: Sequence[str]) -> list[tuple[int, int]]:
    """Width and height of each image, or 0, 0 where it cannot be read."""
    sizes = []
    for name in names:
        try:
            sizes.append(image_size(folder / name))
        except InputError:
            sizes.append((0, 0))
    return sizes
