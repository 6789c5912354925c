"""The built-in bins. Each is designed at a real size, and then shrunk until its inside fills a unit cube.

So a scene's scale is the inside's length, width and height. The origin is in the middle of the underside.
"""

import functools
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.mesh import Mesh, concatenate_meshes
from synthgen.geometry.transforms import dot, unit

_CORNER_SEGMENTS = 4  # An even number. Each is a plane for the physics engine.
_RIB_SPACING = 0.2  # Share of the length.


@dataclass(frozen=True)
class _Style:
    """The lengths are in metres, for a bin that is 300 mm wide. They grow with the square root of its width."""

    draft_deg: float  # By how much the walls lean out.
    wall: float  # The thickness of the walls and the floor.
    rim_width: float
    rim_height: float
    corner_radius: float
    has_ribs: bool = False


_REFERENCE_WIDTH = 0.3
_STYLES = {
    "tote": _Style(draft_deg=7, wall=0.0028, rim_width=0.016, rim_height=0.016, corner_radius=0.022),
    "crate": _Style(draft_deg=1, wall=0.003, rim_width=0.014, rim_height=0.01, corner_radius=0.008, has_ribs=True),
    "pan": _Style(draft_deg=4, wall=0.0015, rim_width=0.018, rim_height=0.002, corner_radius=0.026),
}
_MAX_TAPER = 0.2  # The floor of a deep, narrow bin is still no more than this share smaller than its opening.
_MAX_RADIUS_SHARE = 0.12  # Of the width.
_MAX_RIM_WIDTH = 0.075  # Share of the width.
_MAX_RIM_HEIGHT = 0.25  # Share of the height.


@dataclass(frozen=True)
class BinDesign:
    """A style of bin, with walls and a rim that suit one inside size. Scenes stretch it to sizes near that."""

    style: str
    size: tuple[float, float, float]  # Metres.

    @functools.cached_property
    def floor_height(self) -> float:
        """The height of the inside's floor, in the unit cube. The rim is 1 above it."""
        return self._grown(self._style.wall) / self.size[2]

    @functools.cached_property
    def inside(self) -> np.ndarray:
        """(2, k, 3): the corners of the floor and those of the opening, counter-clockwise, in the unit cube."""
        return np.array([self._ring(0.0, 0.0), self._ring(0.0, self.size[2])]) / self.size

    @property
    def clear_floor(self) -> np.ndarray:
        """(2,): the length and width of a rectangle that fits on the floor between the round corners, as shares."""
        return 2 * self.inside[0, _CORNER_SEGMENTS // 2, :2]

    def walls(self, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a (k, 3) point on each flat face of the inside's walls, and its (k, 3) normal, at this (3,) size."""
        floor, opening = self.inside * size
        return floor, unit(np.cross(opening - floor, np.roll(floor, -1, axis=0) - floor))

    def mesh(self) -> Mesh:
        """Return the closed mesh."""
        style = self._style
        height = self.size[2]
        wall = self._grown(style.wall)
        rim = max(min(self._grown(style.rim_width), _MAX_RIM_WIDTH * self._width), 2 * wall)
        under_rim = height - min(self._grown(style.rim_height), _MAX_RIM_HEIGHT * height)
        bevel = min(wall / 2, (height - under_rim) / 2)
        # Each is an offset from the inside and a height above its floor. They run up the inside and down the outside.
        profile = [(0, 0), (0, height), (rim - bevel, height), (rim, height - bevel), (rim, under_rim)]
        profile += [(wall, under_rim), *self._foot(wall, rim)]
        rings = np.array([self._ring(offset, level) for offset, level in profile])
        caps = [_fan(rings[0]), _fan(rings[-1, ::-1])]
        sides = Mesh.grid(np.concatenate([rings, rings[:, :1]], axis=1))
        ribs = self._ribs(wall, rim - bevel, under_rim) if style.has_ribs else []
        return concatenate_meshes([sides, *caps, *ribs]).moved(np.diag([*np.reciprocal(self.size), 1.0]))

    @property
    def _style(self) -> _Style:
        return _STYLES[self.style]

    @property
    def _width(self) -> float:
        return min(self.size[:2])

    def _grown(self, reference: float) -> float:
        """Return one of the style's lengths at this bin's size."""
        return reference * (self._width / _REFERENCE_WIDTH) ** 0.5

    def _foot(self, wall: float, rim: float) -> list[tuple[float, float]]:
        """Return the end of the profile. A crate's ribs stand on a flange."""
        return [(wall, wall), (rim, wall), (rim, -wall)] if self._style.has_ribs else [(wall, -wall)]

    def _ring(self, offset: float, level: float) -> np.ndarray:
        """Return the (k, 3) corners of the outline that is `offset` outside the inside, `level` above its floor."""
        height = self.size[2]
        inset = min(height * np.tan(np.radians(self._style.draft_deg)), _MAX_TAPER * self._width / 2)
        half_size = np.array(self.size[:2]) / 2 - inset * (1 - level / height)
        radius = min(self._grown(self._style.corner_radius), _MAX_RADIUS_SHARE * self._width)
        quadrants = np.repeat(np.arange(4), _CORNER_SEGMENTS + 1)
        angles = (quadrants + np.tile(np.linspace(0, 1, _CORNER_SEGMENTS + 1), 4)) * np.pi / 2
        signs = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])[quadrants]
        outline = signs * (half_size - radius) + (radius + offset) * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.column_stack([outline, np.full(len(outline), level + self._grown(self._style.wall))])

    def _ribs(self, wall: float, depth: float, under_rim: float) -> list[Mesh]:
        """Return upright ribs on the outside of the four walls, between the flange and the rim."""
        import trimesh  # It is slow to import, and workers seldom need it.

        bottom = self._ring(wall / 2, 0.0)
        top = self._ring(wall / 2, under_rim + wall / 2)
        box = trimesh.creation.box(bounds=[[-0.5, 0, 0], [0.5, 1, 1]])
        ribs = []
        for start in range(_CORNER_SEGMENTS, len(bottom), _CORNER_SEGMENTS + 1):
            side = bottom[(start + 1) % len(bottom)] - bottom[start]
            along = unit(side)
            outward = np.array([along[1], -along[0], 0.0])
            up = top[start] - bottom[start]
            axes = np.array([along * wall, outward * (depth - wall), up - along * dot(up, along)])
            count = 2 + round(float(dot(side, along)) / (_RIB_SPACING * max(self.size[:2])))
            for share in np.linspace(0.02, 0.98, count):
                ribs.append(Mesh.plain(box.vertices @ axes + bottom[start] + share * side, box.faces[:, ::-1]))
        return ribs


def _fan(ring: np.ndarray) -> Mesh:
    """Return the triangles that fill a convex (k, 3) outline."""
    return Mesh.plain(ring, np.array([[0, corner, corner + 1] for corner in range(1, len(ring) - 1)]))
