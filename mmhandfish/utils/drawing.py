"""Pictures for people: boxes and outlines on images, and contact sheets. All arrays are BGR uint8."""

from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[int, int, int]
YELLOW: Colour = (0, 230, 255)
MAGENTA: Colour = (255, 80, 255)


def draw_text(image: np.ndarray, text: str, x: int, y: int, colour: Colour = (255, 255, 255)) -> None:
    for ink, thickness in (((0, 0, 0), 3), (colour, 1)):
        cv2.putText(image, text, (x, max(y, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, thickness, cv2.LINE_AA)


def draw_boxes(
    image: np.ndarray, boxes: np.ndarray, captions: Sequence[str] = (), colour: Colour = YELLOW
) -> np.ndarray:
    """A copy of `image` with (n, 4) x1, y1, x2, y2 boxes."""
    image = image.copy()
    for index, (x1, y1, x2, y2) in enumerate(np.rint(boxes).astype(int).tolist()):
        cv2.rectangle(image, (x1, y1), (x2, y2), colour, max(1, round(max(image.shape) / 400)))
        if captions:
            draw_text(image, captions[index], x1, y1 - 4, colour)
    return image


def contact_sheet(
    images: Sequence[np.ndarray], captions: Sequence[str] = (), columns: int = 4, cell: int = 384
) -> np.ndarray:
    """A grid of the images, each fitted into a square of `cell` px."""
    sheet = np.full((-(-len(images) // columns) * cell, min(columns, len(images)) * cell, 3), 24, np.uint8)
    for index, image in enumerate(images):
        scale = (cell - 4) / max(image.shape[:2])
        width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
        top, left = index // columns * cell + 2, index % columns * cell + 2
        sheet[top : top + height, left : left + width] = cv2.resize(image, (width, height), None, 0, 0, cv2.INTER_AREA)
        if captions:
            draw_text(sheet, captions[index], left + 4, top + 16)
    return sheet


def close_up(image: np.ndarray, box: np.ndarray, side: int, context: float) -> tuple[np.ndarray, np.ndarray]:
    """A picture of `side` × `side` px around a box of x1, y1, x2, y2, and that box in the picture's pixels.

    It shows `context` lengths of the box. Where the image is too narrow for that, the rest stays black.
    """
    corner, size, limits = box[:2], box[2:] - box[:2], image.shape[1::-1]
    window = np.minimum(max(round(size.max() * context), 64), limits)
    left, top = start = np.clip(np.rint(corner + (size - window) / 2), 0, limits - window).astype(int)
    square = np.zeros((window.max(), window.max(), 3), np.uint8)
    square[: window[1], : window[0]] = image[top : top + window[1], left : left + window[0]]
    picture = cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA if len(square) > side else cv2.INTER_CUBIC)
    return picture, (box - np.tile(start, 2)) * side / len(square)
