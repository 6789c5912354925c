"""How much memory one worker needs. The figures are peaks measured on a processor, rounded up."""

import heapq
from collections.abc import Iterable

from synthgen.passes.registry import PASSES, load_pass
from synthgen.render import lens
from synthgen.render.picture_cache import MAX_LOADED
from synthgen.resources import MIN_WORKER_BYTES
from synthgen.sampling.shape_library import StoredShape
from synthgen.sampling.world import World
from synthgen.spec.model import Spec

_MB = 1 << 20
_BLENDER_BYTES = 600 * _MB
_TEXTURE_BYTES = 2 * _MB
_BACKGROUND_BYTES = 3 * _MB
_CANVAS_PIXEL_BYTES = {"raster": 100, "cycles": 200}
_TILE_PIXELS = 2048 * 2048  # Cycles traces a larger image one tile at a time.
_TILE_PIXEL_BYTES = 200
_TRIANGLE_BYTES = 500
_TEXEL_BYTES = 40  # of a model's own texture
_PANORAMA_BYTES = _MB  # once it is shrunk
_PANORAMA_EXPANSION = 16  # from its file to the two copies in floats that exist while it is read


def peak_bytes(spec: Spec, passes: str | Iterable[str], engine: str, world: World | None = None) -> int:
    """Return a worker's peak memory in bytes. With the spec's `world`, its meshes and panoramas are counted too."""
    if isinstance(passes, str):
        passes = [name.strip() for name in passes.split(",")]
    # An unknown pass or engine counts nothing here, and is refused when the job is made.
    known_passes = {*passes, *spec.labels.passes}.intersection(PASSES)
    pass_bytes = sum(load_pass(name).bytes_per_pixel for name in known_passes)
    canvas_width, canvas_height = lens.canvas_size(spec)

    total = _BLENDER_BYTES
    total += canvas_width * canvas_height * _CANVAS_PIXEL_BYTES.get(engine, 0)
    total += spec.image.width * spec.image.height * pass_bytes
    total += _max_loaded(spec.textures.folder, spec.textures.count) * _TEXTURE_BYTES
    total += _max_loaded(spec.backgrounds.folder, spec.backgrounds.painted) * _BACKGROUND_BYTES
    if engine == "cycles":
        total += min(canvas_width * canvas_height, _TILE_PIXELS) * _TILE_PIXEL_BYTES
    if world is not None:
        total += _mesh_bytes(world) + _further_texture_bytes(world)
        if engine == "cycles":
            total += _panorama_bytes(world)
    return max(total, MIN_WORKER_BYTES)


def _max_loaded(folder: object, generated: int) -> int:
    """Return how many pictures a worker holds at most: of a folder if one is given, or else of the generated ones."""
    return MAX_LOADED if folder else min(generated, MAX_LOADED)


def _further_texture_bytes(world: World) -> int:
    """Return the bytes of what the spec alone does not show: the textures of single materials, and surface maps."""
    textures = world.textures
    counted = _max_loaded(world.spec.textures.folder, world.spec.textures.count)
    surface_maps = min(len(textures.surfaces), textures.in_use)
    return (max(textures.in_use - counted, 0) + surface_maps) * _TEXTURE_BYTES


def _mesh_bytes(world: World) -> int:
    held = 0
    stored = []
    for entry in world.shapes.entries:
        if isinstance(entry, StoredShape):
            stored.append(entry.face_count * _TRIANGLE_BYTES + entry.texel_count * _TEXEL_BYTES)
        else:
            held += len(entry.mesh.faces) * _TRIANGLE_BYTES
            for look in entry.own:
                layers = 1 if look.surface.map is None else 2
                held += look.pixels[..., 0].size * layers * _TEXEL_BYTES
    return held + sum(heapq.nlargest(world.shapes.capacity, stored))


def _panorama_bytes(world: World) -> int:
    sizes = [world.panoramas.path(index).stat().st_size for index in range(len(world.panoramas))]
    return len(sizes) * _PANORAMA_BYTES + max(sizes, default=0) * _PANORAMA_EXPANSION
