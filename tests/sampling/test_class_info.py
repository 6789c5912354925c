"""What a job says and records about the classes that are files."""

import json
import logging

import numpy as np
import pytest
import trimesh

import synthgen
from synthgen.bodies import symmetry_search
from synthgen.errors import InputError
from synthgen.sampling.shape_library import ShapeLibrary
from synthgen.sampling.thing_models import ThingLoader

HALF_TURN_MM = [-1, 0, 0, 6, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]


def class_info(folder, **keys):
    overrides = {f"objects.parts.{key}": value for key, value in ({"shape": str(folder), "unit": "mm"} | keys).items()}
    library = ShapeLibrary()
    ThingLoader(synthgen.load_spec("objects", overrides), library, {}, 1.0, few_images=True).load("objects", "parts")
    return library.class_info


def test_a_class_is_measured_in_metres_and_printed(tmp_path, caplog):
    trimesh.creation.box([30, 40, 120]).apply_translation([5, 0, 0]).export(tmp_path / "brick.stl")
    with caplog.at_level(logging.INFO, "synthgen.sampling"):
        info = class_info(tmp_path)["brick"]
    assert info["bounds"] == pytest.approx(np.array([[-0.01, -0.02, -0.06], [0.02, 0.02, 0.06]]))
    assert info["diameter"] == pytest.approx(0.13)
    assert len(info["symmetries_discrete"]) == 3
    _, row = caplog.messages[-1].splitlines()
    assert " ".join(row.split()) == "brick 30.0 x 40.0 x 120.0 12 2-fold, with a flip"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_preset_wins_over_models_info_which_wins_over_the_mesh(tmp_path, encoding):
    for number in (1, 2, 3):
        trimesh.creation.cylinder(20, 50).export(tmp_path / f"obj_00000{number}.ply")
    listed = {"1": {"diameter": 64}, "2": {"symmetries_discrete": [HALF_TURN_MM]}}
    (tmp_path / "models_info.json").write_text(json.dumps(listed), encoding=encoding)
    without, with_half_turn, unlisted = class_info(tmp_path).values()
    assert not {"symmetries_discrete", "symmetries_continuous"} & without.keys()
    assert with_half_turn["symmetries_discrete"][0][:4] == [-1, 0, 0, 0.006]
    assert unlisted["symmetries_continuous"][0]["axis"] == pytest.approx([0, 0, 1], abs=1e-4)

    for info in class_info(tmp_path, symmetry=[{"axis": "z", "order": 3}]).values():
        assert (len(info["symmetries_discrete"]), info["symmetries_from"]) == (2, "preset")

    (tmp_path / "models_info.json").write_text('{"1": {"symmetries_discrete": [[1, 0]]}}')
    with pytest.raises(InputError, match="object 1 are not in BOP's form"):
        class_info(tmp_path)


@pytest.mark.parametrize("file_count", [2, 33])
def test_a_second_start_searches_only_the_file_that_changed(tmp_path, monkeypatch, file_count):
    for index in range(file_count):
        wedge = trimesh.convex.convex_hull([[0, 0, 0], [50 + index, 0, 0], [0, 30, 0], [5, 8, 20]])
        wedge.export(tmp_path / f"{index}.stl")
    first = class_info(tmp_path)
    searched = []
    search = symmetry_search.find_symmetries
    monkeypatch.setattr(symmetry_search, "find_symmetries", lambda meshes: searched.append(1) or search(meshes))
    assert class_info(tmp_path) == first
    assert not searched

    unseen_height = 30 + np.random.default_rng().random()  # A cache that outlives the test has not met this mesh.
    trimesh.creation.cone(20, unseen_height).export(tmp_path / "1.stl")
    assert "symmetries_continuous" in class_info(tmp_path)["1"]
    assert len(searched) == 1
