"""What Blender's exporters write is read as the scene that Blender had."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from synthgen.bodies.mesh_files import read_meshes

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run([sys.executable, Path(__file__).with_name("blender_exports.py"), folder], check=True)
    return folder


def surface(triangles):
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate(triangles)))


def assert_same_surface(found, wanted):
    np.testing.assert_allclose(found.bounds, wanted.bounds, atol=2e-5)
    np.testing.assert_allclose(found.centroid, wanted.centroid, atol=2e-5)
    assert found.area == pytest.approx(wanted.area, rel=1e-3)


@pytest.mark.parametrize("name", ["m.obj", "m.stl", "m.ply", "m.fbx", "embedded.fbx", "m.gltf", "draco.glb"])
def test_the_parts_have_blenders_places_and_colours(exports, name):
    wanted = dict(np.load(exports / "triangles.npz"))
    meshes = read_meshes(exports / name, gltf_y_up=True)
    found = surface([mesh.triangles for mesh in meshes])
    whole = surface(list(wanted.values()))
    assert_same_surface(found, whole)
    if name != "m.ply":  # That exporter leaves a mirrored part inside out.
        assert found.volume == pytest.approx(whole.volume, rel=5e-3)
    if name in ("m.stl", "m.ply"):
        return
    (star,) = [mesh for mesh in meshes if mesh.image is not None]
    assert_same_surface(surface([star.triangles]), surface([wanted["Cylinder"]]))
    assert (star.image[0, (2 * star.uv[:, 0]).astype(int)] * (star.colors / 255) == [0, 255, 0]).all()
    assert all((mesh.colors == [255, 0, 0]).all() for mesh in meshes if mesh is not star)
