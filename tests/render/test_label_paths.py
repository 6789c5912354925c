"""Every way into the geometry buffers against brute force: OpenGL, the shader for small faces, and Embree."""

import numpy as np
import pytest
import trimesh
from helpers import samples_of, world_of
from oracles import pixel_rays, ray_cast

pytestmark = pytest.mark.slow

WIDTH, HEIGHT = 200, 150
PIXELS_CHECKED = 150  # Of each object in each view.
LENS = {"k1": -0.4, "k2": 0.1, "p1": 0.01, "p2": -0.02, "k3": 0.05}


def scan():
    """A lumpy ball of 5,120 faces, some of them flipped."""
    ball = trimesh.creation.icosphere(4, 0.05)
    vertices = ball.vertices * (1 + 0.15 * np.sin(90 * ball.vertices).prod(axis=1, keepdims=True))
    faces = ball.faces.copy()
    faces[::7] = faces[::7, ::-1]
    return trimesh.Trimesh(vertices, faces, process=False)


def open_scan():
    """Without its top, so that its inside shows."""
    mesh = scan()
    return mesh.submesh([np.flatnonzero(mesh.triangles_center[:, 2] < 0.03)], append=True)


def rods():
    """Long edges, which a lens bends. The upper rod is thinner than a pixel."""
    thick = trimesh.creation.box(bounds=[[-0.16, -0.01, 0], [0.16, 0.01, 0.02]])
    thin = trimesh.creation.box(bounds=[[-0.16, 0, 0.05], [0.16, 0.001, 0.051]])
    return trimesh.util.concatenate([thick, thin])


MESHES = {"scan": scan(), "bowl": open_scan(), "speck": scan().apply_scale(0.1), "rods": rods()}
PLACES_MM = {"scan": (-70, 60), "bowl": (70, 60), "speck": (0, -20), "rods": (0, -100)}


@pytest.fixture(scope="module")
def overrides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    objects = {"parts": None}
    for name, mesh in MESHES.items():
        mesh.export(folder / f"{name}.ply")
        x, y = PLACES_MM[name]
        place = {"x_mm": x, "y_mm": y, "radius_m": 0, "heading_deg": 0}
        objects[name] = {"shape": str(folder / f"{name}.ply"), "unit": "m", "upright": True, "place": place}
    return {
        "objects": objects,
        "distractors": None,
        "materials.parts": None,
        "backgrounds.painted": 0,
        "image": {"width": WIDTH, "height": HEIGHT},
        "camera.shell": {"elevation_deg": 50, "fill": 1.1},
    }


@pytest.mark.parametrize(("lens", "passes"), [(None, "mask,depth"), (LENS, "mask,depth"), (LENS, "mask,depth,coords")])
def test_masks_and_depths_are_those_of_rays_through_the_pixels(overrides, lens, passes):
    """With coords, the shader for small faces is not used. Rays then go to the speck, and OpenGL draws the rest."""
    overrides = overrides | {"camera.lens": lens}
    ids = world_of("objects", overrides).mask_ids
    rng = np.random.default_rng(0)
    all_pixels = np.indices((HEIGHT, WIDTH))[::-1].reshape(2, -1).T
    checked = dict.fromkeys(MESHES, 0)
    wrong = 0
    for sample in samples_of("objects", 2, overrides, passes=passes):
        poses = {name: sample.label["objects"][name]["base_from_object"] for name in MESHES}
        meshes = {name: mesh.copy().apply_transform(poses[name]) for name, mesh in MESHES.items()}
        eye, directions = pixel_rays(sample.label, all_pixels)
        for name, mesh in meshes.items():
            _, box, _ = ray_cast({name: mesh.bounding_box}, eye, directions)
            chosen = rng.permutation(np.flatnonzero(box == name))[: None if name == "rods" else PIXELS_CHECKED]
            depth, _, _ = ray_cast({name: mesh}, eye, directions[chosen])
            drawn_depth = sample.depth.ravel()[chosen]
            is_drawn = sample.mask.ravel()[chosen] == ids[name]
            is_on_other = np.isin(sample.mask.ravel()[chosen], [ids[other] for other in MESHES if other != name])
            is_hidden = is_on_other & (drawn_depth < depth)
            wrong += (is_drawn != (np.isfinite(depth) & ~is_hidden)).sum()
            wrong += (np.abs(drawn_depth - depth)[is_drawn] > 0.0003).sum()  # Half a stored unit, and a little.
            checked[name] += is_drawn.sum()
    assert min(checked.values()) > 10
    assert wrong <= 0.003 * sum(checked.values())
