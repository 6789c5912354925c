"""The labels against the pixels that Blender drew."""

import cv2
import numpy as np
import pytest
import shapely
import trimesh
from helpers import SILHOUETTES, labels_of, samples_of, world_of
from oracles import BUILT_IN, Cell, box_outline, centroid, pixel_rays, project, ray_cast

from synthgen.render.traced import trace_buffers
from synthgen.sampling.sampler import sample as draw

pytestmark = pytest.mark.slow

LENS = {"k1": {"uniform": [-0.5, 0.5]}, "k2": 0.1, "p1": 0.01, "p2": -0.02, "principal_point_px": {"uniform": [-9, 9]}}
CAMERAS = {
    "square": {},
    "wide": {"image.width": 321, "image.height": 180},
    "tall": {"image.width": 160, "image.height": 255, "camera.lens.principal_point_px": 7.3},
    "distorted": {
        "image.width": 300,
        "image.height": 200,
        "camera.zoom": 0.6,
        "camera.radius_m": 0.7,
        "camera.lens": LENS,
    },
}


def coverage(sample):
    """The share of each pixel that black things cover, in a white room."""
    return 1 - sample.image[..., 1] / 255


def pixels_within(polygon, shape):
    """Whether each pixel's centre lies in a polygon that is wholly inside the image."""
    left, top, right, bottom = map(int, polygon.bounds)
    window = np.s_[top : bottom + 1, left : right + 1]
    rows, columns = np.mgrid[window]
    within = np.zeros(shape, bool)
    within[window] = shapely.contains_xy(polygon, columns, rows)
    return within


@pytest.mark.parametrize("camera", CAMERAS)
def test_projected_corners_match_the_mask_and_the_colour_without_bias(camera):
    ids = world_of("fine").mask_ids
    mask_errors = []
    colour_errors = []
    for sample in samples_of("fine", 200, SILHOUETTES | CAMERAS[camera], passes="mask"):
        outline = box_outline(sample.label)
        height, width = sample.mask.shape
        if not shapely.box(3, 3, width - 4, height - 4).contains(outline):
            continue
        around = pixels_within(outline.buffer(2.5), sample.mask.shape)
        if not np.isin(sample.mask[around], [ids["block"], ids["floor"]]).all():
            continue
        block = sample.mask == ids["block"]
        rows, columns = np.nonzero(block != pixels_within(outline, block.shape))
        assert (shapely.distance(outline.boundary, shapely.points(columns, rows)) < 0.02).all()
        mask_errors.append(centroid(block) - outline.centroid.coords[0])
        block_coverage = coverage(sample) * around
        colour_errors.append(centroid(block_coverage) - outline.centroid.coords[0])
        assert block_coverage.sum() == pytest.approx(outline.area, abs=0.1 * outline.length)
    assert len(mask_errors) > 60
    print(camera, "bias in px:", np.mean(mask_errors, axis=0), np.mean(colour_errors, axis=0))
    assert np.abs(np.mean(mask_errors, axis=0)).max() < 0.05
    assert np.abs(np.mean(colour_errors, axis=0)).max() < 0.05


@pytest.mark.parametrize("camera", ["wide", "distorted"])
def test_every_pass_matches_a_ray_cast(camera):
    cell = Cell()
    world = world_of("coarse")
    rng = np.random.default_rng(0)
    checked = []
    for sample in samples_of("coarse", 6, CAMERAS[camera], passes="mask,depth,normals,coords"):
        label = sample.label
        height = len(sample.mask)
        things = np.argwhere(sample.mask < world.mask_ids["walls"])
        floor = np.argwhere(sample.mask == world.mask_ids["floor"])
        block = np.argwhere(sample.mask == world.mask_ids["block"])
        rows, columns = np.vstack([rng.choice(things, 300), rng.choice(floor, 80), rng.choice(block, 20)]).T
        meshes = cell.meshes(label) | {"floor": trimesh.creation.box(bounds=[[-40, -40, -1], [40, 40, 0]])}
        origin, directions = pixel_rays(label, np.column_stack([columns, rows]))
        depth, names, normals = ray_cast(meshes, origin, directions)
        right = sample.mask[rows, columns] == [world.mask_ids[name] for name in names]
        # Half a stored unit, and a little for the rasterizer's 1/256 px grid on faces seen at a slant.
        right &= np.abs(sample.depth[rows, columns] - depth) < 0.00025 + 0.02 / height * depth**2
        seen_normals = normals @ np.array(label["camera"]["camera_from_base"])[:3, :3].T
        right &= (sample.normals[rows, columns] * seen_normals).sum(axis=1) > 0.98
        checked.append(right)
        entry = label["objects"]["block"]
        on_block = names == "block"
        local = (sample.coords[rows, columns][on_block] - 0.5) * entry["size"]
        points = trimesh.transform_points(local, np.array(entry["base_from_object"]))
        assert np.median(np.abs(points - (origin + directions * depth[:, None])[on_block])) < 2e-5
    assert np.mean(checked) > 0.995


def test_visible_is_the_share_of_the_silhouette_that_shows():
    block = world_of("fine").mask_ids["block"]
    samples = samples_of("fine", 200, {"camera.keep.visible": []}, passes="mask")
    expected = np.array([(s.mask == block).sum() / box_outline(s.label).area for s in samples])
    errors = np.abs([s.label["objects"]["block"]["visible"] for s in samples] - expected)
    assert ((expected > 0.1) & (expected < 0.9)).sum() > 10
    assert errors.mean() < 0.015
    assert errors.max() < 0.12


@pytest.mark.parametrize("task", ["coarse", "fine"])
def test_the_official_robots_simplified_colour_matches_its_exact_mask(official, task):
    walls = world_of(task).mask_ids["walls"]
    kernel = np.ones((3, 3), np.uint8)
    strays = colour_area = mask_area = 0
    for sample in samples_of(task, 40, SILHOUETTES | {"scene.robot.model": official}, passes="mask"):
        things = (sample.mask < walls).astype(np.uint8)
        strays += (coverage(sample)[cv2.erode(things, kernel) == 1] < 0.7).sum()
        strays += (coverage(sample)[cv2.dilate(things, kernel) == 0] > 0.3).sum()
        colour_area += coverage(sample).sum()
        mask_area += things.sum()
    assert strays < 2e-4 * mask_area
    assert colour_area / mask_area == pytest.approx(1, abs=0.005)


def test_the_built_in_robots_silhouettes_overlap_the_official_ones(data):
    ours = Cell(BUILT_IN)
    theirs = Cell(data / "irb120/irb120.urdf")
    overlaps = []
    for label in labels_of("coarse", 25, {"camera.zoom": 0.7}):
        masks = np.zeros((2, 1024, 1024), np.uint8)
        for mask, cell in zip(masks, (ours, theirs), strict=True):
            for name, mesh in cell.meshes(label).items():
                if name not in ("block", *cell.tool):
                    for triangle in np.round(project(label, mesh.vertices) * 64).astype(np.int32)[mesh.faces]:
                        cv2.fillConvexPoly(mask, triangle, 1, shift=4)
        overlaps.append(masks.all(axis=0).sum() / masks.any(axis=0).sum())
    print("mean IoU:", np.mean(overlaps))
    assert np.mean(overlaps) >= 0.9


@pytest.mark.filterwarnings("ignore:.*skews their distribution")
def test_cast_labels_are_the_drawn_ones_where_a_table_goes_through_a_wall():
    cramped = {"scene.room.size_m": 5, "robot.base": {"x_m": 1.45, "y_m": 0, "heading_deg": 0}, "camera.lens": None}
    cramped |= {"scene.table": {"length_m": 4, "heading_deg": 0}, "backgrounds.painted": 0, "camera.azimuth_deg": 180}
    world = world_of("coarse-robust", cramped)
    for row, drawn in enumerate(samples_of("coarse-robust", 6, cramped, passes="mask,depth")):
        cast = trace_buffers(world, draw(world, 1, [row]), 0, 0, ("mask", "depth"))
        assert ((cast["mask"] != drawn.mask) | (abs(cast["depth"] - drawn.depth) > 0.003)).mean() < 0.003
