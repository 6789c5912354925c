"""One scene as a randomizer gets it: its joints have names and limits, and the robot follows them."""

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import invert, wrap_around_zero
from synthgen.sampling.cameras import carrier_link
from synthgen.sampling.scene import Cameras, Scene
from synthgen.sampling.world import World

_POSE_TOLERANCE = 1e-6  # In any entry of a link's pose. A smaller change is rounding.


class EditableScene(Scene):
    """Reading `world_from_part` or `cameras` first moves the links, and the cameras on them, to where `joints` says."""

    def __init__(self, world: World, scene: Scene) -> None:
        self._world = world
        self._world_from_part = scene.world_from_part
        # The joints and the links' poses as they were when the links last followed the joints.
        self._posed_joints = scene.joints.copy()
        self._posed_links = scene.world_from_part[:, : len(world.links)].copy()
        self._cameras = scene.cameras
        vars(self).update(vars(scene))

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The name of each column of `joints`."""
        return tuple(joint.name for joint in self._world.arm.body.joints)

    @property
    def joint_limits(self) -> np.ndarray:
        """(J, 2): each joint's lower and upper limit in the robot's file, in radians or metres."""
        return self._world.arm.body.limits.T

    def joint(self, name: str) -> int:
        """Return the column of `joints` that holds a joint, such as `joint_1`."""
        if name not in self.joint_names:
            raise InputError(f"no joint is called '{name}'. {suggest(name, self.joint_names)}")
        return self.joint_names.index(name)

    @property
    def world_from_part(self) -> np.ndarray:
        """(V, P, 4, 4): the parts' poses, with the links at the current joints."""
        self._follow_joints()
        return self._world_from_part

    @world_from_part.setter
    def world_from_part(self, poses: np.ndarray) -> None:
        self._world_from_part[...] = poses

    @property
    def cameras(self) -> Cameras:
        """The cameras, with those on links at the current joints."""
        self._follow_joints()
        return self._cameras

    @cameras.setter
    def cameras(self, cameras: Cameras) -> None:
        self._cameras = cameras

    def wrap_continuous_joints(self) -> None:
        """Bring the joints that span exactly one turn, as continuous ones do, back into it."""
        self.joints = np.array(self._joints_by_view(), float)
        for column, joint in enumerate(self._world.arm.body.joints):
            if not joint.slides and (joint.lower, joint.upper) == (-np.pi, np.pi):
                angles = self.joints[:, column]
                is_beyond = np.isfinite(angles) & (np.abs(angles) > np.pi)
                angles[is_beyond] = wrap_around_zero(angles[is_beyond])

    def _joints_by_view(self) -> np.ndarray:
        """Return the joints as (V, J). A randomizer may have replaced them with one row for all views."""
        return np.broadcast_to(self.joints, self._posed_joints.shape)

    def _follow_joints(self) -> None:
        """Move the links, the cameras on them and the thing in the hand to where the joints now put them."""
        world = self._world
        joints = self._joints_by_view()
        link_poses = self._world_from_part[:, : len(world.links)]
        joints_changed = not np.array_equal(joints, self._posed_joints)
        links_overwritten = not np.array_equal(link_poses, self._posed_links)
        if not joints_changed and not links_overwritten:
            return
        if not np.isfinite(joints).all():
            view, column = np.argwhere(~np.isfinite(joints))[0]
            raise InputError(f"{self.joint_names[column]} is {joints[view, column]}, and must be a finite number.")

        world_from_link = world.world_from_link(joints)
        if links_overwritten and world.strict_randomizers:
            self._check_written_links(link_poses, world_from_link[:, world.links])
        for view in range(world.spec.views):
            link = carrier_link(world, view)
            if link != 0:
                world_from_old_link = world.world_from_link(self._posed_joints[view])[link]
                self._cameras.camera_from_world[view] @= world_from_old_link @ invert(world_from_link[view, link])
        if world.held_slot:
            old_tip_from_world = invert(world.world_from_link(self._posed_joints)[:, -1])
            held_poses = self._world_from_part[:, world.held_slot.part]
            held_poses[...] = world_from_link[:, -1] @ old_tip_from_world @ held_poses
        link_poses[...] = world_from_link[:, world.links]
        self._posed_joints = joints.copy()
        self._posed_links = link_poses.copy()

    def _check_written_links(self, written: np.ndarray, from_joints: np.ndarray) -> None:
        """Refuse a link's pose unless it is the one that the link had, or the one that the joints give it."""
        is_harmless = np.zeros(written.shape[:2], bool)
        for allowed in (self._posed_links, from_joints):
            is_harmless |= np.isclose(written, allowed, rtol=0, atol=_POSE_TOLERANCE).all(axis=(2, 3))
        if not is_harmless.all():
            _, part = np.argwhere(~is_harmless)[0]
            raise InputError(
                f"it wrote the pose of {self.names[part]}, which follows from the joints. Set scene.joints instead."
            )
