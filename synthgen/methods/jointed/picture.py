"""Draws a jointed object's parts into an image, where they were found."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image

from synthgen.geometry.camera import project, rays
from synthgen.geometry.transforms import box_corners, dot, rigid_transform, transform_points
from synthgen.methods.jointed.linkage import Linkage

_PART_COLORS = np.array([(0, 255, 60), (255, 230, 0), (0, 220, 255), (255, 80, 220), (255, 140, 0), (255, 255, 255)])
_RED = (255, 40, 40)
_MAX_SIDE = 1280  # Pixels. A larger image is scaled down, since each pixel on the object costs a ray.
_MARGIN = 4  # Pixels around the parts' boxes, so that their outlines have background beside them.
_CREASE_COSINE = np.cos(np.radians(40))  # A sharper bend is drawn. The facets of a round surface bend less.
_BEHIND_CAMERA = rigid_transform(None, (0, 0, -1e3))  # The pose for a part that was not found: no ray meets it there.


def draw_parts(
    image: np.ndarray,
    K: np.ndarray,
    distortion: np.ndarray | None,
    linkage: Linkage,
    copies: Sequence[Mapping[str, np.ndarray]],
) -> Image.Image:
    """Return a copy of an (H, W, 3) image with each part's outline and creases, in a colour of its own.

    `copies` holds `camera_from_part` for each copy of the object.
    """
    step = max(max(image.shape[:2]) / _MAX_SIDE, 1)  # the image's pixels for one of the picture's
    picture = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    if not copies:
        cv2.putText(picture, "not found", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, fontScale=0.7, color=_RED, thickness=2)
    for camera_from_part in copies:
        _draw_copy(picture, step, K, distortion, linkage, camera_from_part)
    return Image.fromarray(picture)


def _draw_copy(
    picture: np.ndarray,
    step: float,
    K: np.ndarray,
    distortion: np.ndarray | None,
    linkage: Linkage,
    camera_from_part: Mapping[str, np.ndarray],
) -> None:
    """Draw one copy's edges into a picture, of whose pixels each stands for `step` of the image's."""
    # Rays are cast only in the box around the parts that were found.
    poses = np.array([camera_from_part.get(name, _BEHIND_CAMERA) for name in linkage.names])
    is_found = [name in camera_from_part for name in linkage.names]
    bounds = np.array([mesh.bounds for mesh in linkage.meshes])
    corners = transform_points(poses, box_corners(bounds))[is_found]
    corner_pixels, _ = project(corners, np.eye(4), K, distortion)
    corner_pixels = corner_pixels / step
    size = picture.shape[1::-1]
    left, top = np.clip(corner_pixels.min(axis=(0, 1)) - _MARGIN, 0, size).astype(int)
    right, bottom = np.clip(corner_pixels.max(axis=(0, 1)) + _MARGIN, 0, size).astype(int)

    rows, columns = np.mgrid[top:bottom, left:right]
    picture_pixels = np.column_stack([columns.ravel(), rows.ravel()])
    image_pixels = (picture_pixels + 0.5) * step - 0.5
    hits = linkage.cast_rays(poses, rays(image_pixels, K, distortion))
    part = hits.part.reshape(rows.shape)
    is_edge = _find_edges(part, hits.normal.reshape(*rows.shape, 3))
    picture[top:bottom, left:right][is_edge] = _PART_COLORS[part[is_edge] % len(_PART_COLORS)]


def _find_edges(part: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return a mask of outlines and creases, one pixel wide, from (H, W) parts (-1 for none) and (H, W, 3) normals."""
    is_edge = np.zeros(part.shape, bool)
    for axis in (0, 1):
        is_edge |= part > np.roll(part, 1, axis)
        is_edge |= part > np.roll(part, -1, axis)
        is_edge |= (part >= 0) & (dot(normals, np.roll(normals, 1, axis)) < _CREASE_COSINE)
    return is_edge
