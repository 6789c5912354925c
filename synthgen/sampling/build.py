"""Loads and checks the files that a spec names, and makes a World of them."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies import primitives
from synthgen.bodies.arm import Arm, assemble_arm, no_arm
from synthgen.bodies.body import Body, Link, sample_configurations
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import IkSeeds
from synthgen.bodies.jointed import object_as_arm
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.mesh_files import FORMATS
from synthgen.bodies.models import load_model
from synthgen.bodies.shape import Shape, build_shapes
from synthgen.bodies.sources import recording_sources
from synthgen.bodies.urdf import model_file
from synthgen.errors import suggest
from synthgen.sampling import pictures, poses, randomizers, stance, tooling
from synthgen.sampling.cell import check_cell, read_cell_mesh
from synthgen.sampling.mesh_sizes import read_object_mesh
from synthgen.sampling.nominal import load_nominal_arm
from synthgen.sampling.on_scenery import check_decks
from synthgen.sampling.piles import prepare_piles
from synthgen.sampling.recording import load_recording
from synthgen.sampling.shape_library import ShapeLibrary
from synthgen.sampling.textures import load_textures
from synthgen.sampling.thing_models import ThingLoader, may_keep_own_colors
from synthgen.sampling.world import Part, Slot, ThingModel, World
from synthgen.spec.layout import Thing, copy_names
from synthgen.spec.model import Spec
from synthgen.spec.scene_file import Robot

_IK_START_COUNT = 30_000  # With more initial guesses, one lies nearer to each goal, but they take longer to search.

_log = logging.getLogger(__name__)


def build_world(spec: Spec, few_images: bool = False, first_release: bool = False) -> World:
    """Load the robot, the meshes and the pictures of a spec. Raises InputError if they do not fit it.

    This is slow the first time for a model, since its levels of detail are built. They are cached. With
    `few_images`, a heavy model whose levels are not in the cache goes without them. `first_release` is for a dataset
    that release 0.1.0 began, whose robot must stay as that release set it up.
    """
    inputs: dict[str, str] = {}
    arm = load_arm(spec, inputs, first_release)
    world_from_base = stance.base_pose(spec, arm, may_hang=not first_release)
    if not first_release:
        arm = stance.lengthen_if_hung(spec, arm, world_from_base)
    arm = stance.release_named_joints(spec, arm)
    limits = stance.narrow_joint_limits(spec, arm)
    _check_cameras_against_arm(spec, arm)
    recording = load_recording(spec, arm, inputs)
    inputs.update(randomizers.digests(spec))

    builder = _PartsBuilder(spec, few_images)
    robot_size = round(arm.length / spec.scene.robot.reference_length_m, 3) or 1.0
    if spec.scene.robot.kind == "arm" and not arm.body.joints:  # It has no reach for the scene to follow.
        robot_size = 1.0
    loader = ThingLoader(spec, builder.shapes, inputs, robot_size, few_images)
    object_models = {name: loader.load("objects", name) for name in spec.objects}
    distractor_models = {name: loader.load("distractors", name) for name in spec.distractors}
    link_shapes = builder.add_links(arm.body)
    builder.add_copies(spec.objects, object_models, labelled=True)
    builder.add_copies(spec.distractors, distractor_models, labelled=False)
    builder.add_cell(inputs)
    builder.add_fixtures()
    shape_centres = np.array([entry.bounds.mean(axis=0) for entry in builder.shapes.entries])
    for shape, pivot in loader.pivots.items():
        shape_centres[shape] = pivot

    textures = load_textures(spec)
    backgrounds = _load_backgrounds(spec)
    panoramas = pictures.panoramas_from(Path(spec.ambient.hdri)) if spec.ambient.hdri else pictures.Pictures()
    inputs["textures"] = textures.digest
    if backgrounds:
        inputs["backgrounds"] = backgrounds.digest
    if panoramas:
        inputs["hdri"] = panoramas.digest

    world = World(
        spec=spec,
        arm=arm,
        robot_size=robot_size,
        world_from_base=world_from_base,
        limits=limits,
        collider=Collider(arm, link_shapes),
        starts=_ik_seeds(arm, world_from_base, limits),
        shapes=builder.shapes,
        shape_centres=shape_centres,
        parts=tuple(builder.parts),
        slots=tuple(builder.slots),
        textures=textures,
        backgrounds=backgrounds,
        panoramas=panoramas,
        inputs=inputs,
        gripper=tooling.gripper_of(spec, arm, link_shapes),
        recording=recording,
        nominal=load_nominal_arm(spec, arm, inputs),
        strict_randomizers=not first_release,
    )
    check_cell(world)
    check_decks(world)
    if _needs_tool_down(spec) and not first_release:
        world = _with_pointing(world)
    return prepare_piles(world)


def _ik_seeds(arm: Arm, world_from_base: np.ndarray, limits: np.ndarray) -> IkSeeds:
    joints = sample_configurations(limits, _IK_START_COUNT if arm.body.joints else 1)
    return IkSeeds(joints, world_from_base @ arm.body.pose_of(arm.tip, joints), arm.length)


def _needs_tool_down(spec: Spec) -> bool:
    things = (spec.objects | spec.distractors).values()
    return spec.robot.points_down or any(thing.place.reachable for thing in things)


def _with_pointing(world: World) -> World:
    """Find out how well the arm can point its tool down, and tell the user if that is less than fully."""
    arm = world.arm
    unnarrowed = world  # Ranges that the spec gives its joints are no limit of the arm.
    if not np.array_equal(world.limits, arm.limits):
        unnarrowed = replace(world, limits=arm.limits, starts=_ik_seeds(arm, world.world_from_base, arm.limits))
    pointing = poses.find_pointing(unnarrowed)
    if pointing == "own_heading":
        _log.info("This arm cannot turn its tool while it points down, so the tool's heading follows from its place.")
    if pointing == "never" and not world.spec.robot.points_down:
        _log.info("This arm cannot point its tool down at the support, so things lie anywhere within their radius_m.")
    return replace(world, pointing=pointing)


class _PartsBuilder:
    """Collects a world's shapes, parts and slots, which are numbered in the order in which they are added."""

    def __init__(self, spec: Spec, few_images: bool) -> None:
        self._spec = spec
        self._few_images = few_images
        self.shapes = ShapeLibrary()
        self.parts: list[Part] = []
        self.slots: list[Slot] = []

    def add_links(self, body: Body) -> dict[int, Shape]:
        """Add a part for each link that has meshes, and return their shapes by the link's index."""
        drawn = [index for index, link in enumerate(body.links) if link.meshes]
        shapes = self._add_shapes([body.links[index].meshes for index in drawn], "robot")
        link_shapes = {}
        for index, shape in zip(drawn, shapes, strict=True):
            self.parts.append(Part(f"robot/{body.links[index].name}", group="robot", shape=shape, link=index))
            link_shapes[index] = self.shapes[shape]
        return link_shapes

    def add_copies(self, things: dict[str, Thing], models: dict[str, tuple[ThingModel, ...]], labelled: bool) -> None:
        """Add a part and a slot for every copy of these things that a scene can hold."""
        for name, thing in things.items():
            for copy, copy_name in enumerate(copy_names(name, thing)):
                slot = Slot(part=len(self.parts), copy=copy, thing=thing, models=models[name], labelled=labelled)
                self.slots.append(slot)
                self.parts.append(Part(copy_name, group=name))

    def add_cell(self, digests: dict[str, str]) -> None:
        """Add a part for each of the cell's meshes, and their files' digests to `digests`."""
        for name in self._spec.scene.cell:
            shape = self._add_shape(read_cell_mesh(self._spec, name, digests), name)
            self.parts.append(Part(name, group=name, shape=shape))

    def add_fixtures(self) -> None:
        """Add the robot's mount, the bin, the room and the table. The support comes last."""
        if self._spec.scene.robot.mount.is_drawn:
            self._add_fixture("mount", primitives.solid("box"))
        if self._spec.scene.bin:
            self.parts.append(Part("bin", group="bin"))  # It gets its shapes with the piles.
        self._add_fixture("walls", primitives.walls())
        self._add_fixture("floor", primitives.floor())
        if self._spec.scene.table:
            self._add_fixture("table", primitives.table_frame())
            self._add_fixture("table", primitives.floor())

    def _add_fixture(self, name: str, mesh: Mesh) -> None:
        self.parts.append(Part(name, group=name, shape=self._add_shape((mesh,), name)))

    def _add_shape(self, meshes: tuple[Mesh, ...], group: str) -> int:
        return self._add_shapes([meshes], group)[0]

    def _add_shapes(self, parts: list[tuple[Mesh, ...]], group: str) -> range:
        return self.shapes.add(build_shapes(parts, may_keep_own_colors(self._spec, group), self._few_images))


def load_arm(spec: Spec, digests: dict[str, str], first_release: bool = False) -> Arm:
    """Load the robot and mount its tool. The digests of the files that are read are added to `digests`.

    With `first_release`, the tool, the tip and the length are those that release 0.1.0 chose.
    """
    if not spec.scene.has_robot:
        return no_arm()
    robot = spec.scene.robot
    with recording_sources("robot", digests):
        body = _load_model(model_file(robot.model), robot)
    if robot.kind == "object":
        return object_as_arm(body)
    anatomy = tooling.anatomy_of(spec, body, first_release)

    tool_model = tooling.choose_tool_model(spec, anatomy)
    with recording_sources("tool", digests):
        tool = _load_tool(spec, tool_model)
    scale = tooling.clamp_scale(anatomy.length) if tool_model == "clamp" and not first_release else 1.0
    if tool is not None:
        tool = tooling.scale_tool(tool, scale)
    if robot.model not in ("irb120", "irb120worn"):
        _log.info(tooling.describe_tool(spec, body, anatomy, scale))

    tip_mm = spec.scene.tool.tip_mm
    tip = None if tip_mm is None else np.array(tip_mm) / 1000
    return assemble_arm(body, anatomy, tool, tip)


def _load_tool(spec: Spec, model: str) -> Body | None:
    """Load a tool from a mesh file or a URDF."""
    if model == "none":
        return None
    path = model_file("movingclamp" if model == "clamp" and spec.scene.tool.moving_jaws else model)
    if path.suffix.lower() in FORMATS:
        meshes = read_object_mesh(spec, "scene.tool", model, spec.scene.tool.unit)
        return Body((Link("tool", meshes=meshes),))
    return _load_model(path, spec.scene.robot)


def _load_model(path: Path, keys: Robot) -> Body:
    return load_model(path, keys.packages, keys.xacro_args, keys.tool_link, keys.gltf_y_up, keys.skip_missing_meshes)


def _check_cameras_against_arm(spec: Spec, arm: Arm) -> None:
    link_names = arm.body.names
    for index, camera in enumerate(spec.camera.calibrated):
        if camera.link is not None and camera.link not in link_names:
            raise spec.error(f"camera.calibrated.{index}.link", f"no such link. {suggest(camera.link, link_names)}")
    if "tool" in spec.camera.keep.visible and not arm.tool_links:
        raise spec.error("camera.keep.visible", "the tool has nothing to draw, so it can never be visible.")


def _load_backgrounds(spec: Spec) -> pictures.Pictures:
    width, height = spec.image.width, spec.image.height
    if spec.backgrounds.folder:
        return pictures.backgrounds_from(Path(spec.backgrounds.folder), width, height)
    return pictures.painted_rooms(spec.textures.seed, spec.backgrounds.painted, width, height)
