"""A user's joint values by name, checked and put in a body's order."""

from collections.abc import Iterable, Mapping

import numpy as np

from synthgen.bodies.body import Body
from synthgen.errors import InputError, suggest

_BEYOND_LIMITS = 0.1  # a URDF's limits are often a little narrower than the controller's


def joint_values(body: Body, links: Iterable[int], given: Mapping[str, float], where: str) -> np.ndarray:
    """(J,) values. Only the joints that move the `links` need one; the others are zero."""
    names, values = [joint.name for joint in body.joints], np.zeros(len(body.joints))
    for index in sorted({body.links[i].joint for link in links for i in body.chain(link)} - {-1}):
        joint = body.joints[index]
        if joint.name not in given:
            unknown = [name for name in given if name not in names]
            hint = f" The robot has no '{unknown[0]}'. {suggest(unknown[0], names)}" if unknown else ""
            raise InputError(f"{where}: '{joint.name}' is missing.{hint}")
        values[index] = value = given[joint.name]
        endless = not joint.slides and (joint.lower, joint.upper) == (-np.pi, np.pi) and np.isfinite(value)
        if not endless and not joint.lower - _BEYOND_LIMITS <= value <= joint.upper + _BEYOND_LIMITS:
            raise InputError(
                f"{where}.{joint.name}: {value:g} is beyond the joint's limits, {joint.lower:.4g} to "
                f"{joint.upper:.4g}. Values are in {'metres' if joint.slides else 'radians'}."
            )
    return values
