"""Draws places on the decks of the cell or the bin: their flat surfaces, which a preset calls levels."""

import logging

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.bodies.decks import FLATNESS, MAX_SLOPE, SPANNED_SHARE, Deck, find_decks
from synthgen.geometry import outlines
from synthgen.geometry.transforms import Z, dot, rigid_transform, rotate, transform_points, unit
from synthgen.sampling.cell import usual_cell_pose
from synthgen.sampling.draws import Draws
from synthgen.sampling.scene import Scene
from synthgen.sampling.scenery import PlacedMesh, find_part_in_prisms
from synthgen.sampling.world import World
from synthgen.spec.place import Place

# A deck has a number if it has this share of the largest one's area, or room for a thing of this many metres. The rim
# of a tray and the tops of a shelf's posts have neither.
_MIN_NUMBERED_SHARE = 0.2
_MIN_NUMBERED_WIDTH = 0.05
_PROBES_PER_SIDE = 9  # Of the grid of points below a thing at which it must find support.
_LIFTS = FLATNESS * np.array([0.1, 0.25, 0.5])  # A thing is raised by the least of these that clears any bumps.

_log = logging.getLogger(__name__)


def decks_of(world: World, name: str, shape: int) -> list[Deck]:
    """Return the decks of one of the shapes that a part of the scenery can have, the lowest first."""
    if shape not in world.known_decks:
        up = usual_cell_pose(world, name)[2, :3] if name in world.spec.scene.cell else Z
        world.known_decks[shape] = find_decks(world.outside(shape), up)
    return world.known_decks[shape]


def check_decks(world: World) -> None:
    """Raise InputError if a mesh lacks the deck that the spec puts something on."""
    spec = world.spec
    users = [("robot.tool_down.above", spec.robot.tool_down.above, "any")]
    for section in ("objects", "distractors"):
        for name, thing in getattr(spec, section).items():
            users.append((f"{section}.{name}.place", thing.place.on, thing.place.level))

    for key, name, level in users:
        if name == "bin" and spec.scene.bin and level not in ("any", 1):
            raise spec.error(f"{key}.level", "the bin has one level, which is its bottom.")
        if name not in spec.scene.cell:
            continue
        world_from_mesh = usual_cell_pose(world, name)
        decks = decks_of(world, name, world.parts[world.scenery_parts[name]].shape)
        if not decks:
            message = f"{name} has no flat surface that faces up. If its file has y up, give it roll_deg: 90."
            raise spec.error(key, message)
        centres = np.array([decks[index].centre for index in _numbered(decks)])
        heights = ", ".join(f"{1000 * z:.0f}" for z in transform_points(world_from_mesh, centres)[:, 2])
        summary = f"{name} has {len(centres)} level(s), at {heights} mm above the support."
        if isinstance(level, int) and level > len(centres):
            raise spec.error(f"{key}.level", summary)
        if isinstance(level, int):
            _log.info(summary)


def _numbered(decks: list[Deck]) -> list[int]:
    """Return the indices of the decks that count as levels 1, 2 and so on."""
    min_area = _MIN_NUMBERED_SHARE * max(deck.area for deck in decks)
    return [i for i, deck in enumerate(decks) if deck.area >= min_area or deck.thing_widths[1] >= _MIN_NUMBERED_WIDTH]


def _allowed_decks(decks: list[Deck], level: int | str, width: np.ndarray) -> np.ndarray:
    """Return (n, decks): the one with this number, or else those that suit (n,) widths, or the highest of those."""
    indices = np.arange(len(decks))
    numbered = _numbered(decks)
    if isinstance(level, int):
        return np.tile(indices == numbered[level - 1], (len(width), 1))
    narrowest, widest = np.array([deck.thing_widths for deck in decks]).T
    suits = (narrowest <= width[:, None]) & (width[:, None] <= widest)
    suits[~suits.any(axis=1)] = np.isin(indices, numbered)
    return suits if level == "any" else indices == (suits * indices).max(axis=1, keepdims=True)


class DeckPlaces:
    """One point on a deck of a mesh for each of n rows. It is drawn by `anywhere` or by `below`.

    Attributes:
        point: (n, 3) in the world.
    """

    def __init__(
        self, world: World, scenes: Scene, rows: np.ndarray, name: str, level: int | str, width: np.ndarray
    ) -> None:
        """`width` is that of the thing in each row, across its narrowest side, or NaN if there is no thing."""
        self._mesh = PlacedMesh(world, scenes, rows, world.scenery_parts[name])
        self._bounds = world.bounds[self._mesh.shape]
        self._width = width / self._mesh.scale[:, :2].max(axis=1)  # In the unscaled mesh.
        # The decks of all the shapes that the rows have are in one list. A row is allowed only its own shape's.
        self._decks: list[Deck] = []
        allowed = []
        for shape in np.unique(self._mesh.shape).tolist():
            decks = decks_of(world, name, shape)
            self._decks += decks
            allowed.append(_allowed_decks(decks, level, self._width) & (self._mesh.shape == shape)[:, None])
        self._is_allowed = np.hstack(allowed)
        self._chosen = np.zeros(len(rows), int)
        self.point = np.zeros((len(rows), 3))

        # These are (n, decks, 3), in the world.
        frames = np.array([deck.mesh_from_deck for deck in self._decks])
        scale = self._mesh.scale[:, None]
        self._origins = transform_points(self._mesh.world_from_part, frames[:, :3, 3] * scale)
        self._normals = unit(rotate(self._mesh.world_from_part, frames[:, :3, 2] / scale))

    @property
    def world_from_middle(self) -> np.ndarray:
        """(n, 4, 4): the mesh's pose, moved to the middle of its bounds."""
        return self._mesh.world_from_part @ rigid_transform(None, self._bounds.mean(axis=1) * self._mesh.scale)

    def anywhere(self, draws: Draws) -> None:
        """Spread the points evenly over the allowed decks."""
        self._chosen = _choose(self._is_allowed * [deck.area for deck in self._decks], draws.uniform("deck"))
        lottery = draws.uniform("place on deck", 3)
        for index in np.unique(self._chosen):
            is_here = self._chosen == index
            self.point[is_here] = self._decks[index].point(lottery[is_here])
        self.point = transform_points(self._mesh.world_from_part, (self.point * self._mesh.scale)[:, None])[:, 0]

    def below(self, positions: np.ndarray, draws: Draws, ceiling: np.ndarray | None = None) -> None:
        """Take the x and y of (n, 3) positions. The deck is any that is there, or the highest below a `ceiling`."""
        points = np.repeat(positions[:, None], len(self._decks), axis=1)
        points[..., 2] += dot(self._origins - points, self._normals) / np.maximum(self._normals[..., 2], 1e-6)
        in_mesh = self._mesh.to_mesh(points)
        gaps = np.column_stack([deck.gap_at(in_mesh[:, index]) for index, deck in enumerate(self._decks)])
        is_there = self._is_allowed & np.isfinite(gaps)
        if ceiling is not None:
            is_there &= points[..., 2] < ceiling[:, None]
            is_there &= points[..., 2] == points[..., 2].max(axis=1, where=is_there, initial=-np.inf, keepdims=True)
        weights = np.where(is_there.any(axis=1, keepdims=True), is_there, self._is_allowed)
        self._chosen = _choose(weights, draws.uniform("deck"))
        self.point = points[np.arange(len(points)), self._chosen]

    def world_from_stand(self, angle: np.ndarray) -> np.ndarray:
        """Return (n, 4, 4) frames at the points, with z out of the deck, and x at these (n,) headings."""
        normal = self._normals[np.arange(len(angle)), self._chosen]
        x_axis = unit(np.cross(np.column_stack([-np.sin(angle), np.cos(angle), np.zeros(len(angle))]), normal))
        return rigid_transform(np.stack([x_axis, np.cross(normal, x_axis), normal], axis=2), self.point)

    def supports(self, world_from_footprint: np.ndarray, half_size: np.ndarray, outline: np.ndarray) -> np.ndarray:
        """Return (n,): whether the deck is level enough, above the support, and lies below the whole of an outline."""
        steps = np.linspace(-1, 1, _PROBES_PER_SIDE)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * half_size[:, None, :2]
        corners = outlines.corners(outline)
        is_within = (grid @ outlines.DIRECTIONS.T <= outline[:, None] + 1e-9).all(axis=2, keepdims=True)
        probes = np.concatenate([corners, np.where(is_within, grid, corners[:, :1])], axis=1)
        probes = transform_points(world_from_footprint, np.pad(probes, [(0, 0), (0, 0), (0, 1)]))
        in_mesh = self._mesh.to_mesh(probes)
        widest_gap = np.zeros(len(probes))
        for index in np.unique(self._chosen):
            is_here = self._chosen == index
            widest_gap[is_here] = self._decks[index].gap_at(in_mesh[is_here]).max(axis=1)
        is_level = world_from_footprint[:, 2, 2] >= np.cos(MAX_SLOPE)
        is_above_support = probes[..., 2].min(axis=1) > -FLATNESS
        return (widest_gap <= SPANNED_SHARE * self._width) & is_level & is_above_support


def _choose(weights: np.ndarray, lottery: np.ndarray) -> np.ndarray:
    """Return (n,) columns, each drawn by its row's (n, k) weights."""
    cumulative = np.cumsum(weights, axis=1)
    return (cumulative < lottery[:, None] * cumulative[:, -1:]).sum(axis=1)


def draw_tip_place(world: World, scenes: Scene, rows: np.ndarray, draws: Draws) -> np.ndarray | None:
    """Draw the (n, 3) points on the scenery above which the tool points down. It is None if it works on the support.

    Unless the spec says where, the tool works where the things lie that are placed around it.
    """
    places = [slot.thing.place for slot in world.slots if slot.thing.place.around == "tool"]
    place = places[0] if places else Place()
    name = world.spec.robot.tool_down.above or place.on
    if name is None:
        return None
    on_deck = DeckPlaces(
        world, scenes, rows, name, place.level if place.on == name else "any", np.full(len(rows), np.nan)
    )
    on_deck.anywhere(draws)
    return on_deck.point


def clear_bumps(
    world: World,
    scenes: Scene,
    rows: np.ndarray,
    world_from_box: np.ndarray,
    half_size: np.ndarray,
    outline: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) least lifts that take prisms out of an uneven deck, and the (n,) parts that they hit even so."""

    def find_part(among: np.ndarray, lift: float) -> np.ndarray:
        lifted = world_from_box[among] @ rigid_transform(None, Z * lift)
        return find_part_in_prisms(world, scenes, rows[among], lifted, half_size[among], outline[among])

    found = find_part(np.arange(len(rows)), 0.0)
    pending = np.flatnonzero(found != NO_CONTACT)
    found[pending] = find_part(pending, FLATNESS)
    pending = pending[found[pending] == NO_CONTACT]
    lifts = np.zeros(len(rows))
    lifts[pending] = FLATNESS
    for lift in _LIFTS:
        if not len(pending):
            break
        is_clear = find_part(pending, lift) == NO_CONTACT
        lifts[pending[is_clear]] = lift
        pending = pending[~is_clear]
    return lifts, found
