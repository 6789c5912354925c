"""The four kinds of object in the Articulated Object Challenge, to our own dimensions. Each faces +x."""

from pathlib import Path

import numpy as np
from manifold3d import Manifold
from modelling import both_sides, box, hull, joint, link, rod, turned, visual, write

WOOD = "0.72 0.55 0.36 1"
PALE = "0.88 0.86 0.8 1"
SLATE = "0.3 0.32 0.35 1"
BLACK = "0.07 0.07 0.08 1"
RED = "0.78 0.13 0.1 1"
GREEN = "0.15 0.5 0.22 1"
BLUE = "0.13 0.3 0.7 1"
YELLOW = "0.92 0.75 0.15 1"
Painted = list[tuple[Manifold, str]]  # A link's solids, each with its RGBA colour.
Position = tuple[float, float, float]  # Millimetres, in the parent link's frame.
Model = tuple[dict[str, Painted], list[str]]  # The links by name, and the <joint> elements.


def hinge(name: str, parent: str, child: str, at: Position, axis: str, *degrees: float) -> str:
    """Return a revolute joint. `degrees` are its lower and upper limits."""
    return joint(name, parent, child, _metres(at), motion=_motion(axis, *np.radians(degrees)))


def slide(name: str, parent: str, child: str, at: Position, travel: float) -> str:
    """Return a prismatic joint that slides `travel` millimetres along +x."""
    return joint(name, parent, child, _metres(at), motion=_motion("1 0 0", 0, travel / 1000), kind="prismatic")


def _metres(at: Position) -> str:
    return " ".join(f"{value / 1000:g}" for value in at)


def _motion(axis: str, lower: float, upper: float) -> str:
    return f'    <axis xyz="{axis}"/>\n    <limit lower="{lower:.6f}" upper="{upper:.6f}" effort="0" velocity="0"/>\n'


def laptop() -> Model:
    keys = box((-85, 25), (-145, 145), (15, 19))
    pad = box((42, 102), (-50, 50), (17, 19))
    base = box((-115, 115), (-165, 165), (0, 18), 3) - keys - pad
    screen = box((22, 218), (-152, 152), (-5, -3))
    lid = box((0, 228), (-165, 165), (-4, 4), 2) - screen + both_sides(rod("y", (0, 0), (90, 130), 6, sides=16))
    links = {
        "base": [(base, SLATE), (box((-83, 23), (-143, 143), (14, 17)), BLACK)],
        "lid": [(lid, SLATE), (box((23, 217), (-151, 151), (-3.5, -2)), BLACK)],
    }
    return links, [hinge("hinge", "base", "lid", (-113, 0, 23), "0 -1 0", 0, 140)]


def drawer(depth: float, width: float, height: float) -> Painted:
    """Its frame is at the middle of its front's lower edge, on the inside."""
    y = width / 2
    hollow = box((10 - depth, 0), (-y + 32, y - 32), (24, height))
    tray = box((-depth, 1), (-y + 22, y - 22), (16, height - 30)) - hollow
    handle = box((16, 46), (-60, 60), (height / 2 - 7, height / 2 + 7)) - box((0, 34), (-48, 48), (0, height))
    return [(tray + box((0, 18), (-y, y), (0, height), 2), PALE), (handle, SLATE)]


def cabinet() -> Model:
    inside = box((-190, 201), (-207, 207), (68, 470)) + box((-190, 201), (-207, 207), (488, 640))
    carcass = box((-200, 200), (-225, 225), (0, 645)) - inside - box((165, 201), (-207, 207), (-1, 50))
    carcass += box((-200, 226), (-235, 235), (642, 662), 3) + box((-192, 170), (-208, 208), (260, 276))
    knob = turned("x", (400, 330), (16, 7), (34, 8), (42, 17), (50, 12), sides=20)
    links = {
        "base": [(carcass, WOOD)],
        "door": [(box((0, 18), (0, 446), (0, 422), 2), PALE), (knob, SLATE)],
        "drawer": drawer(360, 446, 158),
    }
    joints = [
        hinge("hinge", "base", "door", (202, -223, 54), "0 0 -1", 0, 110),
        slide("slide", "base", "drawer", (202, 0, 480), 280),
    ]
    return links, joints


def cupboard() -> Model:
    """An open shelf, with a drawer below it."""
    inside = box((-165, 176), (-252, 252), (78, 270)) + box((-165, 176), (-252, 252), (288, 482))
    feet = both_sides(box((-175, -135), (230, 270), (0, 61)) + box((135, 175), (230, 270), (0, 61)))
    links = {
        "base": [(box((-175, 175), (-270, 270), (60, 500)) - inside + feet, WOOD)],
        "drawer": drawer(320, 536, 216),
    }
    return links, [slide("slide", "base", "drawer", (177, 0, 66), 250)]


def train() -> Model:
    """Each car's frame is on the pin at its front."""

    def car(body: Manifold, color: str, last: bool = False) -> Painted:
        frame = box((-150, -22), (-27, 27), (14, 28), 2) + box((-24, 5), (-6, 6), (22, 27))
        frame += Manifold() if last else box((-177, -148), (-6, 6), (15, 20)) + rod("z", (-172, 0), (16, 31), 3, 10)
        wheels = both_sides(rod("y", (-48, 19), (26, 36), 19, 20) + rod("y", (-124, 19), (26, 36), 19, 20))
        return [(frame + body, color), (wheels, BLACK)]

    chimney = turned("z", (-44, 0), (60, 8), (105, 13), sides=16)
    cab = box((-149, -104), (-25, 25), (27, 96)) + box((-156, -96), (-31, 31), (94, 102), 2)
    engine = rod("x", (0, 49), (-106, -24), 23, 24) + chimney + cab - box((-138, -114), (-30, 30), (64, 86))
    tender = hull(box((-147, -26), (-25, 25), (27, 46)), box((-147, -100), (-25, 25), (27, 76)))
    tank = rod("x", (0, 52), (-146, -26), 25, 24) + rod("z", (-56, 0), (70, 90), 12, 16)
    wagon = box((-149, -23), (-25, 25), (27, 62)) - box((-143, -29), (-19, 19), (34, 70))
    wagon += box((-149, -118), (-25, 25), (27, 90))
    links = {
        "engine": car(engine, RED),
        "tender": car(tender, GREEN),
        "tank": car(tank, YELLOW),
        "wagon": car(wagon, BLUE, last=True),
    }
    names = [*links]
    return links, [hinge(f"hinge_{i}", names[i - 1], names[i], (-172, 0, 0), "0 0 1", -45, 45) for i in (1, 2, 3)]


def build(assets: Path) -> None:
    """Write each object's URDF and meshes into a folder of its own in `assets`."""
    for make in (laptop, cabinet, cupboard, train):
        folder = assets / make.__name__
        folder.mkdir(exist_ok=True)
        links, joints = make()
        elements = []
        for name, pieces in links.items():
            visuals = [visual(folder, f"{name}_{i}", solid, color) for i, (solid, color) in enumerate(pieces)]
            elements.append(link(name, *visuals))
        write(folder, elements + joints)
