"""Loading URDFs, xacros and their mesh files, against PyBullet and Assimp."""

import json

import numpy as np
import pytest
import trimesh

from synthgen import InputError
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.urdf import load_urdf

ORACLES = (
    "allegro_glb cabinet_kitchen cartpole double_pendulum irb120 kuka_iiwa panda robotiq_2f85 table_textured ur5 "
    "urdf_tutorial urdf_tutorial_macroed xarm7_glb"
)
BOX = '<visual><geometry><box size="0.1 0.1 0.1"/></geometry></visual>'
LIMIT = '<limit lower="-1" upper="1"/>'


def joint(name, parent, child, kind="revolute", inside=LIMIT):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


def links(*names):
    return "".join(f'<link name="{name}">{BOX}</link>' for name in names)


def mesh_link(file, more=""):
    return f'<link name="a"><visual><geometry><mesh filename="{file}" {more}/></geometry></visual></link>'


def load(folder, inside, name="robot.urdf", **options):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{inside}</robot>')
    return load_urdf(path, **options)


def bounds(body, link=None):
    poses = body.forward(np.zeros(len(body.joints)))
    vertices = []
    for pose, candidate in zip(poses, body.links, strict=True):
        if link in (None, candidate.name):
            vertices += [trimesh.transform_points(mesh.vertices, pose) for mesh in candidate.meshes]
    points = np.vstack(vertices)
    return np.array([points.min(axis=0), points.max(axis=0)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ORACLES.split())
def test_real_robots_match_pybullet_and_assimp(data, name):
    oracle = json.loads((data / f"oracles/{name}.json").read_text())
    body = load_urdf(data / oracle["urdf"])
    for case in oracle["cases"]:
        poses = body.forward(np.array([case["joints"][j.name] for j in body.joints]))
        for link, expected in case["links"].items():
            np.testing.assert_allclose(poses[body.index(link)], expected, atol=1e-5)
    for link, expected in oracle["link_visual_bounds_at_zero"].items():
        np.testing.assert_allclose(bounds(body, link), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("xacro", "urdf"),
    [
        ("irb120/abb_irb120_support/urdf/irb120_3_58.xacro", "irb120/irb120.urdf"),
        ("robots/urdf_tutorial/urdf/08-macroed.urdf.xacro", "robots/urdf_tutorial/urdf/08-macroed.urdf"),
        ("robots/robotiq_2f85/*/urdf/robotiq_arg2f_85_model.xacro", "robots/robotiq_2f85/*/urdf/*model.urdf"),
    ],
)
def test_real_xacros_equal_their_expansions(data, xacro, urdf):
    ours = load_urdf(next(data.glob(xacro)))
    expanded = load_urdf(next(data.glob(urdf)))
    assert ours.names == expanded.names
    assert ours.joints == expanded.joints
    np.testing.assert_allclose(bounds(ours), bounds(expanded), atol=1e-9)


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb", "ply", "STL"])
def test_every_mesh_format_loads_with_its_scale_from_a_path_with_spaces_and_accents(tmp_path, suffix):
    folder = tmp_path / "mon bras é"
    (folder / "meshes").mkdir(parents=True)
    trimesh.creation.box((100, 200, 300)).export(folder / f"meshes/pièce 1.{suffix}", suffix.lower())
    link = mesh_link(f"package://renamed/meshes/pièce 1.{suffix}", 'scale="0.001 -0.001 0.002"')
    np.testing.assert_allclose(bounds(load(folder, link, "urdf/r.urdf"))[1], [0.05, 0.1, 0.3], atol=1e-7)


def test_colladas_unit_is_applied(tmp_path):
    text = trimesh.creation.box((100, 200, 300)).export(file_type="dae").decode()
    (tmp_path / "a.dae").write_text(text.replace("<up_axis>", '<unit name="mm" meter="0.001"/><up_axis>'))
    np.testing.assert_allclose(bounds(load(tmp_path, mesh_link("a.dae")))[1], [0.05, 0.1, 0.15], atol=1e-7)


def test_a_mimic_of_a_mimic_moves_and_a_long_axis_is_normalised(tmp_path):
    slide = LIMIT + '<axis xyz="0 0 5"/>'
    body = load(
        tmp_path,
        links("a", "b", "c", "d")
        + joint("k", "a", "d", "prismatic", slide + '<mimic joint="j" multiplier="3" offset="0.01"/>')
        + joint("j", "a", "c", "prismatic", slide + '<mimic joint="i" multiplier="2" offset="0.1"/>')
        + joint("i", "a", "b", "prismatic", slide),
    )
    poses = body.forward(np.array([0.2]))
    assert [poses[body.index(name), 2, 3] for name in "bcd"] == pytest.approx([0.2, 0.5, 1.51])


def test_xacro_takes_arguments_relative_includes_and_a_package_that_only_gazebo_needs(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    macro = '<xacro:macro name="m" params="s"><link name="a"><visual><geometry><sphere radius="${s}"/></geometry>'
    opening = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">'
    (tmp_path / "part.xacro").write_text(f"{opening}{macro}</visual></link></xacro:macro></robot>")
    (tmp_path / "elsewhere/empty.xacro").write_text(f"{opening}</robot>")
    inside = (
        '<xacro:include filename="part.xacro"/><xacro:include filename="$(find far)/empty.xacro"/>'
        '<xacro:m s="$(arg size)"/><gazebo><plugin>$(find absent)/a.yaml</plugin></gazebo>'
    )
    packages = {"far": str(tmp_path / "elsewhere")}
    body = load(tmp_path, inside, "r.xacro", packages=packages, arguments={"size": "0.25"})
    assert bounds(body)[1] == pytest.approx(0.25)
    with pytest.raises(InputError, match="--package far=DIR"):
        load(tmp_path, inside, "r.xacro", arguments={"size": "0.25"})
    with pytest.raises(InputError, match="size.*xacro_args"):
        load(tmp_path, inside, "r.xacro", packages=packages)


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (mesh_link("package://p/m/a.stl"), r"(?s)cannot find 'package://p/m/a.stl'. Tried:.*/p/m/a.stl.*--package p="),
        (links("a", "b", "c") + joint("i", "a", "b") + joint("j", "a", "c") + joint("k", "b", "c"), "kinematic loop"),
        (links("a", "b", "c") + joint("i", "b", "c") + joint("j", "c", "b"), "kinematic loop"),
        (links("a", "b"), "a, b have no parent"),
        (links("arm", "b") + joint("i", "arn", "b"), "Did you mean 'arm'"),
        (links("a", "b") + joint("i", "a", "b", inside=""), "no <limit>"),
        (links("a", "b") + joint("i", "a", "b", "ball"), "of type 'ball'"),
        (links("a", "b") + joint("i", "a", "b", inside=LIMIT + '<origin xyz="0,1 0 0"/>'), "malformed number"),
        ('<link name="a"/>', "nothing to draw"),
        ('<link name="a">', "not well-formed XML"),
        (mesh_link("mm.stl"), 'scale="0.001 0.001 0.001"'),
    ],
)
def test_a_bad_robot_is_refused_with_its_cause(tmp_path, inside, expected):
    trimesh.creation.box((100, 200, 300)).export(tmp_path / "mm.stl")
    with pytest.raises(InputError, match=expected):
        load(tmp_path, inside)


@pytest.mark.parametrize("suffix", ["stl", "dae", "glb", "ply"])
def test_a_truncated_mesh_is_refused(tmp_path, suffix):
    whole = trimesh.creation.icosphere(radius=0.1).export(file_type=suffix)
    (tmp_path / f"a.{suffix}").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(InputError, match="truncated"):
        load(tmp_path, mesh_link(f"a.{suffix}"))


@pytest.mark.parametrize(
    ("corners", "cause"),
    [([[0, 0, 0], [1, 1, 0], [2, 2, 0]], "holds no triangles"), (np.eye(3) + 5e5, "from its origin")],
)
def test_a_mesh_that_cannot_be_drawn_is_refused(tmp_path, corners, cause):
    trimesh.Trimesh(corners, [[0, 1, 2]], process=False).export(tmp_path / "part.obj")
    with pytest.raises(InputError, match=cause):
        read_in_metres(tmp_path / "part.obj", 0.1)


def test_five_million_triangles_are_refused(tmp_path):
    with (tmp_path / "a.stl").open("wb") as file:
        file.write(bytes(80) + (5_000_000).to_bytes(4, "little"))
        file.truncate(84 + 50 * 5_000_000)
    with pytest.raises(InputError, match="5,000,000 triangles, and a link or an object may have 1,000,000"):
        load(tmp_path, mesh_link("a.stl"))
