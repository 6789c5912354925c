"""Loads the robot in an MJCF file as a Body."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from synthgen.bodies.body import Body
from synthgen.bodies.kinematic_tree import JointDescription, Mimic, build_kinematic_tree
from synthgen.bodies.mjcf_compiler import compile_mjcf
from synthgen.bodies.mjcf_couplings import Couplings, actuated_joints, find_couplings, joint_limits
from synthgen.bodies.mjcf_geoms import geom_mesh, pose_matrix
from synthgen.bodies.visuals import attach_meshes
from synthgen.errors import InputError
from synthgen.geometry.transforms import invert, rigid_transform, rotation_about

_WORLD = 0
_JOINT_TYPES = {int(mujoco.mjtJoint.mjJNT_HINGE): "revolute", int(mujoco.mjtJoint.mjJNT_SLIDE): "prismatic"}
# Such as `attachment_site`, `pinch`, `gripperframe`, `link_tcp` or `left/gripper`, but not `ee_x` or `imu`.
_TOOL_SITE = re.compile(
    r"(.*[\W_])?(tcp|tool0?|tool_?tip|flange|attachment|pinch|grip|gripper|grasp|ee|eef|end_?effector)"
    r"(_?(site|frame|point|center))?(_(left|right|l|r|\d+))?",
    re.IGNORECASE,
)


def load_mjcf(path: Path, tool_site: str | None = None, with_meshes: bool = True) -> Body:
    """Load the robot's bodies, joints and visible geoms, without the scene around it.

    The site `tool_site`, and those whose names mark a tool point, become links without meshes.
    """
    path = path.absolute()
    model, geoms = compile_mjcf(path, with_meshes)
    bodies = _robot_bodies(model)
    tree = _TreeBuilder(model, find_couplings(model, bodies, str(path)))
    for body in bodies:
        if body != _WORLD:
            tree.add_body(body)
    for site in range(model.nsite):
        name = model.site(site).name
        if model.site_bodyid[site] in bodies and (name == tool_site or _TOOL_SITE.fullmatch(name)):
            tree.add_site(site)

    link_of_geom = {geom: tree.names[model.geom_bodyid[geom]] for geom in geoms if model.geom_bodyid[geom] in bodies}
    try:
        skeleton = tree.build(drawn=set(link_of_geom.values()))
        if not with_meshes:
            return skeleton
        if not link_of_geom:
            raise InputError("no body has a visible <geom>, so there is nothing to draw.")
        _warn_of_ball_joints(model, bodies, path)
        return attach_meshes(skeleton, [(link, geom_mesh(model, geom)) for geom, link in link_of_geom.items()])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _warn_of_ball_joints(model: Any, bodies: list[int], path: Path) -> None:
    is_held = (model.jnt_type == int(mujoco.mjtJoint.mjJNT_BALL)) & np.isin(model.jnt_bodyid, bodies)
    if is_held.any():
        names = ", ".join(f"'{model.body(body).name}'" for body in model.jnt_bodyid[is_held])
        warnings.warn(f"{path}: the ball joints of {names} are held where the file puts them.", stacklevel=2)


def _robot_bodies(model: Any) -> list[int]:
    """Return the ids of the robot's bodies. The world is among them only if it serves as the robot's base.

    The robot is the trees of bodies that have an actuator, or else those that have a joint, or else all.
    """
    jointed = [joint for joint in range(model.njnt) if model.jnt_type[joint] in _JOINT_TYPES]
    root_of_joint = model.body_rootid[model.jnt_bodyid]
    roots = set(root_of_joint[actuated_joints(model) or jointed])
    is_mocap = model.body_mocapid[model.body_rootid] >= 0
    if not roots:
        return np.flatnonzero(~is_mocap).tolist()

    is_robot = np.isin(model.body_rootid, list(roots))
    # MuJoCo merges the base of a URDF that it converts into the world, and the first joint then hangs from that.
    top_joints = [joint for joint in jointed if model.jnt_bodyid[joint] in roots]
    has_wheels = any(_is_endless_slide(model, joint) for joint in top_joints)
    if top_joints and not has_wheels:
        is_robot |= (model.body_weldid == _WORLD) & ~is_mocap
    return np.flatnonzero(is_robot).tolist()


def _is_endless_slide(model: Any, joint: int) -> bool:
    return model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_SLIDE) and not model.jnt_limited[joint]


class _TreeBuilder:
    """Restates MuJoCo's bodies as links that hang from one joint each, which lies at the link's origin."""

    def __init__(self, model: Any, couplings: Couplings) -> None:
        self._model = model
        self._couplings = couplings
        self.names = [model.body(body).name or f"body_{body}" for body in range(model.nbody)]
        self._joint_names = [model.joint(joint).name or f"joint_{joint}" for joint in range(model.njnt)]
        self._links = [self.names[_WORLD]]
        self._joints: list[JointDescription] = []

    def add_body(self, body: int) -> None:
        """Add a body whose parent has been added. Free and ball joints are held where the file puts the body."""
        model = self._model
        parent = self.names[model.body_parentid[body]]
        parent_from_body = pose_matrix(model.body_pos[body], model.body_quat[body])
        joints = [joint for joint in np.flatnonzero(model.jnt_bodyid == body) if model.jnt_type[joint] in _JOINT_TYPES]
        for joint in joints:
            body_from_anchor = rigid_transform(translation=model.jnt_pos[joint])
            is_body_frame = joint == joints[-1] and not model.jnt_pos[joint].any()
            child = self.names[body] if is_body_frame else self._free_name(self._joint_names[joint], "_link")
            self._add(self._describe_joint(joint, parent, child, parent_from_body @ body_from_anchor))
            if is_body_frame:
                return
            parent = child
            parent_from_body = invert(body_from_anchor)
        self._add_fixed(parent, self.names[body], parent_from_body)

    def add_site(self, site: int) -> None:
        """Add a site as a link that is fixed to its body."""
        model = self._model
        name = self._free_name(model.site(site).name, "_site")
        body_from_site = pose_matrix(model.site_pos[site], model.site_quat[site])
        self._add_fixed(self.names[model.site_bodyid[site]], name, body_from_site)

    def build(self, drawn: set[str]) -> Body:
        """Return the body without meshes. Its root is `world`, unless that is just another name for the base."""
        world = self.names[_WORLD]
        top = [joint for joint in self._joints if joint.parent == world]
        has_one_base = len(top) == 1 and top[0].type == "fixed" and world not in drawn
        if has_one_base and np.allclose(top[0].origin, np.eye(4)):
            return build_kinematic_tree(self._links[1:], [joint for joint in self._joints if joint not in top], drawn)
        return build_kinematic_tree(self._links, self._joints, drawn)

    def _describe_joint(self, joint: int, parent: str, child: str, parent_from_anchor: np.ndarray) -> JointDescription:
        model = self._model
        kind = _JOINT_TYPES[model.jnt_type[joint]]
        axis = model.jnt_axis[joint].copy()
        # The file places the body as it is with the joint at `ref`, and a link is placed with its joint at zero.
        motion = self._couplings.held.get(joint, 0.0) - model.qpos0[model.jnt_qposadr[joint]]
        if kind == "prismatic":
            origin = parent_from_anchor @ rigid_transform(translation=motion * axis)
        else:
            origin = parent_from_anchor @ rigid_transform(rotation_about(axis, motion))
        if joint in self._couplings.held:
            kind = "fixed"
        lower, upper = self._couplings.limits.get(joint) or joint_limits(model, joint)
        description = JointDescription(self._joint_names[joint], kind, parent, child, origin, axis, lower, upper)
        if joint in self._couplings.followers:
            leader, gain, offset = self._couplings.followers[joint]
            return replace(description, mimic=Mimic(self._joint_names[leader], gain, offset))
        return description

    def _add_fixed(self, parent: str, child: str, parent_from_child: np.ndarray) -> None:
        self._add(JointDescription(f"{parent} to {child}", "fixed", parent, child, parent_from_child))

    def _add(self, joint: JointDescription) -> None:
        self._links.append(joint.child)
        self._joints.append(joint)

    def _free_name(self, name: str, suffix: str) -> str:
        """Return a name that no body or link has. In MJCF, a joint or a site may share a body's."""
        while name in self.names or name in self._links:
            name += suffix
        return name
