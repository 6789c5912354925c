"""Refuses an object or a tool whose size shows that its unit is wrong, and suggests the right one."""

from pathlib import Path

import numpy as np

from synthgen.bodies.mesh import Mesh, concatenate_meshes, has_area
from synthgen.bodies.mesh_files import MIN_OBJECT_SIZE, read_in_metres, read_stated_unit
from synthgen.spec.model import Spec
from synthgen.spec.scene_file import METRES_PER_UNIT

_MAX_SIZE = 3.0  # Metres. Most mesh formats have no unit, so a larger size is taken for a wrong unit.
_MIN_UNSCALED_SIZE = 2e-5  # Metres. Vertices are welded to the micrometre before `scale` is applied.
_UNITS_BY_LIKELIHOOD = ("mm", "m", "cm", "in")
_FACTORS = (0.001, 1000, 0.01, 100, 1e-6)  # By which exporters get a unit wrong, the commonest first.


def read_object_mesh(
    spec: Spec, key: str, file: str, unit: str, max_scale: float = 1.0, max_size: float = _MAX_SIZE
) -> tuple[Mesh, ...]:
    """Return a file's meshes in metres. An absurd size is refused as an error in the spec's `key`."""
    meshes = read_in_metres(Path(file), METRES_PER_UNIT[unit])
    size = np.ptp(concatenate_meshes(meshes).bounds, axis=0).max() * max_scale
    if _is_plausible(size, max_size):
        if size < _MIN_UNSCALED_SIZE * max_scale or not any(has_area(mesh.triangles).any() for mesh in meshes):
            raise spec.error(key, f"{file} is too small or too thin to keep its shape. Export it at its true size.")
        return meshes
    has_own_unit = read_stated_unit(Path(file)) is not None
    cause = "in the unit that it states" if has_own_unit else f"with `unit: {unit}`"
    if max_scale != 1:
        cause += f" and `scale: {max_scale:g}`"
    has_option = key == f"objects.{next(iter(spec.objects), '')}"
    setting = f"{key}.unit, or --unit," if has_option else f"{key}.unit"
    advice = None if has_own_unit else _suggest_unit(setting, size / METRES_PER_UNIT[unit], max_size)
    problem = f"{cause}, {file} is {size:.3g} m long, and must be {MIN_OBJECT_SIZE} to {max_size} m."
    raise spec.error(key, f"{problem} {advice or _suggest_scale(key, size, max_scale, max_size)}")


def _is_plausible(size: float, max_size: float) -> bool:
    return MIN_OBJECT_SIZE <= size <= max_size


def _suggest_unit(setting: str, size_in_file: float, max_size: float) -> str | None:
    sizes = {unit: size_in_file * METRES_PER_UNIT[unit] for unit in _UNITS_BY_LIKELIHOOD}
    units = [unit for unit, size in sizes.items() if _is_plausible(size, max_size)]
    if not units:
        return None
    advice = f"Set {setting} to the file's unit: with `unit: {units[0]}` it is {1000 * sizes[units[0]]:.4g} mm long"
    return advice + "".join(f", with `unit: {unit}` {1000 * sizes[unit]:.4g} mm" for unit in units[1:]) + "."


def _suggest_scale(key: str, size: float, scale: float, max_size: float) -> str:
    factor = next((factor for factor in _FACTORS if _is_plausible(size * factor, max_size)), None)
    if factor is None or key == "scene.tool":  # A tool has no `scale`.
        return "Export it again at its true size."
    millimetres = 1000 * size * factor
    return f"If it was exported in the wrong unit, `scale: {scale * factor:g}` makes it {millimetres:.4g} mm long."
