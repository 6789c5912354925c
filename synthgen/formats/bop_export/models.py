"""Writes the models of a BOP export. A BOP model is rigid, so each distinct size of a shape is a model of its own."""

import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.bodies import symmetry
from synthgen.bodies.mesh import Mesh
from synthgen.dataset import png
from synthgen.formats.bop import MM_PER_METRE
from synthgen.formats.bop_export.ply import encode_ply, encode_textured_ply
from synthgen.formats.bop_export.remeshing import remesh_uniformly
from synthgen.formats.bop_export.shapes import Geometry, ObjectShape
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.geometry.points import diameter
from synthgen.geometry.transforms import rigid_transform
from synthgen.progress import progress_bar
from synthgen.recorded.classes import DatasetClasses, ObjectClass

_FOLDERS = ("models", "models_eval")  # The first is for rendering, and the second for measuring pose errors.
# Of an evaluation model's grid, along its diagonal. BOP's own are about as dense as the first. The second has a
# quarter of the vertices.
_EVALUATION_CELLS = 64
_EVALUATION_CELLS_OF_MANY = 32
MANY_MODELS = 100  # More than BOP's datasets have objects.
_SCALE_DECIMALS = 9  # Scales that agree to this many decimals differ only by rounding, and share a model.


@dataclass(frozen=True, eq=False)
class ExportedModel:
    """A shape at one size."""

    obj_id: int
    shape: ObjectShape
    scale: np.ndarray  # (3,)
    object_from_model: np.ndarray  # (4, 4) in metres: a translation from the exported frame to that of the labels.

    @property
    def file_name(self) -> str:
        """The name of its PLY file, in both folders."""
        return f"obj_{self.obj_id:06d}.ply"

    def to_model_frame(self, points: np.ndarray) -> np.ndarray:
        """Return (n, 3) points of the unscaled shape in the exported frame, in metres."""
        return points * self.scale - self.object_from_model[:3, 3]


class BopModelWriter:
    """Writes each model's files when it is first needed. `len()` is the number of models so far."""

    def __init__(self, classes: DatasetClasses, shapes: dict[ObjectClass, ObjectShape], root: Path) -> None:
        self.classes = classes
        self._shapes = shapes
        self._root = root
        self._models: dict[tuple[Any, ...], ExportedModel] = {}  # By the shape's number and the scale.
        self._infos: dict[int, dict[str, Any]] = {}
        self._spare_ids = itertools.count(max(self.planned_ids) + 1)
        for folder in _FOLDERS:
            (root / folder).mkdir()
        for shape in progress_bar(shapes.values(), "models", unit=" models", leave=False):
            raise_if_interrupted()
            # Where the scale is random, a number that came with a file still stands for that file's own size.
            if not shape.solid and (shape.scale or shape.bop_file):
                self._find_or_write(shape, np.full(3, shape.scale or 1.0))

    def __len__(self) -> int:
        return len(self._infos)

    @property
    def planned_ids(self) -> set[int]:
        """The shapes' own numbers, without those of their further sizes."""
        return {shape.obj_id for shape in self._shapes.values() if shape.obj_id is not None}

    def model_for(self, object_class: ObjectClass, entry: dict[str, Any]) -> ExportedModel:
        """Return the model for an object's entry in a label."""
        shape = self._shapes[object_class]
        extent = np.ptp(shape.load().mesh.bounds, axis=0)
        if shape.solid:
            scale = np.divide(entry["size"], extent)
        elif shape.scale:
            scale = np.full(3, shape.scale)
        else:
            scale = np.full(3, max(entry["size"]) / extent.max())
        return self._find_or_write(shape, scale)

    def write_models_info(self) -> None:
        """Write models_info.json in both folders. Call it after the last image."""
        infos = {str(obj_id): info for obj_id, info in sorted(self._infos.items())}
        for folder in _FOLDERS:
            (self._root / folder / "models_info.json").write_bytes(orjson.dumps(infos, option=orjson.OPT_INDENT_2))

    def _find_or_write(self, shape: ObjectShape, scale: np.ndarray) -> ExportedModel:
        key = (shape.obj_id, *np.round(scale, _SCALE_DECIMALS))
        if key in self._models:
            return self._models[key]
        obj_id = shape.obj_id
        if obj_id is None or obj_id in self._infos:
            obj_id = next(self._spare_ids)
        geometry = shape.load()
        origin = np.zeros(3) if shape.keeps_frame else geometry.mesh.bounds.mean(axis=0) * scale
        model = ExportedModel(obj_id, shape, scale, object_from_model=rigid_transform(None, origin))
        self._write_model(model, geometry)
        self._write_evaluation_model(model, geometry)
        self._models[key] = model
        self._infos[obj_id] = _describe_model(model, geometry)
        return model

    def _write_model(self, model: ExportedModel, geometry: Geometry) -> None:
        mesh = geometry.coloured_mesh
        vertices = model.to_model_frame(mesh.vertices) * MM_PER_METRE
        if mesh.image is None:
            content = encode_ply(vertices, mesh.faces, mesh.colors)
        else:
            texture_file = self._root / "models" / f"obj_{model.shape.obj_id:06d}.png"  # All of its sizes share it.
            if not texture_file.exists():
                texture_file.write_bytes(png.encode(mesh.image))
            content = encode_textured_ply(vertices, mesh.faces, mesh.uv, texture_file.name)
        (self._root / "models" / model.file_name).write_bytes(content)

    def _write_evaluation_model(self, model: ExportedModel, geometry: Geometry) -> None:
        shape = model.shape
        path = self._root / "models_eval" / model.file_name
        if published := _find_published_evaluation_model(model):
            shutil.copyfile(published, path)
        elif shape.has_one_size:
            cells = _EVALUATION_CELLS_OF_MANY if len(self._shapes) > MANY_MODELS else _EVALUATION_CELLS
            mesh = Mesh.plain(model.to_model_frame(geometry.mesh.vertices), geometry.mesh.faces)
            uniform = remesh_uniformly(mesh, cells)
            path.write_bytes(encode_ply(uniform.vertices * MM_PER_METRE, uniform.faces))
        # Otherwise there may be a model for every image, and remeshing each would take most of the export's time.
        elif geometry.coloured_mesh.image is None:
            shutil.copyfile(self._root / "models" / model.file_name, path)
        else:
            vertices = model.to_model_frame(geometry.coloured_mesh.vertices) * MM_PER_METRE
            path.write_bytes(encode_ply(vertices, geometry.coloured_mesh.faces))


def _describe_model(model: ExportedModel, geometry: Geometry) -> dict[str, Any]:
    """Return a model's entry in models_info.json, in millimetres."""
    shape = model.shape
    hull = model.to_model_frame(geometry.hull) * MM_PER_METRE
    info = {"name": shape.title, "diameter": diameter(hull)}
    info.update(zip(("min_x", "min_y", "min_z"), hull.min(axis=0).tolist(), strict=True))
    info.update(zip(("size_x", "size_y", "size_z"), np.ptp(hull, axis=0).tolist(), strict=True))
    info["offset"] = symmetry.rounded_list(-MM_PER_METRE * model.object_from_model[:3, 3])
    if shape.solid:
        symmetries = symmetry.expand_symmetries(symmetry.of_solid(shape.solid, model.scale), pivot=np.zeros(3))
    else:
        symmetries = shape.symmetries
    in_model_frame = symmetries.scaled(model.scale).shifted(-model.object_from_model[:3, 3])
    return info | in_model_frame.scaled(MM_PER_METRE).entries()


def _find_published_evaluation_model(model: ExportedModel) -> Path | None:
    """Return the evaluation model of the BOP dataset that an unscaled file came from, if it is there.

    Only with that model do scores compare with published ones.
    """
    shape = model.shape
    is_unscaled_millimetres = np.allclose(model.scale * shape.metres_per_unit, 1 / MM_PER_METRE, atol=0)
    if shape.bop_file is None or not is_unscaled_millimetres:
        return None
    folder = shape.bop_file.absolute().parent
    stem = "models" if folder.name.startswith("models") else folder.name  # models_cad goes with models_eval too.
    path = folder.parent / f"{stem}_eval" / f"{shape.bop_file.stem}.ply"
    return path if path.is_file() else None
