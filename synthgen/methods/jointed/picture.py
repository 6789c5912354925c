"""An image with a jointed object's parts drawn where they were found."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image

from synthgen.geometry.camera import project, rays
from synthgen.geometry.transforms import apply, box_corners, dot, rigid
from synthgen.methods.jointed.linkage import Linkage

_COLORS = np.array([(0, 255, 60), (255, 230, 0), (0, 220, 255), (255, 80, 220), (255, 140, 0), (255, 255, 255)])
_LARGEST = 1280
_CREASE = np.cos(np.radians(40))


def with_parts(
    image: np.ndarray, K: np.ndarray, distortion: np.ndarray | None, linkage: Linkage, poses: Mapping[str, np.ndarray]
) -> Image.Image:
    """Each part's outline and creases, in a colour of its own."""
    step = max(max(image.shape[:2]) / _LARGEST, 1)
    image = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    if not poses:
        return Image.fromarray(
            cv2.putText(image, "not found", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 40, 40), 2)
        )
    behind = rigid(None, (0, 0, -1e3))  # the place of a part that was not found
    placed = np.array([poses.get(name, behind) for name in linkage.names])
    corners = apply(placed, box_corners(np.array([mesh.bounds for mesh in linkage.meshes])))
    seen = project(corners[[name in poses for name in linkage.names]], np.eye(4), K, distortion)[0] / step
    low, high = (
        np.clip(end, 0, image.shape[1::-1]).astype(int) for end in (seen.min((0, 1)) - 4, seen.max((0, 1)) + 4)
    )
    pixels = np.indices((high - low)[::-1])[::-1].reshape(2, -1).T + low
    hits = linkage.cast(placed, rays((pixels + 0.5) * step - 0.5, K, distortion))
    part, normal = hits.part.reshape((high - low)[::-1]), hits.normal.reshape(*(high - low)[::-1], 3)
    edge = np.zeros(part.shape, bool)
    for axis, by in ((0, 1), (0, -1), (1, 1), (1, -1)):
        edge |= part > np.roll(part, by, axis)
        edge |= (by > 0) & (part >= 0) & (dot(normal, np.roll(normal, by, axis)) < _CREASE)
    image[low[1] : high[1], low[0] : high[0]][edge] = _COLORS[part[edge] % len(_COLORS)]
    return Image.fromarray(image)
