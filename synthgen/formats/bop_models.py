"""Writes the models of a BOP export. A BOP model is rigid, so each distinct size of a shape is one."""

import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import trimesh

from synthgen.bodies import symmetry
from synthgen.bodies.mesh import Mesh
from synthgen.dataset import png
from synthgen.formats.bop_shapes import ObjectShape, Symmetries, symmetries_of_turns
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.remeshing import remesh_uniformly
from synthgen.geometry.points import diameter
from synthgen.geometry.transforms import invert, rigid

_FOLDERS = ("models", "models_eval")


@dataclass(frozen=True, eq=False)
class ExportedModel:
    obj_id: int
    mesh: Mesh  # Unscaled, in the frame of the object's labels.
    scale: np.ndarray  # (3,)
    object_from_model: np.ndarray  # (4, 4), in metres.


class Models:
    """Each model's files are written when it is first needed."""

    def __init__(self, shapes: dict[tuple[str, int], ObjectShape], out: Path) -> None:
        self._shapes = shapes
        self._out = out
        self._models: dict[tuple[Any, ...], ExportedModel] = {}
        self._infos: dict[int, dict[str, Any]] = {}
        self._spare_ids = itertools.count(max(shape.number or 0 for shape in shapes.values()) + 1)
        for folder in _FOLDERS:
            (out / folder).mkdir()
        for shape in shapes.values():
            raise_if_interrupted()
            # Where the scale is random, a number that came with a file still stands for that file's own size.
            if not shape.solid and (shape.scale or shape.bop_file):
                self._model(shape, np.full(3, shape.scale or 1.0))

    def __len__(self) -> int:
        return len(self._infos)

    @property
    def planned_ids(self) -> set[int]:
        """The shapes' own numbers, without those of their further sizes."""
        return {shape.number for shape in self._shapes.values() if shape.number is not None}

    def find(self, kind: str, entry: dict[str, Any]) -> ExportedModel:
        """The model for a label's entry. `kind` is the object's name in the spec."""
        shape = self._shapes[kind, entry.get("model", 0)]
        extent = np.ptp(shape.mesh.bounds, axis=0)
        if shape.solid:
            return self._model(shape, np.divide(entry["size"], extent))
        return self._model(shape, np.full(3, shape.scale or max(entry["size"]) / extent.max()))

    def finish(self) -> None:
        infos = {str(obj_id): info for obj_id, info in sorted(self._infos.items())}
        for folder in _FOLDERS:
            (self._out / folder / "models_info.json").write_bytes(orjson.dumps(infos, option=orjson.OPT_INDENT_2))

    def _model(self, shape: ObjectShape, scale: np.ndarray) -> ExportedModel:
        key = (shape.number, *np.round(scale, 9))
        if key not in self._models:
            obj_id = shape.number
            if obj_id is None or obj_id in self._infos:
                obj_id = next(self._spare_ids)
            origin = np.zeros(3) if shape.bop_file else shape.mesh.bounds.mean(axis=0) * scale
            self._models[key] = ExportedModel(obj_id, shape.mesh, scale, rigid(None, origin))
            self._write(shape, self._models[key])
        return self._models[key]

    def _write(self, shape: ObjectShape, model: ExportedModel) -> None:
        origin = model.object_from_model[:3, 3]
        name = f"obj_{model.obj_id:06d}.ply"
        vertices = (shape.painted.vertices * model.scale - origin) * 1000
        if shape.painted.image is None:
            content = _ply(vertices, shape.painted.faces, shape.painted.colors)
        else:
            texture_file = self._out / "models" / f"obj_{shape.number:06d}.png"  # All sizes of a shape share it.
            if not texture_file.exists():
                texture_file.write_bytes(png.encode(shape.painted.image))
            content = _textured_ply(vertices, shape.painted.faces, shape.painted.uv, texture_file.name)
        (self._out / "models" / name).write_bytes(content)
        evaluation_file = self._out / "models_eval" / name
        if published := _published_evaluation_model(shape, model.scale):
            shutil.copyfile(published, evaluation_file)
        elif shape.has_one_size:
            even = remesh_uniformly(Mesh.plain(shape.mesh.vertices * model.scale - origin, shape.mesh.faces))
            evaluation_file.write_bytes(_ply(even.vertices * 1000, even.faces))
        else:
            # There may be a model for every image, and remeshing each would take most of the export's time.
            is_textured = shape.painted.image is not None
            evaluation_file.write_bytes(_ply(vertices, shape.painted.faces) if is_textured else content)

        hull = (shape.hull * model.scale - origin) * 1000
        info = {"name": shape.title, "diameter": diameter(hull)}
        for prefix, values in (("min", hull.min(axis=0)), ("size", np.ptp(hull, axis=0))):
            info |= {f"{prefix}_{axis}": value for axis, value in zip("xyz", values.tolist(), strict=True)}
        info["offset"] = _listed(-1000 * origin)
        if shape.solid:
            symmetries = symmetries_of_turns(symmetry.of_solid(shape.solid, model.scale), np.zeros(3))
        else:
            symmetries = shape.symmetries
        self._infos[model.obj_id] = info | _symmetry_entries(symmetries, model)


def _published_evaluation_model(shape: ObjectShape, scale: np.ndarray) -> Path | None:
    """The one in the BOP dataset that a file came from, with which scores compare with published ones."""
    if shape.bop_file is None or not np.allclose(scale * shape.unit, 1e-3, atol=0):
        return None
    folder = shape.bop_file.absolute().parent
    stem = "models" if folder.name.startswith("models") else folder.name
    path = folder.parent / f"{stem}_eval" / f"{shape.bop_file.stem}.ply"
    return path if path.is_file() else None


def _ply(vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray | None = None) -> bytes:
    mesh = trimesh.Trimesh(vertices, faces, vertex_colors=colors, process=False)
    return bytes(mesh.export(file_type="ply", vertex_normal=True, encoding="ascii"))


def _textured_ply(vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray, texture_name: str) -> bytes:
    """With the comment and the properties by which BOP's toolkit finds a texture. trimesh would write `s` and `t`."""
    attributes = {"texture_u": uv[:, 0].astype(np.float32), "texture_v": uv[:, 1].astype(np.float32)}
    mesh = trimesh.Trimesh(vertices, faces, vertex_attributes=attributes, process=False)
    content = bytes(mesh.export(file_type="ply", vertex_normal=True, encoding="ascii"))
    return content.replace(b"element vertex", f"comment TextureFile {texture_name}\nelement vertex".encode(), 1)


def _symmetry_entries(symmetries: Symmetries, model: ExportedModel) -> dict[str, Any]:
    """As models_info.json holds them: in the model's frame, and in millimetres."""
    model_from_object = invert(model.object_from_model)
    discrete = symmetries.discrete.copy()
    discrete[:, :3, 3] *= model.scale
    discrete = model_from_object @ discrete @ model.object_from_model
    discrete[:, :3, 3] *= 1000
    points = (symmetries.points * model.scale + model_from_object[:3, 3]) * 1000
    entries = {
        "symmetries_discrete": [_listed(matrix) for matrix in discrete],
        "symmetries_continuous": [
            {"axis": _listed(axis), "offset": _listed(point)}
            for axis, point in zip(symmetries.axes, points, strict=True)
        ],
    }
    return {key: listed for key, listed in entries.items() if listed}


def _listed(values: np.ndarray) -> list[float]:
    return (values.round(9) + 0.0).ravel().tolist()  # Adding zero turns -0.0 into 0.0.
