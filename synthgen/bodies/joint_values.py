"""Checks a user's joint values, given by name, and puts them in a body's order."""

from collections.abc import Iterable, Mapping

import numpy as np

from synthgen.bodies.body import Body, Joint
from synthgen.errors import InputError, suggest

_LIMIT_MARGIN = 0.1  # Radians or metres. A URDF's limits are often a little narrower than the controller's.


def joint_values(body: Body, links: Iterable[int], given: Mapping[str, float], where: str) -> np.ndarray:
    """Return the `given` values as a (J,) array, in radians or metres. Error messages begin with `where`.

    Only the joints that move the `links` need a value. The others are zero.
    """
    needed = {body.links[ancestor].joint for link in links for ancestor in body.chain(link)}
    values = np.zeros(len(body.joints))
    for index, joint in enumerate(body.joints):
        if index not in needed:
            continue
        if joint.name not in given:
            raise InputError(f"{where}: '{joint.name}' is missing.{_misspelling_hint(body, given)}")
        values[index] = given[joint.name]
        _check_limits(joint, given[joint.name], where)
    return values


def _misspelling_hint(body: Body, given: Mapping[str, float]) -> str:
    names = [joint.name for joint in body.joints]
    for name in given:
        if name not in names:
            return f" The robot has no '{name}'. {suggest(name, names)}"
    return ""


def _check_limits(joint: Joint, value: float, where: str) -> None:
    if joint.endless and np.isfinite(value):
        return
    if not joint.lower - _LIMIT_MARGIN <= value <= joint.upper + _LIMIT_MARGIN:
        unit = "metres" if joint.slides else "radians"
        raise InputError(
            f"{where}.{joint.name}: {value:g} is beyond the joint's limits, {joint.lower:.4g} to "
            f"{joint.upper:.4g}. Values are in {unit}."
        )
