"""Generate frames of seafloor with stones, three common animals and a rare fish. Nothing in them is real."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

WIDTH, HEIGHT = 512, 384
RARE = "handfish"
COMMON = ("urchin", "starfish", "scallop")
COLOURS = {  # BGR
    RARE: (120, 150, 215),
    "urchin": (55, 35, 50),
    "starfish": (60, 120, 225),
    "scallop": (185, 205, 220),
    "stone": (105, 120, 125),
}
RADII = {RARE: 34, "urchin": 24, "starfish": 28, "scallop": 19, "stone": 24}  # px
ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
# One side of the fish, from snout to tail: head, hand-like fin, body, tail fin.
FISH_SIDE = np.array([
    (0.9, 0), (0.82, 0.2), (0.6, 0.33), (0.35, 0.35), (0.38, 0.55), (0.5, 0.72), (0.3, 0.7), (0.16, 0.78),
    (0.08, 0.6), (0.14, 0.33), (-0.2, 0.22), (-0.62, 0.08), (-0.95, 0.24), (-1.02, 0),
])  # fmt: skip


class Animal(NamedTuple):
    label: str
    point: list[float]  # x, y of a click on it
    box: list[int]  # x, y, width, height


def _noise(rng: np.random.Generator, grain: int) -> np.ndarray:
    """(HEIGHT, WIDTH, 1) smooth noise whose blobs are about `grain` px across."""
    coarse = rng.standard_normal((HEIGHT // grain + 2, WIDTH // grain + 2), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]


def _outline(label: str, rng: np.random.Generator) -> np.ndarray:
    """(n, 2) vertices within about one unit of the origin."""
    if label == RARE:
        return np.vstack([FISH_SIDE, FISH_SIDE[::-1] * (1, -1)])
    radius = {
        "urchin": 0.6 + 0.45 * (np.arange(len(ANGLES)) % 4 == 0),
        "starfish": 1 - 0.62 * np.abs(np.sin(2.5 * ANGLES)) ** 0.8,
        "scallop": 0.9 + 0.05 * np.cos(14 * ANGLES) + 0.1 * np.cos(3 * ANGLES),
        "stone": 0.8 + sum(rng.uniform(0, 0.3 / k) * np.cos(k * ANGLES + rng.uniform(0, 6)) for k in (2, 3, 5)),
    }[label]
    return np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1) * np.reshape(radius, (-1, 1))


def generate_frame(labels: Sequence[str], rng: np.random.Generator) -> tuple[np.ndarray, list[Animal]]:
    """A BGR frame with up to eight animals, and where they are."""
    image = np.array([135, 160, 165]) + 11 * _noise(rng, 96) + 6 * _noise(rng, 16) + 8 * _noise(rng, 2)
    animals = []
    for label, cell in zip([*labels, *["stone"] * 4], rng.permutation(12), strict=False):
        centre = (np.array([cell % 4, cell // 4]) + rng.uniform(0.33, 0.67, 2)) * 128
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), RADII[label] * rng.uniform(0.8, 1.2))[:, :2]
        outline = np.rint(_outline(label, rng) @ turn.T + centre).astype(np.int32)
        mask = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.float32), [outline], [1.0])
        skin = np.array(COLOURS[label]) * rng.uniform(0.85, 1.15) + 9 * _noise(rng, 4)
        if label == RARE:
            skin = np.where(_noise(rng, 3) > 0.9, skin * 0.5, skin)
        shadow, edge = (cv2.GaussianBlur(mask, (0, 0), sigma)[..., None] for sigma in (4, 0.7))
        image = image * (1 - 0.45 * np.roll(shadow, (3, 3), (0, 1))) * (1 - edge) + skin * (0.7 + 0.35 * shadow) * edge
        if label != "stone":
            animals.append(Animal(label, (centre + rng.uniform(-3, 3, 2)).tolist(), list(cv2.boundingRect(outline))))
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    light = (1.05 - 0.18 * (x**2 + y**2))[..., None] * rng.uniform((0.95, 0.95, 0.72), (1.1, 1.05, 0.95))
    return (image * light).clip(0, 255).astype(np.uint8), animals
