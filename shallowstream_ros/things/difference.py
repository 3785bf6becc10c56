"""Finds where two pictures of one view differ, apart from light and a small move of the camera."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.store.images import shrink
from shallowstream_ros.types import Picture

_SIDE = 320
_LEAST_MATCHES = 12
_SLACK = 7  # pixels by which parallax may shift an edge
_CONTRAST = 30.0  # grey levels
_LEAST_AREA = 0.002
_MOST_AREA = 0.5


def difference(now: Picture, then: Picture) -> list[Box] | None:
    """Return the largest changed part in each picture; [] if they agree; None if they do not line up."""
    now = shrink(now, _SIDE)
    size = now.shape[1], now.shape[0]
    then = np.asarray(cv2.resize(then, size, interpolation=cv2.INTER_AREA), np.uint8)
    onto_now = _homography(then, now)
    window = np.ones((_SLACK, _SLACK), np.uint8)
    shared = cv2.erode(cv2.warpPerspective(np.ones(size[::-1], np.uint8), onto_now, size), window) > 0
    if shared.mean() < _MOST_AREA:
        return None
    ours, theirs = (
        cv2.GaussianBlur(picture.astype(np.float32), (5, 5), 0)
        for picture in (now, cv2.warpPerspective(then, onto_now, size, borderMode=cv2.BORDER_REPLICATE))
    )
    theirs *= np.median((ours[shared] + 1) / (theirs[shared] + 1), axis=0)
    beyond = [
        np.maximum(one - cv2.dilate(other, window), cv2.erode(other, window) - one).max(-1)
        for one, other in ((ours, theirs), (theirs, ours))
    ]
    changed = ((np.maximum(*beyond) > _CONTRAST) & shared).astype(np.uint8)
    if changed.mean() > _MOST_AREA * shared.mean():
        return None
    count, _, parts, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, window))
    x, y, width, height, area = max(parts[1:].tolist(), key=lambda part: part[4]) if count > 1 else [0] * 5
    if area < _LEAST_AREA * changed.size:
        return []
    corners = np.array([[[x, y], [x + width, y + height]]], np.float32)
    both = (corners, cv2.perspectiveTransform(corners, np.linalg.inv(onto_now)))
    return [Box(*(points[0] / size).clip(0, 1).ravel().tolist()) for points in both]


def _homography(source: Picture, target: Picture) -> NDArray[np.float64]:
    """Pictures with too little texture to match are taken as they are."""
    detector = cv2.ORB.create(1000, edgeThreshold=15, patchSize=15, fastThreshold=8)
    (ours, our_codes), (theirs, their_codes) = (
        detector.detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
        for picture in (source, target)
    )
    if our_codes is not None and their_codes is not None:
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_codes, their_codes)
        pairs = np.array(
            [(ours[match.queryIdx].pt, theirs[match.trainIdx].pt) for match in matches], np.float32
        )
        if len(pairs) >= _LEAST_MATCHES:
            matrix, agreeing = cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.RANSAC, 2.0)
            if matrix is not None and agreeing.sum() >= _LEAST_MATCHES:
                return np.asarray(matrix, np.float64)
    return np.eye(3)
