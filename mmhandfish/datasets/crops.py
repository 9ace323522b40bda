"""Training on small crops, so that a CPU spends its time on animals rather than on empty seafloor."""

import math

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import DATASETS, TRANSFORMS

from mmhandfish.datasets.instances import boxes_of, moved, polygon_masks, with_instances
from mmhandfish.detections.pyramid import MAX_ZOOM, STEP
from mmhandfish.detections.view import resize

FROM_AFAR = 0.2  # share of crops without an animal


@TRANSFORMS.register_module()
class AnimalCrop(BaseTransform):
    """A square crop at a random scale, angle and handedness, usually around one of the animals.

    Required keys: those that LoadSurveySample adds.

    Modified keys: img, img_shape and the per-instance keys. An animal that the edge cuts loses its outline.

    Args:
        size: Side of the crop in px.
        around_animal: Chance that the crop holds a chosen animal's centre; otherwise it lies anywhere.
            It always does in a frame that is not `finished`, where the ground may hold unmarked animals.
        zoom: The scale is log-uniform between 1 / zoom and zoom.
        stretch: Likewise the ratio between the scales of the two axes.
        turn: Chance of an arbitrary angle; otherwise it is a multiple of 90°.
        animal_size: The usual animal's size in px, for a `PyramidDetector`. A crop then zooms halfway from its animal's
            size to that, and always shows it whole. Some crops without an animal show the pyramid's next level.
        by_class: Each of the frame's classes is equally likely to give the chosen animal, however few it has.
    """

    def __init__(
        self,
        size: int,
        around_animal: float = 1.0,
        zoom: float = 1.5,
        stretch: float = 1.25,
        turn: float = 0.5,
        animal_size: float | None = None,
        by_class: bool = False,
    ) -> None:
        self.size, self.around_animal, self.animal_size = size, around_animal, animal_size
        self.zoom, self.stretch, self.turn, self.by_class = zoom, stretch, turn, by_class

    def transform(self, results: dict) -> dict:
        boxes, image = self._choice(results), results["img"]
        around_animal = self.around_animal if results.get("finished", True) else 1.0
        animal = boxes[np.random.randint(len(boxes))] if len(boxes) and np.random.rand() < around_animal else None
        zoom = self._zoom(animal)
        linear, offset = self._draw(animal, np.array(image.shape[1::-1]), zoom)
        small = [math.ceil(side * zoom) for side in image.shape[1::-1]]
        shrunk = resize(image, (small[0], small[1])) if zoom < 0.5 else image
        sampled = linear * np.divide(image.shape[1::-1], shrunk.shape[1::-1])  # warping alone would alias
        # OpenCV counts from the centre of the first pixel, boxes from its corner.
        matrix = np.column_stack([sampled, offset + sampled.sum(axis=1) / 2 - 0.5])
        crop = cv2.warpAffine(shrunk, matrix, (self.size, self.size), borderValue=(104, 116, 124))
        return moved(results, crop, linear, offset)

    def _choice(self, results: dict) -> np.ndarray:
        """The boxes of the animals around which the crop may lie."""
        boxes = boxes_of(results)
        counted = ~results.get("gt_ignore_flags", np.zeros(len(boxes), bool))
        if self.by_class and len(classes := np.unique(results["gt_bboxes_labels"][counted])) > 1:
            counted &= results["gt_bboxes_labels"] == np.random.choice(classes)
        return boxes[counted]

    def _zoom(self, animal: np.ndarray | None) -> float:
        """The crop's px for each of the frame's, given the x1, y1, x2, y2 of the animal that it is to hold."""
        zoom = self.zoom ** np.random.uniform(-1, 1)
        if not self.animal_size:
            return zoom
        if animal is None:
            return zoom / STEP if np.random.rand() < FROM_AFAR else zoom
        side = max(np.sqrt(np.prod(animal[2:] - animal[:2])), 1)
        return min(zoom * np.sqrt(self.animal_size / side), self.size * np.random.uniform(0.5, 0.75) / side, MAX_ZOOM)

    def _draw(self, animal: np.ndarray | None, frame: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        """A point p of the frame goes to `linear @ p + offset`."""
        angle = np.random.uniform(0, 4) if np.random.rand() < self.turn else np.random.randint(4)
        cos, sin = np.cos(angle * np.pi / 2), np.sin(angle * np.pi / 2)
        stretch = self.stretch ** np.random.uniform(-0.5, 0.5)
        linear = np.array([[cos, -sin], [sin, cos]]) * zoom * (stretch * np.random.choice([-1, 1]), 1 / stretch)
        if animal is None:
            centre = np.random.uniform(0, frame)
        else:
            shift = np.random.uniform(-0.33, 0.33, 2) * self.size
            centre = animal.reshape(2, 2).mean(axis=0) + np.linalg.solve(linear, shift)
        margin = np.minimum(0.33 * self.size / zoom, frame / 2)
        return linear, self.size / 2 - linear @ centre.clip(margin, frame - margin)


@TRANSFORMS.register_module()
class RandomNegative(BaseTransform):
    """With chance `prob`, replace the sample by an unlabelled one from `datasets`, which hold no novel animal.

    Each dataset is equally likely, whatever its size. An `iscrowd` box in one marks where a novel animal is or may be,
    and a sample that shows it is not used.

    Modified keys: all.
    """

    def __init__(self, datasets: list[dict], prob: float) -> None:
        self.datasets, self.prob = [DATASETS.build(dataset | {"test_mode": True}) for dataset in datasets], prob

    def transform(self, results: dict) -> dict:
        if not self.datasets or np.random.rand() >= self.prob:
            return results
        dataset = self.datasets[np.random.randint(len(self.datasets))]
        sample = dataset[np.random.randint(len(dataset))]
        if np.any(sample.get("gt_ignore_flags", False)):
            return results
        empty = with_instances(sample, sample["img"], np.empty((0, 4)), [])
        return empty | {"gt_masks": polygon_masks([], *empty["img_shape"]), "finished": True}


@TRANSFORMS.register_module()
class WaterJitter(BaseTransform):
    """Other water and light: a random colour cast, contrast, gamma and, half the time, blur.

    Required and modified key: img (uint8).

    Args:
        strength: Scales the changes of colour and tone.
        blur: The largest deviation of the Gaussian, in px.
    """

    def __init__(self, strength: float = 1.0, blur: float = 1.4) -> None:
        self.strength, self.blur = strength, blur

    def transform(self, results: dict) -> dict:
        image = results["img"]
        spread = self.strength * np.array([0.2, 0.2, 0.2, 0.25, 0.4, 0.25])
        *cast, brightness, contrast, gamma = np.exp(np.random.uniform(-spread, spread))
        mean = np.array(cv2.mean(image))[:3] / 255
        levels = ((np.linspace(0, 1, 256)[:, None] - mean) * contrast + mean) * cast * brightness
        image = cv2.LUT(image, np.rint(255 * levels.clip(0, 1) ** gamma).astype(np.uint8)[:, None])
        if np.random.rand() < 0.5:
            image = cv2.GaussianBlur(image, (0, 0), np.random.uniform(0.1, 0.1 + self.blur))
        return results | {"img": image}
