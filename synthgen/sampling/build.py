"""Loads and checks the files that a spec names, and makes a World of them."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from synthgen.bodies import primitives, symmetry
from synthgen.bodies.arm import Arm, assemble, find_tool_link, has_fingers
from synthgen.bodies.body import Body, Link, spread_within
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import Starts
from synthgen.bodies.jointed import without_tool
from synthgen.bodies.mesh import Mesh, joined
from synthgen.bodies.mesh_files import FORMATS, read_in_metres
from synthgen.bodies.resting import resting_poses
from synthgen.bodies.shape import Shape, prepare
from synthgen.bodies.sources import recording
from synthgen.bodies.urdf import load_urdf, model_file
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import Y, Z, apply, rigid, rotation_about
from synthgen.sampling import pictures, randomizers
from synthgen.sampling.world import Part, Slot, ThingModel, World
from synthgen.spec.layout import LITTER, SOLIDS, Thing
from synthgen.spec.model import Spec, copy_names
from synthgen.spec.scene_file import METRES

_LARGEST_OBJECT = 10  # metres, for a jointed one
_STARTS = 30_000
_PLAUSIBLE = 0.002, 3.0  # metres, for an object or a tool


def build_world(spec: Spec) -> World:
    """Slow the first time for a model, since its levels of detail are built; they are cached."""
    inputs: dict[str, str] = {}
    arm = load_arm(spec, inputs)
    limits = _limits(spec, arm.body)
    _check_links(spec, arm)
    inputs.update(randomizers.digests(spec))
    shapes: list[Shape] = []
    parts: list[Part] = []
    pivots: dict[int, np.ndarray] = {}

    def add(meshes: tuple[Mesh, ...], group: str) -> int:
        material = spec.material(group)
        shapes.append(prepare(meshes, own_looks=material.keep.support[1] + material.jitter.support[1] > 0))
        return len(shapes) - 1

    def model(name: str, thing: Thing, group: str, key: str) -> ThingModel:
        if name in SOLIDS + LITTER:
            variants = [primitives.solid(name)] if name in SOLIDS else primitives.litter(name)
            added = tuple(add((mesh,), group) for mesh in variants)
            return ThingModel(name, added, np.eye(3)[None], np.ones(1))
        shape = add(_sized_meshes(spec, key, name, thing.unit, thing.scale.support[1]), group)
        for declared in thing.symmetry:
            if (off := symmetry.asymmetry(shapes[shape].mesh, declared.turn)) > symmetry.TOLERANCE:
                message = f"{name} has no such symmetry about {declared.axis}: it moves by {off:.0%} of its size."
                raise spec.error(f"{key}.symmetry", message)
            pivots[shape] = symmetry.pivot(shapes[shape].mesh)
        rotations, chances = (np.eye(3)[None], np.ones(1)) if thing.upright else resting_poses(shapes[shape])
        return ThingModel(name, (shape,), rotations, chances, tuple(s.turn for s in thing.symmetry))

    slots = []
    things = []
    for section in ("objects", "distractors"):
        for name, thing in getattr(spec, section).items():
            models = []
            for index, shape_name in enumerate(thing.shape):
                with recording(shape_key(f"{section}.{name}", index), inputs):
                    models.append(model(shape_name, thing, name, f"{section}.{name}"))
            things.append((section, name, thing, models))
    for index, link in enumerate(tqdm(arm.body.links, "Preparing meshes, once", delay=2, leave=False, disable=None)):
        if link.meshes:
            parts.append(Part(f"robot/{link.name}", "robot", add(link.meshes, "robot"), index))
    link_shapes = {part.link: shapes[part.shape] for part in parts}
    for section, name, thing, models in things:
        for copy, copy_name in enumerate(copy_names(name, thing)):
            slots.append(Slot(len(parts), copy, thing, tuple(models), labelled=section == "objects"))
            parts.append(Part(copy_name, name))
    fixtures = [("mount", primitives.solid("box"))] * (spec.scene.robot.mount.kind != "floor")
    fixtures += [("walls", primitives.walls()), ("floor", primitives.floor())]
    fixtures += [("table", primitives.table_frame()), ("table", primitives.floor())] * bool(spec.scene.table)
    parts += [Part(name, name, add((mesh,), name)) for name, mesh in fixtures]

    world_from_base = _mounted(spec, arm)
    joints = spread_within(limits, _STARTS)
    textures, backgrounds, panoramas = _pictures(spec)
    inputs["textures"] = textures.digest
    inputs |= {name: p.digest for name, p in (("backgrounds", backgrounds), ("hdri", panoramas)) if p}
    return World(
        spec=spec,
        arm=arm,
        robot_size=round(arm.length / spec.scene.robot.reference_length_m, 3) or 1.0,
        world_from_base=world_from_base,
        limits=limits,
        collider=Collider(arm, link_shapes),
        starts=Starts(joints, world_from_base @ arm.body.pose_of(arm.tip, joints), arm.length),
        shapes=tuple(shapes),
        middles=np.array([pivots.get(i, shape.bounds.mean(axis=0)) for i, shape in enumerate(shapes)]),
        parts=tuple(parts),
        slots=tuple(slots),
        textures=textures,
        backgrounds=backgrounds,
        panoramas=panoramas,
        inputs=inputs,
    )


def shape_key(thing: str, index: int) -> str:
    """The key in a manifest's `inputs` for one of the shapes of a thing, such as `objects.part`."""
    return f"{thing}.shape.{index}"


def load_arm(spec: Spec, digests: dict[str, str]) -> Arm:
    """Load the robot and mount its tool. The digests of the files that are read are added to `digests`."""
    robot = spec.scene.robot
    tool = spec.scene.tool
    with recording("robot", digests):
        body = load_urdf(model_file(robot.model), robot.packages, robot.xacro_args)
    if robot.kind == "object":
        return without_tool(body)
    try:
        link = find_tool_link(body) if robot.tool_link is None else body.index(robot.tool_link)
    except InputError as error:
        raise spec.error("scene.robot.tool_link" if robot.tool_link else "scene.robot.model", str(error)) from None
    model = tool.model if tool.model != "auto" else "none" if has_fingers(body, link) else "clamp"
    with recording("tool", digests):
        if model == "none":
            mounted = None
        elif (path := model_file(model)).suffix.lower() not in FORMATS:
            mounted = load_urdf(path, robot.packages, robot.xacro_args)
        else:
            mounted = Body((Link("tool", meshes=_sized_meshes(spec, "scene.tool", model, tool.unit)),))
    return assemble(body, link, robot.approach, mounted, None if tool.tip_mm is None else np.array(tool.tip_mm) / 1000)


def _sized_meshes(spec: Spec, key: str, file: str, unit: str, scale: float = 1.0) -> tuple[Mesh, ...]:
    """A mesh file in metres. Most formats have no unit, so an absurd size is refused."""
    meshes = read_in_metres(Path(file), METRES[unit])
    size = np.ptp(joined(meshes).bounds, axis=0).max() * scale
    if not _PLAUSIBLE[0] <= size <= _PLAUSIBLE[1]:
        raise spec.error(
            key,
            f"with `unit: {unit}`, {file} is {size:.3g} m long, and must be {_PLAUSIBLE[0]} to {_PLAUSIBLE[1]} m. "
            f"Set {key}.unit to the file's unit: {', '.join(METRES)}.",
        )
    return meshes


def _limits(spec: Spec, body: Body) -> np.ndarray:
    limits = body.limits
    for key, unit, slides in (("joints_deg", np.pi / 180, False), ("joints_mm", 1e-3, True)):
        index = {joint.name: i for i, joint in enumerate(body.joints) if joint.slides == slides}
        for name, number in getattr(spec.robot, key).items():
            if name not in index:
                kind = "prismatic" if slides else "revolute"
                raise spec.error(f"robot.{key}.{name}", f"no such {kind} joint. {suggest(name, index)}")
            lower, upper = limits[:, index[name]] / unit
            if number.support[0] < lower - 0.01 or number.support[1] > upper + 0.01:
                raise spec.error(f"robot.{key}.{name}", f"goes beyond the joint's limits, {lower:.5g} to {upper:.5g}.")
            limits[:, index[name]] = np.clip(number.support, lower, upper) * unit
    return limits


def _check_links(spec: Spec, arm: Arm) -> None:
    valid = arm.body.names
    for i, camera in enumerate(spec.camera.calibrated):
        if camera.link is not None and camera.link not in valid:
            raise spec.error(f"camera.calibrated.{i}.link", f"no such link. {suggest(camera.link, valid)}")
    if "tool" in spec.camera.keep.visible and not arm.tool_links:
        raise spec.error("camera.keep.visible", "the tool has nothing to draw, so it can never be visible.")


def _mounted(spec: Spec, arm: Arm) -> np.ndarray:
    """`world_from_base`. The robot stands on its lowest fixed mesh, wherever a `world` link has put that."""
    body, mount = arm.body, spec.scene.robot.mount
    poses = body.forward(body.limits.mean(axis=0))
    fixed = [apply(poses[i], m.vertices) for i, link in enumerate(body.links) if body.head(i) == 0 for m in link.meshes]
    foot = poses[arm.foot, :3, 3].copy()
    lowest = min((points[:, 2].min() for points in fixed), default=foot[2])
    foot[2] = round(lowest, 5) if lowest < foot[2] - 2e-4 else foot[2]
    if spec.scene.robot.kind == "object":  # its origin may be at a corner, and the scene is laid out around it
        foot[:2] = body.bounds(body.limits.mean(axis=0)).mean(axis=0)[:2].round(5)
        foot[2] = round(lowest, 5)
        if arm.length > _LARGEST_OBJECT:
            message = f"this object is {arm.length:.3g} m across, and may be {_LARGEST_OBJECT} m. Are its units metres?"
            raise spec.error("scene.robot.model", message)
    turn = rotation_about(Y, np.pi / 2) if mount.kind == "wall" else np.eye(3)
    return rigid(turn, Z * mount.height_m) @ rigid(None, -foot)


def _pictures(spec: Spec) -> tuple[pictures.Pictures, pictures.Pictures, pictures.Pictures]:
    textures = spec.textures
    own, backgrounds, hdri = textures.folder, spec.backgrounds.folder, spec.ambient.hdri
    size, none = (spec.image.width, spec.image.height), pictures.Pictures()
    return (
        pictures.textures_from(Path(own))
        if own
        else pictures.generated(textures.seed, textures.count, textures.families),
        pictures.backgrounds_from(Path(backgrounds), *size)
        if backgrounds
        else pictures.painted_rooms(textures.seed, spec.backgrounds.painted, *size),
        pictures.panoramas_from(Path(hdri)) if hdri else none,
    )
