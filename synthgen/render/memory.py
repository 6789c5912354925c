"""How much memory one worker needs. The figures are peaks measured on a processor, rounded up."""

from collections.abc import Iterable

from synthgen.render import lens
from synthgen.render.library import MOST_LOADED
from synthgen.resources import LEAST_WORKER_BYTES
from synthgen.sampling.world import World
from synthgen.spec.model import Spec

_MB = 1 << 20
_BLENDER_BYTES = 600 * _MB
_TEXTURE_BYTES = 2 * _MB
_BACKGROUND_BYTES = 3 * _MB
_CANVAS_PIXEL_BYTES = {"raster": 100, "cycles": 200}
_TILE_PIXELS = 2048 * 2048  # Cycles traces a larger image one tile at a time.
_TILE_PIXEL_BYTES = 200
_PASS_PIXEL_BYTES = {"mask": 15, "depth": 20, "sensor_depth": 50, "normals": 35, "coords": 35}
_TRIANGLE_BYTES = 500
_TEXEL_BYTES = 40  # of a model's own texture
_PANORAMA_BYTES = _MB  # once it is shrunk
_PANORAMA_EXPANSION = 16  # from its file to the two copies in floats that exist while it is read


def peak_bytes(spec: Spec, passes: str | Iterable[str], engine: str, world: World | None = None) -> int:
    """A worker's peak memory. With the spec's `world`, its meshes and panoramas are counted too."""
    asked = [name.strip() for name in passes.split(",")] if isinstance(passes, str) else passes
    # An unknown pass or engine counts nothing here, and is refused when the job is made.
    pass_bytes = sum(_PASS_PIXEL_BYTES.get(name, 0) for name in {*asked, *spec.labels.passes})
    canvas_width, canvas_height = lens.canvas_size(spec)

    total = _BLENDER_BYTES
    total += canvas_width * canvas_height * _CANVAS_PIXEL_BYTES.get(engine, 0)
    total += spec.image.width * spec.image.height * pass_bytes
    total += _loaded(spec.textures.folder, spec.textures.count) * _TEXTURE_BYTES
    total += _loaded(spec.backgrounds.folder, spec.backgrounds.painted) * _BACKGROUND_BYTES
    if engine == "cycles":
        total += min(canvas_width * canvas_height, _TILE_PIXELS) * _TILE_PIXEL_BYTES
    if world is not None:
        total += _mesh_bytes(world)
        total += _panorama_bytes(world) if engine == "cycles" else 0
    return max(total, LEAST_WORKER_BYTES)


def _loaded(folder: object, generated: int) -> int:
    """The most pictures of a library that a worker holds."""
    return MOST_LOADED if folder else min(generated, MOST_LOADED)


def _mesh_bytes(world: World) -> int:
    triangles = sum(len(shape.mesh.faces) for shape in world.shapes)
    texels = sum(look.pixels[..., 0].size for shape in world.shapes for look in shape.own)
    return triangles * _TRIANGLE_BYTES + texels * _TEXEL_BYTES


def _panorama_bytes(world: World) -> int:
    sizes = [world.panoramas.path(index).stat().st_size for index in range(len(world.panoramas))]
    return len(sizes) * _PANORAMA_BYTES + max(sizes, default=0) * _PANORAMA_EXPANSION
