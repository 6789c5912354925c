"""The models of a BOP export. A BOP model is rigid, so each distinct size of an object is one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import trimesh

from synthgen.bodies import primitives, symmetry
from synthgen.bodies.mesh import Mesh, bare, joined
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.dataset.manifest import Manifest
from synthgen.errors import InputError
from synthgen.files import digest
from synthgen.formats.common import kind_of, model_title
from synthgen.geometry.points import diameter
from synthgen.geometry.transforms import rigid, rotation_about
from synthgen.spec.layout import LITTER, SOLIDS, Symmetry
from synthgen.spec.stage import METRES


@dataclass(frozen=True, eq=False)
class _Source:
    title: str
    mesh: Mesh  # geometry alone
    painted: Mesh  # with its colours at the vertices
    hull: np.ndarray
    shape: str
    turns: tuple[symmetry.Turn, ...] | None  # None: a built-in shape's, which depend on its size


class Models:
    def __init__(self, manifest: Manifest, out: Path, moved_to: Path | None) -> None:
        self._objects, self._out = manifest["spec"]["objects"], out
        if not self._objects:
            hint = " For a jointed object's parts, use --format challenge." * (
                manifest["spec"]["labels"]["target"] == "parts"
            )
            raise InputError(f"This dataset has no rigid objects, and BOP describes nothing else.{hint}")
        self._sources = {name: _sources(name, thing, manifest, moved_to) for name, thing in self._objects.items()}
        self._ids: dict[tuple[Any, ...], int] = {}
        self._info: dict[str, dict[str, Any]] = {}
        for folder in ("models", "models_eval"):
            (out / folder).mkdir()
        # Objects of one size get their ids in the spec's order, whichever is seen first.
        for name, thing in self._objects.items():
            for source, shape in zip(self._sources[name], thing["shape"], strict=True):
                if shape not in SOLIDS and not isinstance(thing["scale"], dict):
                    self._id(source, np.full(3, thing["scale"]))

    def __len__(self) -> int:
        return len(self._ids)

    def find(self, name: str, entry: dict[str, Any]) -> tuple[int, Mesh, np.ndarray]:
        """For a label's entry: the model's id, and its mesh with the scale that makes it that size."""
        source = self._sources[kind_of(name, self._objects)][entry.get("model", 0)]
        extent = np.ptp(source.mesh.bounds, axis=0)
        scale = np.divide(entry["size"], extent, out=np.full(3, max(entry["size"]) / extent.max()), where=extent > 0)
        return self._id(source, scale), source.mesh, scale

    def finish(self) -> None:
        for folder in ("models", "models_eval"):
            (self._out / folder / "models_info.json").write_bytes(orjson.dumps(self._info, option=orjson.OPT_INDENT_2))

    def _id(self, source: _Source, scale: np.ndarray) -> int:
        key = (source, *np.round(scale, 9))
        if key not in self._ids:
            self._ids[key] = number = len(self._ids) + 1
            mesh, hull = source.painted, source.hull * scale * 1000
            model = trimesh.Trimesh(mesh.vertices * scale * 1000, mesh.faces, vertex_colors=mesh.colors, process=False)
            data = model.export(file_type="ply", vertex_normal=True, encoding="ascii")
            for folder in ("models", "models_eval"):
                (self._out / folder / f"obj_{number:06d}.ply").write_bytes(data)
            info = {"name": source.title, "diameter": diameter(hull)}
            for prefix, values in (("min", hull.min(axis=0)), ("size", np.ptp(hull, axis=0))):
                info |= {f"{prefix}_{axis}": value for axis, value in zip("xyz", values.tolist(), strict=True)}
            turns = symmetry.of_solid(source.shape, scale) if source.turns is None else source.turns
            pivot = symmetry.pivot(source.mesh) * scale * 1000 * (source.turns is not None)
            self._info[str(number)] = info | _symmetries(turns, pivot)
        return self._ids[key]


def _sources(name: str, thing: dict[str, Any], manifest: Manifest, moved_to: Path | None) -> list[_Source]:
    found, digests = [], []
    meshes: tuple[Mesh, ...]
    turns: tuple[symmetry.Turn, ...] | None
    for shape in thing["shape"]:
        if shape in LITTER:
            raise InputError(f"objects.{name} can be {shape}, which is not rigid and so has no BOP model.")
        if shape in SOLIDS:
            meshes, turns = (primitives.solid(shape),), None
        else:
            path = moved_to / Path(shape).name if moved_to else Path(shape)
            if not path.is_file():
                raise InputError(f"The mesh of objects.{name} is not at {path}. Say where it is with --meshes DIR.")
            meshes = read_in_metres(path, METRES[thing["unit"]])
            turns = tuple(Symmetry(**given).turn for given in thing["symmetry"])
        mesh = bare(meshes)
        title = model_title(name, thing["shape"], shape)
        found.append(_Source(title, mesh, joined([_painted(m) for m in meshes]).welded(), mesh.hull, shape, turns))
        digests.append(" ".join(m.digest for m in meshes))
    if digest(*digests) != manifest["inputs"][name]:
        raise InputError(f"The mesh of objects.{name} is not the one that the dataset was rendered with.")
    return found


def _painted(mesh: Mesh) -> Mesh:
    """With its texture, if it has one, looked up at the vertices."""
    colors = mesh.colors
    if mesh.image is not None:
        column, row = (
            np.minimum(mesh.uv % 1 * mesh.image.shape[1::-1], np.array(mesh.image.shape[1::-1]) - 1).astype(int).T
        )
        colors = (colors / 255 * mesh.image[::-1][row, column]).astype(np.uint8)
    return Mesh(mesh.vertices, mesh.faces, colors, 0 * mesh.uv)


def _symmetries(turns: tuple[symmetry.Turn, ...], pivot: np.ndarray) -> dict[str, Any]:
    """BOP lists every discrete symmetry but the identity, not just generators."""
    axes, group = np.eye(3), [np.eye(3)]
    steps = [rotation_about(axes[axis], 2 * np.pi / order) for axis, order in turns if np.isfinite(order)]
    for member in group:
        for product in (step @ member for step in steps):
            if not (np.abs(np.array(group) - product).max(axis=(1, 2)) < 1e-6).any():
                group.append(product)
        if len(group) > 720:
            raise InputError("No solid has all of the symmetries that this object declares.")
    found = {
        "symmetries_discrete": [
            rigid(member, pivot - member @ pivot).round(9).ravel().tolist() for member in group[1:]
        ],
        "symmetries_continuous": [
            {"axis": axes[a].tolist(), "offset": pivot.round(9).tolist()} for a, n in turns if np.isinf(n)
        ],
    }
    return {key: listed for key, listed in found.items() if listed}
