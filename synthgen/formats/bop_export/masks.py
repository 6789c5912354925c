"""Casts rays at an image's objects for a BOP export: their whole masks, scene_gt_info.json, and undistorted masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from synthgen.formats.bop_export.models import ExportedModel
from synthgen.formats.bop_export.shapes import Geometry
from synthgen.formats.regions import Region, bounding_box
from synthgen.formats.undistortion import Undistortion
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import box_corners, invert, transform_points

_NO_BOX = [-1, -1, -1, -1]  # BOP's box for an instance that does not show.
_HULL_MARGIN = 2  # Pixels. It covers the rounding of the hull's corners, and of its edges when it is drawn.


@dataclass(frozen=True, eq=False)
class Instance:
    """A model at its pose in one image."""

    model: ExportedModel
    geometry: Geometry
    camera_from_object: np.ndarray  # (4, 4) in metres, for the frame of its label.
    mask_id: int

    @property
    def corners(self) -> np.ndarray:
        """The (8, 3) corners of its bounding box, in metres, in the frame of its label."""
        return box_corners(self.geometry.mesh.bounds * self.model.scale)

    def cast(self, directions: np.ndarray) -> np.ndarray:
        """Return the (n,) depths at which the camera's (n, 3) rays, with z = 1, meet it. A miss is infinite.

        As in the renderer, rays begin at the near plane, and pass through the inner sides of a shape that it cuts.
        """
        corner_depths = transform_points(self.camera_from_object, self.corners)[:, 2]
        if corner_depths.max() <= NEAR:
            return np.full(len(directions), np.inf)
        object_from_camera = invert(self.camera_from_object)
        local_directions = (object_from_camera[:3, :3] / self.model.scale[:, None] @ directions.T).T
        origins = np.broadcast_to(object_from_camera[:3, 3] / self.model.scale, local_directions.shape)
        if corner_depths.min() <= NEAR:
            beyond_near, _ = self.geometry.outside.cast(origins + NEAR * local_directions, local_directions)
            return NEAR + beyond_near
        depths, _ = self.geometry.mesh.cast(origins, local_directions)
        return depths


class Silhouette:
    """An instance's pixels if nothing hid it. As in the BOP toolkit, they reach one image size beyond each border.

    The pixels of `known` are taken to be among them, and get no ray and no depth.
    """

    def __init__(self, instance: Instance, K: np.ndarray, width: int, height: int, known: Region | None = None) -> None:
        size = np.array([width, height])
        corner, is_candidate = _candidate_pixels(instance, K, size)
        if known and len(known.starts):
            left, top, box_width, box_height = known.box
            left, top = np.array([left, top]) - corner
            window = is_candidate[top : top + box_height, left : left + box_width]
            if min(left, top) >= 0 and window.shape == (box_height, box_width):
                window &= ~known.crop()
        rows, columns = np.divmod(np.flatnonzero(is_candidate), is_candidate.shape[1])
        columns += corner[0]
        rows += corner[1]
        directions = (np.linalg.inv(K) @ np.array([columns, rows, np.ones(len(rows))])).T
        depths = instance.cast(directions) if len(rows) else np.zeros(0)
        is_hit = np.isfinite(depths)
        columns = columns[is_hit]
        rows = rows[is_hit]
        is_in_image = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        self._outside = np.column_stack([columns[~is_in_image], rows[~is_in_image]])
        # These are only of the pixels in the image.
        self.columns = columns[is_in_image]
        self.rows = rows[is_in_image]
        self.depths = depths[is_hit][is_in_image]

    def describe(self, whole: np.ndarray, visible: Region, has_depth: np.ndarray | None) -> dict[str, Any]:
        """Return the entry in scene_gt_info.json. `whole` and `has_depth` are (H, W) masks."""
        count_in_image = int(np.count_nonzero(whole))
        count_all = count_in_image + len(self._outside)
        count_visible = visible.area
        info: dict[str, Any] = {"bbox_obj": _NO_BOX, "bbox_visib": _NO_BOX}
        if count_visible:
            # The toolkit's widths run from the centre of the first pixel to that of the last.
            left, top, width, height = bounding_box(whole) or visible.box
            points = np.vstack([self._outside, [left, top], [left + width - 1, top + height - 1]])
            left, top, width, height = cv2.boundingRect(points.astype(np.int32))
            info["bbox_obj"] = [left, top, width - 1, height - 1]
            left, top, width, height = visible.box
            info["bbox_visib"] = [left, top, width - 1, height - 1]
        info["px_count_all"] = count_all
        info["px_count_valid"] = count_in_image if has_depth is None else int(np.count_nonzero(whole & has_depth))
        info["px_count_visib"] = count_visible
        info["visib_fract"] = count_visible / max(count_all, 1)
        return info


def undistort_mask(
    undistortion: Undistortion, mask: np.ndarray, instances: list[Instance], silhouettes: list[Silhouette]
) -> tuple[np.ndarray, np.ndarray]:
    """Return two (H, W) images of the pinhole's view: the mask id of the instance that shows or 0, and its depth.

    Resampling would move every outline by up to half a pixel. So the outlines come from the models, and the rendered
    `mask` says only where something else hides them.
    """
    nearest_ids = undistortion.resample_nearest(mask)
    neighbour_ids = undistortion.gather_neighbours(mask)
    shows_instance = np.zeros(mask.shape, bool)
    front_ids = np.zeros_like(mask)
    front_depth = np.full(mask.shape, np.inf, np.float32)
    for instance, silhouette in zip(instances, silhouettes, strict=True):
        rows = silhouette.rows
        columns = silhouette.columns
        is_visible = nearest_ids[rows, columns] == instance.mask_id
        # Beside an edge, the nearest pixel may show something else only because its own ray passes the instance by.
        is_edge = ~is_visible & (neighbour_ids[:, rows, columns] == instance.mask_id).any(axis=0)
        edge_rays = undistortion.nearest_rays(rows[is_edge], columns[is_edge])
        is_visible[is_edge] = np.isinf(instance.cast(edge_rays))
        shows_instance[rows[is_visible], columns[is_visible]] = True

        is_nearer = silhouette.depths < front_depth[rows, columns]
        front_ids[rows[is_nearer], columns[is_nearer]] = instance.mask_id
        front_depth[rows[is_nearer], columns[is_nearer]] = silhouette.depths[is_nearer]
    front_ids[~shows_instance] = 0
    return front_ids, front_depth


def undistort_background_depth(
    undistortion: Undistortion, depth: np.ndarray, mask: np.ndarray, instances: list[Instance], pinhole_mask: np.ndarray
) -> np.ndarray:
    """Return (H, W) depths for the pixels at which `pinhole_mask` shows no instance. None has an instance's depth.

    `depth` and `mask` are the rendered passes.
    """
    background = undistortion.resample_depth(depth, mask)
    instance_ids = [instance.mask_id for instance in instances]
    # Just outside an outline, the nearest rendered pixel may be the instance's. The farthest other neighbour is taken.
    is_fringe = np.isin(undistortion.resample_nearest(mask), instance_ids) & (pinhole_mask == 0)
    is_instance = np.isin(undistortion.gather_neighbours(mask)[:, is_fringe], instance_ids)
    neighbour_depths = undistortion.gather_neighbours(depth)[:, is_fringe]
    background[is_fringe] = np.where(is_instance, 0, neighbour_depths).max(axis=0)
    return background


def _candidate_pixels(instance: Instance, K: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and row at which a window begins, and a mask of it that covers the instance's convex hull.

    The window reaches no further than one `size` from the image.
    """
    pixels, depths = project(instance.geometry.hull * instance.model.scale, instance.camera_from_object, K)
    if depths.max() <= NEAR:
        return -size, np.zeros((1, 1), bool)
    if depths.min() <= NEAR:  # It may reach behind the camera, and then has no bounded projection.
        return -size, np.ones(3 * size[::-1], bool)
    outline = cv2.convexHull(np.rint(pixels).astype(np.int32))[:, 0]
    start, end = np.clip([outline.min(axis=0) - _HULL_MARGIN, outline.max(axis=0) + _HULL_MARGIN + 1], -size, 2 * size)
    window = np.zeros(np.maximum(end - start, 1)[::-1], np.uint8)
    if (end > start).all():
        polygon = (outline - start).astype(np.int32)
        cv2.fillConvexPoly(window, polygon, 1)
        cv2.polylines(window, [polygon], isClosed=True, color=1, thickness=2 * _HULL_MARGIN - 1)
    return start, window.view(bool)
