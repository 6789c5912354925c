"""Finds the rotations, about any axis and centre, that leave a mesh looking the same.

Every symmetry keeps the surface's centroid and its moments. So where a moment singles out an axis, a symmetry either
turns about that axis or flips it. Moments only propose: a rotation counts once `SurfaceMatcher` has found no fault.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh, area_vectors, concatenate_meshes, has_area
from synthgen.bodies.surface_match import SurfaceMatcher
from synthgen.bodies.symmetry import MAX_ORDER, Symmetries, generate_group, rotations_around
from synthgen.geometry.transforms import length, rotation_about, unit

# A rule with these barycentric points and weights integrates cubic polynomials over a triangle exactly.
_CUBATURE_POINTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]])
_CUBATURE_WEIGHTS = np.array([-27, 25, 25, 25]) / 48
_CLEAR_GAP = 0.05  # Between two eigenvalues, as a share of the larger. No tessellation explains as much.
_CLEAR_SKEW = 0.1  # The same for a third moment, in standard deviations.
_MIN_DEVIATION = 0.05  # Share of the largest. It keeps the thickness of a sheet from being magnified.
# Tolerances follow a part's size. A shaft counts as at most nine times as long as it is thick, or a flat would pass.
_MAX_SIZE_IN_DEVIATIONS = 25
_SPIN_ANGLES = 2 * np.pi * (np.arange(1, 98) * 0.6180339887498949 % 1)  # They fill the circle, and repeat at no order.
_MAX_WITNESS_COST = 0.6  # A rotation that matches the witnesses against another so badly is not tested.
_FLIP_STEP = 0.005  # Radians between the directions that are tried for a flip's axis.
_MAX_FLIP_TRIALS = 4
# The highest orders are tested first. But a body that is nearly round passes the screen at many, so after this many
# failures the lowest are, and then their multiples.
_MAX_HIGH_ORDER_FAILURES = 2
_MAX_ORDER_FAILURES = 12
_MAX_FACET_AXES = 6
_SAME_AXIS_COSINE = 0.9999
_SAME_ROTATION_TOLERANCE = 0.05  # In any entry of two matrices. A solid's rotations differ by far more.
_NO_POINTS = np.zeros(0, int)


class _Axis(NamedTuple):
    direction: np.ndarray  # (3,) of unit length
    point: np.ndarray  # (3,)

    def turns(self, angles: np.ndarray | list[float]) -> np.ndarray:
        """Return the (k, 4, 4) rotations about it."""
        return rotations_around(rotation_about(self.direction, np.asarray(angles)), self.point)


class _AxialGroup(NamedTuple):
    """The symmetries that keep an axis or reverse it."""

    axis: _Axis
    order: float  # Infinite for a body of revolution.
    flip: np.ndarray | None  # (4, 4) a half turn that reverses the axis.

    def motions(self) -> np.ndarray:
        """Return its (k, 4, 4) discrete motions, beginning with the identity."""
        count = int(self.order) if np.isfinite(self.order) else 1
        turns = self.axis.turns(2 * np.pi * np.arange(count) / count)
        return turns if self.flip is None else np.concatenate([turns, turns @ self.flip])


def find_symmetries(meshes: Sequence[Mesh]) -> Symmetries:
    """Return the rotational symmetries of the object that these meshes make, with their colours and textures."""
    moments = _Moments(concatenate_meshes(meshes))
    if moments.rule_out_symmetry():
        return Symmetries.none()
    centred = []
    for mesh in meshes:
        centred.append(
            replace(mesh, vertices=mesh.vertices - moments.centroid, faces=mesh.faces[has_area(mesh.triangles)])
        )
    matcher = SurfaceMatcher(centred, moments.size)
    directions, is_clear = moments.axes()
    if is_clear:
        found = _as_symmetries(_AxialSearch(matcher, moments, directions[0]).run())
    else:
        found = _search_round_body(matcher, moments, directions)
    return found.shifted(moments.centroid)


class _Moments:
    """Integrals over a surface, about its centroid."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        triangles = mesh.triangles
        self._areas = area_vectors(triangles)
        face_areas = length(self._areas)
        self._weights = np.outer(_CUBATURE_WEIGHTS, face_areas / face_areas.sum()).ravel()
        points = np.tensordot(_CUBATURE_POINTS, triangles, axes=(1, 1)).reshape(-1, 3)
        self.centroid = self._weights @ points
        self._points = points - self.centroid
        self._covariance = self._second_moment(self._weights)
        _, middle_variance, _ = np.linalg.eigvalsh(self._covariance)
        across = 2 * length(mesh.vertices - self.centroid).max()
        self.size = float(min(across, _MAX_SIZE_IN_DEVIATIONS * np.sqrt(middle_variance)))

    def rule_out_symmetry(self) -> bool:
        """Return whether only half turns about the principal axes are possible, and the third moments forbid each."""
        variances, axes = np.linalg.eigh(self._covariance)
        if (np.diff(variances) < _CLEAR_GAP * variances[1:]).any():
            return False
        deviations = np.sqrt(np.maximum(variances, _MIN_DEVIATION**2 * variances[-1]))
        coordinates = (axes / deviations).T @ self._points.T
        is_forbidden = np.zeros(3, bool)
        for factors in itertools.combinations_with_replacement(range(3), 3):
            first, second, third = (coordinates[axis] for axis in factors)
            if abs(self._weights @ (first * second * third)) > _CLEAR_SKEW:
                is_forbidden |= np.bincount(factors, minlength=3) % 2 == 0  # Such a half turn changes its sign.
        return bool(is_forbidden.all())

    def is_lopsided(self, direction: np.ndarray) -> bool:
        """Return whether the two ends of an axis clearly differ."""
        heights = self._points @ direction
        variance = max(self._weights @ heights**2, _MIN_DEVIATION**2 * np.trace(self._covariance))
        return bool(abs(self._weights @ heights**3) > _CLEAR_SKEW * variance**1.5)

    def axes(self) -> tuple[np.ndarray, bool]:
        """Return (k, 3) directions that the moments single out, the clearest first, and whether that one is certain."""
        total = np.trace(self._covariance)
        normal_moment = self._areas.T @ unit(self._areas)
        tensors = [self._covariance / total, normal_moment / np.trace(normal_moment)]
        if (self._mesh.colors != self._mesh.colors[0]).any():
            colors = np.tensordot(_CUBATURE_POINTS, self._mesh.colors[self._mesh.faces], axes=(1, 1)) / 255
            for channel in colors.reshape(-1, 3).T:
                weights = self._weights * (channel - self._weights @ channel)
                first_moment = weights @ self._points
                tensors.append((self._second_moment(weights) + np.outer(first_moment, first_moment)) / total)
        values, vectors = np.linalg.eigh(np.array(tensors))
        gaps = np.diff(values).ravel()  # They set the lowest and the highest eigenvalue apart.
        directions = vectors[:, :, [0, 2]].transpose(0, 2, 1).reshape(-1, 3)
        order = np.argsort(-gaps, kind="stable")
        return directions[order], bool(gaps.max() > _CLEAR_GAP / 3)

    def _second_moment(self, weights: np.ndarray) -> np.ndarray:
        return (self._points.T * weights) @ self._points


class _AxialSearch:
    """Finds the symmetries about one axis. Each failed test leaves witnesses, which screen the later candidates."""

    def __init__(self, matcher: SurfaceMatcher, moments: _Moments, direction: np.ndarray) -> None:
        self._matcher = matcher
        self._moments = moments
        self._axis = _Axis(direction, np.zeros(3))
        self._witnesses: list[np.ndarray] = []

    def run(self) -> _AxialGroup:
        """Return the group, which may hold nothing but the identity."""
        order = self._find_order()
        flip = None if self._moments.is_lopsided(self._axis.direction) else self._find_flip(order)
        return _AxialGroup(self._axis, order, flip)

    def _find_order(self) -> float:
        for _ in range(2):  # The first try's witnesses may be what fixes the axis, as a small hole in a ball does.
            axis = self._refine(self._axis, _SPIN_ANGLES[0]) or self._axis
            if self._holds(axis.turns(_SPIN_ANGLES)) and self._holds(axis.turns(_SPIN_ANGLES[::-1] / 2)):
                self._axis = axis
                return np.inf
        orders = self._screen(np.arange(2, MAX_ORDER + 1))
        found = 1
        failures = 0
        while len(orders) and failures < _MAX_ORDER_FAILURES:
            order = int(orders.max() if failures < _MAX_HIGH_ORDER_FAILURES else orders.min())
            angles = 2 * np.pi * np.arange(1, order) / order
            refined = self._refine(self._axis, angles[order // 2 - 1])
            if refined and self._holds(refined.turns(angles)) and self._holds(refined.turns(angles[:1])):
                self._axis = refined
                found = order
                orders = orders[(orders > order) & (orders % order == 0)]
            else:
                failures += 1
                orders = self._screen(orders[orders % order > 0])
        return found

    def _screen(self, orders: np.ndarray) -> np.ndarray:
        """Return the orders that the latest witnesses allow. Each order is tried with a few of its multiples."""
        for share_of_circle in (0.38, 0.21, 0.47, 0.09, 0.3, 0):
            steps = np.maximum(np.round(share_of_circle * orders), 1)
            if len(orders):
                costs = self._matcher.costs(self._axis.turns(2 * np.pi * steps / orders), self._witnesses[-1])
                orders = orders[costs <= _MAX_WITNESS_COST]
        return orders

    def _find_flip(self, order: float) -> np.ndarray | None:
        direction, point = self._axis
        start = unit(np.cross(direction, np.eye(3)[np.abs(direction).argmin()]))
        count = max(int(np.pi / order / _FLIP_STEP), 16) if np.isfinite(order) else 1
        candidates = rotation_about(direction, np.pi / order * np.arange(count) / count) @ start
        half_turns = rotations_around(2 * candidates[:, :, None] * candidates[:, None, :] - np.eye(3), point)
        costs = self._cost(half_turns)
        is_untried = np.ones(count, bool)
        for _ in range(_MAX_FLIP_TRIALS):
            # Colours match or do not, so their best direction is the middle of a range of equal costs.
            smoothed = costs + uniform_filter1d(costs, 1 + count // 16 * 2, mode="wrap") / 100
            best = int(np.where(is_untried, smoothed, np.inf).argmin())
            if not is_untried[best] or costs[best] > _MAX_WITNESS_COST:
                break
            is_untried[best] = False
            refined = self._refine(_Axis(candidates[best], point), np.pi)
            if refined is None:
                continue
            if order > 1:  # Then a flip's axis meets the main one, at a right angle.
                across = unit(refined.direction - direction * (refined.direction @ direction))
                refined = _Axis(across, point + direction * ((refined.point - point) @ direction))
            if self._holds(refined.turns([np.pi])):
                return refined.turns([np.pi])[0]
            costs = np.maximum(costs, self._matcher.costs(half_turns, self._witnesses[-1]))
        return None

    def _cost(self, motions: np.ndarray) -> np.ndarray:
        """Return (k,): for each of (k, 4, 4) motions, its highest cost for any test's witnesses."""
        costs = [self._matcher.costs(motions, witnesses) for witnesses in self._witnesses]
        return np.max([np.zeros(len(motions)), *costs], axis=0)

    def _all_witnesses(self) -> np.ndarray:
        return np.concatenate([_NO_POINTS, *self._witnesses])

    def _holds(self, motions: np.ndarray) -> bool:
        witnesses = self._matcher.witnesses(motions, self._all_witnesses())
        if len(witnesses):
            self._witnesses.append(witnesses)
        return not len(witnesses)

    def _refine(self, axis: _Axis, angle: float) -> _Axis | None:
        """Return the nearby axis about which this turn matches best, or None if it is far from matching."""
        motion = self._matcher.refine(axis.turns([angle])[0], self._all_witnesses())
        if motion is None:
            return None
        direction = unit(Rotation.from_matrix(motion[:3, :3]).as_rotvec())
        point, *_ = np.linalg.lstsq(np.eye(3) - motion[:3, :3], motion[:3, 3], rcond=1e-6)
        return _Axis(np.copysign(1, direction @ axis.direction) * direction, point)


def _search_round_body(matcher: SurfaceMatcher, moments: _Moments, directions: np.ndarray) -> Symmetries:
    """Return the symmetries of a body whose moments single out no axis, such as a sphere, a cube or a die."""
    any_rotations = Rotation.from_quat(np.random.default_rng(0).normal(size=(len(_SPIN_ANGLES), 4))).as_matrix()
    witnesses = matcher.witnesses(rotations_around(any_rotations, np.zeros(3)), _NO_POINTS)
    if not len(witnesses):
        return Symmetries(np.zeros((0, 4, 4)), axes=np.eye(3), points=np.zeros((3, 3)))

    candidates = [directions[0]]
    normals = matcher.face_normals[np.argsort(-matcher.facets.area, kind="stable")]
    while len(normals) and len(candidates) <= _MAX_FACET_AXES:
        candidates.append(normals[0])
        normals = normals[np.abs(normals @ normals[0]) < _SAME_AXIS_COSINE]

    best = np.eye(4)[None]
    for direction in candidates:
        group = _AxialSearch(matcher, moments, direction).run()
        if np.isinf(group.order):
            return _as_symmetries(group)
        motions = group.motions()
        products = generate_group([*best[1:, :3, :3], *motions[1:, :3, :3]], _SAME_ROTATION_TOLERANCE, max_size=60)
        best = max(best, motions, key=len)
        if products is not None and len(products) > len(best):
            combined = rotations_around(products, np.zeros(3))
            if not len(matcher.witnesses(combined[1:], witnesses)):
                best = combined
        if len(best) in (24, 60):  # Those of a cube and of an icosahedron, to which nothing can be added.
            break
    return replace(Symmetries.none(), discrete=best[1:])


def _as_symmetries(group: _AxialGroup) -> Symmetries:
    discrete = group.motions()[1:]
    if np.isfinite(group.order):
        return replace(Symmetries.none(), discrete=discrete)
    direction, point = group.axis
    direction = direction * np.sign(direction[np.abs(direction).argmax()])
    return Symmetries(discrete, axes=direction[None], points=point[None])
