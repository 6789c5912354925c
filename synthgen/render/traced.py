"""Fills the geometry buffers with one ray through each pixel's centre. This follows any lens, and needs no GPU.

A ray is (x, y, 1) in the camera's frame, so the distance along it is the depth.
"""

from collections.abc import Collection

import numpy as np

from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import box_corners, dot, invert, stack_components, transform_points, unit
from synthgen.render.lens import undistorted_pixels
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_BOX_PADDING = 1e-5  # A bounding box is grown by this share of its size, for rounding.
_BAND_PIXELS = 1 << 20  # Rays are cast this many at a time, since each takes a few hundred bytes on its way.
_BEHIND_ALL = 1e9  # Metres. A sort key beyond the depth of any part.


def trace_buffers(world: World, scenes: Scene, row: int, view: int, buffers: Collection[str]) -> dict[str, np.ndarray]:
    """Return the named geometry buffers of one view of a batch's scene."""
    if not buffers:
        return {}
    scene = scenes[row]
    camera = scene.cameras[view]
    width, height = world.spec.image.width, world.spec.image.height
    normalized = undistorted_pixels(camera, np.eye(3), width, height)
    x, y = np.ascontiguousarray(np.moveaxis(normalized, 2, 0))
    camera_from_part = camera.camera_from_world @ scene.world_from_part[view]
    if x.size <= _BAND_PIXELS:
        return _BandTracer(world, scene, camera_from_part, x, y).trace(buffers)

    whole: dict[str, np.ndarray] = {}
    band_height = _BAND_PIXELS // width
    for top in range(0, height, band_height):
        rows = slice(top, top + band_height)
        for name, band in _BandTracer(world, scene, camera_from_part, x[rows], y[rows]).trace(buffers).items():
            if name not in whole:
                whole[name] = np.empty((height, *band.shape[1:]), band.dtype)
            whole[name][rows] = band
    return whole


class _BandTracer:
    """Casts the (H, W) rays (x, y, 1) at the P parts of one scene, and keeps each ray's nearest hit."""

    def __init__(self, world: World, scene: Scene, camera_from_part: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        self._world = world
        self._scene = scene
        self._x = x
        self._y = y
        # (P, 3, 4), into the coordinates of each part's unscaled mesh.
        self._mesh_from_camera = invert(camera_from_part)[:, :3] / scene.scale[..., None]
        # (P, 8, 3), of the bounding boxes in the camera's frame.
        self._corners = transform_points(
            camera_from_part, box_corners(world.bounds[scene.shape] * scene.scale[:, None])
        )
        self._is_cut = world.cut_parts(self._corners[..., 2])

        self._depth = np.full(x.shape, np.inf, np.float32)
        self._part = np.full(x.shape, -1, np.int32)
        # The faces of a part that the near plane cuts are numbered as in its `Outside`.
        self._face = np.full(x.shape, -1, np.int32)

    def trace(self, buffers: Collection[str]) -> dict[str, np.ndarray]:
        """Cast the rays, and return the named buffers."""
        self._cast_at_all_parts()
        self._depth[self._part < 0] = 0
        # A ray that hit nothing has the part -1, and so gets the last id, 0.
        part_ids = np.append(self._world.part_names.ids(self._scene.shape), 0).astype(np.uint16)
        filled: dict[str, np.ndarray] = {"mask": part_ids[self._part], "depth": self._depth}
        if "normals" in buffers or "coords" in buffers:
            filled |= self._surface_buffers(with_normals="normals" in buffers)
        return {name: filled[name] for name in buffers}

    def _cast_at_all_parts(self) -> None:
        rows, columns = self._covered_rows_and_columns()
        reaches_ahead = self._corners[..., 2].max(axis=1) > NEAR
        in_view = (self._scene.shape >= 0) & reaches_ahead & columns.any(axis=1) & rows.any(axis=1)
        walls = self._scene.part("walls")
        walls_are_behind_all = self._walls_enclose(walls, in_view)
        for part in self._casting_order():
            if in_view[part]:
                window = _slice_around(rows[part]), _slice_around(columns[part])
                self._cast_at_part(part, window, is_behind_all=part == walls and walls_are_behind_all)

    def _covered_rows_and_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, H) and (P, W): the rows and columns whose rays may meet each part's bounding box."""
        projected = self._corners[..., :2] / self._corners[..., 2:].clip(NEAR)
        # A box that reaches behind the camera can cover any pixel.
        wholly_ahead = self._corners[..., 2:].min(axis=1) > NEAR
        low = np.where(wholly_ahead, projected.min(axis=1), -np.inf)
        high = np.where(wholly_ahead, projected.max(axis=1), np.inf)
        columns = (self._x.max(axis=0) >= low[:, :1]) & (self._x.min(axis=0) <= high[:, :1])
        rows = (self._y.max(axis=1) >= low[:, 1:]) & (self._y.min(axis=1) <= high[:, 1:])
        return rows, columns

    def _casting_order(self) -> list[int]:
        """Return the support first, since it hides the most, then the parts from near to far, and last the room."""
        keys = self._corners[..., 2].mean(axis=1)
        keys[self._world.room_parts] = _BEHIND_ALL - np.array(self._world.room_parts)
        keys[-1] = -np.inf
        return np.argsort(keys).tolist()

    def _walls_enclose(self, walls: int, in_view: np.ndarray) -> bool:
        """Return whether all other parts in view lie within the walls, whose mesh is a unit cube on the floor."""
        others = in_view.copy()
        others[walls] = False
        corners = transform_points(self._mesh_from_camera[walls], self._corners[others])
        return bool((np.abs(corners[..., :2]) < 0.5 + _BOX_PADDING).all() and (corners[..., 2] < 1).all())

    def _cast_at_part(self, part: int, window: tuple[slice, slice], is_behind_all: bool) -> None:
        """Record the part for the rays of `window` that hit it first. Only rays that enter its box are cast."""
        # These are views, so writing to them records a hit.
        nearest_depth = self._depth[window]
        nearest_part = self._part[window]
        nearest_face = self._face[window]
        if is_behind_all and not np.isinf(nearest_depth).any():
            return

        shape = self._scene.shape[part]
        mesh = self._world.shapes[shape].mesh
        origin = self._mesh_from_camera[part, :, 3]
        x, y = self._x[window], self._y[window]
        components = [a * x + b * y + c for a, b, c in self._mesh_from_camera[part, :, :3].tolist()]
        entry_depth, exit_depth = _intersect_box(mesh.bounds, origin, components)
        if is_behind_all:
            can_be_nearest = np.isinf(nearest_depth)
        else:
            can_be_nearest = entry_depth < nearest_depth * np.float32(1 - 4 * _BOX_PADDING)
        candidates = (entry_depth <= exit_depth) & can_be_nearest

        if part in self._world.room_parts and not np.ptp(mesh.bounds[:, 2]):
            # A floor or a table's top is flat and fills its box, so entering the box is hitting it.
            nearest_depth[candidates] = entry_depth[candidates]
            nearest_part[candidates] = part
            nearest_face[candidates] = 0
            return
        rows, columns = np.nonzero(candidates)
        if not len(rows):
            return

        directions = np.column_stack([component[candidates] for component in components])
        on_near_plane = np.float32(origin) + np.float32(NEAR) * directions
        cast = self._world.outside(shape).cast if self._is_cut[part] else mesh.cast
        distances, faces = cast(on_near_plane, directions)
        depths = distances + NEAR
        is_nearer = depths < nearest_depth[rows, columns]
        pixels = rows[is_nearer], columns[is_nearer]
        nearest_depth[pixels] = depths[is_nearer]
        nearest_part[pixels] = part
        nearest_face[pixels] = faces[is_nearer]

    def _surface_buffers(self, with_normals: bool) -> dict[str, np.ndarray]:
        """Return the `normals` and `coords` of the hits. Without `with_normals`, the normals stay zero."""
        normals = np.zeros((*self._x.shape, 3), np.float32)
        coords = np.zeros((*self._x.shape, 3), np.float32)
        for part in np.flatnonzero(np.bincount(self._part[self._part >= 0])).tolist():
            pixels = np.nonzero(self._part == part)
            rays = stack_components(self._x[pixels], self._y[pixels], 1.0)
            if with_normals:
                face_normals = self._face_normals(part, self._face[pixels])
                normals[pixels] = face_normals * -np.sign(dot(face_normals, rays))[:, None]
            shape = self._world.shapes[self._scene.shape[part]]
            points = transform_points(self._mesh_from_camera[part], rays * self._depth[pixels][:, None])
            coords[pixels] = (points - shape.bounds[0]) * shape.inverse_extent
        return {"normals": normals, "coords": coords}

    def _face_normals(self, part: int, faces: np.ndarray) -> np.ndarray:
        """Return the (n, 3) unit normals of a part's (n,) faces, in the camera's frame."""
        shape = self._scene.shape[part]
        mesh = self._world.outside(shape).mesh if self._is_cut[part] else self._world.shapes[shape].mesh
        distinct, inverse = np.unique(faces, return_inverse=True)
        in_mesh = area_vectors(mesh.vertices[mesh.faces[distinct]])
        # Normals transform with the inverse transpose.
        return unit(in_mesh @ self._mesh_from_camera[part, :, :3])[inverse]


def _slice_around(flags: np.ndarray) -> slice:
    """Return the shortest slice that holds every true entry."""
    indices = np.flatnonzero(flags)
    return slice(indices[0], indices[-1] + 1)


def _intersect_box(
    bounds: np.ndarray, origin: np.ndarray, components: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the depths at which rays enter and leave a (2, 3) box, by the slab method.

    `components` are the x, y and z of the rays' directions. A ray that misses leaves before it enters.
    """
    padded = bounds + _BOX_PADDING * np.ptp(bounds, axis=0) * [[-1], [1]]
    slabs = (padded - origin).T.tolist()
    entry_depth = np.full_like(components[0], NEAR)
    exit_depth = np.full_like(components[0], np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for (low, high), component in zip(slabs, components, strict=True):
            at_low = low / component
            at_high = high / component
            np.maximum(entry_depth, np.minimum(at_low, at_high), out=entry_depth)
            np.minimum(exit_depth, np.maximum(at_low, at_high), out=exit_depth)
    return entry_depth, exit_depth
