"""Loads a robot, a tool or a jointed object from a model file of any kind: URDF, xacro or MJCF."""

import warnings
from collections.abc import Mapping
from pathlib import Path

from synthgen.bodies import urdf
from synthgen.bodies.body import Body
from synthgen.bodies.urdf_xml import is_mjcf


def load_model(
    path: Path,
    packages: Mapping[str, str] | None = None,
    arguments: Mapping[str, str] | None = None,
    tool_link: str | None = None,
    gltf_y_up: bool = False,
    skip_missing_meshes: bool = False,
) -> Body:
    """Load a model's links, joints and meshes. Loading a xacro runs the code in it.

    `packages` gives the folders of ROS packages by name, and `arguments` are a xacro's. If `tool_link` names one of an
    MJCF's sites, that site becomes a link. The other options are the scene file's keys of the same names, for URDFs.
    """
    if is_mjcf(path):
        from synthgen.bodies.mjcf import load_mjcf  # MuJoCo takes a fifth of a second to import.

        body = load_mjcf(path, tool_link)
    else:
        body = urdf.load_urdf(path, packages, arguments, gltf_y_up, skip_missing_meshes)
    for joint in body.joints:
        if joint.slides and joint.endless:
            warnings.warn(
                f"{path}: joint '{joint.name}' slides without a limit, so it stays at {joint.lower:g} m unless "
                "robot.joints_mm gives it a range.",
                stacklevel=2,
            )
    return body


def load_model_kinematics(path: Path) -> Body:
    """Load only a model's links and joints. Its meshes need not be there."""
    if is_mjcf(path):
        from synthgen.bodies.mjcf import load_mjcf

        return load_mjcf(path, with_meshes=False)
    return urdf.load_kinematics(path)
