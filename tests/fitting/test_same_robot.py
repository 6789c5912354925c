"""Telling robots apart, on small URDFs whose differences are written out."""

import numpy as np
import pytest

from synthgen.bodies.urdf import load_urdf
from synthgen.fitting.same_robot import differing_link, differing_part

URDF = """<robot name="arm">
  <link name="base"/>
  <link name="upper"/>
  <link name="fore"><visual><geometry><box size="0.1 0.1 0.1"/></geometry></visual></link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><axis xyz="0 0 1"/><limit lower="-2" upper="2"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper"/><child link="fore"/><origin xyz="0.3 0 0"/><axis xyz="0 1 0"/><limit lower="-1" upper="1"/>
  </joint>
</robot>"""
EXTRA_JOINT = """<link name="antenna"/>
  <joint name="antenna" type="continuous"><parent link="base"/><child link="antenna"/></joint>
  <joint name="shoulder" """


def robot(folder, name, text):
    (folder / name).write_text(text)
    return load_urdf(folder / name)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param("0.3 0 0", "0.3005 0 0", None, id="rounded otherwise"),
        pytest.param('lower="-1"', 'lower="0"', None, id="other limits"),
        pytest.param('<joint name="shoulder" ', EXTRA_JOINT, None, id="one more joint"),
        pytest.param("0.3 0 0", "0.305 0 0", "fore", id="5 mm longer"),
        pytest.param("0 1 0", "0 -1 0", "fore", id="a reversed joint"),
        pytest.param("0 0 1", "1 0 0", "upper", id="another axis"),
        pytest.param('"fore"', '"forearm"', "fore", id="a renamed link"),
        pytest.param('"elbow"', '"knee"', "fore", id="a renamed joint"),
    ],
)
def test_the_first_link_that_moves_otherwise_is_named(tmp_path, old, new, expected):
    assert old in URDF
    known = robot(tmp_path, "known.urdf", URDF)
    other = robot(tmp_path, "other.urdf", URDF.replace(old, new))
    assert differing_link(known, other, range(3)) == expected


def test_links_that_are_not_asked_about_may_differ(tmp_path):
    known = robot(tmp_path, "known.urdf", URDF)
    longer = robot(tmp_path, "longer.urdf", URDF.replace("0.3 0 0", "0.5 0 0"))
    assert differing_link(known, longer, [known.names.index("upper")]) is None


def raised_by(metres):
    pose = np.eye(4)
    pose[2, 3] = metres
    return pose.tolist()


@pytest.mark.parametrize(
    ("key", "part"), [("base_from_link", "robot"), ("link_from_tool", "tool"), ("support_from_base", "mount")]
)
def test_the_part_of_a_tool_frame_that_differs_is_named(key, part):
    known = {"base_from_link": raised_by(0.1), "link_from_tool": raised_by(0.1), "support_from_base": raised_by(0.1)}
    assert differing_part(known, known | {key: raised_by(0.105)}) == part
    assert differing_part(known, known | {key: raised_by(0.1005)}) is None
    without_key = {name: pose for name, pose in known.items() if name != key}
    assert differing_part(known, without_key) is None
