"""What BOP says of each object's pixels: its whole and visible masks, and its entry in scene_gt_info.json."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.formats.bop_models import ExportedModel
from synthgen.formats.common import bounding_box
from synthgen.formats.undistortion import Undistortion
from synthgen.geometry.camera import project, rays
from synthgen.geometry.transforms import box_corners, invert, rotate

_NO_BOX = [-1, -1, -1, -1]


@dataclass(frozen=True, eq=False)
class Instance:
    model: ExportedModel
    camera_from_object: np.ndarray  # (4, 4), of the frame of its label.
    mask_id: int

    def cast(self, directions: np.ndarray) -> np.ndarray:
        """The (n,) depths at which the camera's (n, 3) rays, with z = 1, meet it. A miss is infinite."""
        object_from_camera = invert(self.camera_from_object)
        local = rotate(object_from_camera, directions) / self.model.scale
        origins = np.broadcast_to(object_from_camera[:3, 3] / self.model.scale, local.shape)
        return self.model.mesh.cast(origins, local)[0]


class Silhouette:
    """An instance as if nothing hid it. As in the BOP toolkit, it reaches to one image size beyond each border."""

    def __init__(self, instance: Instance, K: np.ndarray, width: int, height: int) -> None:
        size = np.array([width, height])
        bounds = instance.model.mesh.bounds * instance.model.scale
        corners, corner_depths = project(box_corners(bounds), instance.camera_from_object, K)
        reach = np.array([-size, 2 * size])
        if corner_depths.min() > 0:
            reach = np.clip([corners.min(axis=0), corners.max(axis=0) + 2], -size, 2 * size)
        low, high = np.floor(reach).astype(int)
        pixels = np.indices(high - low).reshape(2, -1).T + low
        depths = instance.cast(rays(pixels, K))
        is_hit = np.isfinite(depths)
        self.pixels = pixels[is_hit]  # (n, 2), also those outside the image.
        is_inside = ((self.pixels >= 0) & (self.pixels < size)).all(axis=1)
        self.columns, self.rows = self.pixels[is_inside].T
        self.depths = depths[is_hit][is_inside]

    def describe(self, visible: np.ndarray, has_depth: np.ndarray | None) -> tuple[np.ndarray, dict[str, Any]]:
        """The whole mask and the entry in scene_gt_info.json, given (H, W) masks of what shows and what has depth."""
        whole = visible.copy()
        whole[self.rows, self.columns] = True
        count_inside = int(np.count_nonzero(whole))
        count_all = count_inside + len(self.pixels) - len(self.rows)
        count_visible = int(np.count_nonzero(visible))
        info: dict[str, Any] = {"bbox_obj": _NO_BOX, "bbox_visib": _NO_BOX}
        if box := bounding_box(visible):
            # The toolkit's widths run from the centre of the first pixel to that of the last.
            left, top, width, height = box
            points = np.vstack([self.pixels, [left, top], [left + width - 1, top + height - 1]])
            info["bbox_obj"] = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
            info["bbox_visib"] = [left, top, width - 1, height - 1]
        info["px_count_all"] = count_all
        info["px_count_valid"] = count_inside if has_depth is None else int(np.count_nonzero(whole & has_depth))
        info["px_count_visib"] = count_visible
        info["visib_fract"] = count_visible / max(count_all, 1)
        return whole, info


def undistort_mask(
    undistortion: Undistortion, mask: np.ndarray, instances: list[Instance], silhouettes: list[Silhouette]
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the pinhole's pixels, (H, W): the mask id of the instance that it shows or 0, and its depth.

    Resampling would move every outline by up to half a pixel. So the outlines come from the models, and the rendered
    `mask` says only where something else hides them.
    """
    nearest = undistortion.nearest(mask)
    neighbours = undistortion.neighbours(mask)
    shows_instance = np.zeros(mask.shape, bool)
    front_ids = np.zeros_like(mask)
    front_depth = np.full(mask.shape, np.inf, np.float32)
    for instance, silhouette in zip(instances, silhouettes, strict=True):
        rows = silhouette.rows
        columns = silhouette.columns
        is_seen = nearest[rows, columns] == instance.mask_id
        # Beside an edge, the nearest pixel may show something else only because its own ray passes the instance by.
        is_edge = ~is_seen & (neighbours[:, rows, columns] == instance.mask_id).any(axis=0)
        is_seen[is_edge] = np.isinf(instance.cast(undistortion.nearest_rays(rows[is_edge], columns[is_edge])))
        shows_instance[rows[is_seen], columns[is_seen]] = True
        is_nearer = silhouette.depths < front_depth[rows, columns]
        front_ids[rows[is_nearer], columns[is_nearer]] = instance.mask_id
        front_depth[rows[is_nearer], columns[is_nearer]] = silhouette.depths[is_nearer]
    return front_ids * shows_instance, front_depth


def undistort_depth(
    undistortion: Undistortion, depth: np.ndarray, mask: np.ndarray, instances: list[Instance], shown_ids: np.ndarray
) -> np.ndarray:
    """(H, W) depths for the pixels that show no instance, by `shown_ids`. None of them has an instance's depth."""
    found = undistortion.depth(depth, mask)
    instance_ids = [instance.mask_id for instance in instances]
    is_fringe = np.isin(undistortion.nearest(mask), instance_ids) & (shown_ids == 0)
    is_other = ~np.isin(undistortion.neighbours(mask)[:, is_fringe], instance_ids)
    found[is_fringe] = (undistortion.neighbours(depth)[:, is_fringe] * is_other).max(axis=0)
    return found
