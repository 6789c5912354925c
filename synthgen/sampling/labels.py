"""Computes the label of every view from the scene alone, without rendering.

Each key is computed for the whole batch at once, as a column with one entry for each scene.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import box_corners, invert, transform_points
from synthgen.sampling.boxes import part_boxes, union_boxes
from synthgen.sampling.scene import Scene
from synthgen.sampling.targets import object_target
from synthgen.sampling.visibility import Visibility
from synthgen.sampling.world import Slot, World

Label = dict[str, Any]
_Columns = dict[str, Any]  # For each key, an array or a list with one entry for each scene.

_TARGET_BEHIND_CAMERA = -1.0  # This lies outside the image, as does the target of any tip that is out of frame.
# A keypoint's state. The numbers are COCO's.
_OUT_OF_FRAME = 0
_HIDDEN = 1
_VISIBLE = 2


class _Subjects(NamedTuple):
    """The b parts that are labelled together, in one view of a batch."""

    world: World
    scenes: Scene
    view: int
    visibility: Visibility
    rows: np.ndarray  # (b,) the scene of each
    parts: np.ndarray  # (b,)

    @property
    def world_from_part(self) -> np.ndarray:
        """(b, 4, 4): their poses."""
        return self.scenes.world_from_part[self.rows, self.view, self.parts]


def labels(world: World, scenes: Scene) -> list[list[Label]]:
    """Return for each scene of a batch the label of each view, as JSON data."""
    by_view = [_view_labels(world, scenes, view) for view in range(world.spec.views)]
    return [list(views) for views in zip(*by_view, strict=True)]


def _to_records(columns: _Columns) -> list[Label]:
    """Turn a dict of columns into a list of dicts. An entry that is None leaves its key out."""
    lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    records = []
    for row in zip(*lists, strict=True):
        records.append({key: value for key, value in zip(columns, row, strict=True) if value is not None})
    return records


def _project_for_label(visibility: Visibility, rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels and depths of (b, k, 3) world points. Those not beyond the near plane get the pixel (0, 0)."""
    pixels, depth = visibility.project(rows, points)
    pixels[depth <= NEAR] = 0
    return pixels, depth


def _view_labels(world: World, scenes: Scene, view: int) -> list[Label]:
    count = len(scenes)
    step, camera_id = divmod(view, world.spec.camera.count)
    visibility = Visibility(world, scenes, view)
    objects: list[Label] = [{} for _ in range(count)]
    if world.spec.scene.has_robot:
        objects = _to_records({"robot": _robot_labels(world, scenes, view, visibility)})
    names = world.part_names.names(scenes.shape)
    for copies in world.slots_by_thing.values():
        if not copies[0].labelled:
            continue
        rows, copy_numbers = np.nonzero(scenes.shape[:, [slot.part for slot in copies]] >= 0)
        parts = copies[0].part + copy_numbers
        entries = _object_labels(_Subjects(world, scenes, view, visibility, rows, parts), copies[0])
        for row, name, entry in zip(rows.tolist(), names[rows, parts], entries, strict=True):
            objects[row][name] = entry
    columns: _Columns = {
        "scene": scenes.index,
        "view": [view] * count,
        "step": [step] * count,
        "camera": _camera_labels(world, scenes, view, camera_id),
        "objects": objects,
    }
    base_from_world = invert(world.world_from_base)
    if not np.array_equal(base_from_world, np.eye(4)):
        columns["base_from_support"] = np.tile(base_from_world, (count, 1, 1))
    columns |= _tool_and_target_columns(world, scenes, view, visibility)
    return _to_records(columns)


def _camera_labels(world: World, scenes: Scene, view: int, camera_id: int) -> list[Label]:
    count = len(scenes)
    cameras = scenes.cameras
    columns = {
        "id": [camera_id] * count,
        "width": [world.spec.image.width] * count,
        "height": [world.spec.image.height] * count,
        "K": cameras.K[:, view],
        "camera_from_base": cameras.camera_from_world[:, view] @ world.world_from_base,
        "distortion": [values if any(values) else None for values in cameras.distortion[:, view].tolist()],
    }
    return _to_records(columns)


def _tool_and_target_columns(world: World, scenes: Scene, view: int, visibility: Visibility) -> _Columns:
    """Return those of `tool`, `theta_period` and `target` that the spec calls for."""
    spec = world.spec
    world_from_tip = world.world_from_base @ world.arm.body.pose_of(world.arm.tip, scenes.joints[:, view])
    pixels, depth = _project_for_label(visibility, np.arange(len(scenes)), world_from_tip[:, None, :3, 3])
    tip_pixel = pixels[:, 0]
    columns: _Columns = {}
    if spec.robot.pose != "random" or spec.labels.target == "tool_in_image":
        tool: _Columns = {"base_from_tool": invert(world.world_from_base) @ world_from_tip, "pixel": tip_pixel}
        if world.nominal:
            tool["base_from_nominal_tool"] = world.nominal.base_from_tool(scenes.joints[:, view])
        if "boxes" in spec.labels.extras and world.tool_parts:
            tool["box"] = union_boxes(world, scenes, view, world.tool_parts)
        columns["tool"] = _to_records(tool)

    if spec.labels.target == "tool_in_image":
        position = (tip_pixel + 0.5) / [spec.image.width, spec.image.height]  # The image spans 0 to 1.
        position[depth[:, 0] <= NEAR] = _TARGET_BEHIND_CAMERA
        columns["target"] = _to_records({"x": position[:, 0], "y": position[:, 1]})
    elif world.target_slot is not None:
        target, periods = object_target(world, scenes, view, world_from_tip)
        _, usual_period = world.target_ranges["theta"]
        columns["theta_period"] = [None if period == usual_period else period for period in periods.tolist()]
        columns["target"] = _to_records(target)
    return columns


def _robot_labels(world: World, scenes: Scene, view: int, visibility: Visibility) -> list[Label]:
    body = world.arm.body
    joint_names = [joint.name for joint in body.joints]
    columns: _Columns = {
        "base_from_object": np.tile(np.eye(4), (len(scenes), 1, 1)),
        "joints": [dict(zip(joint_names, values, strict=True)) for values in scenes.joints[:, view].tolist()],
    }
    if "links" in world.spec.labels.extras or world.spec.labels.target == "parts":
        rows = np.arange(len(scenes))
        links = {}
        for part, link in enumerate(world.links):
            subjects = _Subjects(world, scenes, view, visibility, rows, np.full(len(rows), part))
            links[body.names[link]] = _link_labels(subjects, link)
        columns["links"] = _to_records(links)
    return _to_records(columns)


def _link_labels(subjects: _Subjects, link: int) -> list[Label]:
    # A link's one keypoint is its frame's origin. That lies inside the links on either side of its joint, so those do
    # not count as hiding it.
    world = subjects.world
    body = world.arm.body
    joint_sides = (body.head(link), body.head_above(link))
    enclosing_parts = [index for index, other in enumerate(world.links) if body.head(other) in joint_sides]
    origin = np.zeros((len(subjects.rows), 1, 3))
    columns = {"base_from_link": invert(world.world_from_base) @ subjects.world_from_part}
    columns |= _image_columns(subjects, origin, enclosing_parts)
    return _to_records(columns)


def _object_labels(subjects: _Subjects, slot: Slot) -> list[Label]:
    """Return the entries of copies of the object that `slot` belongs to."""
    if not len(subjects.rows):
        return []
    world = subjects.world
    shapes = subjects.scenes.shape[subjects.rows, subjects.parts]
    scale = subjects.scenes.scale[subjects.rows, subjects.parts]
    bounds = world.bounds[shapes]
    model_index = world.model_of_shape[shapes]
    columns: _Columns = {}
    if slot.thing.class_per_file:
        stems = {index: Path(slot.models[index].name).stem for index in np.unique(model_index).tolist()}
        columns["class"] = [stems[index] for index in model_index.tolist()]
    columns["base_from_object"] = invert(world.world_from_base) @ subjects.world_from_part
    columns["size"] = (bounds[:, 1] - bounds[:, 0]) * scale
    if len(slot.models) > 1 or not slot.models[0].is_built_in:
        columns["centre"] = bounds.mean(axis=1) * scale
        columns["model"] = model_index

    keypoints_mm = slot.thing.keypoints_mm
    keypoints = box_corners(bounds) if keypoints_mm is None else np.array(keypoints_mm) / 1000
    columns |= _image_columns(subjects, keypoints * scale[:, None], transparent_parts=[])
    return _to_records(columns)


def _image_columns(subjects: _Subjects, keypoints: np.ndarray, transparent_parts: list[int]) -> _Columns:
    """Return the subjects' `visible`, and their `box` and `keypoints` if the spec asks for them.

    The (b, k, 3) `keypoints` are in each part's frame. The `transparent_parts` do not hide them.
    """
    world, scenes, view, visibility, rows, parts = subjects
    extras = world.spec.labels.extras
    visible = scenes.visible[rows, view, parts]
    unknown = np.isnan(visible)
    if unknown.any():
        visible[unknown] = visibility.share(rows[unknown], parts[unknown, None], confirm_zero=True)
    columns: _Columns = {"visible": visible}
    if "boxes" in extras:
        columns["box"] = part_boxes(world, scenes, view, rows, parts)
    if "keypoints" in extras:
        points = transform_points(subjects.world_from_part, keypoints)
        columns["keypoints"] = _keypoint_lists(visibility, rows, points, transparent_parts)
    return columns


def _keypoint_lists(
    visibility: Visibility, rows: np.ndarray, points: np.ndarray, transparent_parts: list[int]
) -> list[list[list[float]]]:
    """Return [u, v, state] for each of (b, k, 3) world points."""
    pixels, depth = _project_for_label(visibility, rows, points)
    is_in_frame = visibility.is_in_frame(pixels, depth)
    ignored = np.tile(np.array(transparent_parts, int), (len(rows), 1))
    states = np.where(visibility.is_hidden(rows, points, is_in_frame, ignored), _HIDDEN, _VISIBLE)
    states[~is_in_frame] = _OUT_OF_FRAME
    lists = []
    for subject_pixels, subject_states in zip(pixels.tolist(), states.tolist(), strict=True):
        lists.append([[u, v, state] for (u, v), state in zip(subject_pixels, subject_states, strict=True)])
    return lists
