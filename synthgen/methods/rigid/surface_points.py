"""The points of an object's surface among which the network chooses, and the key of each.

A cell's logit for a point is the product of the cell's query and the point's key. The keys are smooth functions on the
surface, so what is learnt about one point carries over to its neighbours, and a cell may still have several modes.
"""

import numpy as np
from scipy.spatial.distance import cdist

from synthgen.geometry.points import farthest_points
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.surface_field import outer_surface

POINT_COUNT = 768  # About four pixels apart in a close-up. A mean over neighbours gives the places between them.
KEY_SIZE = 48

_KERNEL_WIDTH = 0.15  # In diameters.
_KEY_DECAY = 0.25  # The n-th function has an amplitude of 1 / n to this power, so that coarse places are learnt first.


def spread_points(obj: RigidObject) -> np.ndarray:
    """Return (POINT_COUNT, 3) points spread evenly over what can be seen, from the centre and in diameters."""
    candidates = (outer_surface(obj).points - obj.centre) / obj.diameter
    return candidates[farthest_points(candidates, POINT_COUNT)]


def point_keys(points: np.ndarray) -> np.ndarray:
    """Return (n, KEY_SIZE) keys for (n, 3) points: the first components of a kernel PCA with a Gaussian kernel."""
    from scipy.linalg import eigh

    count = len(points)
    kernel = np.exp(-0.5 * cdist(points, points, "sqeuclidean") / _KERNEL_WIDTH**2)
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    _, ascending = eigh(kernel, subset_by_index=(count - KEY_SIZE, count - 1))
    amplitudes = np.arange(1, KEY_SIZE + 1) ** -_KEY_DECAY
    return np.sqrt(count) * ascending[:, ::-1] * amplitudes
