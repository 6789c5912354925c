"""Jointed objects' images and labels, and the depth sensor."""

from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
import yourdfpy
from helpers import ROOT, labels_of, samples_of, world_of
from oracles import mujoco_frames, pixel_rays, ray_cast
from pycocotools.coco import COCO

import synthgen
from synthgen.errors import InputError
from synthgen.farm.job import make_job
from synthgen.formats.coco import export_coco
from synthgen.render.depth_sensor import sensed

KITCHEN = "robots/cabinet_kitchen/cabinet_asset.urdf"
K = np.array([[540, 0, 319.5], [0, 540, 239.5], [0, 0, 1]])


@pytest.mark.parametrize(
    ("name", "parts", "sliding"), [("laptop", 2, 0), ("cabinet", 3, 1), ("cupboard", 2, 1), ("train", 4, 0)]
)
def test_every_part_has_the_pose_that_mujoco_gives_it_and_shows(name, parts, sliding):
    frames, joints = mujoco_frames(ROOT / f"assets/{name}/{name}.urdf"), world_of(name).arm.body.joints
    assert (len(joints), sum(joint.slides for joint in joints)) == (parts - 1, sliding)
    for label in labels_of(name, 10):
        thing = label["objects"]["robot"]
        assert len(thing["links"]) == parts and "target" not in label
        for part, pose in frames(thing["joints"]).items():
            assert np.allclose(thing["links"][part]["base_from_link"], pose, atol=1e-6)
            assert thing["links"][part]["visible"] >= 0.2


def check_against_the_urdf(sample, manifest, urdf):
    """Masks, true depth and coordinates, against rays cast at yourdfpy's scene."""
    robot, thing = yourdfpy.URDF.load(str(urdf)), sample.label["objects"]["robot"]
    robot.update_cfg(thing["joints"])
    graph, pieces = robot.scene.graph, {name: [] for name in thing["links"]}
    for node in graph.nodes_geometry:
        link, (matrix, name) = node, graph[node]
        while link not in pieces:
            link = graph.transforms.parents[link]
        pieces[link].append(robot.scene.geometry[name].copy().apply_transform(matrix))
    meshes = {name: trimesh.util.concatenate(own) for name, own in pieces.items()}
    names = {number: name.removeprefix("robot/") for name, number in manifest["mask_ids"].items()}
    rows, columns = np.nonzero((sample.mask > 0) & (sample.mask <= len(meshes)))
    rows, columns = (each[:: len(rows) // 300] for each in (rows, columns))
    eye, directions = pixel_rays(sample.label, np.column_stack([columns, rows]))
    depth, hit, _ = ray_cast(meshes, eye, directions)
    same = (hit == [names[number] for number in sample.mask[rows, columns]]) & (
        abs(depth - sample.depth[rows, columns]) < 1e-3
    )
    assert same.mean() > 0.99
    for i in np.flatnonzero(same):
        low, high = np.array(manifest["bounds"][f"robot/{hit[i]}"])
        local = low + sample.coords[rows[i], columns[i]] * (high - low)
        point = trimesh.transform_points([local], robot.get_transform(hit[i]))[0]
        assert np.allclose(point, eye + depth[i] * directions[i], atol=1e-3)


def test_the_passes_agree_with_the_urdf_and_the_sensor_leaves_the_true_depth_alone(cabinets):
    data = synthgen.Dataset(cabinets)
    assert data[0].image.shape == (480, 640, 3)
    check_against_the_urdf(data[0], data.manifest, ROOT / "assets/cabinet/cabinet.urdf")
    true, measured = data[0].depth, data[0].sensor_depth
    assert true.all() and 0.005 < (measured == 0).mean() < 0.6
    assert 0.001 < np.median(abs(measured - true)[measured > 0]) < 0.05


def test_a_users_urdf_has_a_part_for_each_group_of_links_that_move_as_one(data, tmp_path):
    spec = synthgen.load_spec("jointed", {"scene.robot.model": data / KITCHEN, "textures.count": 4})
    synthgen.render_dataset(spec, tmp_path / "kitchen", n=2)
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
    (label,) = labels_of("jointed", 1, {"scene.robot.model": tmp_path / "far.urdf"})
    assert np.allclose(np.array(label["base_from_support"])[:3, 3], [1, 0, 0.45])


def test_coco_has_a_category_for_each_part(cabinets, tmp_path):
    export_coco(cabinets, tmp_path / "coco")
    coco, data = COCO(tmp_path / "coco/annotations/instances_train.json"), synthgen.Dataset(cabinets)
    masks = {coco.cats[each["category_id"]]["name"]: coco.annToMask(each) for each in coco.imgToAnns[1]}
    assert [*masks] == ["base", "door", "drawer"]
    for name, mask in masks.items():
        assert np.array_equal(mask, data[0].mask == data.manifest["mask_ids"][f"robot/{name}"])


def test_the_sensors_pass_needs_no_other_and_is_the_same_in_any_batch():
    small = {"image": {"width": 96, "height": 72}, "labels.passes": ["sensor_depth"]}
    spec = synthgen.load_spec("laptop", small | {"textures.count": 4})
    (alone,), together = synthgen.generate(spec, [2], seed=1), samples_of("laptop", 3, small, passes=["mask"])
    assert "depth" not in alone and "mask" in together[2]
    assert np.array_equal(alone.sensor_depth, together[2].sensor_depth)


def sensor(depth, noise=0.0, step=0.0, edge_holes=0.0, grazing=90, far=10):
    values = np.array([noise, step, 0.0, edge_holes, np.radians(grazing), 0.2, far])
    return sensed(np.float32(depth), SimpleNamespace(depth_sensor=values, noise_seed=12345, K=K))


@pytest.mark.parametrize("distance", [0.5, 1, 3])
def test_noise_and_steps_grow_with_the_square_of_the_distance(distance):
    wall = np.full((480, 640), distance)
    error = sensor(wall, noise=0.002) - distance
    assert error.std() == pytest.approx(0.002 * distance**2, rel=0.1) and abs(error.mean()) < 0.05 * error.std()
    levels = np.unique(sensor(wall * np.linspace(0.95, 1.05, 640), step=0.003))
    assert np.median(np.diff(levels)) == pytest.approx(0.003 * distance**2, rel=0.05)


def test_holes_lie_at_edges_at_grazing_angles_and_out_of_range():
    step = np.where(np.arange(640) < 320, 1.0, 1.3) * np.ones((480, 1))
    holes = sensor(step, edge_holes=0.5) == 0
    assert holes[:, 318:322].mean() == pytest.approx(0.5, abs=0.1) and holes.sum() == holes[:, 318:322].sum()
    assert np.array_equal(sensor(step, far=1.2) == 0, step > 1.2)
    assert np.allclose(sensor(step), step)

    down = (np.arange(480)[:, None] + 100 - 239.5 + 240) / 540 * np.ones(640)  # a floor, seen from above it
    across, own = (np.arange(640) - 319.5) / 540, (np.arange(480)[:, None] - 239.5) / 540
    normal = np.array([0, 1, 340 / 540])
    incidence = np.degrees(np.arccos(down / np.linalg.norm(normal) / np.sqrt(1 + across**2 + own**2)))
    holes = sensor(0.5 / down, grazing=70) == 0
    assert holes[1:][incidence[1:] > 76].mean() > 0.95 and holes[:-1][incidence[:-1] < 62].mean() < 0.01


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
        make_job(synthgen.load_spec(task, changes | {"textures.count": 4}), 0, (), "raster", "cpu")


def test_the_depth_sensors_range_holds_a_small_object(tmp_path):
    box = '<link name="base"><visual><geometry><box size="0.06 0.05 0.04"/></geometry></visual></link>'
    (tmp_path / "small.urdf").write_text(f'<robot name="small">{box}</robot>')
    small = {"scene.robot.model": tmp_path / "small.urdf", "image": {"width": 160, "height": 120}}
    for each in samples_of("jointed", 6, small):
        assert (each.sensor_depth[each.mask == 1] > 0).mean() > 0.4
