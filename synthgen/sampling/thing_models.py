"""Loads and checks the models of the objects and the distractors."""

import json
from pathlib import Path

import numpy as np
from tqdm import tqdm

from synthgen.bodies import primitives, symmetry
from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.shape import Shape, build_shapes
from synthgen.bodies.sources import record_file, recording_sources
from synthgen.errors import InputError
from synthgen.sampling.class_info import ClassDescriber
from synthgen.sampling.mesh_sizes import read_object_mesh
from synthgen.sampling.shape_library import MODEL_WINDOW, ShapeLibrary, StoredShape
from synthgen.sampling.world import ThingModel
from synthgen.spec.layout import LITTER, SOLIDS, Thing
from synthgen.spec.model import Spec
from synthgen.spec.scene_file import METRES_PER_UNIT


def shape_key(thing: str, index: int) -> str:
    """Return the key in a manifest's `inputs` for one of the shapes of a thing, such as `objects.part`."""
    return f"{thing}.shape.{index}"


def may_keep_own_colors(spec: Spec, group: str) -> bool:
    """Return whether a scene can show the parts that have this material in the colours of their files."""
    material = spec.material(group)
    return material.keep.support[1] + material.jitter.support[1] > 0


class ThingLoader:
    """Adds the shapes of a spec's things to a library, and their files' digests to `digests`.

    Attributes:
        pivots: By the shape's index, the centroid of each mesh for which the spec declares a symmetry.
    """

    def __init__(
        self, spec: Spec, library: ShapeLibrary, digests: dict[str, str], robot_size: float, few_images: bool
    ) -> None:
        self._spec = spec
        self._library = library
        self._digests = digests
        self._robot_size = robot_size
        self._few_images = few_images
        self.pivots: dict[int, np.ndarray] = {}

    def load(self, section: str, name: str) -> tuple[ThingModel, ...]:
        """Return the models of one entry of the spec's `objects` or `distractors`."""
        thing: Thing = getattr(self._spec, section)[name]
        key = f"{section}.{name}"
        own_looks = may_keep_own_colors(self._spec, name)
        files = [index for index, shape in enumerate(thing.shape) if shape not in SOLIDS + LITTER]
        classes = ClassDescriber(thing, has_classes=section == "objects" and thing.class_per_file)
        if len(files) > MODEL_WINDOW:
            progress = tqdm(files, "Checking meshes", delay=2, leave=False, disable=None)
            stored = [self._check_file(thing, key, index, own_looks, classes) for index in progress]
            self._library.class_info |= classes.describe(thing.scale.mean(self._robot_size))
            shape_of_file = dict(zip(files, self._library.add(stored), strict=True))
            indices = range(len(thing.shape))
            return tuple(self._model(thing, index, shape_of_file.get(index), own_looks) for index in indices)

        meshes = []
        for index in files:
            with recording_sources(shape_key(key, index), self._digests):
                meshes.append(self._read(thing, key, index))
            classes.add(index, classes.measure_once(index, meshes[-1]))
        self._library.class_info |= classes.describe(thing.scale.mean(self._robot_size))
        built = dict(zip(files, build_shapes(meshes, own_looks, self._few_images), strict=True))
        models = []
        for index in range(len(thing.shape)):  # Shapes are numbered in the order of the spec.
            shape = self._library.add([built[index]])[0] if index in built else None
            models.append(self._model(thing, index, shape, own_looks))
        return tuple(models)

    def _read(self, thing: Thing, key: str, index: int) -> tuple[Mesh, ...]:
        """Read one of a thing's files, and check its size and the symmetries that the spec declares."""
        file = thing.shape[index]
        meshes = read_object_mesh(self._spec, key, file, thing.unit_of(index), max_scale=thing.scale.support[1])
        for declared in thing.symmetry:
            mismatch = symmetry.asymmetry(weld_geometry(meshes), declared.turn)
            if mismatch > symmetry.TOLERANCE:
                message = f"{file} has no such symmetry about {declared.axis}: it moves by {mismatch:.0%} of its size."
                raise self._spec.error(f"{key}.symmetry", message)
        return meshes

    def _check_file(self, thing: Thing, key: str, index: int, own_looks: bool, classes: ClassDescriber) -> StoredShape:
        """Check one file of a large folder. It is parsed only if the cache has not seen these very bytes."""
        file = thing.shape[index]
        settings = f"{file} {thing.unit_of(index)} {thing.scale.support} {thing.symmetry} {classes.cache_key(index)}"

        def summarize() -> dict[str, np.ndarray]:
            with recording_sources("", {}) as paths:
                meshes = self._read(thing, key, index)
            geometry = weld_geometry(meshes)
            return classes.measure(index, meshes) | {
                "paths": np.array([str(path) for path in paths], str),
                "bounds": geometry.bounds,
                "digest": np.array(geometry.digest),
                "faces": np.array(len(geometry.faces)),
                "texels": np.array(sum(mesh.image[..., 0].size for mesh in meshes if mesh.image is not None)),
            }

        def summary_for(paths: list[str]) -> dict[str, np.ndarray]:
            digests: dict[str, str] = {}
            with recording_sources(shape_key(key, index), digests):
                for path in map(Path, paths):
                    if path.is_file():
                        _record_readable(path)
            self._digests.update(digests)
            return cached_arrays("summaries", f"{settings} {json.dumps(list(digests.values()))}", summarize)

        summary = summary_for([file])
        if len(summary["paths"]) > 1:  # The file refers to others, such as textures, which may have changed.
            summary = summary_for(summary["paths"].tolist())
        classes.add(index, summary)
        return StoredShape(
            file=file,
            unit=METRES_PER_UNIT[thing.unit_of(index)],
            own_looks=own_looks,
            bounds=summary["bounds"],
            geometry_digest=str(summary["digest"]),
            face_count=int(summary["faces"]),
            texel_count=int(summary["texels"]) if own_looks else 0,
        )

    def _model(self, thing: Thing, index: int, shape: int | None, own_looks: bool) -> ThingModel:
        """`shape` is a file's index in the library. A built-in model has none yet, and is added here."""
        name = thing.shape[index]
        scale = thing.scale.mean(self._robot_size)
        if shape is None:
            assert thing.size_mm  # The spec requires it of a built-in shape.
            variants = [primitives.solid(name)] if name in SOLIDS else primitives.litter(name)
            shapes: list[Shape] = []
            for mesh in variants:
                shapes += build_shapes([(mesh,)], own_looks, self._few_images)
            sides_mm = [side.mean(self._robot_size) for side in (thing.size_mm.x, thing.size_mm.y, thing.size_mm.z)]
            diagonal = scale * float(np.linalg.norm(sides_mm)) / 1000
            return ThingModel(name, tuple(self._library.add(shapes)), diagonal, is_upright=True)

        if thing.symmetry:
            self.pivots[shape] = symmetry.surface_centroid(self._library[shape].mesh)
        extent = np.ptp(self._library.entries[shape].bounds, axis=0)
        return ThingModel(
            name=name,
            shapes=(shape,),
            diagonal=scale * float(np.linalg.norm(extent)),
            is_upright=thing.upright,
            symmetries=tuple(declared.turn for declared in thing.symmetry),
        )


def _record_readable(path: Path) -> None:
    try:
        record_file(path)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
