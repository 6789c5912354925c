"""Loads a URDF or xacro file as a Body, with the meshes of its visuals."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
import yourdfpy

from synthgen.bodies.body import Body
from synthgen.bodies.kinematic_tree import JointDescription, Mimic, build_kinematic_tree
from synthgen.bodies.mesh import GREY, Mesh, merge_by_texture
from synthgen.bodies.mesh_files import MAX_TEXTURE_SIDE, check_triangle_count, read_meshes, texture_array
from synthgen.bodies.packages import find_file, urdf_text
from synthgen.bodies.sources import record_file
from synthgen.errors import InputError
from synthgen.files import SHIPPED_ROOT
from synthgen.images import read_rgb

MAX_MESH_LENGTH = 15.0  # Metres. A longer mesh is surely in millimetres.
_MIN_EXTENT = 1e-6  # Metres. A visual that is thinner along two axes is a point or a line, and is left out.
_CYLINDER_SECTIONS = 64  # They keep a <cylinder> within about 0.1% of its radius.
_SPHERE_SUBDIVISIONS = 4  # Of an icosahedron, which gives 5,120 triangles.


def load_urdf(
    path: Path, packages: Mapping[str, str] | None = None, arguments: Mapping[str, str] | None = None
) -> Body:
    """Load the links, joints and meshes of a URDF or xacro file. Loading a xacro runs the code in it.

    `packages` gives the folders of ROS packages by name, and `arguments` are a xacro's.
    """
    path = path.absolute()
    packages = packages or {}
    robot, body = _parse(path, packages, arguments or {})
    visuals = {link.name: link.visuals for link in robot.links}
    materials = _named_materials(robot)

    links = []
    for link in body.links:
        meshes = []
        for visual in visuals[link.name]:
            meshes += _load_visual(visual, materials, path, packages)
        check_triangle_count(sum(len(mesh.faces) for mesh in meshes), f"{path}: link '{link.name}'")
        links.append(replace(link, meshes=merge_by_texture(meshes)))
    if not any(link.meshes for link in links):
        hint = " If it only defines a macro, name the xacro that calls it." if path.suffix == ".xacro" else ""
        raise InputError(f"{path}: no link has a <visual>, so there is nothing to draw.{hint}")
    return replace(body, links=tuple(links))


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


def _parse(path: Path, packages: Mapping[str, str], arguments: Mapping[str, str]) -> tuple[Any, Body]:
    """Return yourdfpy's description of the robot, and its body without meshes."""
    source = io.BytesIO(urdf_text(path, packages, arguments))
    try:
        robot = yourdfpy.URDF.load(source, build_scene_graph=False, load_meshes=False).robot
    except (ValueError, KeyError, AttributeError, IndexError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: an element lacks a part or has a malformed number ({error!r}).") from error
    try:
        return robot, _skeleton(robot)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _skeleton(robot: Any) -> Body:
    """Return the links and joints of yourdfpy's robot, without meshes."""
    joints = []
    for joint in robot.joints:
        origin = np.eye(4) if joint.origin is None else joint.origin
        described = JointDescription(joint.name, joint.type, joint.parent, joint.child, origin, joint.axis)
        if joint.mimic:
            described = replace(described, mimic=Mimic(joint.mimic.joint, joint.mimic.multiplier, joint.mimic.offset))
        if joint.type in ("revolute", "prismatic") and not joint.mimic:
            if joint.limit is None:
                raise InputError(f"joint '{joint.name}' is {joint.type} and has no <limit>.")
            described = replace(described, lower=joint.limit.lower or 0.0, upper=joint.limit.upper or 0.0)
        joints.append(described)
    drawn = {link.name for link in robot.links if link.visuals}
    return build_kinematic_tree([link.name for link in robot.links], joints, drawn)


def _named_materials(robot: Any) -> dict[str, Any]:
    """Return the materials that visuals can refer to by name. One at the top level overrides one inside a visual."""
    inline = [visual.material for link in robot.links for visual in link.visuals if visual.material]
    return {material.name: material for material in inline + robot.materials if not _is_reference(material)}


def _is_reference(material: Any) -> bool:
    """Return whether a <material> only names another one."""
    return material.color is None and material.texture is None


def _load_visual(visual: Any, materials: dict[str, Any], path: Path, packages: Mapping[str, str]) -> list[Mesh]:
    """Return the meshes of one <visual>, in its link's frame. As in RViz, the URDF's colour yields to a mesh's own."""
    material = visual.material
    if material is not None and _is_reference(material):
        material = materials.get(material.name)
    color: tuple[int, ...] = GREY
    if material is not None and material.color is not None:
        color = tuple(np.round(np.clip(material.color.rgba[:3], 0, 1) * 255).astype(int))

    scale = np.ones(3)
    element = visual.geometry.mesh
    if element is None:
        meshes = [_make_primitive(visual.geometry, color)]
    else:
        meshes = read_meshes(find_file(element.filename or "", path, packages), color)
        if element.scale is not None:
            scale = np.resize(element.scale, 3)
        _check_in_metres(meshes, scale, f"{path}: {element.filename}")
    if material is not None and material.texture is not None and material.texture.filename:
        meshes = [_add_texture(mesh, material.texture.filename, path, packages) for mesh in meshes]

    origin = np.eye(4) if visual.origin is None else visual.origin
    link_from_mesh = origin @ np.diag([*scale, 1.0])
    meshes = [mesh.moved(link_from_mesh) for mesh in meshes]
    return [mesh for mesh in meshes if np.count_nonzero(np.ptp(mesh.bounds, axis=0) > _MIN_EXTENT) >= 2]


def _make_primitive(geometry: Any, color: tuple[int, ...]) -> Mesh:
    """Return the mesh of a <box>, a <cylinder> or a <sphere>."""
    if geometry.box is not None:
        solid = trimesh.creation.box(geometry.box.size)
    elif geometry.cylinder is not None:
        cylinder = geometry.cylinder
        solid = trimesh.creation.cylinder(cylinder.radius, cylinder.length, sections=_CYLINDER_SECTIONS)
    else:
        solid = trimesh.creation.icosphere(_SPHERE_SUBDIVISIONS, geometry.sphere.radius)
    return Mesh.plain(solid.vertices, solid.faces, color)


def _check_in_metres(meshes: list[Mesh], scale: np.ndarray, where: str) -> None:
    size = max(np.abs(np.ptp(mesh.bounds, axis=0) * scale).max() for mesh in meshes)
    if size > MAX_MESH_LENGTH:
        raise InputError(
            f'{where} is {size:.0f} m long. If it is in millimetres, add scale="0.001 0.001 0.001" to its <mesh>.'
        )


def _add_texture(mesh: Mesh, filename: str, path: Path, packages: Mapping[str, str]) -> Mesh:
    """Give the URDF's texture to a mesh that has uv and no texture of its own."""
    if mesh.image is not None or not mesh.uv.any():
        return mesh
    file = find_file(filename, path, packages)
    record_file(file)
    image = texture_array(read_rgb(file, MAX_TEXTURE_SIDE))
    return replace(mesh, image=image, colors=np.full_like(mesh.colors, 255))
