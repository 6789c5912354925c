"""Fills the geometry buffers with one ray through each pixel's centre. This follows any lens, and needs no GPU.

A ray is (x, y, 1) in the camera's frame, so the distance along it is the depth.
"""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import dot, invert, transform_points, unit
from synthgen.render import lens
from synthgen.render.hits import Hits, pack_vectors
from synthgen.render.part_views import PartViews, view_parts
from synthgen.sampling.scene import SUPPORT, Cameras, Scene
from synthgen.sampling.world import World

_BOX_PADDING = 1e-5  # A bounding box is grown by this share of its size, for rounding.
_BAND_PIXELS = 1 << 20  # Rays are cast this many at a time, since each takes a few hundred bytes on its way.
_MIN_PLANE_DISTANCE = 1e-12  # A plane through the camera counts as this far from it, in the mesh's units.
# The support hides what lies on it only if it is nearer by its change in depth across this many pixels. So the error of
# a drawn sheet of paper cannot sink it into the table.
_SUPPORT_OFFSET_PX = 0.03


def trace_buffers(world: World, scenes: Scene, row: int, view: int, buffers: Collection[str]) -> dict[str, np.ndarray]:
    """Return the named geometry buffers of one view of a batch's scene."""
    if not buffers:
        return {}
    scene = scenes[row : row + 1]
    parts = view_parts(world, scene, view, lens.canvas_intrinsics(world.spec, scene.cameras[:, view]))[0]
    hits = Hits.empty(world.spec.image.height, world.spec.image.width, buffers)
    trace_parts(world, parts, np.flatnonzero(parts.in_view).tolist(), scenes.cameras[row, view], hits)
    return hits.buffers(buffers)


def trace_parts(world: World, parts: PartViews, chosen: Sequence[int], camera: Cameras, hits: Hits) -> None:
    """Cast a camera's rays at the chosen parts, and write into the (H, W) `hits` where they are nearest."""
    height, width = hits.ids.shape
    rays = lens.pixel_rays(camera, width, height)
    tracer = _Tracer(world, parts, chosen, focal=camera.K[0, 0])
    band_height = max(_BAND_PIXELS // width, 1)
    for top in range(0, height, band_height):
        rows = slice(top, top + band_height)
        tracer.trace(rays.band(rows), hits[rows])


class _Tracer:
    """Casts rays at some of the parts of one view."""

    def __init__(self, world: World, parts: PartViews, chosen: Sequence[int], focal: float) -> None:
        self._world = world
        self._parts = parts
        self._focal = focal
        self._support = len(world.parts) - 1
        # (P, 3, 4), into the coordinates of each part's unscaled mesh.
        self._mesh_from_camera = invert(parts.camera_from_part)[:, :3] / parts.scale[..., None]

        # The room is large and mostly hidden, so it gets only the rays that may reach it.
        is_above_support = self._mesh_from_camera[SUPPORT, 2, 3] > 0
        self._below_support = []
        self._behind_all = []
        self._others = []
        depths = parts.corners[..., 2].mean(axis=1)
        for part in sorted(chosen, key=lambda part: (part in world.room_parts, depths[part])):
            group = world.parts[part].group
            if group in ("floor", "table") and part != self._support and is_above_support:
                self._below_support.append(part)
            elif group == "walls" and self._encloses_all(part):
                self._behind_all.append(part)
            else:
                self._others.append(part)

    def trace(self, rays: lens.PixelRays, hits: Hits) -> None:
        """Cast the (H, W) rays, and update their hits."""
        low = self._parts.ray_bounds[:, 0]
        high = self._parts.ray_bounds[:, 1]
        columns = (rays.column_bounds[1] >= low[:, :1]) & (rays.column_bounds[0] <= high[:, :1])
        rows = (rays.row_bounds[1] >= low[:, 1:]) & (rays.row_bounds[0] <= high[:, 1:])
        for part in self._others:
            if rows[part].any() and columns[part].any():
                window = _slice_around(rows[part]), _slice_around(columns[part])
                self._cast(part, rays.x[window], rays.y[window], hits[window])

        if self._below_support:
            self._cast_selected(self._below_support, rays, hits, hits.ids != self._parts.ids[SUPPORT].item())
        if self._behind_all:
            self._cast_selected(self._behind_all, rays, hits, hits.ids == 0)

    def _encloses_all(self, walls: int) -> bool:
        """Return whether all other parts in view lie within the walls, whose mesh is a unit cube on the floor."""
        others = self._parts.in_view.copy()
        others[walls] = False
        corners = transform_points(self._mesh_from_camera[walls], self._parts.corners[others])
        return bool((np.abs(corners[..., :2]) < 0.5 + _BOX_PADDING).all() and (corners[..., 2] < 1).all())

    def _cast_selected(self, parts: list[int], rays: lens.PixelRays, hits: Hits, selected: np.ndarray) -> None:
        """Cast only the rays for which `selected` is true. They are gathered into an image of one row."""
        if not selected.any():
            return
        selected_x = rays.x[selected][None]
        selected_y = rays.y[selected][None]
        selected_hits = hits[selected]
        for part in parts:
            self._cast(part, selected_x, selected_y, selected_hits[None])
        hits[selected] = selected_hits

    def _cast(self, part: int, x: np.ndarray, y: np.ndarray, hits: Hits) -> None:
        """Record the part for the rays that hit it first. Only those that enter its box go to its mesh."""
        shape = self._parts.shape[part]
        bounds = self._world.bounds[shape]
        mesh_from_camera = self._mesh_from_camera[part]
        nearest = hits.inverse_depth
        is_flat = bounds[0, 2] == bounds[1, 2]
        if part in self._world.room_parts and is_flat:
            # A floor or a table's top fills its box, so entering the box is hitting it.
            slope = np.hypot(*mesh_from_camera[2, :2]) / max(abs(mesh_from_camera[2, 3]), _MIN_PLANE_DISTANCE)
            offset = np.float32(_SUPPORT_OFFSET_PX * slope / self._focal)
            is_hit, entering = _enter_box(bounds, mesh_from_camera, x, y, limit=nearest + offset)
            np.copyto(nearest, entering, where=is_hit)
            self._record(part, x, y, hits, is_hit, faces=np.zeros(1, int))
            return

        is_hit, _ = _enter_box(bounds, mesh_from_camera, x, y, limit=nearest * np.float32(1 + 4 * _BOX_PADDING))
        if not is_hit.any():
            return
        directions = _transform_rays(mesh_from_camera, x[is_hit], y[is_hit])
        on_near_plane = np.float32(NEAR) * directions
        on_near_plane += mesh_from_camera[:, 3].astype(np.float32)
        surface = self._world.outside(shape) if self._parts.is_cut[part] else self._world.shapes[shape].mesh
        distances, faces = surface.cast(on_near_plane, directions)
        inverse_depths = 1 / (distances + NEAR)
        is_nearer = inverse_depths > nearest[is_hit]
        is_hit[is_hit] = is_nearer
        nearest[is_hit] = inverse_depths[is_nearer]
        self._record(part, x, y, hits, is_hit, faces[is_nearer])

    def _record(
        self, part: int, x: np.ndarray, y: np.ndarray, hits: Hits, is_hit: np.ndarray, faces: np.ndarray
    ) -> None:
        """Write all but the depth of the rays that hit a part. `faces` has one entry for each, or one for all."""
        np.copyto(hits.ids, self._parts.ids[part].item(), where=is_hit)
        if not hits.surface or not is_hit.any():
            return
        index = self._parts.shape[part]
        shape = self._world.shapes[index]
        mesh_from_camera = self._mesh_from_camera[part]
        origin = mesh_from_camera[:, 3]
        if "coords" in hits.surface:
            coords_from_camera = mesh_from_camera[:, :3] * shape.inverse_extent[:, None]
            camera_coords = ((origin - shape.bounds[0]) * shape.inverse_extent).tolist()
            hit_x = x[is_hit][None]
            hit_y = y[is_hit][None]
            depth = 1 / hits.inverse_depth[is_hit]
            axes = zip(coords_from_camera, camera_coords, strict=True)
            coords = cv2.merge([_linear(row, hit_x, hit_y) * depth + start for row, start in axes])
            hits.surface["coords"][is_hit] = pack_vectors(coords[0])
        if "normals" in hits.surface:
            mesh = self._world.outside(index).mesh if self._parts.is_cut[part] else shape.mesh
            distinct, inverse = np.unique(faces, return_inverse=True)
            triangles = mesh.vertices[mesh.faces[distinct]]
            normals = area_vectors(triangles)
            normals[dot(normals, triangles[:, 0] - origin) > 0] *= -1
            # Normals transform with the inverse transpose.
            hits.surface["normals"][is_hit] = pack_vectors(unit(normals @ mesh_from_camera[:, :3]))[inverse]


def _slice_around(flags: np.ndarray) -> slice:
    """Return the shortest slice that holds every true entry."""
    indices = np.flatnonzero(flags)
    return slice(indices[0], indices[-1] + 1)


def _linear(coefficients: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the dot product of three coefficients with each of the (H, W) rays (x, y, 1)."""
    a, b, c = coefficients.tolist()
    return cv2.addWeighted(x, a, y, b, c)


def _transform_rays(mesh_from_camera: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the (n, 3) float32 directions of n rays (x, y, 1) in a mesh's coordinates."""
    return cv2.merge([_linear(row, x[None], y[None]) for row in mesh_from_camera[:, :3]])[0]


def _enter_box(
    bounds: np.ndarray, mesh_from_camera: np.ndarray, x: np.ndarray, y: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether (H, W) rays enter a (2, 3) box, and at which inverse depths, by the slab method.

    A ray ends at the inverse depth in `limit`, which is overwritten.
    """
    padded = bounds + _BOX_PADDING * (bounds[1] - bounds[0]) * [[-1], [1]]
    entering = np.array(1 / NEAR, np.float32)
    leaving = limit
    for outward, distances in zip((-1, 1), (padded - mesh_from_camera[:, 3]).tolist(), strict=True):
        for axis, distance in enumerate(distances):
            if abs(distance) < _MIN_PLANE_DISTANCE:
                distance = _MIN_PLANE_DISTANCE
            on_plane = _linear(mesh_from_camera[axis, :3] / distance, x, y)
            faces_camera = outward * distance < 0
            if faces_camera:
                entering = np.minimum(entering, on_plane, out=on_plane)
            else:
                np.maximum(leaving, on_plane, out=leaving)
    return entering >= leaving, entering
