"""From a URDF or xacro file to a Body."""

import io
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
import yourdfpy

from synthgen.bodies.body import Body, Joint, Link
from synthgen.bodies.mesh import GREY, Mesh, by_texture
from synthgen.bodies.mesh_files import LARGEST_TEXTURE, check_triangle_count, read_meshes, texture_array
from synthgen.bodies.packages import find_file, urdf_text
from synthgen.bodies.sources import record_file
from synthgen.errors import InputError, suggest
from synthgen.files import SHIPPED
from synthgen.images import read_rgb

MOST_LINKS = 500
LARGEST_MESH = 15.0  # metres; a longer one is surely in millimetres
_KINDS = ("fixed", "revolute", "continuous", "prismatic")


def load_urdf(
    path: Path, packages: Mapping[str, str] | None = None, arguments: Mapping[str, str] | None = None
) -> Body:
    """`packages` says where ROS packages lie, and `arguments` are a xacro's. A xacro runs code."""
    path = path.absolute()
    robot, body = _parsed(path, packages or {}, arguments or {})
    visuals = {link.name: link.visuals for link in robot.links}
    inline = [visual.material for link in robot.links for visual in link.visuals if visual.material]
    named = {m.name: m for m in inline + robot.materials if m.color is not None or m.texture is not None}
    links = []
    for link in body.links:
        what = f"{path}: link '{link.name}'"
        meshes = [m for visual in visuals[link.name] for m in _meshes(visual, named, path, packages or {})]
        check_triangle_count(sum(len(mesh.faces) for mesh in meshes), what)
        links.append(replace(link, meshes=by_texture(meshes)))
    if not any(link.meshes for link in links):
        hint = " If it only defines a macro, name the xacro that calls it." if path.suffix == ".xacro" else ""
        raise InputError(f"{path}: no link has a <visual>, so there is nothing to draw.{hint}")
    return replace(body, links=tuple(links))


def load_kinematics(path: Path) -> Body:
    """The links and joints alone, so the meshes need not be there."""
    return _parsed(path.absolute(), {}, {})[1]


def model_file(model: str, folder: Path = Path()) -> Path:
    """The URDF of a shipped model, such as `irb120`, or else a path from `folder`."""
    shipped = SHIPPED / "assets" / model / f"{model}.urdf"
    return shipped if model.isalnum() and shipped.is_file() else folder / model


def _parsed(path: Path, packages: Mapping[str, str], arguments: Mapping[str, str]) -> tuple[Any, Body]:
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
    """The links and joints, checked to form one tree."""
    names = [link.name for link in robot.links]
    if not names:
        raise InputError("has no links. If it only defines a macro, name the xacro that calls it.")
    if len(names) > MOST_LINKS:
        raise InputError(f"has {len(names)} links, and a model may have {MOST_LINKS}.")
    for kind, given in (("links", names), ("joints", [joint.name for joint in robot.joints])):
        if twice := [name for name, count in Counter(given).items() if count > 1]:
            raise InputError(f"two {kind} are called '{twice[0]}'.")
    above: dict[str, Any] = {}
    for joint in robot.joints:
        for end in (joint.parent, joint.child):
            if end not in names:
                raise InputError(f"joint '{joint.name}' names no link: '{end}'. {suggest(str(end), names)}")
        if joint.type not in _KINDS:
            raise InputError(f"joint '{joint.name}' is of type '{joint.type}'. {suggest(str(joint.type), _KINDS)}")
        if joint.child in above:
            raise InputError(
                f"a kinematic loop: link '{joint.child}' hangs from both '{above[joint.child].name}' and "
                f"'{joint.name}'. Cut it, and make the joints that follow others mimic joints."
            )
        above[joint.child] = joint
    order = [name for name in names if name not in above]
    if len(order) > 1:
        raise InputError(f"the links do not form one tree: {', '.join(order)} have no parent.")
    for name in order:
        order += [joint.child for joint in robot.joints if joint.parent == name]
    if len(order) < len(names):
        raise InputError(f"a kinematic loop through the links {', '.join(n for n in names if n not in order)}.")

    free = [joint for joint in robot.joints if joint.type != "fixed" and joint.mimic is None]
    links = [Link(order[0])]
    for name in order[1:]:
        joint = above[name]
        link = Link(name, order.index(joint.parent), np.eye(4) if joint.origin is None else joint.origin)
        if joint.type != "fixed":
            if np.shape(joint.axis) != (3,) or not np.linalg.norm(joint.axis) > 0:
                raise InputError(f"joint '{joint.name}' needs an axis of three numbers, not all zero.")
            leader, gain, offset = _leader(joint, robot.joints)
            axis, slides = joint.axis / np.linalg.norm(joint.axis), joint.type == "prismatic"
            index = [j.name for j in free].index(leader)
            link = replace(link, joint=index, axis=axis, slides=slides, gain=gain, offset=offset)
        links.append(link)
    return Body(tuple(links), tuple(_free_joint(joint) for joint in free))


def _leader(joint: Any, joints: list[Any]) -> tuple[str, float, float]:
    """The free joint that `joint` follows through any number of mimics, with the gain and the offset."""
    moving = {j.name: j for j in joints if j.type != "fixed"}
    gain, offset = 1.0, 0.0
    for _ in joints:
        if joint.mimic is None:
            return joint.name, gain, offset
        if joint.mimic.joint not in moving:
            hint = suggest(str(joint.mimic.joint), moving)
            raise InputError(f"joint '{joint.name}' mimics '{joint.mimic.joint}', which is no moving joint. {hint}")
        gain, offset = gain * joint.mimic.multiplier, offset + gain * joint.mimic.offset
        joint = moving[joint.mimic.joint]
    raise InputError(f"joint '{joint.name}' mimics itself, through a loop of mimics.")


def _free_joint(joint: Any) -> Joint:
    if joint.type == "continuous":
        return Joint(joint.name, -np.pi, np.pi)
    if joint.limit is None:
        raise InputError(f"joint '{joint.name}' is {joint.type} and has no <limit>.")
    lower, upper = joint.limit.lower or 0.0, joint.limit.upper or 0.0
    if not -np.inf < lower <= upper < np.inf:
        raise InputError(f"joint '{joint.name}' has reversed or endless limits: lower {lower}, upper {upper}.")
    return Joint(joint.name, lower, upper, slides=joint.type == "prismatic")


def _meshes(visual: Any, named: dict[str, Any], path: Path, packages: Mapping[str, str]) -> list[Mesh]:
    """One <visual>, in its link's frame. As in RViz, the URDF's colour yields to a mesh file's own."""
    material = visual.material
    if material is not None and material.color is None and material.texture is None:
        material = named.get(material.name)
    color: tuple[int, ...] = GREY
    if material is not None and material.color is not None:
        color = tuple(np.round(np.clip(material.color.rgba[:3], 0, 1) * 255).astype(int))
    geometry, scale = visual.geometry, np.ones(3)
    if geometry.mesh is not None:
        meshes = read_meshes(find_file(geometry.mesh.filename or "", path, packages), color)
        scale = scale if geometry.mesh.scale is None else np.resize(geometry.mesh.scale, 3)
        if (size := max(np.abs(np.ptp(mesh.bounds, axis=0) * scale).max() for mesh in meshes)) > LARGEST_MESH:
            raise InputError(
                f"{path}: {geometry.mesh.filename} is {size:.0f} m long. If it is in millimetres, "
                'add scale="0.001 0.001 0.001" to its <mesh>.'
            )
    else:
        if geometry.box is not None:
            solid = trimesh.creation.box(geometry.box.size)
        elif geometry.cylinder is not None:
            solid = trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length, sections=64)
        else:
            solid = trimesh.creation.icosphere(4, geometry.sphere.radius)
        meshes = [Mesh.plain(solid.vertices, solid.faces, color)]
    if material is not None and material.texture is not None and material.texture.filename:
        meshes = [_textured(mesh, material.texture.filename, path, packages) for mesh in meshes]
    origin = np.eye(4) if visual.origin is None else visual.origin
    meshes = [mesh.moved(origin @ np.diag([*scale, 1.0])) for mesh in meshes]
    return [mesh for mesh in meshes if np.count_nonzero(np.ptp(mesh.bounds, axis=0) > 1e-6) >= 2]


def _textured(mesh: Mesh, named: str, path: Path, packages: Mapping[str, str]) -> Mesh:
    if mesh.image is not None or not mesh.uv.any():
        return mesh
    file = find_file(named, path, packages)
    record_file(file)
    image = texture_array(read_rgb(file, LARGEST_TEXTURE))
    return replace(mesh, image=image, colors=np.full_like(mesh.colors, 255))
