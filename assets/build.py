"""Builds the shipped models from their dimensions: `python assets/build.py`.

Lengths are in millimetres. Joint frames and limits are those of ABB's product specification.
"""

import itertools
from pathlib import Path

import clutter
import cv2
import jointed
import numpy as np
import parts
import trimesh
from manifold3d import Manifold, OpType
from modelling import both_sides, box, hull, joint, link, rod, rounded, turned, visual, visual_of_file, write
from numpy.typing import ArrayLike
from PIL import Image

HERE = Path(__file__).parent
ORANGE = "0.93 0.42 0.1 1"
DARK = "0.16 0.17 0.18 1"
STEEL = "0.68 0.7 0.72 1"

AXES = [  # each joint's origin and axis, its limits in degrees, and its speed in degrees a second
    ((0, 0, 0), (0, 0, 1), -165, 165, 250),
    ((0, 0, 290), (0, 1, 0), -110, 110, 250),
    ((0, 0, 270), (0, 1, 0), -110, 70, 250),
    ((0, 0, 70), (1, 0, 0), -160, 160, 320),
    ((302, 0, 0), (0, 1, 0), -120, 120, 320),
    ((72, 0, 0), (1, 0, 0), -400, 400, 420),
]
# For each joint of the worn robot: the error of its zero in degrees, and that of its distance from the joint before.
WORN_ERRORS = [(0.12, 0), (-0.15, 0.8), (0.2, -0.7), (-0.25, 0.5), (0.3, 0.9), (-0.3, -0.4)]


def base_link() -> Manifold:
    feet = [(x, y) for x in (-75, 75) for y in (-75, 75)]
    plate = hull(*(rod("z", foot, (0, 15), 15, sides=16) for foot in feet))
    for foot in feet:
        plate -= rod("z", foot, (-1, 16), 6, sides=12)
    cable_box = box((-194, -50), (-61, 61), (4, 138), 4) + hull(
        box((-170, -50), (-50, 50), (130, 138)), box((-164, -50), (-46, 46), (130, 149))
    )
    sockets = box((-211, -190), (8, 42), (28, 82), 3) + rod("x", (-25, 55), (-204, -190), 17, sides=16)
    return plate + rod("z", (0, 0), (2, 166), 90, sides=48) + cable_box + sockets


def link_1() -> Manifold:
    turntable = turned("z", (0, 0), (167, 108), (192, 108), (198, 101), (208, 70), sides=48)
    neck = hull(box((-63, 63), (-42, 42), (200, 230), 10), rod("y", (0, 290), (-42, 42), 62))
    return turntable + neck + turned("y", (0, 290), (-57, 58), (-52, 62), (52, 62), (57, 58))


def link_2() -> Manifold:
    def cheek(height: float, radius: float, outer: float) -> Manifold:
        profile = (59, radius), (outer - 16, radius), (outer - 6, radius - 6), (outer, radius - 22)
        return turned("y", (0, height), *profile)

    waist = cheek(95, 53, 105)
    side = hull(cheek(0, 72, 109), waist) + hull(waist, cheek(270, 48, 93))
    return both_sides(side) + box((-42, 42), (-70, 70), (90, 151), 14)


def link_3() -> Manifold:
    outline = [(-75, 45, 36), (-75, 108, 32), (-58, 123, 26), (96, 126, 26), (96, 95, 36), (96, 35, 30)]
    housing = rounded(np.array([(x, s * y, z) for x, z, y in outline for s in (-1, 1)]), 14)
    shoulder = hull(rod("y", (0, 0), (-50, 50), 48), box((-82, 48), (-50, 50), (30, 70), 12))
    nose = turned("x", (0, 70), (60, 51), (110, 51), (149, 48))
    return housing + shoulder + nose + rod("y", (0, 0), (-57, 57), 44) + box((126, 141), (-19, 19), (110, 124), 4)


def link_4() -> Manifold:
    root = box((152, 235), (-62, 62), (-46, 46), 15)
    fork = hull(root, turned("y", (302, 0), (-62, 28), (-54, 39), (54, 39), (62, 28)))
    plugs = rod("z", (185, 24), (40, 60), 10, sides=12) + box((198, 220), (14, 36), (40, 56), 2)
    return fork - box((232, 360), (-36, 36), (-60, 60)) + rod("x", (0, 0), (149, 160), 44) + plugs


def link_5() -> Manifold:
    motor = box((-64, 0), (-31, 31), (-34, 34), 9)
    return (
        motor
        + hull(rod("y", (0, 0), (-34, 34), 41), rod("x", (0, 0), (30, 44), 35))
        + turned("x", (0, 0), (40, 34), (62, 34), (65, 30))
    )


def link_6() -> Manifold:
    return rod("x", (0, 0), (-12, 0), 20, sides=32)


def clamp_body() -> Manifold:
    """From the flange at z = 0. The bolt, on +x, and the cover, on -y, tell its headings apart."""
    adapter = rod("z", (0, 0), (0, 12), 24, sides=32)
    cover = box((-20, 8), (-50, -36), (18, 46), 3)
    return adapter + box((-21, 21), (-38, 38), (10, 54), 3) + cover + box((-13, 13), (-62, 62), (52, 64), 1.5)


def clamp_finger() -> Manifold:
    return hull(box((-12, 12), (50, 60), (62, 84)), box((-9, 9), (50, 55), (100, 115)))


def clamp_bolt() -> Manifold:
    return rod("x", (0, 32), (20, 38), 4.5, sides=12) + rod("x", (0, 32), (36, 44), 9, sides=6)


def clamp_jaws() -> Manifold:
    """Open by 100 mm along y, so that they close on a block's short side when x runs along its long one."""
    return both_sides(clamp_finger() + box((-12, 12), (38, 60), (63, 72))) + clamp_bolt()


def hose(*points: tuple[float, float, float], radius: float) -> Manifold:
    """Return a tube through the points."""
    pieces = [rounded(np.array(ends, float), radius) for ends in itertools.pairwise(points)]
    return Manifold.batch_boolean(pieces, OpType.Add)


def fittings() -> dict[str, Manifold]:
    """Return what a robot at work carries and its CAD model lacks, by link: a valve, and the hoses to the clamp."""
    valve = box((-40, 30), (-28, 28), (138, 172), 3)
    return {
        "link_2": hose((-55, 112, 20), (-75, 118, 110), (-60, 112, 200), (-30, 100, 255), radius=7),
        "link_3": valve + hose((30, 0, 158), (85, 10, 185), (135, 15, 140), radius=5),
        "link_4": hose((185, 24, 58), (215, 45, 85), (265, 68, 50), (300, 68, 10), radius=4),
    }


def build_robot(folder: Path, worn: bool = False) -> None:
    """Write the IRB120's URDF and meshes. Each link's solid is in that link's own frame.

    The `worn` one stands for a real robot. It shares those meshes, and adds fittings and kinematic errors.
    """

    def visuals(name: str, solid: Manifold, color: str) -> list[str]:
        if not worn:
            return [visual(folder, name, solid, color)]
        added = [visual(folder, f"{name}_fittings", fittings()[name], DARK)] if name in fittings() else []
        return [visual_of_file(f"../irb120/{name}.stl", name, color), *added]

    parent = "base_link"
    elements = [link(parent, *visuals(parent, base_link(), ORANGE))]
    solids = [link_1(), link_2(), link_3(), link_4(), link_5(), link_6()]
    for number, (solid, (origin, axis, *degrees), errors) in enumerate(zip(solids, AXES, WORN_ERRORS, strict=True), 1):
        name = f"link_{number}"
        lower, upper, speed = np.radians(degrees)
        motion = (
            f'    <axis xyz="{_numbers(axis)}"/>\n'
            f'    <limit lower="{lower:.6f}" upper="{upper:.6f}" effort="0" velocity="{speed:.6f}"/>\n'
        )
        zero_error, length_error = errors if worn else (0, 0)
        xyz = (np.array(origin) + length_error * np.sign(origin)) / 1000
        rpy = np.radians(zero_error) * np.array(axis)
        elements.append(link(name, *visuals(name, solid, DARK if number == 6 else ORANGE)))
        elements.append(joint(f"joint_{number}", parent, name, _numbers(xyz), _numbers(rpy), motion))
        parent = name
    elements.append(link("tool0"))
    elements.append(joint("link_6-tool0", parent, "tool0", "0 0 0", f"0 {np.pi / 2} 0"))
    write(folder, elements)


def _numbers(values: ArrayLike) -> str:
    return " ".join(f"{value + 0:g}" for value in np.asarray(values, float))


def build_worn_clamp(folder: Path) -> None:
    """A clamp as a workshop builds it from the drawing: the same tip, a wider body, pads, a sensor and hoses."""
    body = clamp_body().scale((1.06, 1.02, 1)) + box((-27, -20), (6, 26), (20, 48), 1)
    for side in (-1, 1):
        body += hose((8 * side, 38, 40), (12 * side, 56, 32), (16 * side, 52, 6), radius=2.5)
    pads = both_sides(box((-10, 10), (47.5, 50), (92, 115)))
    elements = [
        link("clamp", visual(folder, "body", body, DARK)),
        link("jaws", visual_of_file("../clamp/jaws.stl", "jaws", STEEL), visual(folder, "pads", pads, DARK)),
        link("tip"),
        joint("clamp-jaws", "clamp", "jaws", "0 0 0"),
        joint("clamp-tip", "clamp", "tip", "0 0 0.115"),
    ]
    write(folder, elements)


def build_clamp(folder: Path) -> None:
    """The jaws are a link of their own, so that they can differ from the body in colour, as real ones do."""
    elements = [
        link("clamp", visual(folder, "body", clamp_body(), DARK)),
        link("jaws", visual(folder, "jaws", clamp_jaws(), STEEL)),
        link("tip"),
        joint("clamp-jaws", "clamp", "jaws", "0 0 0"),
        joint("clamp-tip", "clamp", "tip", "0 0 0.115"),
    ]
    write(folder, elements)


def build_moving_clamp(folder: Path) -> None:
    """The same clamp, with fingers that slide. Its joint's value is each finger's distance from the middle."""
    limit = '    <limit lower="0" upper="0.05" effort="0" velocity="0.1"/>\n'
    mimic = '    <mimic joint="clamp_opening"/>\n'
    finger = clamp_finger().translate((0, -50, 0))
    elements = [
        link("clamp", visual(folder, "body", clamp_body() + clamp_bolt(), DARK)),
        link("left_jaw", visual(folder, "left_jaw", finger, STEEL)),
        link("right_jaw", visual(folder, "right_jaw", finger.mirror((0, 1, 0)), STEEL)),
        link("tip"),
        joint(
            "clamp_opening", "clamp", "left_jaw", "0 0 0", motion=f'    <axis xyz="0 1 0"/>\n{limit}', kind="prismatic"
        ),
        joint(
            "clamp-right_jaw",
            "clamp",
            "right_jaw",
            "0 0 0",
            motion=f'    <axis xyz="0 -1 0"/>\n{limit}{mimic}',
            kind="prismatic",
        ),
        joint("clamp-tip", "clamp", "tip", "0 0 0.115"),
    ]
    write(folder, elements)


def build_marked_block(file: Path) -> None:
    """The benchmarks' block with ArUco marker 0 of DICT_4X4_50 on top, 42 mm wide, its first row toward +y."""
    picture = np.full((500, 800), 235, np.uint8)  # ten pixels a millimetre
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), 0, 420)
    picture[40:460, 190:610] = np.where(marker, 235, 25)
    block = trimesh.creation.box([0.08, 0.05, 0.04])
    block.unmerge_vertices()
    on_top = np.repeat(block.face_normals[:, 2:] > 0.5, 3, axis=0)
    uv = np.where(on_top, block.vertices[:, :2] / [0.08, 0.05] + 0.5, 0.03)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(picture).convert("RGB"))
    block.visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    block.export(file)


if __name__ == "__main__":
    build_robot(HERE / "irb120")
    build_robot(HERE / "irb120worn", worn=True)
    build_clamp(HERE / "clamp")
    build_worn_clamp(HERE / "clampworn")
    build_moving_clamp(HERE / "movingclamp")
    build_marked_block(HERE / "marked_block.glb")
    jointed.build(HERE)
    parts.build(HERE / "parts")
    clutter.build(HERE / "clutter")
