"""A link as a distance grid and a tree of spheres, for quick collision tests that err on the safe side.

To test two links, the spheres of one are looked up in the grid of the other, from the root of the tree to its leaves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import length

_VOXELS_PER_SIDE = 100  # Along the link's longest side. A test's margin is a few voxels, so a few percent of the link.
MIN_VOXEL_SIZE = 0.001  # Metres. A small link needs no margin finer than a few millimetres.
_PADDING = 3  # Empty voxels around the link, so that its outside is connected and has a distance.
_SAMPLES_PER_VOXEL = 12  # Surface points for each voxel face of area. Too few would leave holes in the shell.
_MAX_SAMPLES = 3_000_000  # This bounds the memory for a link with a great deal of inner surface.
_OUTSIDE_MARGIN = 0.8  # Voxels taken off a distance from beyond the grid, for rounding the point to a voxel's centre.
_CELL_SIDES = (10**6, 27, 9, 3, 1)  # In voxels: the cube that one sphere covers, at each depth. The root covers all.
_CODE = ("bodies/proxy.py", "bodies/mesh.py")  # What a cached proxy depends on.

# Takes (n, 3) points and the row of the batch that each belongs to. Returns a lower bound on their distance from a
# solid, and whether they are surely inside it or all but touching it.
DistanceFunction = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
# Takes the (n, 3) centres of spheres, their radii and their rows. Returns whether each may touch a solid, and whether
# its centre is surely inside it.
SphereTest = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class CollisionProxy:
    """The stand-in for one link in collision tests, in the link's frame and in metres."""

    voxel_size: float
    origin: np.ndarray  # (3,) The centre of the first voxel.
    grid: np.ndarray  # The distance from each voxel's centre to that of the nearest solid voxel.
    centres: tuple[np.ndarray, ...]  # At each depth, the (k, 3) centres of spheres that together hold the surface.
    radii: tuple[np.ndarray, ...]  # At each depth, their (k,) radii.
    children: tuple[np.ndarray, ...]  # Sphere i holds those from children[i] to children[i + 1], one depth down.

    @property
    def radius(self) -> float:
        """The radius of the sphere that holds the whole link."""
        return self.radii[0][0]

    def distance(self, points: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The link's `DistanceFunction`. It is the same for all rows."""
        last_voxel = np.array(self.grid.shape) - 1
        voxels = np.clip(np.rint((points - self.origin) / self.voxel_size), 0, last_voxel)
        point_to_voxel = length(points - self.origin - voxels * self.voxel_size)
        voxel_to_solid = self.grid[tuple(voxels.astype(np.intp).T)]
        bound_within = voxel_to_solid - point_to_voxel
        # From beyond the grid, the way to the solid leads through the grid's wall at a right angle or more.
        bound_beyond = np.hypot(voxel_to_solid, point_to_voxel) - self.voxel_size * _OUTSIDE_MARGIN
        bound = np.where(point_to_voxel > self.voxel_size, bound_beyond, bound_within)
        return bound - self.voxel_size, voxel_to_solid == 0

    def touches(self, other_from_self: np.ndarray, distance: DistanceFunction) -> np.ndarray:
        """For (n, 4, 4) poses, return (n,): whether this surface comes within a few voxels of the other solid."""

        def test(points: np.ndarray, radii: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gaps, is_inside = distance(points, rows)
            return gaps < radii, is_inside

        return self.search(other_from_self, test)

    def search(self, other_from_self: np.ndarray, test: SphereTest) -> np.ndarray:
        """For (n, 4, 4) poses, return (n,): whether one of the smallest spheres touches what `test` stands for."""
        touching = np.zeros(len(other_from_self), bool)
        # The pairs of a pose and a sphere that are still to be tested. Each pose starts with the root.
        rows = np.arange(len(touching))
        spheres = np.zeros(len(touching), np.intp)
        for depth, (centres, radii) in enumerate(zip(self.centres, self.radii, strict=True)):
            points = _transform_each(other_from_self[rows, :3], centres[spheres])
            is_near, is_inside = test(points, radii[spheres], rows)
            is_leaf = depth == len(self.children)
            touching[rows[is_near if is_leaf else is_inside]] = True
            is_undecided = is_near & ~touching[rows]
            if not is_undecided.any():
                break
            rows, spheres = self._descend(depth, rows[is_undecided], spheres[is_undecided])
        return touching

    def _descend(self, depth: int, rows: np.ndarray, spheres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replace each pair of a row and a sphere by one pair for each of the sphere's children."""
        starts = self.children[depth][spheres]
        stops = self.children[depth][spheres + 1]
        counts = stops - starts
        child_rows = np.repeat(rows, counts)
        # This is the concatenation of range(start, stop) over all spheres.
        children = np.arange(len(child_rows)) + np.repeat(stops - np.cumsum(counts), counts)
        return child_rows, children


def _transform_each(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply each of (n, 3, 4) poses to its own point. The sum is spelt out, since NumPy reduces short axes slowly."""
    rotated = poses[..., 0] * points[:, :1] + poses[..., 1] * points[:, 1:2] + poses[..., 2] * points[:, 2:]
    return rotated + poses[..., 3]


def box_distance(half_sizes: np.ndarray) -> DistanceFunction:
    """Return the distance function of boxes that are centred on the origin, with (n, 3) half sizes: one a row."""

    def distance(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps = length(np.maximum(np.abs(points) - half_sizes[rows], 0))
        return gaps, gaps == 0

    return distance


def build_proxy(mesh: Mesh, min_voxel_size: float = MIN_VOXEL_SIZE) -> CollisionProxy:
    """Return the collision proxy of a mesh. It is cached on disk."""
    voxel_size = max(np.ptp(mesh.bounds, axis=0).max() / _VOXELS_PER_SIDE, min_voxel_size)
    arrays = cached_arrays("proxies", f"{mesh.digest} {voxel_size}", lambda: _build_arrays(mesh, voxel_size), _CODE)
    depths = range(len(_CELL_SIDES))
    return CollisionProxy(
        voxel_size=float(arrays["voxel_size"]),
        origin=arrays["origin"],
        grid=arrays["grid"],
        centres=tuple(arrays[f"centres{depth}"] for depth in depths),
        radii=tuple(arrays[f"radii{depth}"] for depth in depths),
        children=tuple(arrays[f"children{depth}"] for depth in depths[:-1]),
    )


def _build_arrays(mesh: Mesh, voxel_size: float) -> dict[str, np.ndarray]:
    from scipy import ndimage

    origin = mesh.bounds[0] - _PADDING * voxel_size
    solid = ndimage.binary_fill_holes(_voxelize_surface(mesh, origin, voxel_size))
    grid = (ndimage.distance_transform_edt(~solid) * voxel_size).astype(np.float32)
    is_beside_air = ndimage.binary_dilation(~solid, np.ones((3, 3, 3)))
    tree = _build_sphere_tree(np.argwhere(solid & is_beside_air), origin, voxel_size)
    return {"voxel_size": np.array(voxel_size), "origin": origin, "grid": grid} | tree


def _voxelize_surface(mesh: Mesh, origin: np.ndarray, voxel_size: float) -> np.ndarray:
    """Return a boolean grid that marks the voxels through which the surface passes."""
    area = length(area_vectors(mesh.triangles)).sum()
    sample_count = min(int(_SAMPLES_PER_VOXEL * area / voxel_size**2), _MAX_SAMPLES)
    samples, _ = mesh.sample(sample_count + 1)
    points = np.vstack([samples, mesh.vertices])
    shape = np.ceil(np.ptp(mesh.bounds, axis=0) / voxel_size).astype(int) + 2 * _PADDING + 1
    shell = np.zeros(shape, bool)
    voxels = np.rint((points - origin) / voxel_size).astype(int)
    shell[tuple(voxels.T)] = True
    return shell


def _build_sphere_tree(voxels: np.ndarray, origin: np.ndarray, voxel_size: float) -> dict[str, np.ndarray]:
    """Return the centres, radii and children at each depth, for the (n, 3) indices of the voxels on the surface."""
    # Sorted by their cell at every depth, with the root's as the primary key, each sphere's voxels are consecutive.
    sort_keys = [coordinate for side in reversed(_CELL_SIDES) for coordinate in (voxels // side).T]
    voxels = voxels[np.lexsort(sort_keys)]
    leaves = origin + voxels * voxel_size

    arrays = {}
    leaf_starts = []
    for depth, side in enumerate(_CELL_SIDES):
        first_leaf, sphere_of_leaf = distinct_rows(voxels // side)
        midpoints = (np.minimum.reduceat(leaves, first_leaf) + np.maximum.reduceat(leaves, first_leaf)) / 2
        # A centre is the leaf nearest to the midpoint. It lies on the surface, so inside another solid it proves a hit.
        nearest_first = np.lexsort([length(leaves - midpoints[sphere_of_leaf]), sphere_of_leaf])
        centres = leaves[nearest_first[first_leaf]]
        leaf_distances = length(leaves - centres[sphere_of_leaf])
        arrays[f"centres{depth}"] = centres
        arrays[f"radii{depth}"] = np.maximum.reduceat(leaf_distances, first_leaf) + voxel_size
        leaf_starts.append(np.append(first_leaf, len(leaves)))
    for depth in range(len(leaf_starts) - 1):
        arrays[f"children{depth}"] = np.searchsorted(leaf_starts[depth + 1], leaf_starts[depth])
    return arrays
