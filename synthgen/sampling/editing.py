"""One scene as a randomizer gets it: its joints have names and limits, and the robot follows them."""

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import centred, invert
from synthgen.sampling.cameras import carrier
from synthgen.sampling.scene import Cameras, Scene
from synthgen.sampling.world import World


class EditableScene(Scene):
    """Reading `world_from_part` or `cameras` first moves the links, and the cameras on them, to where `joints` says."""

    def __init__(self, world: World, scene: Scene) -> None:
        self._world = world
        self._poses = scene.world_from_part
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
        """The column of `joints` that holds a joint, such as `joint_1`."""
        if name not in self.joint_names:
            raise InputError(f"no joint is called '{name}'. {suggest(name, self.joint_names)}")
        return self.joint_names.index(name)

    @property
    def world_from_part(self) -> np.ndarray:
        self._follow_joints()
        return self._poses

    @world_from_part.setter
    def world_from_part(self, poses: np.ndarray) -> None:
        self._poses[...] = poses

    @property
    def cameras(self) -> Cameras:
        self._follow_joints()
        return self._cameras

    @cameras.setter
    def cameras(self, cameras: Cameras) -> None:
        self._cameras = cameras

    def _follow_joints(self) -> None:
        world = self._world
        joints = np.broadcast_to(self.joints, self._posed_joints.shape)
        links = self._poses[:, : len(world.links)]
        moved = not np.array_equal(joints, self._posed_joints)
        written = not np.array_equal(links, self._posed_links)
        if not moved and not written:
            return
        if len(unknown := np.argwhere(~np.isfinite(joints))):
            view, joint = unknown[0]
            raise InputError(f"{self.joint_names[joint]} is {joints[view, joint]}, and must be a finite number.")

        after = world.world_from_link(joints)
        if written and world.strict_randomizers:
            # Writing back the pose that a link had, or the one that the joints give it, does no harm.
            harmless = np.zeros(links.shape[:2], bool)
            for known in (self._posed_links, after[:, world.links]):
                harmless |= np.isclose(links, known, rtol=0, atol=1e-6).all(axis=(2, 3))
            if not harmless.all():
                name = self.names[np.argwhere(~harmless)[0, 1]]
                raise InputError(
                    f"it wrote the pose of {name}, which follows from the joints. Set scene.joints instead."
                )

        for view in range(world.spec.views):
            if link := carrier(world, view):
                before = world.world_from_link(self._posed_joints[view])
                self._cameras.camera_from_world[view] @= before[link] @ invert(after[view, link])
        links[...] = after[:, world.links]
        self._posed_joints = joints.copy()
        self._posed_links = links.copy()

    def wrap_endless_joints(self) -> None:
        """Bring the joints that span exactly one turn, as continuous ones do, back into it."""
        self.joints = np.array(np.broadcast_to(self.joints, self._posed_joints.shape), float)
        for column, joint in enumerate(self._world.arm.body.joints):
            if not joint.slides and (joint.lower, joint.upper) == (-np.pi, np.pi):
                angles = self.joints[:, column]
                beyond = np.isfinite(angles) & (np.abs(angles) > np.pi)
                angles[beyond] = centred(angles[beyond])
