"""Fit RetinaNet's anchors to a set of boxes by differential evolution (Zlocha et al., 2019)."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from mmhandfish.annotations import Annotations
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import check_size
from mmhandfish.utils.outputs import claim

STRIDES = [8, 16, 32, 64, 128]
# The method's base sizes are 32 to 512 px and MMDetection's are the strides, so its scales are four times as large.
SCALE_BOUNDS = (4 * 0.4, 4 * 2.0)
RATIO_BOUNDS = (1.0, 4.0)
SEARCH_BOXES = 20_000  # a larger set is sampled, which fixes four numbers as well
COMMENT = "# RetinaNet anchors from `mmhandfish anchors`.\n"
OPENING = "model = dict(\n    bbox_head=dict(\n        anchor_generator=dict(\n"
CLOSING = "        )\n    )\n)\n"


def anchor_generator(ratios: Sequence[float], scales: Sequence[float]) -> dict[str, Any]:
    """A config for `bbox_head.anchor_generator`. It switches off the stock octaves, so it can be merged over them."""
    return {
        "type": "AnchorGenerator",
        "strides": list(STRIDES),
        "ratios": [float(ratio) for ratio in ratios],
        "scales": [float(scale) for scale in scales],
        "octave_base_scale": None,
        "scales_per_octave": None,
    }


STOCK = anchor_generator([0.5, 1, 2], [4 * 2 ** (step / 3) for step in range(3)])


def anchor_sizes(generator: dict[str, Any]) -> np.ndarray:
    """(anchors, 2) widths and heights in px, in MMDetection's order: by stride, then ratio, then scale."""
    strides, ratios, scales = np.meshgrid(generator["strides"], generator["ratios"], generator["scales"], indexing="ij")
    return np.stack([strides * scales / np.sqrt(ratios), strides * scales * np.sqrt(ratios)], axis=-1).reshape(-1, 2)


def best_overlaps(sizes: np.ndarray, generator: dict[str, Any]) -> np.ndarray:
    """(n,) highest IoU of each of (n, 2) widths and heights with an anchor at the box's centre."""
    widths, heights = np.ascontiguousarray(sizes.T, np.float32)
    areas = widths * heights
    # IoU is s / (1 - s), where s is the intersection's share of the two areas, so the best s gives the best IoU.
    share = np.zeros_like(areas)
    for width, height in anchor_sizes(generator).tolist():
        np.maximum(share, np.minimum(widths, width) * np.minimum(heights, height) / (areas + width * height), out=share)
    return share / (1 - share)


def fit_anchors(sizes: np.ndarray, seed: int = 0) -> dict[str, Any]:
    """The `bbox_head.anchor_generator` that best covers (n, 2) box widths and heights, in px at training resolution.

    It has three scales and the ratios 1/r, 1 and r: nine anchors a position, as the stock head has.
    """
    sizes = np.asarray(sizes, float)
    if sizes.ndim != 2 or sizes.shape[1] != 2 or not sizes.size or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError("anchors need the positive width and height of at least one box")
    sizes = np.random.default_rng(seed).permutation(sizes)[:SEARCH_BOXES]

    def generator(point: np.ndarray) -> dict[str, Any]:
        return anchor_generator(np.round([1 / point[0], 1, point[0]], 4).tolist(), sorted(point[1:].round(4)))

    def loss(point: np.ndarray) -> float:
        overlaps = best_overlaps(sizes, generator(point))
        return float(np.mean(-((1 - overlaps) ** 2) * np.log(overlaps), dtype=float))

    bounds = [RATIO_BOUNDS, *[SCALE_BOUNDS] * 3]
    return generator(differential_evolution(loss, bounds, tol=1e-5, atol=1e-9, polish=False, rng=seed).x)


def training_sizes(
    annotations: Annotations, scale: tuple[int, int] | None = (1333, 800), image_size: tuple[int, int] | None = None
) -> np.ndarray:
    """(n, 2) box widths and heights after MMDetection's `Resize(scale, keep_ratio=True)`; None resizes nothing.

    `image_size` is the width and height of the images whose size the annotations do not give.
    """
    rows = annotations.rows.query("x2 > x1 and y2 > y1")
    if rows.empty:
        raise InputError(f"{annotations.source}: holds no boxes; `mmhandfish convert` makes them from points")
    sizes = rows[["x2", "y2"]].to_numpy(float) - rows[["x1", "y1"]].to_numpy(float)
    if scale is None:
        return sizes
    frames = annotations.frames.loc[rows["image"], ["width", "height"]].to_numpy(float, na_value=np.nan)
    unknown = np.isnan(frames).any(axis=1)
    if unknown.any():
        if image_size is None:
            raise InputError(
                f"{annotations.source}: the size of {rows['image'][unknown].iloc[0]} is unknown; "
                "give --images DIR or --image-size WIDTH HEIGHT"
            )
        frames = np.where(unknown[:, None], image_size, frames)
    return sizes * np.minimum(max(scale) / frames.max(axis=1), min(scale) / frames.min(axis=1))[:, None]


def write_anchors(
    sizes: np.ndarray,
    out: str | Path,
    base: str | Path | None = None,
    *,
    seed: int = 0,
    source: Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Fit and return anchors as `fit_anchors` does, and write them as the MMDetection config `out`.

    `base` is the config that it inherits: a file, or a name such as `mmdet::…`. `source` is the boxes' file.
    """
    out = Path(out)
    if out.suffix != ".py":
        raise InputError(f"{out}: an MMDetection config's name ends in .py")
    if base and "::" not in str(base):
        base = Path(base).resolve(strict=True)
    inherits = f"_base_ = [{str(base)!r}]\n" if base else ""
    with claim(
        out.parent, [out.name], kind="anchors", inputs=[base, source], overwrite=overwrite, recognise=_is_our_config
    ) as outputs:
        generator = fit_anchors(sizes, seed)
        settings = "".join(f"            {key}={value!r},\n" for key, value in generator.items())
        outputs.write_text(out.name, COMMENT + inherits + OPENING + settings + CLOSING)
    return generator


def _is_our_config(path: Path) -> bool:
    """Whether the file is as `write_anchors` writes it, with nothing added."""
    pattern = rf"{re.escape(COMMENT)}(_base_ = .*\n)?{re.escape(OPENING)}( +\w+=.*\n){{6}}{re.escape(CLOSING)}"
    return path.is_file() and bool(re.fullmatch(pattern.encode(), check_size(path).read_bytes()))


def cfg_options(generator: dict[str, Any]) -> str:
    """The same override as arguments of `--cfg-options`, quoted for a shell."""
    changed = (key for key in generator if key not in ("type", "strides"))
    return " ".join(f'"model.bbox_head.anchor_generator.{key}={generator[key]}"'.replace(" ", "") for key in changed)
