"""The top of a pile as heights on a grid, and pouring onto it. Parts that start close together settle in few steps."""

from dataclasses import dataclass, replace

import numpy as np

from synthgen.geometry.transforms import X, Z, rigid_transform, rotation_about
from synthgen.sampling.loads import Solid

_CANDIDATES = 8  # A part takes the lowest of this many random poses. With more, it would nearly always lie flat.
_ROTATIONS = 200  # That are drawn for a pile's copies of one part to choose from.
_FLAT_ROTATIONS = 200  # They are added for a part that hardly fits, unless it lies flat along a side.
_MIN_DEPTH_SHARE = 0.2  # Of the depth that makes a hollow. Its edge is where it gets shallower.
_WALL_BIAS = 0.5  # A zone is drawn this share of its range beyond the walls and pushed back, as piles lean on walls.


@dataclass(frozen=True)
class HeightMap:
    """Square cells that cover a rectangle around the origin."""

    half_size: np.ndarray  # (2,) of the rectangle
    cell: float  # The side of a cell.
    heights: np.ndarray  # (cells along x, cells along y)

    @classmethod
    def flat(cls, half_size: np.ndarray, cell: float, height: float) -> "HeightMap":
        """Return a map that has one height everywhere."""
        return cls(half_size, cell, np.full(np.ceil(2 * half_size / cell).astype(int), height))

    def copy(self) -> "HeightMap":
        """Return a map with heights of its own."""
        return replace(self, heights=self.heights.copy())

    def centres(self, z: float) -> np.ndarray:
        """Return the (cells, 3) middles of the cells, at this height."""
        xy = (np.indices(self.heights.shape).reshape(2, -1).T + 0.5) * self.cell - self.half_size
        return np.column_stack([xy, np.full(len(xy), z)])

    def cells(self, points: np.ndarray) -> np.ndarray:
        """Return the flat index of the cell that is nearest to each of (..., 3) points."""
        x = ((points[..., 0] + self.half_size[0]) / self.cell).astype(int)
        y = ((points[..., 1] + self.half_size[1]) / self.cell).astype(int)
        return np.ravel_multi_index((x, y), self.heights.shape, mode="clip")

    def raise_to(self, points: np.ndarray) -> None:
        """Raise the cells to those of (n, 3) points that are over the rectangle."""
        points = points[(np.abs(points[:, :2]) <= self.half_size).all(axis=1)]
        np.maximum.at(self.heights.reshape(-1), self.cells(points), points[:, 2])

    def bridge(self, width: float) -> None:
        """Fill the grooves and holes that are narrower than `width`, such as those between a conveyor's rollers."""
        from scipy import ndimage

        self.heights[:] = ndimage.grey_closing(self.heights, max(round(width / self.cell), 1), mode="nearest")

    def hollow(self, floor: float, min_depth: float) -> np.ndarray:
        """Return a mask of the hollows that reach `min_depth`. Their cells have higher ones on all four sides."""
        from scipy import ndimage

        heights = self.heights.clip(min=floor)
        rims = []
        for axis in range(2):
            rims.append(np.maximum.accumulate(heights, axis))
            rims.append(np.flip(np.maximum.accumulate(np.flip(heights, axis), axis), axis))
        depths = np.min(rims, axis=0) - heights
        return ndimage.binary_propagation(depths > min_depth, mask=depths > _MIN_DEPTH_SHARE * min_depth)

    @property
    def open_area(self) -> float:
        """The area of the cells whose heights are finite."""
        return float(np.isfinite(self.heights).sum()) * self.cell**2

    def draw_zone(self, area: float, rng: np.random.Generator) -> np.ndarray:
        """Return the (2, 2) bounds of a random rectangle with up to this area, where the heights are finite."""
        is_open = np.isfinite(self.heights).ravel()
        centres = self.centres(0.0)[is_open if is_open.any() else slice(None), :2]
        low = centres.min(axis=0) - self.cell / 2
        room = np.ptp(centres, axis=0) + self.cell
        area *= room.prod() / (len(centres) * self.cell**2)  # Only a share of the room may be open.
        size = np.minimum(room, area / np.minimum(room[::-1], np.sqrt(area)))
        corner = low + rng.uniform(-_WALL_BIAS, 1 + _WALL_BIAS, 2).clip(0, 1) * (room - size)
        return np.array([corner, corner + size])


class Pourer:
    """Finds poses for the copies of one solid over a rectangle with a (2,) `half_size`."""

    def __init__(self, solid: Solid, half_size: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.spatial.transform import Rotation

        self._solid = solid
        self._half_size = half_size
        self._rng = rng
        self._points = np.vstack([solid.body.points, solid.body.hull]) - solid.body.centre
        rotations = Rotation.from_quat(rng.normal(size=(_ROTATIONS, 4))).as_matrix()
        if self._fits(rotations).sum() < _CANDIDATES:
            rotations = np.concatenate([rotations, self._flat_rotations()])
        self._rotations = rotations[self._fits(rotations)]
        self._ranges = self._ranges_of_centre(self._rotations)

    def pour(self, top: HeightMap, zone: np.ndarray, is_disc: bool) -> np.ndarray | None:
        """Return a (4, 4) pose in which the solid just clears the heights, or None if none is found.

        Its centre is over a `zone` with these (2, 2) bounds, or over the disc in it, as far as the rectangle allows.
        """
        if not len(self._rotations):
            return None
        chosen = self._rng.integers(len(self._rotations), size=_CANDIDATES)
        offsets = self._rng.uniform(-1, 1, (_CANDIDATES, 2))
        if is_disc:
            offsets *= np.abs(offsets).max(axis=1, keepdims=True) / np.hypot(*offsets.T)[:, None]
        centres = (zone[0] + (offsets + 1) / 2 * (zone[1] - zone[0])).clip(*self._ranges[:, chosen])
        coordinates = self._rotations[chosen] @ self._points.T
        coordinates[:, :2] += centres[..., None]
        lifts = (top.heights.take(top.cells(coordinates.swapaxes(1, 2))) - coordinates[:, 2]).max(axis=1)
        best = lifts.argmin()
        if np.isinf(lifts[best]):
            return None
        rotation = self._rotations[chosen[best]]
        return rigid_transform(rotation, np.append(centres[best], lifts[best]) - rotation @ self._solid.body.centre)

    def _ranges_of_centre(self, rotations: np.ndarray) -> np.ndarray:
        """Return (2, k, 2): for each rotation, the least and most x and y that keep the solid over the rectangle."""
        coordinates = rotations[:, :2] @ (self._solid.body.hull - self._solid.body.centre).T
        return np.array([-self._half_size - coordinates.min(axis=2), self._half_size - coordinates.max(axis=2)])

    def _fits(self, rotations: np.ndarray) -> np.ndarray:
        low, high = self._ranges_of_centre(rotations)
        return (low <= high).all(axis=1)

    def _flat_rotations(self) -> np.ndarray:
        """Return rotations that lay the solid on any of its long sides, most of them nearly along the x or y axis."""
        headings, rolls = self._rng.integers(4, size=(2, _FLAT_ROTATIONS)) * np.pi / 2
        headings += self._rng.uniform(-1, 1, _FLAT_ROTATIONS) * np.linspace(1, 0, _FLAT_ROTATIONS) ** 3 * np.pi / 4
        return rotation_about(Z, headings) @ rotation_about(X, rolls) @ self._solid.axes
