"""Reads a URDF's <robot>, of version 1.0 to 1.2, into plain descriptions of its links, joints and visuals."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synthgen.bodies.kinematic_tree import JointDescription, Mimic
from synthgen.bodies.urdf_attributes import children, number, numbers, only_child, refuse_geometric, refuse_others, text
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import rigid_transform, rotation_from_rpy

_VERSIONS = ("1.0", "1.1", "1.2")
# For each shape, its attributes and how many numbers each has.
_SOLIDS = {
    "box": {"size": 3},
    "cylinder": {"radius": 1, "length": 1},
    "sphere": {"radius": 1},
    "capsule": {"radius": 1, "length": 1},
    "drake:capsule": {"radius": 1, "length": 1},
    "drake:ellipsoid": {"a": 1, "b": 1, "c": 1},
}
# Extensions of PyBullet, Drake and others that add parts or tie links together.
_UNSUPPORTED_ELEMENTS = ("constraint", "loop_joint", "deformable", "include", "drake:joint", "drake:ball_constraint")


@dataclass(frozen=True, eq=False)
class Material:
    """A <material>. One that has neither a colour nor a texture only names another."""

    name: str = ""
    rgba: np.ndarray | None = None
    texture: str = ""

    @property
    def is_reference(self) -> bool:
        return self.rgba is None and not self.texture


@dataclass(frozen=True, eq=False)
class Visual:
    """A <visual>."""

    link: str
    origin: np.ndarray  # `link_from_visual`
    shape: str  # `mesh`, `box`, `cylinder`, `sphere`, `capsule` or `ellipsoid`.
    dimensions: np.ndarray  # A mesh's scale, or a solid's attributes in the order of `_SOLIDS`.
    filename: str  # A mesh's.
    material: Material


@dataclass(frozen=True, eq=False)
class Robot:
    """What a URDF says about a robot's geometry."""

    links: list[str]
    joints: list[JointDescription]
    visuals: list[Visual]


def parse_robot(robot: Any) -> Robot:
    """Read the DOM element <robot>. The caller puts the file's name before an error's message."""
    version = robot.getAttribute("version").strip() or _VERSIONS[0]
    if version not in _VERSIONS:
        raise InputError(f"is of URDF version {version}, and {', '.join(_VERSIONS)} are implemented.")
    for element in children(robot):
        if element.tagName in _UNSUPPORTED_ELEMENTS:
            raise InputError(f"<{element.tagName}> would change the geometry, and is not implemented.")
    refuse_geometric(robot, ("link", "joint", "material"))

    links = []
    visuals = []
    for link in children(robot, "link"):
        links.append(text(link, "name"))
        with _naming(link):
            refuse_geometric(link, ("visual", "collision", "inertial"))
            visuals += [_parse_visual(visual, links[-1], version) for visual in children(link, "visual")]
    joints = []
    for joint in children(robot, "joint"):
        with _naming(joint):
            joints.append(_parse_joint(joint, version))

    # A material at the top level overrides one of that name inside a visual.
    materials = [visual.material for visual in visuals]
    for material in children(robot, "material"):
        with _naming(material):
            materials.append(_parse_material(material))
    by_name = {material.name: material for material in materials if material.name and not material.is_reference}
    for index, visual in enumerate(visuals):
        if visual.material.is_reference:
            visuals[index] = replace(visual, material=by_name.get(visual.material.name, Material()))
    return Robot(links, joints, visuals)


@contextlib.contextmanager
def _naming(element: Any) -> Iterator[None]:
    """Put an element's kind and name before the message of an error in this block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{element.tagName} '{element.getAttribute('name')}': {error}") from None


def _parse_origin(parent: Any, version: str) -> np.ndarray:
    origin = only_child(parent, "origin")
    if origin is None:
        return np.eye(4)
    refuse_others(origin, ("xyz", "rpy", "quat_xyzw"))
    translation = numbers(origin, "xyz", [3], default=[0, 0, 0])
    rpy = np.array(numbers(origin, "rpy", [3], default=[0, 0, 0]))
    if not origin.hasAttribute("quat_xyzw"):
        return rigid_transform(rotation_from_rpy(rpy), translation)
    if origin.hasAttribute("rpy"):
        raise InputError("<origin> has both `rpy` and `quat_xyzw`. Keep one.")
    if version == "1.0":
        raise InputError('ROS ignores `quat_xyzw` in a URDF of version 1.0. To apply it, add version="1.1" to <robot>.')
    x, y, z, w = numbers(origin, "quat_xyzw", [4])
    if not any([x, y, z, w]):
        raise InputError("`quat_xyzw` is all zeros. No rotation is 0 0 0 1.")
    from scipy.spatial.transform import Rotation  # It is slow to import, and few files need it.

    return rigid_transform(Rotation.from_quat([x, y, z, w]).as_matrix(), translation)


def _parse_joint(element: Any, version: str) -> JointDescription:
    refuse_geometric(element, ("parent", "child", "origin", "axis", "limit", "mimic"))
    joint = JointDescription(
        name=text(element, "name"),
        type=text(element, "type"),
        parent=text(_required_child(element, "parent"), "link"),
        child=text(_required_child(element, "child"), "link"),
        origin=_parse_origin(element, version),
    )
    if joint.type not in ("revolute", "continuous", "prismatic"):
        return joint

    if (axis := only_child(element, "axis")) is not None:
        refuse_others(axis, ("xyz",))
        joint = replace(joint, axis=numbers(axis, "xyz", [3], default=joint.axis))
    if (mimic := only_child(element, "mimic")) is not None:
        refuse_others(mimic, ("joint", "multiplier", "offset"))
        leader = text(mimic, "joint")
        return replace(joint, mimic=Mimic(leader, number(mimic, "multiplier", 1.0), number(mimic, "offset", 0.0)))
    if joint.type == "continuous":
        return joint

    limit = only_child(element, "limit")
    if limit is None:
        hint = ', or make it type="continuous"' if joint.type == "revolute" else ""
        raise InputError(f'is {joint.type} and has no <limit>. Add <limit lower="..." upper="..."/>{hint}.')
    refuse_geometric(limit, ("lower", "upper", "effort", "velocity"))
    default = 0.0 if version in ("1.0", "1.1") else None
    lower = number(limit, "lower", default, finite=False)
    upper = number(limit, "upper", default, finite=False)
    return replace(joint, lower=lower, upper=upper)


def _required_child(element: Any, tag: str) -> Any:
    child = only_child(element, tag)
    if child is None:
        raise InputError(f"<{element.tagName}> has no <{tag}>.")
    return child


def _parse_visual(element: Any, link: str, version: str) -> Visual:
    refuse_geometric(element, ("origin", "geometry", "material"))
    geometry = _required_child(element, "geometry")
    shapes = children(geometry)
    if len(shapes) != 1:
        listed = " and ".join(f"<{shape.tagName}>" for shape in shapes) or "nothing"
        raise InputError(f"<geometry> holds {listed}, and must hold one shape.")
    [shape] = shapes
    refuse_geometric(geometry, (shape.tagName,))

    filename = ""
    if shape.tagName == "mesh":
        refuse_others(shape, ("filename", "scale"))
        filename = text(shape, "filename")
        dimensions = np.resize(numbers(shape, "scale", [1, 3], default=1), 3)
    elif shape.tagName in _SOLIDS:
        counts = _SOLIDS[shape.tagName]
        refuse_others(shape, counts)
        dimensions = np.abs(np.concatenate([numbers(shape, name, [count]) for name, count in counts.items()]))
    else:
        raise InputError(
            f"the shape <{shape.tagName}> is not implemented. {suggest(shape.tagName, ['mesh', *_SOLIDS])}"
        )

    materials = children(element, "material")
    material = _parse_material(materials[0]) if materials else Material()
    origin = _parse_origin(element, version)
    return Visual(link, origin, shape.tagName.removeprefix("drake:"), dimensions, filename, material)


def _parse_material(element: Any) -> Material:
    material = Material(element.getAttribute("name"))
    for color in children(element, "color")[:1]:
        values = numbers(color, "rgba", [3, 4], default=[1, 1, 1, 1])
        rgba = np.append(values, 1.0)[:4]
        if rgba[:3].max() > 2:  # Channels from 0 to 255 are a common slip, and can mean nothing else.
            rgba[:3] /= 255
        material = replace(material, rgba=rgba)
    for texture in children(element, "texture")[:1]:
        material = replace(material, texture=texture.getAttribute("filename").strip())
    return material
