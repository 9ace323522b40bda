"""Find how one frame lies on another, from the pixels."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 480  # frames are compared at this many pixels along their long side
KEYPOINTS = 400
BORDER = 15  # pixels without keypoints
TOLERANCE = 6  # pixels at that size, for relief and tilt
MIN_MATCHES = 12
MIN_SPREAD = 0.025  # of SIDE²; a burnt-in clock matches in any two frames, but covers less


class Features(NamedTuple):
    points: np.ndarray  # (n, 2) x, y in the frame's own pixels
    descriptors: np.ndarray  # (n, 32) uint8
    scale: float  # the frame's pixels per compared pixel


def features(image: np.ndarray) -> Features:
    """ORB keypoints of a BGR frame, after evening out its lighting."""
    scale = max(1.0, max(image.shape[:2]) / SIDE)
    size = [max(1, round(side / scale)) for side in image.shape[1::-1]]
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
    if min(size) <= 2 * BORDER:
        return Features(np.empty((0, 2)), np.empty((0, 32), np.uint8), scale)
    orb = cv2.ORB.create(KEYPOINTS, nlevels=3, edgeThreshold=BORDER, fastThreshold=15)
    keypoints, descriptors = orb.detectAndCompute(cv2.createCLAHE(3, (4, 4)).apply(grey), np.full_like(grey, 255))
    return Features(np.reshape([point.pt for point in keypoints], (-1, 2)) * scale, descriptors, scale)


def register(one: Features, other: Features) -> np.ndarray | None:
    """The (2, 3) shift, turn and zoom that takes one frame's pixels to the other's, or None if none is found."""
    if min(len(one.points), len(other.points)) < MIN_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(one.descriptors, other.descriptors)
    if len(matches) < MIN_MATCHES:
        return None
    starts = one.points[[match.queryIdx for match in matches]]
    transform, inliers = cv2.estimateAffinePartial2D(
        starts,
        other.points[[match.trainIdx for match in matches]],
        ransacReprojThreshold=TOLERANCE * other.scale,
        maxIters=500,
    )
    if transform is None or inliers.sum() < MIN_MATCHES:
        return None
    agreed = starts[inliers.ravel() > 0] / one.scale
    spread = cv2.contourArea(cv2.convexHull(agreed.astype(np.float32))) / SIDE**2
    zoom = np.hypot(*transform[0, :2]) * one.scale / other.scale
    return transform if spread >= MIN_SPREAD and 0.5 < zoom < 2 else None
