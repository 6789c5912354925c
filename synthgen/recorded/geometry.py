"""Checks models against the geometry that a dataset's labels and receipts record.

Equal files can give other geometry in a release whose mesh reader has changed. A dataset of format 1 has no digests
of its files at all. Each function returns the first contradiction that it finds as a sentence, or else None.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.dataset.manifest import GEOMETRY_TOLERANCE_M
from synthgen.dataset.reader import Dataset
from synthgen.errors import DatasetError
from synthgen.geometry.transforms import invert
from synthgen.spec.layout import LITTER, SOLIDS
from synthgen.spec.values import Number

_MAX_LABELS = 200  # Enough to meet a rare object. From object storage, each costs one request.
_POSES_CHECKED = 5  # A wrong joint can look right in one pose of the arm.


def kinematics_conflict(data: Dataset, arm: Arm) -> str | None:
    """Check that the labels' joint values still put the links and the tool's tip where they were."""
    joint_names = [joint.name for joint in arm.body.joints]
    for label in _intact_labels(data, _POSES_CHECKED):
        robot = label["objects"]["robot"]
        if set(robot["joints"]) != set(joint_names):
            return f"the robot's joints are {', '.join(robot['joints'])} there, and {', '.join(joint_names)} here"
        joints = np.array([robot["joints"][name] for name in joint_names])
        base_from_link = dict(zip(arm.body.names, arm.body.forward(joints), strict=True))
        for name, link in robot.get("links", {}).items():
            if name not in base_from_link or not _is_close(base_from_link[name], link["base_from_link"]):
                return f"the same joint values put the link {name} elsewhere"
        base_from_tip = arm.body.pose_of(arm.tip, joints)
        if not _tip_is_as_recorded(data, label, base_from_tip):
            return "the same joint values put the tool's tip elsewhere"
    return None


def object_conflict(data: Dataset, name: str, bounds: Sequence[np.ndarray]) -> str | None:
    """Check an object's meshes against its labels. `bounds` has each of its shapes' (2, 3) bounds, in metres."""
    object_spec = data.manifest["spec"]["objects"][name]
    unchecked = {index for index, shape in enumerate(object_spec["shape"]) if shape not in SOLIDS + LITTER}
    if not unchecked:
        return None
    scale = Number.model_validate(object_spec["scale"])
    scale_range = np.array(scale.support) * (data.manifest["robot_size"] if scale.times else 1)
    for label in _intact_labels(data, _MAX_LABELS):
        entries = _entries_of(data, label, name)
        entry = next((entry for entry in entries if entry.get("model") in unchecked), None)
        if entry is None:
            continue
        model_bounds = bounds[entry["model"]]
        extent = np.ptp(model_bounds, axis=0)
        drawn_scale = np.clip(max(entry["size"]) / extent.max(), *scale_range)
        size = drawn_scale * extent
        centre = drawn_scale * model_bounds.mean(axis=0)
        if not _is_close(size, entry["size"]) or not _is_close(centre, entry["centre"]):
            return (
                f"objects.{name} measures {_in_mm(entry['size'])} around {_in_mm(entry['centre'])} there, "
                f"and {_in_mm(size)} around {_in_mm(centre)} here"
            )
        unchecked.remove(entry["model"])
        if not unchecked:
            break
    return None


def _entries_of(data: Dataset, label: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """Return the entry of an object's first copy, or if its files are classes, those of all its copies."""
    classes = data.manifest.get("classes", {})
    entries = []
    for copy_name, entry in label["objects"].items():
        owner = classes[entry["class"]]["object"] if "class" in entry else copy_name
        if owner == name:
            entries.append(entry)
    return entries


def _tip_is_as_recorded(data: Dataset, label: dict[str, Any], base_from_tip: np.ndarray) -> bool:
    if "tool" in label:
        return _is_close(base_from_tip, label["tool"]["base_from_tool"])
    # A receipt has the tip's position above the support, in the first view of each of the dataset's first scenes.
    shard, row = divmod(label["scene"], data.manifest["shard_size"])
    values = data.receipt(shard)["values"]
    if label["view"] > 0 or row >= len(values.get("robot: tip x (m)", ())):
        return True
    support_from_tip = invert(np.array(label.get("base_from_support", np.eye(4)))) @ base_from_tip
    return _is_close(support_from_tip[:3, 3], [values[f"robot: tip {axis} (m)"][row] for axis in "xyz"])


def _intact_labels(data: Dataset, count: int) -> Iterator[dict[str, Any]]:
    """Yield the first labels, without those that are damaged: a repair must be able to start."""
    for index in range(min(count, len(data))):
        with contextlib.suppress(DatasetError):
            yield data.label(index)


def _is_close(actual: Any, recorded: Any) -> bool:
    return bool(np.allclose(actual, recorded, rtol=0, atol=GEOMETRY_TOLERANCE_M))


def _in_mm(metres: Any) -> str:
    return "({:.1f}, {:.1f}, {:.1f}) mm".format(*1000 * np.array(metres))
