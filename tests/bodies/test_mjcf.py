"""Loading MJCF files, against MuJoCo's own kinematics, rays and physics."""

import json

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image

import synthgen
from synthgen import InputError
from synthgen.bodies.mesh import concatenate_meshes
from synthgen.bodies.models import load_model, load_model_kinematics
from synthgen.bodies.sources import recording_sources
from synthgen.formats.frames import read_frames
from synthgen.recorded.models import recorded_arm
from synthgen.sampling.build import load_arm

BALL = '<geom size="0.02"/>'
VISUAL = 'contype="0" conaffinity="0"'


def write(folder, world, more="", name="robot.xml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<?xml version="1.0"?><!-- <robot> --><mujoco>{more}<worldbody>{world}</worldbody></mujoco>')
    return path


def simulator(path):
    model = mujoco.MjModel.from_xml_path(str(path))
    return model, mujoco.MjData(model)


def assert_same_poses(body, joints, model, state, atol=1e-9):
    poses = body.forward(joints)
    for index in range(1, model.nbody):
        pose = poses[body.index(model.body(index).name)]
        np.testing.assert_allclose(pose[:3, 3], state.xpos[index], atol=atol)
        np.testing.assert_allclose(pose[:3, :3].ravel(), state.xmat[index], atol=atol)


def posed_mesh(body, joints):
    posed = zip(body.forward(joints), body.links, strict=True)
    return concatenate_meshes([mesh.moved(pose) for pose, link in posed for mesh in link.meshes])


def drawn(body):
    return {link.name: sum(len(mesh.faces) for mesh in link.meshes) for link in body.links if link.meshes}


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_of_bodies_moves_as_in_mujoco(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def vector(count):
        return " ".join(map(str, rng.uniform(-0.5, 0.5, count)))

    def random_body(name):
        joints = ""
        for index in range(rng.integers(4)):
            position = f'pos="{vector(3)}"' if rng.random() < 0.5 else ""
            kind = rng.choice(["hinge", "slide"])
            joint_name = name + "'" * index  # The first shares its body's name, as MJCF allows.
            joints += f'<joint name="{joint_name}" type="{kind}" axis="{vector(3)}" ref="{vector(1)}" {position}/>'
        below = "".join(random_body(name + branch) for branch in "lr") if len(name) < 3 else ""
        return f'<body name="{name}" pos="{vector(3)}" euler="{vector(3)}">{joints}{BALL}{below}</body>'

    path = write(tmp_path, random_body("b"), '<default><joint range="-2 2"/></default>')
    body = load_model(path)
    model, state = simulator(path)
    joints = rng.uniform(*body.limits)
    for joint, value in zip(body.joints, joints, strict=True):
        state.joint(joint.name).qpos = value
        assert [joint.lower, joint.upper] == pytest.approx(model.joint(joint.name).range)
    mujoco.mj_kinematics(model, state)
    assert len(body.joints) == model.njnt
    assert_same_poses(body, joints, model, state)


@pytest.mark.parametrize(
    "shape",
    [
        'type="box" size="0.1 0.05 0.2"',
        'type="sphere" size="0.1"',
        'type="ellipsoid" size="0.1 0.05 0.2"',
        'type="cylinder" size="0.05 0.2"',
        'type="capsule" size="0.05 0.15"',
        'type="mesh" mesh="wedge"',
    ],
)
def test_rays_hit_a_geom_where_they_do_in_mujoco(tmp_path, shape):
    wedge = trimesh.convex.convex_hull([[0, 0, 0], [200, 0, 0], [0, 100, 0], [0, 0, 300], [90, 90, 90]])
    wedge.export(tmp_path / "wedge.stl")
    asset = '<asset><mesh file="wedge.stl" scale="0.001 -0.001 0.001" refpos="50 20 60"/></asset>'
    path = write(tmp_path, f'<body euler="0 30 0"><geom {shape} pos="0.01 0.02 0" euler="20 0 50"/></body>', asset)
    model, state = simulator(path)
    mujoco.mj_forward(model, state)
    mesh = posed_mesh(load_model(path), np.zeros(0))
    directions = trimesh.unitize(np.random.default_rng(0).normal(size=(100, 3)))
    origins = state.geom_xpos[0] - directions
    expected = [mujoco.mj_ray(model, state, *ray, None, 1, -1, None) for ray in zip(origins, directions, strict=True)]
    np.testing.assert_allclose(mesh.cast(origins, directions)[0], expected, atol=5e-4)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume > 0


@pytest.mark.parametrize(
    ("visual", "other"),
    [
        (f'group="2" {VISUAL}', 'group="3"'),  # Menagerie
        (f'group="1" {VISUAL}', 'group="0"'),  # robosuite
        ("", 'rgba="1 0 0 0"'),
        ("", 'material="glass"'),
    ],
)
def test_collision_and_transparent_geoms_are_not_drawn_and_their_files_not_needed(tmp_path, visual, other):
    geoms = f'<geom type="box" size="0.1 0.1 0.1" {visual}/><geom type="mesh" mesh="absent" {other}/>'
    pad = f'<body name="pad"><geom size="0.01" {other}/></body>'
    assets = '<asset><mesh file="absent.stl"/><material name="glass" rgba="1 1 1 0"/></asset>'
    body = load_model(write(tmp_path, f'<body name="a">{geoms}<body name="b">{geoms}{pad}</body></body>', assets))
    assert drawn(body) == {"a": 12, "b": 12}


def test_one_decoration_does_not_hide_a_robot_whose_geoms_collide(tmp_path):
    arm = f'<body name="a">{BALL}<body name="b">{BALL}<body name="c">{BALL}<geom size="0.1" group="1" {VISUAL}/>'
    assert set(drawn(load_model(write(tmp_path, arm + "</body>" * 3)))) == {"a", "b", "c"}


def test_colours_and_textures_are_those_of_the_materials(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0]] * 2, [[0, 0, 255]] * 2])).save(tmp_path / "flag.png")  # Red above blue.
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0.5 0.75\nvt 0.5 0.25\n"
    (tmp_path / "part.obj").write_text(corners + "f 1/1 3/1 2/1\nf 1/2 2/2 4/2\nf 1/2 4/2 3/2\nf 2/2 3/2 4/2\n")
    assets = (
        '<asset><mesh file="part.obj"/><texture type="2d" file="flag.png"/>'
        '<material name="flag" texture="flag"/><material name="green" rgba="0 1 0 1"/></asset>'
    )
    world = (
        '<body name="a"><geom type="mesh" mesh="part" material="flag"/></body>'
        '<body name="b"><geom size="0.1" material="green"/></body>'
        '<body name="c"><geom size="0.1" material="green" rgba="1 0.2 0 1"/></body>'
    )
    body = load_model(write(tmp_path, world, assets))
    [textured], [green], [orange] = (body.links[body.index(name)].meshes for name in "abc")
    assert (green.colors == (0, 255, 0)).all() and (orange.colors == (255, 51, 0)).all()
    rows = ((1 - textured.uv[textured.faces[:, 0], 1]) * 2).astype(int)
    is_bottom = np.abs(textured.triangles[..., 2]).max(axis=1) < 1e-6
    assert ((textured.image[rows, 0] == (255, 0, 0)).all(axis=1) == is_bottom).all()
    assert is_bottom.sum() == 1 and (textured.colors == 255).all()


def test_the_scene_around_a_robot_is_left_out(tmp_path):
    hand = f'<body name="hand"><joint name="wrist"/>{BALL}<site name="pinch" pos="0 0 0.1"/><site name="imu"/></body>'
    robot = f'<body name="base" pos="0 0 0.4"><freejoint/>{BALL}{hand}</body>'
    write(tmp_path, robot, '<actuator><motor joint="wrist"/></actuator>')
    scenery = (
        f'<geom type="plane" size="0 0 1"/>{BALL}<body name="table">{BALL}</body>'
        f'<body name="cube"><freejoint/>{BALL}</body><body name="door"><joint/>{BALL}</body>'
        f'<body name="target" mocap="true">{BALL}</body>'
    )
    more = '<include file="robot.xml"/><equality><weld body1="target" body2="hand"/></equality>'
    path = write(tmp_path, scenery, more, "scene.xml")
    body = load_model(path)
    assert body.names == ["world", "base", "hand", "pinch"]
    assert set(drawn(body)) == {"base", "hand"}
    assert body.limits.ravel() == pytest.approx([-np.pi, np.pi])
    assert body.forward(np.zeros(1))[-1, :3, 3] == pytest.approx([0, 0, 0.5])
    assert "imu" in load_model(path, tool_link="imu").names


def test_a_base_that_was_merged_into_the_world_is_drawn_and_wheels_are_held(tmp_path):
    arm = f'<body name="arm"><joint name="turn" range="-90 90"/>{BALL}</body>'
    floor = '<geom type="plane" size="0 0 1"/><geom type="box" size="0.1 0.1 0.1"/>'
    assert drawn(load_model(write(tmp_path, floor + arm)))["world"] == 12
    wheels = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/><joint/>'
    mobile = load_model(write(tmp_path, f'{floor}<body name="base">{wheels}{BALL}{arm}</body>'))
    assert [joint.name for joint in mobile.joints] == ["turn"]
    assert set(drawn(mobile)) == {"base", "arm"}


@pytest.mark.parametrize(
    "coupling",
    [
        '<equality><joint joint1="b" joint2="a" polycoef="0.1 -2 0 0 0"/></equality>',
        '<equality><joint joint1="a" joint2="b" polycoef="0.05 -0.5 0 0 0"/></equality>',
        '<tendon><fixed name="t"><joint joint="a" coef="2"/><joint joint="b" coef="1"/></fixed></tendon>'
        '<equality><tendon tendon1="t" polycoef="0.1 0 0 0 0"/></equality>',
    ],
)
def test_a_geared_finger_follows_the_actuated_one(tmp_path, coupling):
    fingers = "".join(
        f'<body name="{name}"><joint name="{name}" type="slide" range="0 1"/>{BALL}</body>' for name in "ba"
    )
    body = load_model(write(tmp_path, f"<body>{fingers}</body>", coupling + '<actuator><motor joint="a"/></actuator>'))
    assert [(joint.name, joint.lower, joint.upper) for joint in body.joints] == [("a", 0, 1)]
    assert body.pose_of(body.index("b"), np.array([0.3]))[2, 3] == pytest.approx(0.1 - 2 * 0.3)


def four_bar(folder, rocker_x):
    """A finger: a crank and a rocker, 0.1 m long, and a coupler across their ends. At 0.05 it is a parallelogram."""
    world = (
        f'<body name="palm">{BALL}<body name="crank"><joint name="crank" range="-0.8 0.8"/>{BALL}'
        f'<body name="coupler" pos="0 0.1 0"><joint name="coupler"/>{BALL}</body></body>'
        f'<body name="rocker" pos="{rocker_x} 0 0"><joint name="rocker"/>{BALL}</body></body>'
    )
    more = (
        '<compiler angle="radian"/><option gravity="0 0 0"><flag contact="disable"/></option>'
        '<default><joint damping="0.1" armature="0.01"/></default>'
        '<equality><connect body1="coupler" body2="rocker" anchor="0.05 0 0"/></equality>'
        '<actuator><position joint="crank" kp="5"/></actuator>'
    )
    return write(folder, world, more)


def test_a_parallelogram_closes_as_mujocos_physics_closes_it(tmp_path):
    path = four_bar(tmp_path, 0.05)
    body = load_model(path)
    assert [(joint.name, joint.lower, joint.upper) for joint in body.joints] == [("crank", -0.8, 0.8)]
    model, state = simulator(path)
    state.ctrl = 0.6
    mujoco.mj_step(model, state, nstep=5000)
    assert state.joint("crank").qpos == pytest.approx(0.6, abs=0.01)
    assert_same_poses(body, state.joint("crank").qpos, model, state, atol=1e-3)


def test_another_linkage_keeps_only_the_range_in_which_it_stays_closed(tmp_path):
    with pytest.warns(UserWarning, match="joint 'crank' is kept between"):
        body = load_model(four_bar(tmp_path, 0.1))
    assert 0.1 < np.ptp(body.limits) < 1.2
    for joints in body.limits:
        pin_on_coupler = body.pose_of(body.index("coupler"), joints) @ [0.05, 0, 0, 1]
        pin_on_rocker = body.pose_of(body.index("rocker"), joints) @ [-0.05, 0.1, 0, 1]
        assert np.abs(pin_on_coupler - pin_on_rocker).max() <= 0.002


def test_a_joint_that_an_equality_holds_is_fixed_there(tmp_path):
    slide = f'<body name="a"><joint name="a" type="slide" ref="0.1"/>{BALL}</body>'
    body = load_model(write(tmp_path, slide, '<equality><joint joint1="a" polycoef="0.3 0 0 0 0"/></equality>'))
    assert not body.joints
    assert body.forward(np.zeros(0))[-1, 2, 3] == pytest.approx(0.3)


def test_a_gripper_serves_as_a_tool_whose_tip_is_its_site(tmp_path):
    path = write(tmp_path, f'<body name="palm">{BALL}<site name="pinch" pos="0 0.01 0.145"/></body>')
    body = load_arm(synthgen.load_spec("coarse", {"scene.tool.model": path}), {}).body
    poses = body.forward(np.zeros(6))
    assert np.linalg.solve(poses[body.index("palm")], poses[-1])[:3, 3] == pytest.approx([0, 0.01, 0.145])


def write_cell(folder):
    """A scene that includes an arm, to which a hand in another folder is attached."""
    for part in ("assets/link.stl", "hand/meshes/palm.stl"):
        (folder / part).parent.mkdir(parents=True)
        trimesh.creation.box(bounds=[[-0.03, -0.03, 0], [0.03, 0.03, 0.2]]).export(folder / part)
    palm = '<body name="palm"><geom type="mesh" mesh="palm"/></body>'
    write(folder, palm, '<compiler meshdir="meshes"/><asset><mesh file="palm.stl"/></asset>', "hand/hand.xml")
    link = '<geom type="mesh" mesh="link"/>'
    arm = (
        f'<body name="base">{link}<body name="arm" pos="0 0 0.2"><joint name="lift" axis="0 1 0" range="-60 60"/>{link}'
        '<body name="flange" pos="0 0 0.2"><attach model="hand" body="palm" prefix="hand/"/></body></body></body>'
    )
    assets = '<asset><mesh file="link.stl"/><model name="hand" file="hand/hand.xml"/></asset>'
    write(folder, arm, f'<compiler meshdir="assets"/>{assets}', "arm.xml")
    return write(folder, '<geom type="plane" size="0 0 1"/>', '<include file="arm.xml"/>', "scene.xml")


@pytest.mark.parametrize("name", ["scene.xml", "scene.mjcf", "scene.XML"])
def test_every_file_has_a_digest_and_frames_need_no_meshes(tmp_path, name):
    path = write_cell(tmp_path).rename(tmp_path / name)
    digests = {}
    with recording_sources("robot", digests):
        body = load_model(path)
    assert set(digests) == {"robot", "robot/arm.xml", "robot/hand.xml", "robot/link.stl", "robot/palm.stl"}
    assert set(drawn(body)) == {"base", "arm", "hand/palm"}

    for mesh in tmp_path.rglob("*.stl"):
        mesh.unlink()
    frame = {"image": "a.png", "K": [[99, 0, 50], [0, 99, 50], [0, 0, 1]], "joints": {"lift": 0.5}}
    (tmp_path / "frames.json").write_text(json.dumps({"urdf": name, "frames": [frame]}))
    bare = read_frames(tmp_path / "frames.json").robot
    np.testing.assert_array_equal(bare.forward(np.array([0.5])), body.forward(np.array([0.5])))
    with pytest.raises(InputError, match=r"MuJoCo cannot compile it.*\.stl"):
        load_model(path)


@pytest.mark.slow
def test_a_dataset_of_an_mjcf_robot_knows_when_an_included_file_has_changed(tmp_path):
    path = write_cell(tmp_path)
    small = {"image": {"width": 32, "height": 32}, "textures.count": 4, "backgrounds.painted": 2}
    spec = synthgen.load_spec("jointed", small | {"scene.robot.model": path})
    synthgen.render_dataset(spec, tmp_path / "data", n=2, workers=1)
    data = synthgen.Dataset(tmp_path / "data")
    assert recorded_arm(data).body.names[:2] == ["base", "arm"]
    (tmp_path / "arm.xml").write_text((tmp_path / "arm.xml").read_text().replace("-60 60", "-50 60"))
    with pytest.raises(InputError, match="arm.xml"):
        recorded_arm(data)


@pytest.mark.parametrize(
    ("world", "more", "expected"),
    [
        ('<body><geom sise="1"/></body>', "", "unrecognized attribute: 'sise'"),
        ('<body><geom size="0,1"/></body>', "", "decimal comma"),
        ('<body name="a"/>', "", "nothing to draw"),
        (f"<body>{BALL}</body>", '<include file="absent.xml"/>', "absent.xml"),
        ('<body name="a"><geom type="mesh" mesh="mm"/></body>', '<asset><mesh file="mm.stl"/></asset>', "'a' is 300 m"),
        ('<flexcomp name="cloth" type="grid" count="2 2 1" dim="2"/>', "", "<flex>"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, world, more, expected):
    trimesh.creation.box((100, 200, 300)).export(tmp_path / "mm.stl")
    with pytest.raises(InputError, match=expected):
        load_model(write(tmp_path, world, more))


def test_the_so101s_twins_have_the_same_link_poses_and_silhouettes(data):
    urdf = load_model(data / "robots/so101/so101_new_calib.urdf")
    mjcf = load_model(data / "robots/so101/scene.xml")
    assert load_model_kinematics(data / "robots/so101/so101_new_calib.xml").joints == mjcf.joints
    rng = np.random.default_rng(0)
    by_name = dict(zip((joint.name for joint in mjcf.joints), rng.uniform(*mjcf.limits), strict=True))
    urdf_joints, mjcf_joints = (np.array([by_name[joint.name] for joint in body.joints]) for body in (urdf, mjcf))
    assert list(drawn(mjcf)) == [name.removesuffix("_link") for name in drawn(urdf)]
    for name in drawn(mjcf):
        expected = urdf.pose_of(urdf.index(f"{name}_link"), urdf_joints)
        np.testing.assert_allclose(mjcf.pose_of(mjcf.index(name), mjcf_joints), expected, atol=2e-5)

    meshes = posed_mesh(urdf, urdf_joints), posed_mesh(mjcf, mjcf_joints)
    directions = trimesh.unitize(rng.normal(size=(50_000, 3)))
    origins = rng.uniform(*meshes[0].bounds, (len(directions), 3)) - directions
    first, second = (mesh.blocks(origins, directions) for mesh in meshes)
    assert (first & second).sum() / (first | second).sum() > 0.9995
