"""The points of an object's surface among which the network chooses, and the key of each.

A cell's logit for a point is the product of the cell's query and the point's key. The keys are smooth functions on the
surface, so what is learnt about one point carries over to its neighbours, and a cell may still have several modes.
"""

import numpy as np
from scipy.spatial.distance import cdist

from synthgen.methods.rigid.objects import RigidObject

POINT_COUNT = 768  # About four pixels apart in a close-up. A mean over neighbours gives the places between them.
KEY_SIZE = 48

_CANDIDATES_PER_POINT = 8
_KERNEL_WIDTH = 0.15  # In diameters.
_KEY_DECAY = 0.25  # The n-th function has an amplitude of 1 / n to this power, so that coarse places are learnt first.


def spread_points(obj: RigidObject) -> np.ndarray:
    """Return (POINT_COUNT, 3) points by farthest-point sampling, from the object's centre and in diameters."""
    candidates, _ = obj.mesh.sample(_CANDIDATES_PER_POINT * POINT_COUNT)
    candidates = (candidates - obj.centre) / obj.diameter
    chosen = [0]
    distances = np.full(len(candidates), np.inf)
    while len(chosen) < POINT_COUNT:
        distances = np.minimum(distances, cdist(candidates[chosen[-1:]], candidates, "sqeuclidean")[0])
        chosen.append(int(distances.argmax()))
    return candidates[chosen]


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
