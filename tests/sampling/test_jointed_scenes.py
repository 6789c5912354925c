"""Jointed objects' images and labels."""

import numpy as np
import pytest
import trimesh
import yourdfpy
from helpers import ROOT, labels_of, world_of
from oracles import mujoco_frames, pixel_rays, ray_cast
from pycocotools.coco import COCO

import synthgen
from synthgen.errors import InputError
from synthgen.farm.job import make_job
from synthgen.formats.coco import export_coco

pytestmark = pytest.mark.slow

FEW_BACKGROUNDS = {"backgrounds.painted": 3}
KITCHEN = "robots/cabinet_kitchen/cabinet_asset.urdf"


def posed_meshes(robot, link_names):
    """Return one mesh for each of these links of a yourdfpy robot, with all that is fixed to it."""
    graph = robot.scene.graph
    pieces = {name: [] for name in link_names}
    for node in graph.nodes_geometry:
        matrix, geometry = graph[node]
        link = node
        while link not in pieces:
            link = graph.transforms.parents[link]
        pieces[link].append(robot.scene.geometry[geometry].copy().apply_transform(matrix))
    return {name: trimesh.util.concatenate(meshes) for name, meshes in pieces.items()}


def check_against_the_urdf(sample, manifest, urdf):
    """Compare masks, true depth and coordinates with rays cast at yourdfpy's scene."""
    robot = yourdfpy.URDF.load(str(urdf))
    thing = sample.label["objects"]["robot"]
    robot.update_cfg(thing["joints"])
    meshes = posed_meshes(robot, thing["links"])
    names = {number: name.removeprefix("robot/") for name, number in manifest["mask_ids"].items()}
    rows, columns = np.nonzero((sample.mask > 0) & (sample.mask <= len(meshes)))
    stride = len(rows) // 300
    rows = rows[::stride]
    columns = columns[::stride]
    eye, directions = pixel_rays(sample.label, np.column_stack([columns, rows]))
    depth, hit, _ = ray_cast(meshes, eye, directions)
    same_part = hit == [names[number] for number in sample.mask[rows, columns]]
    same = same_part & (abs(depth - sample.depth[rows, columns]) < 1e-3)
    assert same.mean() > 0.99
    for i in np.flatnonzero(same):
        low, high = np.array(manifest["bounds"][f"robot/{hit[i]}"])
        local = low + sample.coords[rows[i], columns[i]] * (high - low)
        point = trimesh.transform_points([local], robot.get_transform(hit[i]))[0]
        assert np.allclose(point, eye + depth[i] * directions[i], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "parts", "sliding"), [("laptop", 2, 0), ("cabinet", 3, 1), ("cupboard", 2, 1), ("train", 4, 0)]
)
def test_every_part_has_the_pose_that_mujoco_gives_it_and_shows(name, parts, sliding):
    frames = mujoco_frames(ROOT / f"assets/{name}/{name}.urdf")
    joints = world_of(name, FEW_BACKGROUNDS).arm.body.joints
    assert len(joints) == parts - 1
    assert sum(joint.slides for joint in joints) == sliding
    for label in labels_of(name, 10, FEW_BACKGROUNDS):
        thing = label["objects"]["robot"]
        assert len(thing["links"]) == parts
        assert "target" not in label
        for part, pose in frames(thing["joints"]).items():
            assert np.allclose(thing["links"][part]["base_from_link"], pose, atol=1e-6)
            assert thing["links"][part]["visible"] >= 0.2


def test_the_passes_agree_with_the_urdf_and_the_sensor_leaves_the_true_depth_alone(cabinets):
    data = synthgen.Dataset(cabinets)
    assert data[0].image.shape == (480, 640, 3)
    check_against_the_urdf(data[0], data.manifest, ROOT / "assets/cabinet/cabinet.urdf")
    true = data[0].depth
    measured = data[0].sensor_depth
    assert true.all()
    assert 0.005 < (measured == 0).mean() < 0.6
    assert 0.001 < np.median(abs(measured - true)[measured > 0]) < 0.05


def test_a_users_urdf_has_a_part_for_each_group_of_links_that_move_as_one(data, tmp_path):
    spec = synthgen.load_spec("jointed", {"scene.robot.model": data / KITCHEN, "textures.count": 4} | FEW_BACKGROUNDS)
    synthgen.render_dataset(spec, tmp_path / "kitchen", n=2, workers=1)
    rendered = synthgen.Dataset(tmp_path / "kitchen")
    thing = rendered[1].label["objects"]["robot"]
    assert (len(thing["links"]), len(thing["joints"])) == (11, 10)
    check_against_the_urdf(rendered[1], rendered.manifest, data / KITCHEN)


def test_an_object_stands_on_the_middle_of_the_support_wherever_its_origin_is(tmp_path):
    (tmp_path / "far.urdf").write_text(
        """<robot name="far"><link name="world"/>
        <link name="box"><visual><geometry><box size="0.2 0.2 0.1"/></geometry></visual></link>
        <joint name="at" type="fixed"><parent link="world"/><child link="box"/><origin xyz="1 0 0.5"/></joint>
        </robot>"""
    )
    (label,) = labels_of("jointed", 1, {"scene.robot.model": tmp_path / "far.urdf"} | FEW_BACKGROUNDS)
    assert np.allclose(np.array(label["base_from_support"])[:3, 3], [1, 0, 0.45])


def test_coco_has_a_category_for_each_part(cabinets, tmp_path):
    export_coco(cabinets, tmp_path / "coco")
    coco = COCO(tmp_path / "coco/annotations/instances_train.json")
    data = synthgen.Dataset(cabinets)
    masks = {coco.cats[each["category_id"]]["name"]: coco.annToMask(each) for each in coco.imgToAnns[1]}
    assert [*masks] == ["base", "door", "drawer"]
    for name, mask in masks.items():
        assert np.array_equal(mask, data[0].mask == data.manifest["mask_ids"][f"robot/{name}"])


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ("laptop", {"scene.tool.model": "clamp"}, "an object carries no tool"),
        ("fine", {"scene.robot.kind": "object"}, "no tool to pose"),
        ("coarse", {"labels.target": "parts"}, "needs scene.robot.kind: object"),
        ("laptop", {"labels.passes": ["sensor"]}, "Did you mean 'sensor_depth'"),
        ("cabinet", {"scene.room.size_m": {"constant": 40, "times": "robot_size"}}, "short of this room's far corner"),
    ],
)
def test_a_preset_that_cannot_work_is_refused(task, changes, message):
    with pytest.raises(InputError, match=message):
        make_job(synthgen.load_spec(task, changes | {"textures.count": 4} | FEW_BACKGROUNDS), 0, (), "raster", "cpu")
