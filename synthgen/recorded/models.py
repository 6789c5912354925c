"""The robot and the objects that a dataset was rendered with, loaded again from their files."""

import os
from pathlib import Path

import numpy as np

from synthgen.bodies import primitives
from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.sources import recording_sources
from synthgen.bodies.urdf_xml import runs_code
from synthgen.dataset.manifest import GEOMETRY_TOLERANCE_M, Manifest, changed_geometry, changed_inputs
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.recorded.classes import has_robot
from synthgen.recorded.geometry import kinematics_conflict, object_conflict
from synthgen.recorded.spec import resolve_shipped_mesh
from synthgen.sampling.thing_models import shape_key
from synthgen.spec.layout import LITTER, SOLIDS
from synthgen.spec.scene_file import METRES_PER_UNIT


def object_name(manifest: Manifest) -> str:
    """Return the name of a dataset's jointed object: a shipped model's, or the user's file's without its suffixes."""
    return Path(manifest["spec"]["scene"]["robot"]["model"]).name.partition(".")[0]


def recorded_arm(data: Dataset, robot: Path | None = None, tool: Path | None = None) -> Arm:
    """Load a dataset's robot with its tool, and raise unless it is the one that was rendered.

    `robot` and `tool` say where their files are now. A xacro runs code, so only the user may name one.
    """
    # These are slow to import, and an export of rigid objects does without them.
    from synthgen.sampling.build import load_arm
    from synthgen.spec.load import load_spec

    manifest = data.manifest
    if not has_robot(manifest):
        raise InputError("This needs a dataset with a robot, and this one's scenes have none.")
    robot_keys = _model_keys(manifest, "robot", robot)
    tool_keys = _model_keys(manifest, "tool", tool)
    robot_keys["packages"] = {name: folder for name, folder in robot_keys["packages"].items() if Path(folder).is_dir()}
    robot_keys["nominal"] = None
    digests: dict[str, str] = {}
    spec = load_spec("coarse", {"scene.robot": robot_keys, "scene.tool": tool_keys})
    arm = load_arm(spec, digests, first_release=manifest["format_version"] == 1)

    conflicts = [*changed_inputs(manifest, digests), *changed_geometry(manifest, _measure_arm(arm, manifest))]
    conflict = conflicts[0] if conflicts else kinematics_conflict(data, arm)
    if conflict:
        raise InputError(
            f"{robot_keys['model']} or its tool is not as it was when the dataset was rendered: {conflict}."
        )
    return arm


class RecordedMeshes:
    """Loads the shapes of one of a dataset's objects, and raises unless they are the ones that were rendered.

    `moved_to` is the folder in which the files now lie.

    Attributes:
        files: For each shape, where its file is, or None for a built-in solid.
    """

    def __init__(self, data: Dataset, name: str, moved_to: Path | None = None) -> None:
        self._data = data
        self._name = name
        self._spec = data.manifest["spec"]["objects"][name]
        for shape in self._spec["shape"]:
            if shape in LITTER:
                raise InputError(f"objects.{name} can be {shape}, which is not rigid and so has no model.")
        folders = [os.path.dirname(shape) for shape in self._spec["shape"] if shape not in SOLIDS]
        self._top_folder = os.path.commonpath(folders) if folders else ""
        self.files = [None if shape in SOLIDS else self._find(shape, moved_to) for shape in self._spec["shape"]]

    def metres_per_unit(self, index: int) -> float:
        """Return the unit of a shape's file, for one that states none."""
        unit = self._spec["unit"]
        return METRES_PER_UNIT[unit if isinstance(unit, str) else unit[index]]

    def load(self, index: int) -> tuple[Mesh, ...]:
        """Return one shape's meshes, in metres. A built-in solid has a size of one."""
        shape = self._spec["shape"][index]
        path = self.files[index]
        if path is None:
            return (primitives.solid(shape),)
        digests: dict[str, str] = {}
        with recording_sources(shape_key(f"objects.{self._name}", index), digests):
            meshes = read_in_metres(path, self.metres_per_unit(index))
        self._refuse(*changed_inputs(self._data.manifest, digests))
        if self._spec.get("class_per_file"):
            bounds = self._data.manifest.get("classes", {}).get(Path(shape).stem, {}).get("bounds")
            if bounds and not np.allclose(bounds, weld_geometry(meshes).bounds, rtol=0, atol=GEOMETRY_TOLERANCE_M):
                self._refuse(f"{path.name} has another size")
        return meshes

    def load_all(self) -> list[tuple[Mesh, ...]]:
        """Return the meshes of every shape, which are checked against the labels too."""
        shapes = [self.load(index) for index in range(len(self.files))]
        self._refuse(object_conflict(self._data, self._name, [weld_geometry(meshes).bounds for meshes in shapes]))
        return shapes

    def _find(self, shape: str, moved_to: Path | None) -> Path:
        path = Path(resolve_shipped_mesh(shape))
        if moved_to:
            in_subfolder = moved_to / Path(shape).relative_to(self._top_folder)
            path = in_subfolder if in_subfolder.is_file() else moved_to / path.name
        if not path.is_file():
            raise InputError(f"The mesh of objects.{self._name} is not at {path}. Say where it is with --meshes DIR.")
        return path

    def _refuse(self, conflict: str | None = None, *others: str) -> None:
        if conflict:
            raise InputError(
                f"The mesh of objects.{self._name} is not the one that the dataset was rendered with: {conflict}."
            )


def _measure_arm(arm: Arm, manifest: Manifest) -> dict:
    """Return the links' bounds and the tool's frame, in the form in which a manifest records them."""
    bounds = {}
    for link in arm.body.links:
        if link.meshes:
            bounds[f"robot/{link.name}"] = weld_geometry(link.meshes).bounds.tolist()
    support_from_base = np.array(manifest["tool_frame"]["support_from_base"])
    tool_link, matrices = tool_frame(arm.body, support_from_base)
    matrices_as_lists = {name: matrix.tolist() for name, matrix in matrices.items()}
    if manifest["spec"]["scene"]["robot"].get("nominal"):  # The manifest then has the nominal robot's.
        matrices_as_lists["base_from_link"] = manifest["tool_frame"]["base_from_link"]
    return {"bounds": bounds, "tool_frame": {"link": tool_link} | matrices_as_lists}


def _model_keys(manifest: Manifest, kind: str, given: Path | None) -> dict:
    """Return the keys of the scene's `robot` or `tool`, with the file that the user gave as its model."""
    keys = dict(manifest["spec"]["scene"][kind])
    if given:
        return keys | {"model": str(given)}
    path = Path(keys["model"])
    is_shipped = not path.suffix and len(path.parts) == 1
    if not is_shipped and not path.is_file():
        raise InputError(f"The dataset's {kind} is not at {path}. Say where it is with --{kind} FILE.")
    if not is_shipped and runs_code(path):
        raise InputError(f"The dataset's {kind} is a xacro, which runs code. To allow it: --{kind} {path}")
    return keys
