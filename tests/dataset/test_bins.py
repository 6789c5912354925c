"""Targets as classes."""

import pytest
from helpers import labels_of, world_of

from synthgen import Bins, InputError
from synthgen.dataset.layout import Layout
from synthgen.farm.job import Job


@pytest.mark.parametrize(("task", "counts"), [("coarse", [202, 202, 36]), ("tool", [50, 50]), ("fine", [60, 60, 90])])
def test_bins_are_the_papers_and_never_clip(task, counts):
    manifest = Job(world_of(task), 0, (), "raster", "cpu").manifest(Layout(1, 1, 1, 10))
    bins = Bins.of(manifest)
    assert list(bins.counts.values()) == counts
    for label in labels_of(task, 100):
        for name, centre in bins.centres(bins.classes(label["target"])).items():
            assert abs(centre - label["target"][name]) <= bins.axes[name][1] / 2 + 1e-9
    with pytest.raises(InputError, match="x, 1.5, is outside"):
        bins.classes({"x": 1.5, "y": 0, "theta": 0})


def test_bins_follow_the_robot_only_where_the_scene_does():
    half_size = {"scene.robot.reference_length_m": 2.008}
    true_sizes = {"robot.tool_down.height_mm": 150, "objects.block.size_mm": 50}
    for changes, step in ((half_size, 0.001), (half_size | true_sizes, 0.002)):
        manifest = Job(world_of("fine", changes), 0, (), "raster", "cpu").manifest(Layout(1, 1, 1, 10))
        assert Bins.of(manifest).axes["x"][:2] == pytest.approx((-0.03, step))
