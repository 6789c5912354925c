"""Loads and checks the files that a spec names, and makes a World of them."""

from pathlib import Path

import numpy as np

from synthgen.bodies import primitives, symmetry
from synthgen.bodies.arm import Arm, assemble_arm, find_tool_link, has_fingers
from synthgen.bodies.body import Body, Link, sample_configurations
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import IkSeeds
from synthgen.bodies.jointed import object_as_arm
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.mesh_files import FORMATS
from synthgen.bodies.models import load_model
from synthgen.bodies.resting import resting_poses
from synthgen.bodies.shape import Shape, build_shapes
from synthgen.bodies.sources import recording_sources
from synthgen.bodies.urdf import model_file
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import Y, Z, rigid_transform, rotation_about, transform_points
from synthgen.sampling import pictures, randomizers
from synthgen.sampling.mesh_sizes import read_object_mesh
from synthgen.sampling.world import Part, Slot, ThingModel, World
from synthgen.spec.layout import LITTER, SOLIDS, Thing
from synthgen.spec.model import Spec, copy_names
from synthgen.spec.scene_file import Robot

_MAX_JOINTED_OBJECT_SIZE = 10
_IK_START_COUNT = 30_000  # With more initial guesses, one lies nearer to each goal, but they take longer to search.
_LIMIT_TOLERANCE = 0.01  # Degrees or millimetres by which a preset may pass a joint's limit, which it gives rounded.
_BASE_TOLERANCE = 2e-4  # Metres by which a base's mesh may reach below its frame before the robot is lifted.
_POSITION_DECIMALS = 5  # Of a metre. Rounding keeps the noise in a mesh's coordinates out of the base's pose.


def build_world(spec: Spec, few_images: bool = False) -> World:
    """Load the robot, the meshes and the pictures of a spec. Raises InputError if they do not fit it.

    This is slow the first time for a model, since its levels of detail are built. They are cached. With
    `few_images`, a heavy model whose levels are not in the cache goes without them.
    """
    inputs: dict[str, str] = {}
    arm = load_arm(spec, inputs)
    limits = _narrow_joint_limits(spec, arm.body)
    _check_cameras_against_arm(spec, arm)
    inputs.update(randomizers.digests(spec))

    builder = _PartsBuilder(spec, few_images)
    object_models = builder.load_things("objects", inputs)
    distractor_models = builder.load_things("distractors", inputs)
    link_shapes = builder.add_links(arm.body)
    builder.add_copies(spec.objects, object_models, labelled=True)
    builder.add_copies(spec.distractors, distractor_models, labelled=False)
    builder.add_fixtures()

    world_from_base = _base_pose(spec, arm)
    start_joints = sample_configurations(limits, _IK_START_COUNT)
    start_tip_poses = world_from_base @ arm.body.pose_of(arm.tip, start_joints)

    textures = _load_textures(spec)
    backgrounds = _load_backgrounds(spec)
    panoramas = pictures.panoramas_from(Path(spec.ambient.hdri)) if spec.ambient.hdri else pictures.Pictures()
    inputs["textures"] = textures.digest
    if backgrounds:
        inputs["backgrounds"] = backgrounds.digest
    if panoramas:
        inputs["hdri"] = panoramas.digest

    return World(
        spec=spec,
        arm=arm,
        robot_size=round(arm.length / spec.scene.robot.reference_length_m, 3) or 1.0,
        world_from_base=world_from_base,
        limits=limits,
        collider=Collider(arm, link_shapes),
        starts=IkSeeds(start_joints, start_tip_poses, arm.length),
        shapes=tuple(builder.shapes),
        shape_centres=np.array(builder.shape_centres),
        parts=tuple(builder.parts),
        slots=tuple(builder.slots),
        textures=textures,
        backgrounds=backgrounds,
        panoramas=panoramas,
        inputs=inputs,
    )


class _PartsBuilder:
    """Collects a world's shapes, parts and slots, which are numbered in the order in which they are added."""

    def __init__(self, spec: Spec, few_images: bool) -> None:
        self._spec = spec
        self._few_images = few_images
        self.shapes: list[Shape] = []
        self.shape_centres: list[np.ndarray] = []
        self.parts: list[Part] = []
        self.slots: list[Slot] = []

    def load_things(self, section: str, digests: dict[str, str]) -> dict[str, tuple[ThingModel, ...]]:
        """Add the shapes of the spec's `objects` or `distractors`, and return each thing's models by its name."""
        models_by_name = {}
        for name, thing in getattr(self._spec, section).items():
            key = f"{section}.{name}"
            models = []
            for index, shape_name in enumerate(thing.shape):
                with recording_sources(shape_key(key, index), digests):
                    if shape_name in SOLIDS + LITTER:
                        models.append(self._add_built_in_model(shape_name, name))
                    else:
                        models.append(self._add_mesh_model(shape_name, thing, name, key))
            models_by_name[name] = tuple(models)
        return models_by_name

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

    def add_fixtures(self) -> None:
        """Add the robot's mount, the room and the table. The support comes last."""
        if self._spec.scene.robot.mount.kind != "floor":
            self._add_fixture("mount", primitives.solid("box"))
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
        material = self._spec.material(group)
        may_keep_own_colors = material.keep.support[1] + material.jitter.support[1] > 0
        shapes = build_shapes(parts, may_keep_own_colors, self._few_images)
        self.shapes += shapes
        self.shape_centres += [shape.bounds.mean(axis=0) for shape in shapes]
        return range(len(self.shapes) - len(shapes), len(self.shapes))

    def _add_built_in_model(self, name: str, group: str) -> ThingModel:
        variants = [primitives.solid(name)] if name in SOLIDS else primitives.litter(name)
        shapes = tuple(self._add_shape((mesh,), group) for mesh in variants)
        return ThingModel(name, shapes, rest_rotations=np.eye(3)[None], rest_probabilities=np.ones(1))

    def _add_mesh_model(self, file: str, thing: Thing, group: str, key: str) -> ThingModel:
        meshes = read_object_mesh(self._spec, key, file, thing.unit, max_scale=thing.scale.support[1])
        index = self._add_shape(meshes, group)
        shape = self.shapes[index]
        for declared in thing.symmetry:
            mismatch = symmetry.asymmetry(shape.mesh, declared.turn)
            if mismatch > symmetry.TOLERANCE:
                message = f"{file} has no such symmetry about {declared.axis}: it moves by {mismatch:.0%} of its size."
                raise self._spec.error(f"{key}.symmetry", message)
        if thing.symmetry:
            self.shape_centres[index] = symmetry.surface_centroid(shape.mesh)
        if thing.upright:
            rotations = np.eye(3)[None]
            probabilities = np.ones(1)
        else:
            rotations, probabilities = resting_poses(shape)
        return ThingModel(
            name=file,
            shapes=(index,),
            rest_rotations=rotations,
            rest_probabilities=probabilities,
            symmetries=tuple(declared.turn for declared in thing.symmetry),
        )


def shape_key(thing: str, index: int) -> str:
    """Return the key in a manifest's `inputs` for one of the shapes of a thing, such as `objects.part`."""
    return f"{thing}.shape.{index}"


def load_arm(spec: Spec, digests: dict[str, str]) -> Arm:
    """Load the robot and mount its tool. The digests of the files that are read are added to `digests`."""
    robot = spec.scene.robot
    with recording_sources("robot", digests):
        body = _load_model(model_file(robot.model), robot)
    if robot.kind == "object":
        return object_as_arm(body)
    try:
        tool_link = find_tool_link(body) if robot.tool_link is None else body.index(robot.tool_link)
    except InputError as error:
        key = "scene.robot.tool_link" if robot.tool_link else "scene.robot.model"
        raise spec.error(key, str(error)) from None

    tool_model = spec.scene.tool.model
    if tool_model == "auto":
        tool_model = "none" if has_fingers(body, tool_link) else "clamp"
    with recording_sources("tool", digests):
        tool = _load_tool(spec, tool_model)
    tip_mm = spec.scene.tool.tip_mm
    tip = None if tip_mm is None else np.array(tip_mm) / 1000
    return assemble_arm(body, tool_link, robot.approach, tool, tip)


def _load_tool(spec: Spec, model: str) -> Body | None:
    """Load a tool from a mesh file or a URDF."""
    if model == "none":
        return None
    path = model_file(model)
    if path.suffix.lower() in FORMATS:
        meshes = read_object_mesh(spec, "scene.tool", model, spec.scene.tool.unit)
        return Body((Link("tool", meshes=meshes),))
    return _load_model(path, spec.scene.robot)


def _load_model(path: Path, keys: Robot) -> Body:
    return load_model(path, keys.packages, keys.xacro_args, keys.tool_link, keys.gltf_y_up, keys.skip_missing_meshes)


def _narrow_joint_limits(spec: Spec, body: Body) -> np.ndarray:
    """Return the (2, J) limits in radians or metres, narrowed to the ranges that the spec gives."""
    limits = body.limits
    for key, unit, kind in (("joints_deg", np.pi / 180, "revolute"), ("joints_mm", 1e-3, "prismatic")):
        is_prismatic = kind == "prismatic"
        columns = {joint.name: column for column, joint in enumerate(body.joints) if joint.slides == is_prismatic}
        for name, number in getattr(spec.robot, key).items():
            if name not in columns:
                raise spec.error(f"robot.{key}.{name}", f"no such {kind} joint. {suggest(name, columns)}")
            lower, upper = limits[:, columns[name]] / unit
            lowest, highest = number.support
            if lowest < lower - _LIMIT_TOLERANCE or highest > upper + _LIMIT_TOLERANCE:
                raise spec.error(f"robot.{key}.{name}", f"goes beyond the joint's limits, {lower:.5g} to {upper:.5g}.")
            limits[:, columns[name]] = np.clip(number.support, lower, upper) * unit
    return limits


def _check_cameras_against_arm(spec: Spec, arm: Arm) -> None:
    link_names = arm.body.names
    for index, camera in enumerate(spec.camera.calibrated):
        if camera.link is not None and camera.link not in link_names:
            raise spec.error(f"camera.calibrated.{index}.link", f"no such link. {suggest(camera.link, link_names)}")
    if "tool" in spec.camera.keep.visible and not arm.tool_links:
        raise spec.error("camera.keep.visible", "the tool has nothing to draw, so it can never be visible.")


def _base_pose(spec: Spec, arm: Arm) -> np.ndarray:
    """Return `world_from_base`. The robot stands on its lowest fixed mesh, wherever a `world` link has put that."""
    body = arm.body
    mid_joints = body.limits.mean(axis=0)
    base_from_link = body.forward(mid_joints)
    bottoms = []
    for index, link in enumerate(body.links):
        if body.head(index) == 0:  # The link is fixed to the root.
            bottoms += [transform_points(base_from_link[index], mesh.vertices)[:, 2].min() for mesh in link.meshes]

    foot = base_from_link[arm.foot, :3, 3].copy()  # The point, in the base's frame, that goes onto the mount.
    bottom = min(bottoms, default=foot[2])
    if spec.scene.robot.kind == "object":
        if arm.length > _MAX_JOINTED_OBJECT_SIZE:
            message = f"this object is {arm.length:.3g} m across, and may be {_MAX_JOINTED_OBJECT_SIZE} m."
            raise spec.error("scene.robot.model", f"{message} Are its units metres?")
        # An object's origin may be at a corner, but the scene is laid out around its centre.
        foot[:2] = body.bounds(mid_joints).mean(axis=0)[:2].round(_POSITION_DECIMALS)
        foot[2] = round(bottom, _POSITION_DECIMALS)
    elif bottom < foot[2] - _BASE_TOLERANCE:
        foot[2] = round(bottom, _POSITION_DECIMALS)

    mount = spec.scene.robot.mount
    rotation = rotation_about(Y, np.pi / 2) if mount.kind == "wall" else np.eye(3)
    return rigid_transform(rotation, Z * mount.height_m) @ rigid_transform(None, -foot)


def _load_textures(spec: Spec) -> pictures.Pictures:
    textures = spec.textures
    if textures.folder:
        return pictures.textures_from(Path(textures.folder))
    return pictures.generated_textures(textures.seed, textures.count, textures.families)


def _load_backgrounds(spec: Spec) -> pictures.Pictures:
    width, height = spec.image.width, spec.image.height
    if spec.backgrounds.folder:
        return pictures.backgrounds_from(Path(spec.backgrounds.folder), width, height)
    return pictures.painted_rooms(spec.textures.seed, spec.backgrounds.painted, width, height)
