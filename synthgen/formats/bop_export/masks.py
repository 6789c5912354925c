"""Casts rays at an image's objects for a BOP export: their whole masks, scene_gt_info.json, and undistorted masks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.formats.bop_export.models import ExportedModel
from synthgen.formats.regions import bounding_box
from synthgen.formats.undistortion import Undistortion
from synthgen.geometry.camera import NEAR, project, rays
from synthgen.geometry.transforms import box_corners, invert, rotate, transform_points

_NO_BOX = [-1, -1, -1, -1]  # BOP's box for an instance that does not show.
_WINDOW_MARGIN = 2  # In pixels: one since the window's end is rounded down, and one since it is exclusive.


@dataclass(frozen=True, eq=False)
class Instance:
    """A model at its pose in one image."""

    model: ExportedModel
    camera_from_object: np.ndarray  # (4, 4) in metres, for the frame of its label.
    mask_id: int

    @property
    def corners(self) -> np.ndarray:
        """The (8, 3) corners of its bounding box, in metres, in the frame of its label."""
        return box_corners(self.model.shape.mesh.bounds * self.model.scale)

    def cast(self, directions: np.ndarray) -> np.ndarray:
        """Return the (n,) depths at which the camera's (n, 3) rays, with z = 1, meet it. A miss is infinite.

        As in the renderer, rays begin at the near plane, and pass through the inner sides of a shape that it cuts.
        """
        corner_depths = transform_points(self.camera_from_object, self.corners)[:, 2]
        if corner_depths.max() <= NEAR:
            return np.full(len(directions), np.inf)
        object_from_camera = invert(self.camera_from_object)
        local_directions = rotate(object_from_camera, directions) / self.model.scale
        origins = np.broadcast_to(object_from_camera[:3, 3] / self.model.scale, local_directions.shape)
        if corner_depths.min() <= NEAR:
            beyond_near, _ = self.model.shape.outside.cast(origins + NEAR * local_directions, local_directions)
            return NEAR + beyond_near
        depths, _ = self.model.shape.mesh.cast(origins, local_directions)
        return depths


class Silhouette:
    """An instance's pixels if nothing hid it. As in the BOP toolkit, they reach one image size beyond each border."""

    def __init__(self, instance: Instance, K: np.ndarray, width: int, height: int) -> None:
        size = np.array([width, height])
        candidates = _candidate_pixels(instance, K, size)
        depths = instance.cast(rays(candidates, K))
        is_hit = np.isfinite(depths)
        self.pixels = candidates[is_hit]  # (n, 2) columns and rows, also of those outside the image.
        # The rest are only of the pixels in the image.
        is_in_image = ((self.pixels >= 0) & (self.pixels < size)).all(axis=1)
        self.columns, self.rows = self.pixels[is_in_image].T
        self.depths = depths[is_hit][is_in_image]

    def whole_mask(self, visible: np.ndarray) -> np.ndarray:
        """Return the (H, W) mask of the silhouette, together with all of the `visible` mask."""
        whole = visible.copy()
        whole[self.rows, self.columns] = True
        return whole

    def describe(self, whole: np.ndarray, visible: np.ndarray, has_depth: np.ndarray | None) -> dict[str, Any]:
        """Return the entry in scene_gt_info.json, given the instance's two (H, W) masks and that of valid depth."""
        count_in_image = int(np.count_nonzero(whole))
        count_outside_image = len(self.pixels) - len(self.rows)
        count_all = count_in_image + count_outside_image
        count_visible = int(np.count_nonzero(visible))
        info: dict[str, Any] = {"bbox_obj": _NO_BOX, "bbox_visib": _NO_BOX}
        if visible_box := bounding_box(visible):
            # The toolkit's widths run from the centre of the first pixel to that of the last.
            left, top, width, height = visible_box
            points = np.vstack([self.pixels, [left, top], [left + width - 1, top + height - 1]])
            info["bbox_obj"] = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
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


def _candidate_pixels(instance: Instance, K: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the (n, 2) pixels of a window around the instance's projected box, within one `size` of the image."""
    corner_pixels, corner_depths = project(instance.corners, instance.camera_from_object, K)
    if corner_depths.min() > 0:
        window = np.clip([corner_pixels.min(axis=0), corner_pixels.max(axis=0) + _WINDOW_MARGIN], -size, 2 * size)
    else:
        window = np.array([-size, 2 * size])  # A box that reaches behind the camera has no bounded projection.
    start, end = np.floor(window).astype(int)
    return np.indices(end - start).reshape(2, -1).T + start
