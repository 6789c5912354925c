"""The label of every view, from the scene alone."""

from typing import Any

import numpy as np

from synthgen.geometry.camera import NEAR, in_frame
from synthgen.geometry.transforms import apply, box_corners, invert
from synthgen.sampling.boxes import part_boxes
from synthgen.sampling.scene import Scene
from synthgen.sampling.targets import object_target
from synthgen.sampling.visibility import hidden, pixels_of, visible_share
from synthgen.sampling.world import Slot, World
from synthgen.spec.layout import LITTER, SOLIDS

Label = dict[str, Any]
_TARGET_BEHIND = -1.0  # for a tip behind the camera: outside the image, as that of any tip that is out of frame


def labels(world: World, scenes: Scene) -> list[list[Label]]:
    """For each scene of a batch, the label of each view, as JSON data."""
    by_view = [_of_view(world, scenes, view) for view in range(world.spec.views)]
    return [list(views) for views in zip(*by_view, strict=True)]


def _records(columns: dict[str, Any]) -> list[Label]:
    """A dict of columns as a list of dicts. A None leaves its key out."""
    lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    return [{k: v for k, v in zip(columns, row, strict=True) if v is not None} for row in zip(*lists, strict=True)]


def _label_pixels(scenes: Scene, view: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `pixels_of`, with (0, 0) for points that have no pixel, since they are not beyond the near plane."""
    pixels, depth = pixels_of(scenes, view, points)
    pixels[depth <= NEAR] = 0
    return pixels, depth


def _of_view(world: World, scenes: Scene, view: int) -> list[Label]:
    spec, n, cameras = world.spec, len(scenes), scenes.cameras
    base_from_world = invert(world.world_from_base)
    world_from_tip = world.world_from_base @ world.arm.body.pose_of(world.arm.tip, scenes.joints[:, view])
    step, number = divmod(view, spec.camera.count)
    camera = {
        "id": [number] * n,
        "width": [spec.image.width] * n,
        "height": [spec.image.height] * n,
        "K": cameras.K[:, view],
        "camera_from_base": cameras.camera_from_world[:, view] @ world.world_from_base,
        "distortion": [d if any(d) else None for d in cameras.distortion[:, view].tolist()],
    }
    names = [joint.name for joint in world.arm.body.joints]
    robot = {
        "base_from_object": np.tile(np.eye(4), (n, 1, 1)),
        "joints": [dict(zip(names, row, strict=True)) for row in scenes.joints[:, view].tolist()],
    }
    if "links" in spec.labels.extras or spec.labels.target == "parts":
        links = {world.arm.body.names[link]: _link(world, scenes, view, part) for part, link in enumerate(world.links)}
        robot["links"] = _records(links)
    objects: dict[str, Any] = {"robot": _records(robot)}
    objects |= {world.parts[s.part].name: _object(world, scenes, view, s) for s in world.slots if s.labelled}
    columns = {"scene": scenes.index, "view": [view] * n, "step": [step] * n}
    columns |= {"camera": _records(camera), "objects": _records(objects)}
    if not np.array_equal(base_from_world, np.eye(4)):
        columns["base_from_support"] = np.tile(base_from_world, (n, 1, 1))
    pixels, depth = _label_pixels(scenes, view, world_from_tip[:, None, :3, 3])
    pixel = pixels[:, 0]
    if spec.robot.pose != "random" or spec.labels.target == "tool_in_image":
        tool = {"base_from_tool": base_from_world @ world_from_tip, "pixel": pixel}
        if "boxes" in spec.labels.extras and world.tool_parts:
            tool["box"] = _union([part_boxes(world, scenes, view, part) for part in world.tool_parts])
        columns["tool"] = _records(tool)
    if spec.labels.target == "tool_in_image":
        share = (pixel + 0.5) / [spec.image.width, spec.image.height]
        share[depth[:, 0] <= NEAR] = _TARGET_BEHIND
        columns["target"] = _records({"x": share[:, 0], "y": share[:, 1]})
    elif spec.labels.target.startswith("object"):
        target, usual = object_target(world, scenes, view, world_from_tip), world.target_ranges["theta"][1]
        columns["theta_period"] = [None if period == usual else period for period in target.pop("period").tolist()]
        columns["target"] = _records(target)
    return _records(columns)


def _object(world: World, everything: Scene, view: int, slot: Slot) -> list[Label | None]:
    part, found = slot.part, [None] * len(everything)
    rows = np.flatnonzero(everything.shape[:, part] >= 0)
    if not len(rows):
        return list(found)
    scenes = everything if len(rows) == len(everything) else everything[rows]
    bounds, scale = world.bounds[scenes.shape[:, part]], scenes.scale[:, part]
    model = np.zeros(len(rows), int)
    for i, each in enumerate(slot.models):
        model[np.isin(scenes.shape[:, part], each.shapes)] = i
    columns: dict[str, Any] = {
        "base_from_object": invert(world.world_from_base) @ scenes.world_from_part[:, view, part],
        "size": (bounds[:, 1] - bounds[:, 0]) * scale,
    }
    if len(slot.models) > 1 or slot.models[0].name not in SOLIDS + LITTER:
        columns |= {"centre": bounds.mean(axis=1) * scale, "model": model}
    given = slot.thing.keypoints_mm
    keypoints = (box_corners(bounds) if given is None else np.array(given) / 1000) * scale[:, None]
    columns |= _seen(world, scenes, view, part, keypoints, [])
    by_row = dict(zip(rows.tolist(), _records(columns), strict=True))
    return [by_row.get(row) for row in range(len(found))]


def _link(world: World, scenes: Scene, view: int, part: int) -> list[Label]:
    """A link's one keypoint is its frame's origin, which lies inside it or inside its neighbour."""
    body, link = world.arm.body, world.links[part]
    housing = (body.head(link), body.head_above(link))
    around = [i for i, other in enumerate(world.links) if body.head(other) in housing]
    columns = {"base_from_link": invert(world.world_from_base) @ scenes.world_from_part[:, view, part]}
    return _records(columns | _seen(world, scenes, view, part, np.zeros((len(scenes), 1, 3)), around))


def _seen(
    world: World, scenes: Scene, view: int, part: int, keypoints: np.ndarray, see_through: list[int]
) -> dict[str, Any]:
    """`visible`, and `box` and `keypoints` if the spec asks for them."""
    extras, size = world.spec.labels.extras, (world.spec.image.width, world.spec.image.height)
    visible = scenes.visible[:, view, part]
    if np.isnan(visible).any():
        visible = visible_share(world, scenes, view, [part], confirm_zero=True)
    columns: dict[str, Any] = {"visible": visible}
    if "boxes" in extras:
        columns["box"] = part_boxes(world, scenes, view, part)
    if "keypoints" in extras:
        points = apply(scenes.world_from_part[:, view, part], keypoints)
        pixels, depth = _label_pixels(scenes, view, points)
        inside = in_frame(pixels, depth, *size)
        state = inside * (2 - hidden(world, scenes, view, points, see_through, inside)[1])
        columns["keypoints"] = [
            [[*pixel, flag] for pixel, flag in zip(*row, strict=True)]
            for row in zip(pixels.tolist(), state.tolist(), strict=True)
        ]
    return columns


def _union(by_part: list[list[list[float] | None]]) -> list[list[float] | None]:
    rows = [np.array(boxes) if all(boxes) else None for boxes in zip(*by_part, strict=True)]
    return [None if r is None else [*r[:, :2].min(axis=0).tolist(), *r[:, 2:].max(axis=0).tolist()] for r in rows]
