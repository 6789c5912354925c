"""Computes the label of every view from the scene alone, without rendering.

Each key is computed for the whole batch at once, as a column with one entry for each scene.
"""

from pathlib import Path
from typing import Any

import numpy as np

from synthgen.geometry.camera import NEAR, in_frame
from synthgen.geometry.transforms import box_corners, invert, transform_points
from synthgen.sampling.boxes import part_boxes, union_boxes
from synthgen.sampling.scene import Scene
from synthgen.sampling.targets import object_target
from synthgen.sampling.visibility import find_occlusions, project_points, visible_share
from synthgen.sampling.world import Slot, World

Label = dict[str, Any]
_Columns = dict[str, Any]  # For each key, an array or a list with one entry for each scene.

_TARGET_BEHIND_CAMERA = -1.0  # This lies outside the image, as does the target of any tip that is out of frame.
# A keypoint's state. The numbers are COCO's.
_OUT_OF_FRAME = 0
_HIDDEN = 1
_VISIBLE = 2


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


def _project_for_label(scenes: Scene, view: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels and depths of (n, k, 3) world points. Those not beyond the near plane get the pixel (0, 0)."""
    pixels, depth = project_points(scenes, view, points)
    pixels[depth <= NEAR] = 0
    return pixels, depth


def _view_labels(world: World, scenes: Scene, view: int) -> list[Label]:
    count = len(scenes)
    step, camera_id = divmod(view, world.spec.camera.count)
    objects: list[Label] = [{} for _ in range(count)]
    if world.spec.scene.has_robot:
        objects = _to_records({"robot": _robot_labels(world, scenes, view)})
    names = world.part_names.names(scenes.shape)
    for slot in world.slots:
        if slot.labelled:
            for row, entry in enumerate(_object_labels(world, scenes, view, slot)):
                if entry is not None:
                    objects[row][names[row, slot.part]] = entry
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
    columns |= _tool_and_target_columns(world, scenes, view)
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


def _tool_and_target_columns(world: World, scenes: Scene, view: int) -> _Columns:
    """Return those of `tool`, `theta_period` and `target` that the spec calls for."""
    spec = world.spec
    world_from_tip = world.world_from_base @ world.arm.body.pose_of(world.arm.tip, scenes.joints[:, view])
    pixels, depth = _project_for_label(scenes, view, world_from_tip[:, None, :3, 3])
    tip_pixel = pixels[:, 0]
    columns: _Columns = {}
    if spec.robot.pose != "random" or spec.labels.target == "tool_in_image":
        tool: _Columns = {"base_from_tool": invert(world.world_from_base) @ world_from_tip, "pixel": tip_pixel}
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


def _robot_labels(world: World, scenes: Scene, view: int) -> list[Label]:
    body = world.arm.body
    joint_names = [joint.name for joint in body.joints]
    columns: _Columns = {
        "base_from_object": np.tile(np.eye(4), (len(scenes), 1, 1)),
        "joints": [dict(zip(joint_names, values, strict=True)) for values in scenes.joints[:, view].tolist()],
    }
    if "links" in world.spec.labels.extras or world.spec.labels.target == "parts":
        links = {body.names[link]: _link_labels(world, scenes, view, part) for part, link in enumerate(world.links)}
        columns["links"] = _to_records(links)
    return _to_records(columns)


def _link_labels(world: World, scenes: Scene, view: int, part: int) -> list[Label]:
    # A link's one keypoint is its frame's origin. That lies inside the links on either side of its joint, so those do
    # not count as hiding it.
    body = world.arm.body
    link = world.links[part]
    joint_sides = (body.head(link), body.head_above(link))
    enclosing_parts = [index for index, other in enumerate(world.links) if body.head(other) in joint_sides]
    origin = np.zeros((len(scenes), 1, 3))
    columns = {"base_from_link": invert(world.world_from_base) @ scenes.world_from_part[:, view, part]}
    columns |= _image_columns(world, scenes, view, part, origin, enclosing_parts)
    return _to_records(columns)


def _object_labels(world: World, batch: Scene, view: int, slot: Slot) -> list[Label | None]:
    """Return the entry of one copy of an object in each scene, or None where it is absent."""
    part = slot.part
    entries: list[Label | None] = [None] * len(batch)
    rows = np.flatnonzero(batch.shape[:, part] >= 0)
    if not len(rows):
        return entries
    scenes = batch if len(rows) == len(batch) else batch[rows]  # Indexing copies every array.

    bounds = world.bounds[scenes.shape[:, part]]
    scale = scenes.scale[:, part]
    model_index = world.model_of_shape[scenes.shape[:, part]]
    columns: _Columns = {}
    if slot.thing.class_per_file:
        columns["class"] = [Path(slot.models[index].name).stem for index in model_index.tolist()]
    columns["base_from_object"] = invert(world.world_from_base) @ scenes.world_from_part[:, view, part]
    columns["size"] = (bounds[:, 1] - bounds[:, 0]) * scale
    if len(slot.models) > 1 or not slot.models[0].is_built_in:
        columns["centre"] = bounds.mean(axis=1) * scale
        columns["model"] = model_index

    keypoints_mm = slot.thing.keypoints_mm
    keypoints = box_corners(bounds) if keypoints_mm is None else np.array(keypoints_mm) / 1000
    columns |= _image_columns(world, scenes, view, part, keypoints * scale[:, None], transparent_parts=[])
    for row, entry in zip(rows.tolist(), _to_records(columns), strict=True):
        entries[row] = entry
    return entries


def _image_columns(
    world: World, scenes: Scene, view: int, part: int, keypoints: np.ndarray, transparent_parts: list[int]
) -> _Columns:
    """Return a part's `visible`, and its `box` and `keypoints` if the spec asks for them.

    The (n, k, 3) `keypoints` are in the part's frame. The `transparent_parts` do not hide them.
    """
    extras = world.spec.labels.extras
    visible = scenes.visible[:, view, part]
    if np.isnan(visible).any():
        visible = visible_share(world, scenes, view, [part], confirm_zero=True)
    columns: _Columns = {"visible": visible}
    if "boxes" in extras:
        columns["box"] = part_boxes(world, scenes, view, part)
    if "keypoints" in extras:
        points = transform_points(scenes.world_from_part[:, view, part], keypoints)
        columns["keypoints"] = _keypoint_lists(world, scenes, view, points, transparent_parts)
    return columns


def _keypoint_lists(
    world: World, scenes: Scene, view: int, points: np.ndarray, transparent_parts: list[int]
) -> list[list[list[float]]]:
    """Return [u, v, state] for each of (n, k, 3) world points."""
    pixels, depth = _project_for_label(scenes, view, points)
    is_in_frame = in_frame(pixels, depth, world.spec.image.width, world.spec.image.height)
    _, is_hidden = find_occlusions(world, scenes, view, points, transparent_parts, active=is_in_frame)
    states = np.where(is_hidden, _HIDDEN, _VISIBLE)
    states[~is_in_frame] = _OUT_OF_FRAME
    lists = []
    for scene_pixels, scene_states in zip(pixels.tolist(), states.tolist(), strict=True):
        lists.append([[u, v, state] for (u, v), state in zip(scene_pixels, scene_states, strict=True)])
    return lists
