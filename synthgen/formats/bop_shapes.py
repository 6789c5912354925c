"""The shapes of a dataset's objects, with the number, frame and symmetries that each has in a BOP export."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies import symmetry
from synthgen.bodies.mesh import Mesh, bare, joined
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError, suggest
from synthgen.formats.bop import read_json
from synthgen.formats.common import model_title
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.geometry.transforms import rigid, rotation_about
from synthgen.recorded.models import recorded_meshes
from synthgen.spec.layout import SOLIDS, Symmetry
from synthgen.spec.scene_file import METRES

_BOP_NAME = re.compile(r"obj_(\d{6})", re.IGNORECASE)
_LARGEST_GROUP = 720  # A 360-sided prism has this many symmetries.


@dataclass(frozen=True, eq=False)
class Symmetries:
    """In an object's own frame, in metres."""

    discrete: np.ndarray  # (n, 4, 4), without the identity
    axes: np.ndarray  # (m, 3) directions of the continuous ones
    points: np.ndarray  # (m, 3), one on each of those axes


@dataclass(frozen=True, eq=False)
class ObjectShape:
    """One entry of an object's `shape`, unscaled, in the frame of its labels."""

    title: str
    solid: str | None  # The name of a built-in shape, whose symmetries depend on its size.
    mesh: Mesh  # Geometry alone.
    painted: Mesh  # With one texture, or else with its colours at the vertices.
    hull: np.ndarray
    symmetries: Symmetries
    scale: float | None  # None if it is drawn at random.
    has_one_size: bool
    bop_file: Path | None  # Its file, if that came in BOP's form. It then keeps its frame.
    unit: float  # Metres in one unit of its file.
    number: int | None


def load_shapes(
    data: Dataset, moved_to: Path | None, bop_ids: Mapping[str, Sequence[int]]
) -> dict[tuple[str, int], ObjectShape]:
    """Every shape, numbered, by its object's name and its index. `bop_ids` takes the place of the spec's `bop_id`."""
    spec = data.manifest["spec"]
    objects = spec["objects"]
    if not objects:
        hint = " For a jointed object's parts, use --format challenge." if spec["labels"]["target"] == "parts" else ""
        raise InputError(f"This dataset has no rigid objects, and BOP describes nothing else.{hint}")
    for name, numbers in bop_ids.items():
        if name not in objects:
            raise InputError(f"--bop-id: no object is called '{name}'. {suggest(name, objects)}")
        if len(numbers) != len(objects[name]["shape"]):
            raise InputError(
                f"--bop-id: give one number for each of the {len(objects[name]['shape'])} shapes of {name}."
            )
    shapes = {}
    for name, thing in objects.items():
        numbers = bop_ids.get(name) or thing.get("bop_id")
        for index, meshes in enumerate(recorded_meshes(data, name, moved_to)):
            raise_if_interrupted()
            shape = _describe(name, thing, thing["shape"][index], meshes, moved_to)
            shapes[name, index] = replace(shape, number=numbers[index]) if numbers else shape
    _refuse_clashes(shapes, objects)
    taken = {shape.number for shape in shapes.values()}
    free = (number for number in itertools.count(1) if number not in taken)
    # The others are numbered in the spec's order: first the meshes, and then the built-in shapes.
    for key, shape in sorted(shapes.items(), key=lambda item: item[1].solid is not None):
        if shape.number is None:
            shapes[key] = replace(shape, number=next(free))
    return shapes


def symmetries_of_turns(turns: Sequence[symmetry.Turn], pivot: np.ndarray) -> Symmetries:
    """BOP lists every discrete symmetry, and not only those that generate the rest."""
    axes = np.eye(3)
    group = [np.eye(3)]
    steps = [rotation_about(axes[axis], 2 * np.pi / order) for axis, order in turns if np.isfinite(order)]
    for member in group:
        for product in (step @ member for step in steps):
            if not (np.abs(np.array(group) - product).max(axis=(1, 2)) < 1e-6).any():
                group.append(product)
        if len(group) > _LARGEST_GROUP:
            raise InputError("No solid has all of the symmetries that this object declares.")
    discrete = np.reshape([rigid(member, pivot - member @ pivot) for member in group[1:]], (-1, 4, 4))
    continuous = [axis for axis, order in turns if np.isinf(order)]
    return Symmetries(discrete, axes[continuous], np.tile(pivot, (len(continuous), 1)))


def _describe(
    name: str, thing: dict[str, Any], shape: str, meshes: tuple[Mesh, ...], moved_to: Path | None
) -> ObjectShape:
    """`number` is that in its file's name, if there is one."""
    mesh = bare(meshes)
    is_solid = shape in SOLIDS
    unit = METRES[thing["unit"]]
    path = moved_to / Path(shape).name if moved_to else Path(shape)
    bop_name = _BOP_NAME.fullmatch(path.stem)
    number = int(bop_name[1]) if bop_name else None
    if number is not None and not thing["symmetry"]:
        symmetries = _read_symmetries(path.with_name("models_info.json"), number, unit)
    else:
        symmetries = symmetries_of_turns([Symmetry(**given).turn for given in thing["symmetry"]], symmetry.pivot(mesh))
    # A manifest holds a constant as a number, and a distribution as a dict.
    scale = None if isinstance(thing["scale"], dict) else thing["scale"]
    sides_vary = is_solid and any(isinstance(side, dict) for side in thing["size_mm"].values())
    return ObjectShape(
        title=model_title(name, thing["shape"], shape),
        solid=shape if is_solid else None,
        mesh=mesh,
        painted=_as_one_mesh(meshes),
        hull=mesh.hull,
        symmetries=symmetries,
        scale=scale,
        has_one_size=scale is not None and not sides_vary,
        bop_file=path if bop_name else None,
        unit=unit,
        number=number,
    )


def _read_symmetries(path: Path, number: int, unit: float) -> Symmetries:
    """An object's symmetries from a models_info.json, or none if there is no such file or entry."""
    infos = read_json(path) if path.is_file() else {}
    try:
        info = {int(key): value for key, value in infos.items()}.get(number, {})
        discrete = np.array(info.get("symmetries_discrete", []), float).reshape(-1, 4, 4)
        continuous = info.get("symmetries_continuous", [])
        axes = np.array([each["axis"] for each in continuous], float).reshape(-1, 3)
        points = np.array([each["offset"] for each in continuous], float).reshape(axes.shape)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the symmetries of object {number} are not in BOP's form ({error!r}).") from error
    discrete[:, :3, 3] *= unit
    return Symmetries(discrete, axes, points * unit)


def _refuse_clashes(shapes: dict[tuple[str, int], ObjectShape], objects: dict[str, Any]) -> None:
    """Two shapes may share a number only if they are the same model."""
    owners: dict[int, tuple[ObjectShape, tuple[Any, ...]]] = {}
    for (name, _), shape in shapes.items():
        if shape.number is None:
            continue
        size = objects[name]["size_mm"] if shape.solid else None
        model = (shape.mesh.digest, objects[name]["scale"], size, shape.bop_file is None)
        owner, owners_model = owners.setdefault(shape.number, (shape, model))
        if model != owners_model:
            example = ",".join(["N"] * len(objects[name]["shape"]))
            raise InputError(
                f"objects.{owner.title} and objects.{shape.title} differ, and both would be BOP object {shape.number}. "
                f"Give one another number, with --bop-id {name}={example} or with bop_id in the preset."
            )


def _as_one_mesh(meshes: tuple[Mesh, ...]) -> Mesh:
    """A PLY file names at most one texture, so the looks of a mesh that needs more go to its vertices."""
    first = meshes[0]
    if len(meshes) == 1 and first.image is not None and (first.colors == first.colors[0]).all():
        tinted = np.rint(first.colors[0] / 255 * first.image).astype(np.uint8)
        return replace(first, image=tinted).welded()
    return joined([_paint_vertices(each) for each in meshes]).welded()


def _paint_vertices(mesh: Mesh) -> Mesh:
    """The mesh with its texture, if it has one, looked up at the vertices."""
    colors = mesh.colors
    if mesh.image is not None:
        size = np.array(mesh.image.shape[1::-1])
        column, row = np.minimum(mesh.uv % 1 * size, size - 1).astype(int).T
        colors = (colors / 255 * mesh.image[::-1][row, column]).astype(np.uint8)
    return Mesh(mesh.vertices, mesh.faces, colors, 0 * mesh.uv)
