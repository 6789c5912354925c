"""The robot and the objects that a dataset was rendered with, loaded again from their files."""

from pathlib import Path

import numpy as np

from synthgen.bodies import primitives
from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.sources import recording_sources
from synthgen.bodies.urdf_xml import runs_code
from synthgen.dataset.manifest import Manifest, changed_geometry, changed_inputs
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.recorded.geometry import kinematics_conflict, object_conflict
from synthgen.recorded.spec import resolve_shipped_mesh
from synthgen.sampling.build import load_arm
from synthgen.sampling.thing_models import shape_key
from synthgen.spec.layout import LITTER, SOLIDS
from synthgen.spec.load import load_spec
from synthgen.spec.scene_file import METRES_PER_UNIT


def object_name(manifest: Manifest) -> str:
    """Return the name of a dataset's jointed object: a shipped model's, or the user's file's without its suffixes."""
    return Path(manifest["spec"]["scene"]["robot"]["model"]).name.partition(".")[0]


def recorded_arm(data: Dataset, robot: Path | None = None, tool: Path | None = None) -> Arm:
    """Load a dataset's robot with its tool, and raise unless it is the one that was rendered.

    `robot` and `tool` say where their files are now. A xacro runs code, so only the user may name one.
    """
    manifest = data.manifest
    robot_keys = _model_keys(manifest, "robot", robot)
    tool_keys = _model_keys(manifest, "tool", tool)
    robot_keys["packages"] = {name: folder for name, folder in robot_keys["packages"].items() if Path(folder).is_dir()}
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


def recorded_meshes(data: Dataset, name: str, moved_to: Path | None = None) -> list[tuple[Mesh, ...]]:
    """Load the meshes of each of an object's shapes, in metres, and raise unless they are the ones that were rendered.

    `moved_to` is the folder in which the files now lie. A built-in solid has a size of one.
    """
    object_spec = data.manifest["spec"]["objects"][name]
    digests: dict[str, str] = {}
    shapes: list[tuple[Mesh, ...]] = []
    for index, shape in enumerate(object_spec["shape"]):
        if shape in LITTER:
            raise InputError(f"objects.{name} can be {shape}, which is not rigid and so has no model.")
        if shape in SOLIDS:
            shapes.append((primitives.solid(shape),))
            continue
        path = moved_to / Path(shape).name if moved_to else Path(resolve_shipped_mesh(shape))
        if not path.is_file():
            raise InputError(f"The mesh of objects.{name} is not at {path}. Say where it is with --meshes DIR.")
        with recording_sources(shape_key(f"objects.{name}", index), digests):
            shapes.append(read_in_metres(path, METRES_PER_UNIT[object_spec["unit"]]))
    conflicts = changed_inputs(data.manifest, digests)
    if conflicts:
        conflict: str | None = conflicts[0]
    else:
        conflict = object_conflict(data, name, [weld_geometry(meshes).bounds for meshes in shapes])
    if conflict:
        raise InputError(f"The mesh of objects.{name} is not the one that the dataset was rendered with: {conflict}.")
    return shapes


def _measure_arm(arm: Arm, manifest: Manifest) -> dict:
    """Return the links' bounds and the tool's frame, in the form in which a manifest records them."""
    bounds = {}
    for link in arm.body.links:
        if link.meshes:
            bounds[f"robot/{link.name}"] = weld_geometry(link.meshes).bounds.tolist()
    support_from_base = np.array(manifest["tool_frame"]["support_from_base"])
    tool_link, matrices = tool_frame(arm.body, support_from_base)
    matrices_as_lists = {name: matrix.tolist() for name, matrix in matrices.items()}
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
