"""URDFs as exporters and people write them: each gives the right robot, or a message that names the cause."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import synthgen
from synthgen import InputError
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.models import load_model
from synthgen.sampling.build import load_arm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BOX = '<box size="0.1 0.2 0.3"/>'
LIMIT = '<limit lower="-1" upper="1"/>'


def visual(shape=BOX, more=""):
    return f"<visual><geometry>{shape}</geometry>{more}</visual>"


def joint(name, parent, child, kind, inside=""):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


def arm(link=None, inside=LIMIT, kind="revolute", more="", version="1.1"):
    """A base, and the link `arm` that hangs from the joint `j`."""
    links = f'<link name="base">{visual()}</link><link name="arm">{link or visual()}</link>'
    return f'<robot name="r" version="{version}">{links}{joint("j", "base", "arm", kind, inside)}{more}</robot>'


def load(folder, text, **options):
    path = folder / "urdf/robot.urdf"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return load_model(path, **options)


def meshes_of_arm(body):
    return body.links[body.index("arm")].meshes


def save_bar(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(bounds=[[0, 0, 0], [0.1, 0.2, 0.3]]).export(path, path.suffix[1:].lower())


@pytest.mark.parametrize("seed", range(3))
def test_a_quaternion_turns_joints_and_visuals(tmp_path, seed):
    quaternion = np.random.default_rng(seed).normal(size=4)
    origin = f'<origin xyz="1 2 3" quat_xyzw="{" ".join(map(str, quaternion))}"/>'
    body = load(tmp_path, arm(visual(more=origin), LIMIT + origin))
    rotation = Rotation.from_quat(quaternion).as_matrix()
    np.testing.assert_allclose(body.forward(np.zeros(1))[1, :3], np.column_stack([rotation, [1, 2, 3]]), atol=1e-12)
    corners = (meshes_of_arm(body)[0].vertices - [1, 2, 3]) @ rotation
    np.testing.assert_allclose(np.abs(corners), [[0.05, 0.1, 0.15]] * 8)


@pytest.mark.parametrize("tag", ["capsule", "drake:capsule"])
def test_a_capsules_length_leaves_out_its_caps(tmp_path, tag):
    [mesh] = meshes_of_arm(load(tmp_path, arm(visual(f'<{tag} radius="0.03" length="0.24"/>'), version="1.0")))
    on_axis = np.clip(mesh.vertices, [0, 0, -0.12], [0, 0, 0.12])
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices - on_axis, axis=1), 0.03)
    volume = np.pi * 0.03**2 * (0.24 + 0.04)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(volume, rel=0.005)


SLIDE = '<limit lower="-20" upper="20"/>'
WHEELS = (
    '<link name="x"/><link name="y"/>'
    + joint("x", "world", "x", "prismatic", SLIDE)
    + joint("y", "x", "y", "prismatic", SLIDE + '<axis xyz="0 1 0"/>')
    + joint("yaw", "y", "base", "continuous", '<origin xyz="0 0 0.5"/><axis xyz="0 0 1"/>')
)
FREE_BASES = [joint("free", "world", "base", kind, '<origin xyz="0 0 0.5"/>') for kind in ("floating", "planar")]


@pytest.mark.parametrize("base", [*FREE_BASES, WHEELS])
def test_a_base_that_roams_is_held_at_its_origin(tmp_path, base):
    body = load(tmp_path, arm(more=f'<link name="world"/>{base}'))
    assert [joint.name for joint in body.joints] == ["j"]
    assert body.pose_of(body.index("base"), np.ones(1))[:3, 3] == pytest.approx([0, 0, 0.5])


def test_a_rail_is_not_taken_for_a_mobile_base(tmp_path):
    body = load(tmp_path, arm(inside=SLIDE, kind="prismatic"))
    assert body.limits.ravel() == pytest.approx([-20, 20])


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        ("-1e16", "1e16", [-np.pi, np.pi]),
        ("-inf", "inf", [-np.pi, np.pi]),
        ("-1.79769e308", "1.79769e308", [-np.pi, np.pi]),
        ("-999", "999", [-np.pi, np.pi]),
        ("0", "Infinity", [0, 2 * np.pi]),
    ],
)
def test_a_joint_with_endless_limits_is_drawn_over_one_turn_and_takes_any_value(tmp_path, lower, upper, expected):
    body = load(tmp_path, arm(inside=f'<limit lower="{lower}" upper="{upper}"/>'))
    assert body.limits.ravel() == pytest.approx(expected)
    assert joint_values(body, [1], {"j": 40.0}, "joints") == [40.0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (arm(inside='<limit lower="0" upper="0"/>'), "no joint can move.* for j"),
        (arm(inside='<limit effort="1" velocity="1"/>'), "no joint can move.* for j"),
        (arm(inside='<limit lower="-1e16" upper="1e16"/>', kind="prismatic"), "'j' slides without a limit"),
        (arm(inside="", kind="planar"), "planar joint 'j' is held"),
    ],
)
def test_a_joint_that_stays_still_is_named(tmp_path, text, expected):
    with pytest.warns(UserWarning, match=expected):
        assert not load(tmp_path, text).limits.any()


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("GB2312", "gb2312", "机械臂"),
        ("Shift_JIS", "shift_jis", "腕"),
        ("windows-1252", "cp1252", "épaule"),
        ("UTF-16", "utf-16", "épaule"),
        ("utf-16", "utf-8", "épaule"),
        ("utf-8", "utf-8-sig", "épaule"),
    ],
)
def test_a_file_is_read_in_its_encoding(tmp_path, declared, actual, name):
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n' + arm().replace('"arm"', f'"{name}"')
    assert load(tmp_path, text.encode(actual)).names == ["base", name]


def test_a_stray_byte_matters_only_in_a_name(tmp_path):
    assert load(tmp_path, arm(more="<!-- 90° -->").encode("cp1252")).names == ["base", "arm"]
    with pytest.raises(InputError, match="encoding"):
        load(tmp_path, arm().replace('"arm"', '"épaule"').encode("cp1252"))


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("package:///bar.stl", "urdf/bar.stl"),
        ("package://bar.stl", "urdf/bar.stl"),
        ("package://bar.stl", "meshes/bar.stl"),
        ("package://assets/bar.stl", "urdf/assets/bar.stl"),
        ("package:///robot/meshes/bar.stl", "meshes/bar.stl"),
        ("package://Arm v2.SLDASM/meshes/Bar.stl", "meshes/bar.STL"),
        ("package://robot\\meshes\\bar.stl", "meshes/bar.stl"),
        ("package://robot/meshes/a%20bar.stl", "meshes/a bar.stl"),
        ("file://$(find robot)/meshes/bar.stl", "meshes/bar.stl"),
        ("file:///home/author/ws/src/robot/meshes/bar.stl", "meshes/bar.stl"),
        ("C:\\Users\\author\\robot\\meshes\\bar.stl", "meshes/bar.stl"),
    ],
)
def test_a_mesh_is_found_as_exporters_name_it(tmp_path, written, saved):
    save_bar(tmp_path / saved)
    [mesh] = meshes_of_arm(load(tmp_path, arm(visual(f'<mesh filename="{written}"/>'))))
    assert mesh.bounds[1] == pytest.approx([0.1, 0.2, 0.3])


@pytest.mark.parametrize("content", [b"", b" " * 80, bytes(84), b"solid a\nendsolid a\n"])
def test_an_empty_mesh_is_skipped_with_a_warning(tmp_path, content):
    (tmp_path / "frame.STL").write_bytes(content)
    with pytest.warns(UserWarning, match="link 'arm': 'frame.STL' holds no triangles"):
        assert not meshes_of_arm(load(tmp_path, arm(visual('<mesh filename="frame.STL"/>'))))


def test_the_scenes_keys_skip_missing_meshes_and_turn_gltf(tmp_path):
    save_bar(tmp_path / "bar.glb")
    text = arm(visual('<mesh filename="bar.glb"/>') + visual('<mesh filename="never_made.obj"/>'))
    with pytest.raises(InputError, match=r"(?s)never_made.obj.*scene.robot.skip_missing_meshes=true"):
        load(tmp_path, text)
    keys = {"model": str(tmp_path / "urdf/robot.urdf"), "skip_missing_meshes": True}
    for y_up, expected in ((False, [[0, 0, 0], [0.1, 0.2, 0.3]]), (True, [[0, -0.3, 0], [0.1, 0, 0.2]])):
        spec = synthgen.load_spec("coarse", {"scene.robot": keys | {"gltf_y_up": y_up}})
        with pytest.warns(UserWarning, match="never_made.obj"):
            [mesh] = meshes_of_arm(load_arm(spec, {}).body)
        np.testing.assert_allclose(mesh.bounds, expected, atol=1e-7)


def test_a_transparent_material_hides_all_that_has_no_colour_of_its_own(tmp_path):
    save_bar(tmp_path / "bar.stl")
    painted = trimesh.creation.box()
    painted.visual.vertex_colors = (255, 255, 255, 255)
    painted.export(tmp_path / "painted.ply")
    shapes = ['<sphere radius="0.5"/>', '<mesh filename="bar.stl"/>', '<mesh filename="painted.ply"/>']
    visuals = "".join(visual(shape, '<material name="air"/>') for shape in shapes)
    [mesh] = meshes_of_arm(load(tmp_path, arm(visuals, more='<material name="air"><color rgba="1 1 1 0"/></material>')))
    assert len(mesh.faces) == 12 and (mesh.colors == 255).all()


@pytest.mark.parametrize("shape", [BOX, '<cylinder radius="0.1" length="0.3"/>', '<sphere radius="0.1"/>'])
def test_a_texture_covers_a_solid(tmp_path, shape):
    text = arm(visual(shape, '<material name="t"><texture filename="flag.png"/></material>'))
    with pytest.warns(UserWarning, match="cannot find the texture 'flag.png'"):
        load(tmp_path, text)
    Image.new("RGB", (4, 4), "red").save(tmp_path / "flag.png")
    [mesh] = meshes_of_arm(load(tmp_path, text))
    assert (mesh.image == (255, 0, 0)).all() and (mesh.colors == 255).all()
    assert mesh.uv.min() >= 0 and mesh.uv.max() <= 1
    sides = np.diff(mesh.uv[mesh.faces], axis=1)
    assert (np.linalg.det(sides) > 0).all()  # The picture is nowhere smeared or mirrored.


def test_what_cannot_change_the_geometry_is_skipped(tmp_path):
    link = '<origin xyz="0 0 0" rpy="0 -0 0"/><contact/><collision><geometry><cone/></geometry></collision>'
    link += visual('<box size="0.1, 0.2, 0.3"/>')
    inside = LIMIT + '<axis rpy="0 0 0" xyz="0 1 0"/><dynamics damping="0,1"/><safety_controller/><drake:rotor/>'
    body = load(tmp_path, arm(link, inside, more="<gazebo><joint/></gazebo><transmission><joint/></transmission>"))
    assert meshes_of_arm(body)[0].bounds[1] == pytest.approx([0.05, 0.1, 0.15])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (arm(visual('<box size="0,2 0,2 0,1"/>')), "link 'arm'.*decimal comma"),
        (arm(visual('<mesh filename="a.stl" scale="0,001 0,001 0,001"/>')), "decimal comma"),
        (arm(visual('<sphere radius="0,1"/>')), "decimal comma"),
        (arm(inside='<limit lower="-1,5" upper="1,5"/>'), "joint 'j'.*decimal comma"),
        (arm(inside=LIMIT + '<origin xyz="0 0 ${height}"/>'), "xacro expression"),
        (arm(inside=LIMIT + '<origin xyz="0 0 nan"/>'), "malformed number"),
        (arm(inside=LIMIT + '<origin xyz="0 1"/>'), "not 3 numbers"),
        (arm(inside=LIMIT + '<origin quat="0 1 0 0"/>'), 'quat="0 1 0 0"> is not implemented'),
        (arm(inside=LIMIT + '<origin quat_xyzw="0 1 0 0" rpy="0 0 0"/>'), "both `rpy` and `quat_xyzw`"),
        (arm(inside=LIMIT + '<origin quat_xyzw="0 1 0 0"/>', version="1.0"), 'add version="1.1"'),
        (arm(inside=LIMIT + '<origin quat_xyzw="0 0 0 0"/>'), "all zeros"),
        (arm(inside=LIMIT + '<origin xyz="0 0 1"/><origin rpy="0 0 1"/>'), "several <origin>"),
        (arm(inside=LIMIT + '<orgin xyz="0 0 1"/>'), "<orgin> in <joint> is misplaced or misspelt"),
        (arm(inside=LIMIT + '<axis xyz="0 0 1" rpy="1 0 0"/>'), "rpy=.* is not implemented"),
        (arm(inside='<limit min="-1" max="1"/>'), "min=.* is misplaced or misspelt"),
        (arm(inside='<limit lower="1" upper="-1"/>'), "reversed limits"),
        (arm(inside='<limit effort="1"/>', version="1.2"), "<limit> has no `lower`"),
        (arm(inside="", kind="spherical"), "of type 'spherical'"),
        (arm(visual() + '<origin xyz="0 0 1"/>'), "<origin> in <link>"),
        (arm(visual(more="<pose>0 0 1 0 0 0</pose>")), "<pose> in <visual>"),
        (arm(visual('<cone radius="1" length="1"/>')), "link 'arm': the shape <cone> is not implemented"),
        (arm(visual('<box size="1 1 1" scale="2 2 2"/>')), "scale=.* is not implemented"),
        (arm(visual(BOX + '<sphere radius="1"/>')), "holds <box> and <sphere>"),
        (arm(more='<loop_joint name="l"/>'), "<loop_joint> would change the geometry"),
        (arm(version="2.0"), "version 2.0"),
        ('<?xml version="1.0" encoding="klingon"?>' + arm(), "encoding 'klingon'"),
        ("<sdf/>", "not <sdf>"),
    ],
)
def test_what_would_be_misread_is_refused_with_its_cause(tmp_path, text, expected):
    with pytest.raises(InputError, match=expected):
        load(tmp_path, text)
