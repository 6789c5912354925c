"""Whether a network was trained on the robot that it is asked about. Two robots are the same if their frames are."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from synthgen.bodies.body import Body, sample_configurations

# Metres, and about as many radians. Two URDFs of one robot round their numbers differently, and stay within this.
_TOLERANCE = 0.002
_CONFIGURATIONS = 3  # A joint's axis or sign does not show with every joint at zero.
_PART_BY_MATRIX = {"base_from_link": "robot", "link_from_tool": "tool", "support_from_base": "mount"}


def differing_part(known: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """Return `robot`, `tool` or `mount` if two of a manifest's `tool_frame`s differ in that, and otherwise None.

    `other` may lack some of the matrices, which are then not compared.
    """
    compared = {key: known[key] for key in _PART_BY_MATRIX if key in other}
    key = _first_differing_frame(compared, other)
    return _PART_BY_MATRIX[key] if key else None


def differing_link(known: Body, other: Body, links: Iterable[int]) -> str | None:
    """Return the name of the first of `known`'s `links` that `other` lacks or moves otherwise, or else None."""
    known_joints = sample_configurations(known.limits, _CONFIGURATIONS)
    by_name = dict(zip((joint.name for joint in known.joints), known_joints.T, strict=True))
    other_joints = np.array([by_name.get(joint.name, np.zeros(_CONFIGURATIONS)) for joint in other.joints]).T
    known_poses = {known.names[link]: known.pose_of(link, known_joints) for link in links}
    other_poses = dict(zip(other.names, np.moveaxis(other.forward(other_joints), -3, 0), strict=True))
    return _first_differing_frame(known_poses, other_poses)


def _first_differing_frame(known: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    for name, pose in known.items():
        if name not in other or not np.allclose(pose, other[name], atol=_TOLERANCE):
            return name
    return None
