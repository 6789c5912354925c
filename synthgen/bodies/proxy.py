"""A link as a distance grid and a tree of spheres, for quick collision tests that err on the safe side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.bodies.stored import stored
from synthgen.geometry.transforms import length

_CELLS = 100  # along the longest side
_FINEST = 0.001  # metres
_PAD = 3
_BRANCHING = (10**6, 27, 9, 3, 1)  # the side of a sphere's cell at each depth, in voxels

# Takes (n, 3) points and the row that each belongs to; gives a lower bound on their distance from
# a solid, and whether they are surely inside it or all but touching it.
Distance = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Proxy:
    voxel: float
    origin: np.ndarray  # the centre of the first voxel
    grid: np.ndarray  # from each voxel's centre to that of the nearest solid one
    centres: tuple[np.ndarray, ...]  # at each depth, spheres that together hold the surface
    radii: tuple[np.ndarray, ...]
    children: tuple[np.ndarray, ...]  # sphere i holds those from children[i] to children[i + 1], one deeper

    def distance(self, points: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        cell = np.clip(np.rint((points - self.origin) / self.voxel), 0, np.array(self.grid.shape) - 1)
        beside = length(points - self.origin - cell * self.voxel)
        inner = self.grid[tuple(cell.astype(np.intp).T)]
        # Outside the grid, the way to the solid leads through the grid's wall at a right angle or more.
        bound = np.where(beside > self.voxel, np.hypot(inner, beside) - self.voxel * 0.8, inner - beside)
        return bound - self.voxel, inner == 0

    def touches(self, other_from_self: np.ndarray, distance: Distance) -> np.ndarray:
        """For (n, 4, 4) poses, whether this surface comes within a few voxels of the other solid."""
        touching = np.zeros(len(other_from_self), bool)
        rows, spheres = np.arange(len(touching)), np.zeros(len(touching), np.intp)
        for depth, (centres, radii) in enumerate(zip(self.centres, self.radii, strict=True)):
            pose, c = other_from_self[rows, :3], centres[spheres]
            points = pose[..., 0] * c[:, :1] + pose[..., 1] * c[:, 1:2] + pose[..., 2] * c[:, 2:] + pose[..., 3]
            gap, inside = distance(points, rows)
            near = gap < radii[spheres]
            touching[rows[near if depth == len(self.children) else inside]] = True
            near &= ~touching[rows]
            if not near.any():
                break
            first, last = self.children[depth][spheres[near]], self.children[depth][spheres[near] + 1]
            counts = last - first
            rows = np.repeat(rows[near], counts)
            spheres = np.arange(len(rows)) + np.repeat(last - np.cumsum(counts), counts)
        return touching


def box_distance(half_sizes: np.ndarray) -> Distance:
    """The distance from boxes, one for each row, that are centred on the origin."""

    def distance(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = length(np.maximum(np.abs(points) - half_sizes[rows], 0))
        return gap, gap == 0

    return distance


def proxy(mesh: Mesh) -> Proxy:
    arrays = stored("proxies", mesh.digest, lambda: _build(mesh))

    def each(name: str) -> tuple[np.ndarray, ...]:
        return tuple(arrays[key] for key in sorted(arrays) if key.startswith(name))

    return Proxy(
        float(arrays["voxel"]),
        arrays["origin"],
        arrays["grid"],
        each("centres"),
        each("radii"),
        each("children"),
    )


def _build(mesh: Mesh) -> dict[str, np.ndarray]:
    from scipy import ndimage

    voxel = max(np.ptp(mesh.bounds, axis=0).max() / _CELLS, _FINEST)
    origin = mesh.bounds[0] - _PAD * voxel
    count = min(int(12 * length(area_vectors(mesh.triangles)).sum() / voxel**2), 3_000_000)
    points = np.vstack([mesh.sample(count + 1)[0], mesh.vertices])
    solid = np.zeros(np.ceil(np.ptp(mesh.bounds, axis=0) / voxel).astype(int) + 2 * _PAD + 1, bool)
    solid[tuple(np.rint((points - origin) / voxel).astype(int).T)] = True
    filled = ndimage.binary_fill_holes(solid)
    grid = (ndimage.distance_transform_edt(~filled) * voxel).astype(np.float32)
    cells = np.argwhere(filled & ndimage.binary_dilation(~filled, np.ones((3, 3, 3))))
    cells = cells[np.lexsort([key for side in _BRANCHING[::-1] for key in (cells // side).T])]
    leaves = origin + cells * voxel
    arrays = {"voxel": np.array(voxel), "origin": origin, "grid": grid}
    starts = []
    for depth, side in enumerate(_BRANCHING):
        first, group = distinct_rows(cells // side)
        middles = (np.minimum.reduceat(leaves, first) + np.maximum.reduceat(leaves, first)) / 2
        # Centres lie on the surface, so that a centre inside the other solid settles the matter.
        centres = leaves[np.lexsort([length(leaves - middles[group]), group])[first]]
        arrays[f"centres{depth}"] = centres
        arrays[f"radii{depth}"] = np.maximum.reduceat(length(leaves - centres[group]), first) + voxel
        starts.append(np.append(first, len(leaves)))
    for depth in range(len(starts) - 1):
        arrays[f"children{depth}"] = np.searchsorted(starts[depth + 1], starts[depth])
    return arrays
