"""Describe boxes with a general network, for scans whose detector kept no looks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import timm
import torch
from sklearn.decomposition import PCA

from mmhandfish.utils.devices import choose_device, fast_dtype
from mmhandfish.utils.hub import fetch
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import ahead

MODEL = "timm/vit_small_patch14_reg4_dinov2.lvd142m"
MOST = 4000  # of a scan's best detections are worth describing: few reviews go deeper
PATCHES = 7  # along a crop's side
SIDE = 14 * PATCHES
CONTEXT = 1.5  # a crop's side, over its box's longer side
LENGTH = 64
BATCH = 32


def describe(
    images: str | Path, names: Sequence[str], frame: np.ndarray, boxes: np.ndarray, device: str | None = None
) -> np.ndarray:
    """(n, LENGTH) float16, alike for boxes that look alike, and NaN where a frame cannot be read.

    Only the rows of one call can be compared with each other.

    Args:
        names: The frames under `images`.
        frame: (n,) each box's place in `names`.
        boxes: (n, 4) x1, y1, x2, y2 in pixels.
    """
    place = choose_device(device)
    weights = {"file": str(fetch(MODEL))}
    network = timm.create_model(MODEL.removeprefix("timm/"), True, pretrained_cfg_overlay=weights, img_size=SIDE)
    network.eval().to(place, fast_dtype(place))
    in_frame = pd.Series(frame).groupby(frame).indices

    def crops_of(number: int) -> list[np.ndarray]:
        image = read_image(Path(images, names[number]))
        return [crop(image, box) for box in boxes[in_frame[number]]]

    read = {number: crops for number, crops in ahead(crops_of, in_frame) if isinstance(crops, list)}
    crops = [one for crops in read.values() for one in crops]
    looks = np.full((len(boxes), LENGTH), np.nan, np.float16)
    if len(crops) > 1:
        features = np.vstack([_features(network, crops[at : at + BATCH]) for at in range(0, len(crops), BATCH)])
        reduced = PCA(min(LENGTH, len(crops) - 1), random_state=0).fit_transform(features)
        rows = np.concatenate([in_frame[number] for number in read])
        looks[rows] = np.pad(reduced, [(0, 0), (0, LENGTH - reduced.shape[1])])
    return looks


def crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The (SIDE, SIDE, 3) square around a box. Past the frame's edge, the edge is repeated."""
    side = round(np.clip(CONTEXT * (box[2:] - box[:2]).max(), 14, max(image.shape)))
    square = cv2.getRectSubPix(image, (side, side), ((box[:2] + box[2:] - 1) / 2).tolist())
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR)


@torch.inference_mode()
def _features(network: Any, crops: Sequence[np.ndarray]) -> np.ndarray:
    """For each BGR crop, its class token and the mean of its middle patches."""
    pixels = (np.stack(crops)[..., ::-1] / 255 - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    tokens = network.forward_features(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(network.pos_embed)).float()
    patches = tokens[:, network.num_prefix_tokens :].unflatten(1, (PATCHES, PATCHES))
    return torch.cat([tokens[:, 0], patches[:, 2:-2, 2:-2].mean(dim=(1, 2))], dim=1).cpu().numpy()
