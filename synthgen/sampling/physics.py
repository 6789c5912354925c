"""Lets a pile settle in MuJoCo, and finds where its parts touch on their real meshes.

Inside the engine a typical part is 1 long and gravity is 1, so that screws and castings take the same number of steps.

MuJoCo's own contacts are springs that act once two parts overlap, and so need short steps. Here a contact is found
while there is still a gap, and may close just that gap in the next step. A step can then be ten times as long.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.geometry.transforms import invert, length, rigid_transform, rotate, transform_points
from synthgen.sampling.loads import Solid, typical_diagonal
from synthgen.sampling.sites import Site

STILL = -1  # In place of a part's index, for whatever does not move.

_TIME_STEP = 0.2
_STEPS_PER_CHECK = 3
_MAX_CHECKS = 25
_DAMPING = 0.8  # The share of its speed that a part loses in a unit of time. It ends rolling and rocking.
_REST_SPEED = 0.05  # No point of a part at rest moves faster between two checks. One that falls is 25 times as fast.
# The last steps grow shorter by this factor, which closes what gaps and overlaps the long ones leave. They end when a
# part would fall no more than the share of the tolerance in one.
_SHORTENING = 0.55
_LAST_FALL = 0.25
_MIN_MARGIN = 0.004  # A part's contacts are found at this distance, plus as far as it can move in a step.
_SKIN = 0.1  # Share of a step's fall. Contacts start this early, so that a thin part does not sag through another.
_RECOVERY = 0.5  # The share of an overlap that one step undoes. More would throw the parts apart.
_IMPEDANCE = 0.98  # Nearer to 1, contacts are harder and the solver is slower.
_MEMORY_PER_PART = 4 * 2**20  # Bytes for contacts and the solver. They are only reserved, and few are used.
_MIN_INERTIA_SHARE = 0.3  # Of the largest. A rod that spun as easily as a real one would need shorter steps.
_RAY_OFFSETS = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) / 2  # In tolerances, across a contact's normal.
_TOLERANCE = 4e-4  # Metres, or the share below of a small part's diagonal.
_TOLERANCE_SHARE = 0.008
_MAX_GAP = 2.0  # In tolerances. Real meshes that are nearer to one another touch.


@dataclass(frozen=True)
class Contacts:
    """The c places at which two parts touch, or a part and the site."""

    parts: np.ndarray  # (c, 2) indices, or STILL
    positions: np.ndarray  # (c, 3) in the site's frame
    normals: np.ndarray  # (c, 3) from the first part to the second
    is_too_deep: np.ndarray  # (c,) whether the two overlap by more than the tolerance
    is_real: np.ndarray  # (c,) whether their real meshes touch, and not only their convex pieces


class Simulation:
    """One pile. Poses are (k, 4, 4) `site_from_part`, in metres."""

    def __init__(self, solids: Sequence[Solid], site: Site, friction: float, heartbeat: Callable[[], None]) -> None:
        self._solids = solids
        self._site = site
        self._heartbeat = heartbeat
        self._unit = typical_diagonal(solids)
        self._tolerance = min(_TOLERANCE, _TOLERANCE_SHARE * self._unit)
        self._centres = np.array([solid.body.centre for solid in solids])
        self._radii = np.array([solid.diagonal for solid in solids]) / (2 * self._unit)
        self._model = self._compile(friction)
        self._data = mujoco.MjData(self._model)

    def settle(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let the parts fall from these poses. Returns where they end, and (k,) whether each has come to rest."""
        mujoco.mj_resetData(self._model, self._data)
        state = self._data.qpos.reshape(-1, 7)
        state[:, :3] = transform_points(poses, self._centres[:, None])[:, 0] / self._unit
        state[:, 3:] = Rotation.from_matrix(poses[:, :3, :3]).as_quat()[:, [3, 0, 1, 2]]

        self._step(_TIME_STEP, extra_speed=_TIME_STEP)  # Any part may be about to fall.
        for _ in range(_MAX_CHECKS):
            self._heartbeat()
            before = state.copy()
            for _ in range(_STEPS_PER_CHECK):
                self._step(_TIME_STEP)
            turn = 2 * np.arccos(np.abs((before[:, 3:] * state[:, 3:]).sum(axis=1)).clip(max=1))
            travel = length(state[:, :3] - before[:, :3]) + turn * self._radii
            is_at_rest = travel < _REST_SPEED * _TIME_STEP * _STEPS_PER_CHECK
            if is_at_rest.all():
                break
        duration = _TIME_STEP
        while duration**2 > _LAST_FALL * self._tolerance / self._unit:
            duration *= _SHORTENING
            self._step(duration)

        rotations = Rotation.from_quat(state[:, [4, 5, 6, 3]]).as_matrix()
        origins = state[:, :3] * self._unit - (rotations @ self._centres[..., None])[..., 0]
        return rigid_transform(rotations, origins), is_at_rest

    def contacts(self, poses: np.ndarray) -> Contacts:
        """Return the contacts at the poses that `settle` has just returned."""
        model = self._model
        data = self._data
        self._set_margins(np.full(len(poses), _MAX_GAP * self._tolerance / self._unit))
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)

        # Body 0 has the planes. The parts come next, and then the site's meshes.
        bodies = model.geom_bodyid[data.contact.geom]
        positions = data.contact.pos * self._unit
        frames = data.contact.frame.reshape(-1, 3, 3).copy()
        distances = data.contact.dist * self._unit
        is_real = (bodies == 0).any(axis=1)  # A plane touches a hull at a vertex, which is on the real mesh.
        gaps = self._real_gaps(poses, bodies[~is_real] - 1, positions[~is_real], frames[~is_real])
        is_real[~is_real] = gaps < _MAX_GAP * self._tolerance
        parts = np.where((bodies >= 1) & (bodies <= len(poses)), bodies - 1, STILL)
        return Contacts(parts, positions, frames[:, 0], distances < -self._tolerance, is_real)

    def _step(self, duration: float, extra_speed: float = 0.0) -> None:
        model = self._model
        data = self._data
        model.opt.timestep = duration
        data.qvel *= 1 - _DAMPING * duration
        linear, angular = length(data.qvel.reshape(-1, 2, 3)).T
        self._set_margins(_MIN_MARGIN + (linear + angular * self._radii + extra_speed) * duration)
        mujoco.mj_step1(model, data)
        gaps = data.efc_pos - _SKIN * duration**2
        max_approach = np.maximum(gaps, _RECOVERY * gaps) / duration
        data.efc_aref[:] = -(data.efc_vel + max_approach) / duration
        mujoco.mj_step2(model, data)

    def _set_margins(self, margins: np.ndarray) -> None:
        """Find each part's contacts within these (k,) distances. Those of two parts add up."""
        model = self._model
        model.body_margin[1 : len(margins) + 1] = margins
        model.geom_margin = model.body_margin[model.geom_bodyid]

    def _real_gaps(self, poses: np.ndarray, pairs: np.ndarray, positions: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Return (c,) upper bounds on the gaps between real meshes, from rays along each contact's normal."""
        solids = [*self._solids, *(mesh.solid for mesh in self._site.meshes)]
        all_poses = [*poses, *(mesh.site_from_mesh for mesh in self._site.meshes)]
        points = positions[:, None] + _RAY_OFFSETS @ frames[:, 1:] * self._tolerance
        run_up = _MAX_GAP * self._tolerance
        gaps = np.zeros(points.shape[:2])
        for index in np.unique(pairs):
            solid = solids[index]
            contacts, sides = np.nonzero(pairs == index)
            toward = np.repeat(frames[contacts, 0] * (2 * sides[:, None] - 1), len(_RAY_OFFSETS), axis=0)
            part_from_site = invert(all_poses[index])
            origins = transform_points(part_from_site, points[contacts].reshape(-1, 3) - run_up * toward)
            hits, _ = solid.mesh.cast(origins / solid.scale, rotate(part_from_site, toward) / solid.scale)
            gaps[contacts] += hits.reshape(len(contacts), -1) - run_up
        return gaps.min(axis=1, initial=np.inf)

    def _compile(self, friction: float) -> mujoco.MjModel:
        spec = mujoco.MjSpec()
        spec.compiler.usethread = False
        spec.memory = _MEMORY_PER_PART * (len(self._solids) + 4)
        option = spec.option
        option.gravity = [0, 0, -1]
        option.iterations = 10
        option.tolerance = 1e-4
        option.ccd_tolerance = 1e-5
        geom = spec.default.geom
        geom.type = mujoco.mjtGeom.mjGEOM_MESH
        geom.friction[0] = friction
        geom.solimp[:2] = _IMPEDANCE
        spec.default.mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL

        for point, normal in self._site.planes:
            plane = mujoco.mjtGeom.mjGEOM_PLANE
            spec.worldbody.add_geom(type=plane, size=[0, 0, 1], pos=point / self._unit, zaxis=normal)
        pieces = {}
        for solid in dict.fromkeys(self._solids):
            pieces[solid] = [self._add_mesh(spec, piece - solid.body.centre) for piece in solid.body.pieces]
        for solid in self._solids:
            body = self._add_free_body(spec, solid)
            for name in pieces[solid]:
                body.add_geom(meshname=name)
        for mesh in self._site.meshes:
            body = spec.worldbody.add_body()
            for piece in mesh.pieces:
                body.add_geom(meshname=self._add_mesh(spec, piece))
        return spec.compile()

    def _add_mesh(self, spec: mujoco.MjSpec, vertices: np.ndarray) -> str:
        name = str(len(spec.meshes))
        spec.add_mesh(name=name, uservert=(vertices / self._unit).ravel())
        return name

    def _add_free_body(self, spec: mujoco.MjSpec, solid: Solid) -> mujoco.MjsBody:
        # Masses differ less than real ones would, since the solver is slow to hold up a heavy part on a light one.
        mass = solid.diagonal / self._unit
        covariance = solid.body.covariance / self._unit**2
        inertia = mass * ((1 + _MIN_INERTIA_SHARE) * np.trace(covariance) * np.eye(3) - covariance)
        body = spec.worldbody.add_body(mass=mass, ipos=[0, 0, 0], explicitinertial=True)
        body.fullinertia = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        body.add_joint(type=mujoco.mjtJoint.mjJNT_FREE)
        return body
