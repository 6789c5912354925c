"""Loads a URDF or xacro file as a Body, with the meshes of its visuals."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from synthgen.bodies import visuals
from synthgen.bodies.body import Body
from synthgen.bodies.importers.model import MIN_VISIBLE_ALPHA
from synthgen.bodies.kinematic_tree import build_kinematic_tree
from synthgen.bodies.mesh import GREY, Mesh
from synthgen.bodies.mesh_files import EmptyMeshError, read_meshes
from synthgen.bodies.mesh_pictures import MAX_TEXTURE_SIDE, texture_array
from synthgen.bodies.packages import MissingFileError, find_file
from synthgen.bodies.sources import record_file
from synthgen.bodies.urdf_parser import Robot, Visual, parse_robot
from synthgen.bodies.urdf_xml import read_robot_element
from synthgen.errors import InputError
from synthgen.files import SHIPPED_ROOT
from synthgen.images import read_rgb

_MARKER_COLOR = (1, 254, 3)  # Shows which of a file's meshes take the URDF's colour, where that is transparent.


def load_urdf(
    path: Path,
    packages: Mapping[str, str] | None = None,
    arguments: Mapping[str, str] | None = None,
    gltf_y_up: bool = False,
    skip_missing_meshes: bool = False,
) -> Body:
    """Load the links, joints and meshes of a URDF or xacro file. Loading a xacro runs the code in it.

    `packages` gives the folders of ROS packages by name, and `arguments` are a xacro's. The other options are the
    scene file's keys of the same names.
    """
    path = path.absolute()
    packages = packages or {}
    robot, skeleton = _parse(path, packages, arguments or {})
    if not robot.visuals:
        hint = " If it only defines a macro, name the xacro that calls it." if path.suffix == ".xacro" else ""
        raise InputError(f"{path}: no link has a <visual>, so there is nothing to draw.{hint}")

    loader = _VisualLoader(path, packages, gltf_y_up, skip_missing_meshes)
    meshes = [(visual.link, mesh) for visual in robot.visuals for mesh in loader.load(visual)]
    try:
        body = visuals.attach_meshes(skeleton, meshes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    _warn_of_still_joints(robot, path)
    return body


def load_kinematics(path: Path) -> Body:
    """Load only the links and joints of a URDF or xacro file. Its meshes need not be there."""
    _, body = _parse(path.absolute(), {}, {})
    return body


def model_file(model: str, folder: Path = Path()) -> Path:
    """Return the URDF of the shipped model with this name, such as `irb120`, or else the path `model` in `folder`."""
    shipped = SHIPPED_ROOT / "assets" / model / f"{model}.urdf"
    if model.isalnum() and shipped.is_file():
        return shipped
    return folder / model


def _parse(path: Path, packages: Mapping[str, str], arguments: Mapping[str, str]) -> tuple[Robot, Body]:
    """Return the description of the robot, and its body without meshes."""
    element = read_robot_element(path, packages, arguments)
    try:
        robot = parse_robot(element)
        return robot, build_kinematic_tree(robot.links, robot.joints, drawn={visual.link for visual in robot.visuals})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _warn_of_still_joints(robot: Robot, path: Path) -> None:
    """Warn of the joints that should move by their type, and will not."""
    moving = [joint for joint in robot.joints if joint.type in ("revolute", "continuous", "prismatic")]
    free = [joint for joint in moving if joint.mimic is None]
    frozen = [joint.name for joint in free if joint.lower == joint.upper]
    if frozen:
        subject = "no joint can move" if len(frozen) == len(free) else "some joints cannot move"
        warnings.warn(
            f"{path}: {subject}, since the lower and upper limits are equal, or both left out, for "
            f"{', '.join(frozen)}. Give each its range in <limit>.",
            stacklevel=2,
        )
    drawn = {visual.link for visual in robot.visuals}
    for joint in robot.joints:
        if joint.type in ("floating", "planar") and joint.parent in drawn:
            warnings.warn(f"{path}: the {joint.type} joint '{joint.name}' is held at its origin.", stacklevel=2)


@dataclass(frozen=True)
class _VisualLoader:
    """Makes or reads the meshes of one URDF's visuals."""

    path: Path
    packages: Mapping[str, str]
    gltf_y_up: bool
    skip_missing_meshes: bool

    def load(self, visual: Visual) -> list[Mesh]:
        """Return a visual's meshes, in its link's frame. As in RViz, the URDF's material yields to a mesh's own."""
        rgba = visual.material.rgba
        is_transparent = rgba is not None and rgba[3] < MIN_VISIBLE_ALPHA
        color = GREY if rgba is None else visuals.color_bytes(rgba)
        if is_transparent:
            color = _MARKER_COLOR

        link_from_mesh = visual.origin
        if visual.shape == "mesh":
            meshes = self._read_mesh_file(visual, color)
            link_from_mesh = visual.origin @ np.diag([*visual.dimensions, 1.0])
        else:
            meshes = _make_solid(visual, color)

        if is_transparent:
            meshes = [mesh for mesh in meshes if mesh.image is not None or (mesh.colors != _MARKER_COLOR).any()]
        elif visual.material.texture:
            meshes = [self._add_texture(mesh, visual) for mesh in meshes]
        return [mesh.moved(link_from_mesh) for mesh in meshes]

    def _read_mesh_file(self, visual: Visual, color: tuple[int, ...]) -> list[Mesh]:
        try:
            meshes = read_meshes(find_file(visual.filename, self.path, self.packages), color, self.gltf_y_up)
        except MissingFileError as error:
            if not self.skip_missing_meshes:
                hint = "To draw the robot without it: --set scene.robot.skip_missing_meshes=true"
                raise InputError(f"{error}\n{hint}") from None
            self._warn(visual, f"cannot find '{visual.filename}', so that visual is left out.")
            return []
        except EmptyMeshError:
            self._warn(visual, f"'{visual.filename}' holds no triangles, so that visual is left out.")
            return []
        size = max(np.abs(np.ptp(mesh.bounds, axis=0) * visual.dimensions).max() for mesh in meshes)
        visuals.check_in_metres(size, f"{self.path}: {visual.filename}")
        return meshes

    def _add_texture(self, mesh: Mesh, visual: Visual) -> Mesh:
        """Give the URDF's texture to a solid, or to a mesh that has uv and no texture of its own."""
        texture = visual.material.texture
        if mesh.image is not None:
            return mesh
        if visual.shape == "mesh" and not mesh.uv.any():
            self._warn(visual, f"'{visual.filename}' has no texture coordinates, so '{texture}' is not shown.")
            return mesh
        try:
            file = find_file(texture, self.path, self.packages)
        except MissingFileError:
            self._warn(visual, f"cannot find the texture '{texture}', so that visual gets a plain colour.")
            return mesh
        record_file(file)
        if visual.shape != "mesh":
            mesh = visuals.box_mapped(mesh)
        image = texture_array(read_rgb(file, MAX_TEXTURE_SIDE))
        return replace(mesh, image=image, colors=np.full_like(mesh.colors, 255))

    def _warn(self, visual: Visual, message: str) -> None:
        warnings.warn(f"{self.path}: link '{visual.link}': {message}", stacklevel=2)


def _make_solid(visual: Visual, color: tuple[int, ...]) -> list[Mesh]:
    """Return the mesh of a simple shape, or none if it has no size."""
    dimensions = visual.dimensions
    if visual.shape == "box":
        mesh = visuals.box(dimensions)
    elif visual.shape == "ellipsoid":
        mesh = visuals.ellipsoid(dimensions)
    elif dimensions[0] < visuals.MIN_EXTENT:  # The radius.
        return []
    elif visual.shape == "sphere":
        mesh = visuals.sphere(*dimensions)
    elif visual.shape == "cylinder":
        mesh = visuals.cylinder(*dimensions)
    else:
        mesh = visuals.capsule(*dimensions)
    mesh.colors[:] = color
    return [mesh]
