"""Makes parts of steel, aluminium, plastic and the like, as a material's `finish` says."""

from dataclasses import dataclass

import numpy as np

from synthgen.sampling.colors import draw_plain_colors
from synthgen.sampling.draws import Draws
from synthgen.sampling.scene import Materials, Scene
from synthgen.sampling.world import World
from synthgen.spec.looks import USUAL_SURFACES, Material

_MAX_TILE = 0.4  # Metres. The marks on a part grow with its size, up to this.
_TILE_RANGE = (0.55, 1.0)  # In diagonals of the part.
_RELIEF_RANGE = (0.35, 1.0)
_BARE_METAL_RANGE = (0.72, 0.97)  # The rest of a metal is dulled by oxide and dirt, and scatters light.
_SHADE_RANGE = (0.93, 1.03)  # Copies of one batch differ by this much in brightness.
_NON_METAL_SPECULAR = 0.5  # A refractive index of 1.5, as most plastics and glass have.

# Of each surface, before the factor of its map, which is about 0.7.
_ROUGHNESS_RANGES = {"machined": (0.34, 0.58), "brushed": (0.42, 0.62), "cast": (0.62, 0.85), "smooth": (0.24, 0.55)}


@dataclass(frozen=True)
class _Finish:
    """A colour is drawn between two sRGB ones. Without them, it is the material's plain colour."""

    colors: tuple[tuple[float, float, float], tuple[float, float, float]] | None
    metallic: float = 0.0
    transmission: float = 0.0
    roughness: float = 1.0  # A factor on the surface's.


_FINISHES = {
    "steel": _Finish(((0.58, 0.58, 0.59), (0.82, 0.81, 0.8)), metallic=1),
    "black_steel": _Finish(((0.2, 0.2, 0.22), (0.35, 0.34, 0.34)), metallic=1),
    "aluminium": _Finish(((0.86, 0.87, 0.89), (0.99, 0.99, 1)), metallic=1, roughness=1.1),
    "brass": _Finish(((0.8, 0.68, 0.42), (0.98, 0.89, 0.66)), metallic=1),
    "plastic": _Finish(None),
    "rubber": _Finish(((0.11, 0.11, 0.11), (0.21, 0.21, 0.22)), roughness=1.7),
    "glass": _Finish(((0.97, 1.02, 1), (1.05, 1.05, 1.05)), transmission=1, roughness=0.25),
}


def apply_finishes(world: World, scenes: Scene, draws: Draws, rows: np.ndarray) -> None:
    """Give a finish to each part whose material has some, unless it keeps the colours of its file."""
    for group in dict.fromkeys(part.group for part in world.parts):
        spec = world.spec.material(group)
        if spec.finish:
            _finish_group(world, scenes, draws[rows].fork(f"finish {group}"), rows, group, spec)


def _finish_group(world: World, scenes: Scene, draws: Draws, rows: np.ndarray, group: str, spec: Material) -> None:
    parts = np.array([index for index, part in enumerate(world.parts) if part.group == group])
    cells = np.ix_(rows, parts)
    shapes = scenes.shape[cells]
    materials = scenes.materials[cells]
    colored_shapes = [shape for shape in np.unique(shapes[shapes >= 0]) if world.shapes[shape].has_colors]
    materials.own &= np.isin(shapes, colored_shapes)

    # The copies of one file are of one batch. So are all of a robot's links.
    source = np.zeros(shapes.shape, int)
    if group in world.slots_by_thing:
        source = (shapes[:, :, None] == shapes[:, None, :]).argmax(axis=2)
    source[draws.uniform("each") < draws.get(spec, "each_link")] = np.arange(len(parts))
    diagonals = np.linalg.norm(np.ptp(world.bounds[shapes], axis=2) * scenes.scale[cells], axis=2)

    choices = np.take_along_axis(draws.integer("finish", len(spec.finish), len(parts)), source, axis=1)
    for name in set(spec.finish) - {"texture"}:
        is_chosen = (np.array(spec.finish) == name)[choices] & ~materials.own
        finished = _draw_finish(world, draws.fork(name), spec, name, source, diagonals)
        materials[is_chosen] = finished[is_chosen]
    scenes.materials[cells] = materials


def _draw_finish(
    world: World, draws: Draws, spec: Material, name: str, source: np.ndarray, diagonals: np.ndarray
) -> Materials:
    """Draw one finish for (n, k) parts with these diagonals. Each is made as its `source` among them is."""
    finish = _FINISHES[name]
    count = source.shape[1]
    rows = np.arange(len(draws))[:, None]

    def shared(stream: str, low: float | np.ndarray = 0.0, high: float | np.ndarray = 1.0) -> np.ndarray:
        return low + (high - low) * draws.uniform(stream, count)[rows, source]

    surfaces = spec.surface or USUAL_SURFACES[name]
    surface = shared("surface", 0, len(surfaces)).astype(int)
    sections = [world.textures.sections[f"surface {each}"] for each in surfaces]
    first_textures = np.array([section.start for section in sections])
    min_roughness, max_roughness = np.array([_ROUGHNESS_RANGES[each] for each in surfaces]).T[:, surface]

    if finish.colors is None:
        color = draw_plain_colors(draws, spec, count)[rows, source]
    else:
        dark, light = np.array(finish.colors)
        color = dark + (light - dark) * shared("color")[..., None]
    shade = np.interp(draws.uniform("shade", count), (0, 1), _SHADE_RANGE)
    return Materials(
        texture=first_textures[surface] + shared("variant", 0, len(sections[0])).astype(int),
        tile=np.minimum(diagonals * shared("tile", *_TILE_RANGE), _MAX_TILE),
        rotation=np.pi / 2 * np.floor(shared("quarter turns", 0, 4)),  # Tools move along a part's axes.
        shift=draws.uniform("shift", 2 * count).reshape(-1, count, 2),
        contrast=np.ones(source.shape),
        color=np.ones_like(color),
        tint=color * shade[..., None],
        specular=np.full(source.shape, _NON_METAL_SPECULAR),
        roughness=np.minimum(finish.roughness * shared("roughness", min_roughness, max_roughness), 1),
        own=np.zeros(source.shape, bool),
        metallic=finish.metallic * shared("bare", *_BARE_METAL_RANGE),
        relief=draws.get(spec, "relief", count)[rows, source] * shared("relief", *_RELIEF_RANGE),
        transmission=np.full(source.shape, float(finish.transmission)),
    )
