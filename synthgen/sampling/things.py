"""Draws an object's or a distractor's shape, size, resting pose and place.

A thing's pose has two factors. Its "stand" is a frame on the support, with z up, below the thing's centre. How the
thing rests in that frame is drawn once for a scene. Where the stand is, and its heading, are drawn until it fits.
"""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry import outlines
from synthgen.geometry.transforms import Z, heading, rigid_transform, rotation_about, stack_components, wrap
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import is_over_support
from synthgen.sampling.scene import Arrays, Scene
from synthgen.sampling.world import Slot, World
from synthgen.spec.layout import LITTER, SOLIDS, Size
from synthgen.spec.place import Place

_MAX_PRODUCTS = 3_000_000  # Of a direction and a vertex, computed at a time. This bounds the memory.
_MIN_UPRIGHT_COSINE = np.cos(np.radians(30))  # A mesh that rests this near to upright stands as it was modelled.
_MIN_UPRIGHT_PROBABILITY = 0.01  # Of landing so in a drop. A rod on its end has less, and a bottle has 0.03.
_PAPER_LIFT = 3e-4  # Metres. Flat things lie this far above the support, so that a depth buffer tells them apart.
_SHEET_LIFT = 1e-4  # The same for a flat sheet. Things stand through it, so more would bury those of sheet metal.


@dataclass
class RestingThing(Arrays):
    """A thing at rest in its stand's frame, in each of n scenes."""

    shape: np.ndarray  # (n,) index into the world's shapes
    scale: np.ndarray  # (n, 3)
    stand_from_part: np.ndarray  # (n, 4, 4)
    stand_from_box: np.ndarray  # (n, 4, 4) of an upright box around it
    half_size: np.ndarray  # (n, 3) of that box
    outline: np.ndarray  # (n, SIDES) of its hull in that box's frame, or of the box where nothing needs the hull
    is_solid: np.ndarray  # (n,) whether it collides, which litter (paper, cables and gravel) does not
    period: np.ndarray  # (n,) its heading is brought into [0, period)


def draw_shape_and_scale(slot: Slot, model_index: np.ndarray, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) shapes and the (n, 3) scales of a copy that is these (n,) of its slot's models."""
    thing = slot.thing
    shape = np.zeros(len(draws), int)
    scale = np.ones((len(draws), 3))
    for index in np.unique(model_index):
        model = slot.models[index]
        rows = np.flatnonzero(model_index == index)
        model_draws = draws[rows]
        shape[rows] = np.array(model.shapes)[model_draws.integer("variant", len(model.shapes))]
        if model.is_built_in:
            assert thing.size_mm  # The spec requires it of a built-in shape.
            scale[rows] = _draw_built_in_size(model.name, thing.size_mm, model_draws)
    return shape, scale * draws.get(thing, "scale")[:, None]


def draw_resting_rotation(world: World, slot: Slot, model_index: np.ndarray, draws: Draws) -> np.ndarray:
    """Draw (n, 3, 3) rotations in which a copy can rest on a level surface, and then tilt them as the spec says."""
    rotation = np.zeros((len(draws), 3, 3))
    rest_lottery = draws.uniform("rest")
    is_as_modelled = draws.uniform("upright") < draws.get(slot.thing, "upright_share")
    for index in np.unique(model_index):
        model = slot.models[index]
        rows = np.flatnonzero(model_index == index)
        rotations, probabilities = world.resting_poses(model)
        cumulative = np.cumsum(probabilities)
        rotation[rows] = rotations[np.searchsorted(cumulative, rest_lottery[rows] * cumulative[-1])]
        up_axis = 1 if model.name.lower().endswith((".glb", ".gltf")) else 2
        uprightness = rotations[:, 2, up_axis]
        if probabilities[uprightness >= _MIN_UPRIGHT_COSINE].sum() >= _MIN_UPRIGHT_PROBABILITY:
            rotation[rows[is_as_modelled[rows]]] = rotations[uprightness.argmax()]

    tilt_azimuth = 2 * np.pi * draws.uniform("tilt toward")
    tilt_axis = stack_components(np.cos(tilt_azimuth), np.sin(tilt_azimuth), 0.0)
    return rotation_about(tilt_axis, draws.get(slot.thing.place, "tilt_deg")) @ rotation


def draw_resting_thing(world: World, slot: Slot, model_index: np.ndarray, draws: Draws) -> RestingThing:
    """Draw all of a thing that does not depend on its place: its shape, its size and how it lies."""
    thing = slot.thing
    shape, scale = draw_shape_and_scale(slot, model_index, draws)
    rotation = draw_resting_rotation(world, slot, model_index, draws)

    # Put the centre above the stand's origin, and the lowest point at the height that the spec asks for.
    model_names = np.array([slot.models[index].name for index in model_index.tolist()])
    centre = (rotation @ (world.shape_centres[shape] * scale)[..., None])[..., 0]
    low, high = rotated_bounds(world, shape, scale, rotation)
    is_flat_mesh = ~np.isin(model_names, SOLIDS + LITTER) & (high[:, 2] - low[:, 2] < _PAPER_LIFT)
    min_lift = np.select([model_names == "sheet", (model_names == "paper") | is_flat_mesh], [_SHEET_LIFT, _PAPER_LIFT])
    lift = draws.get(thing.place, "lift_mm") + min_lift
    translation = stack_components(-centre[:, 0], -centre[:, 1], lift - low[:, 2])
    half_size = (high - low) / 2
    outline = outlines.of_box(half_size)
    if world.scenery_parts or thing.place.footprint == "hull":
        outline = rotated_outline(world, shape, scale, rotation) - (low + high)[:, :2] / 2 @ outlines.DIRECTIONS.T
    return RestingThing(
        shape=shape,
        scale=scale,
        stand_from_part=rigid_transform(rotation, translation),
        stand_from_box=rigid_transform(None, translation + (low + high) / 2),
        half_size=half_size,
        outline=outline,
        is_solid=~np.isin(model_names, LITTER),
        period=np.where(model_names == "box", np.pi, 2 * np.pi),
    )


def _draw_built_in_size(shape_name: str, size_mm: Size, draws: Draws) -> np.ndarray:
    """Draw (n, 3) sizes in metres. The side along x is never shorter than that along y, and round shapes stay round."""
    size = stack_components(draws.get(size_mm, "x"), draws.get(size_mm, "y"), draws.get(size_mm, "z")) / 1000
    size[:, :2] = np.sort(size[:, :2], axis=1)[:, ::-1]
    if shape_name in ("cylinder", "cone", "sphere"):
        size[:, 1] = size[:, 0]
    if shape_name == "sphere":
        size[:, 2] = size[:, 0]
    return size


def rotated_bounds(
    world: World, shape: np.ndarray, scale: np.ndarray, rotation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) lower and upper corners of the bounds of shapes that are scaled and then rotated."""
    low = np.zeros((len(shape), 3))
    high = np.zeros((len(shape), 3))
    for index in np.unique(shape):
        rows = shape == index
        vertices = (rotation[rows] * scale[rows, None]) @ world.shapes[index].hull.T
        low[rows] = vertices.min(axis=2)
        high[rows] = vertices.max(axis=2)
    return low, high


def rotated_outline(
    world: World, shape: np.ndarray, scale: np.ndarray, rotation: np.ndarray, sides: np.ndarray = outlines.DIRECTIONS
) -> np.ndarray:
    """Return (n, k): how far shapes that are scaled and then rotated reach along (k, 2) level directions."""
    outline = np.zeros((len(shape), len(sides)))
    directions = sides @ (rotation * scale[:, None])[:, :2]  # In the frames of the unscaled shapes.
    for index in np.unique(shape):
        hull = world.shapes[index].hull
        rows = np.flatnonzero(shape == index)
        for chunk in np.array_split(rows, 1 + len(rows) * len(hull) * len(sides) // _MAX_PRODUCTS):
            outline[chunk] = (directions[chunk] @ hull.T).max(axis=2)
    return outline


def draw_position(place: Place, draws: Draws, world_from_origin: np.ndarray | None) -> np.ndarray:
    """Draw (n, 3) points on the support, around the base or else around the point below the (n, 4, 4) frames."""
    position = draws.in_disc("place", draws.get(place, "radius_m"))
    position += stack_components(draws.get(place, "x_mm"), draws.get(place, "y_mm"), 0.0)
    return position if world_from_origin is None else _from_frame_below(position[:, None], world_from_origin)[:, 0]


def draw_heading(place: Place, period: np.ndarray, draws: Draws, world_from_origin: np.ndarray | None) -> np.ndarray:
    """Draw (n,) headings in [0, period), counted from the world's x axis or else from that of the (n, 4, 4) frames."""
    angle = draws.get(place, "heading_deg")
    return wrap(angle if world_from_origin is None else angle + heading(world_from_origin), period)


def _from_frame_below(points: np.ndarray, world_from_frame: np.ndarray) -> np.ndarray:
    """Express in the world (n, k, 3) points of the frame that lies on the support below another, with its heading."""
    rotation = rotation_about(Z, heading(world_from_frame))[:, None]
    origin = world_from_frame[:, None, :3, 3] * [1, 1, 0]
    return (rotation @ points[..., None])[..., 0] + origin


def is_region_over_support(
    world: World, slot: Slot, scenes: Scene, rows: np.ndarray, world_from_tip: np.ndarray
) -> np.ndarray:
    """Return (n,): whether every place at which the thing's centre can be drawn lies over the floor or the table."""
    place = slot.thing.place
    corners = np.array([[x, y, 0.0] for x in world.extremes(place.x_mm) for y in world.extremes(place.y_mm)]) / 1000
    disc_centres = np.broadcast_to(corners, (len(rows), 4, 3))
    if place.around == "tool":
        disc_centres = _from_frame_below(disc_centres, world_from_tip)
    _, max_radius = world.extremes(place.radius_m)
    return is_over_support(scenes, rows, disc_centres, margin=max_radius)
