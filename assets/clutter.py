"""The everyday things that stand around the parts in `objects`. They have their real sizes, in millimetres.

Each has a few hundred triangles, since a scene holds many and none is labelled.
"""

from pathlib import Path

import numpy as np
from manifold3d import CrossSection, Manifold
from modelling import Span, box, hull, rod, save, turned

_SIDES = 18


def revolved(*profile: Span, sides: int = _SIDES) -> Manifold:
    """Return the body that an anticlockwise outline of (radius, height) pairs makes about the z axis."""
    return CrossSection([np.array(profile, float)]).revolve(sides)


def hoop(radius: float, thickness: float, sides: int = 12) -> Manifold:
    """Return a ring that lies around the z axis."""
    return CrossSection.circle(thickness / 2, 5).translate((radius, 0)).revolve(sides)


def slab(length: float, width: float, span: Span, corner: float) -> Manifold:
    """Return a box around the z axis whose upright edges are rounded."""
    centres = [(x * (length / 2 - corner), y * (width / 2 - corner)) for x in (-1, 1) for y in (-1, 1)]
    return hull(*(rod("z", centre, span, corner, 12) for centre in centres))


def bottle() -> Manifold:
    return revolved(
        (0, 0), (31, 0), (33, 6), (33, 120), (27, 145), (13, 168), (13, 178), (16, 178), (16, 195), (0, 195)
    )


def jar() -> Manifold:
    return revolved((0, 0), (37, 0), (40, 5), (40, 72), (34, 82), (37, 82), (37, 96), (0, 96))


def can() -> Manifold:
    return revolved((0, 0), (27, 0), (33, 8), (33, 104), (28, 115), (25, 115), (25, 111), (0, 111))


def cup() -> Manifold:
    return revolved((0, 0), (25, 0), (38, 100), (36, 100), (23, 4), (0, 4))


def mug() -> Manifold:
    handle = hoop(25, 10).rotate((90, 0, 0)).translate((44, 0, 48)).trim_by_plane((1, 0, 0), 37)
    return revolved((0, 0), (40, 0), (40, 95), (36, 95), (36, 6), (0, 6)) + handle


def bowl() -> Manifold:
    outside = [(0, 0), (30, 0), (50, 16), (63, 36), (68, 58)]
    inside = [(65, 58), (59, 36), (46, 18), (26, 6), (0, 5)]
    return revolved(*outside, *inside, sides=22)


def spray_bottle() -> Manifold:
    shoulders = hull(slab(78, 44, (0, 95), 18), rod("z", (0, 0), (140, 141), 13, 12))
    head = hull(box((-22, 42), (-9, 9), (168, 184)), box((-14, 14), (-11, 11), (156, 160)))
    trigger = hull(box((22, 30), (-4, 4), (165, 170)), box((38, 42), (-4, 4), (128, 132)))
    return shoulders + rod("z", (0, 0), (138, 158), 15, 12) + head + trigger


def carton() -> Manifold:
    return box((-55, 55), (-24, 24), (0, 150))


def parcel() -> Manifold:
    return box((-80, 80), (-55, 55), (0, 70))


def book() -> Manifold:
    return box((-70, 70), (-100, 100), (0, 26)) - (
        box((-66, 71), (-101, 101), (3, 23)) - box((-70, 66), (-96, 96), (0, 26))
    )


def tray() -> Manifold:
    hollows = [box((left, left + 46), (-46, 46), (3, 41)) for left in (-72, -23, 26)]
    return slab(152, 100, (0, 40), 6) - sum(hollows, Manifold())


def tape() -> Manifold:
    return revolved((38, 0), (54, 0), (54, 30), (38, 30), sides=22)


def mouse() -> Manifold:
    return Manifold.sphere(1, 16).scale((56, 32, 28)).trim_by_plane((0, 0, 1), -8)


def figurine() -> Manifold:
    """A toy animal: the rounded, irregular kind of shape that no tool has."""
    body = Manifold.sphere(1, 12).scale((42, 26, 25)).translate((0, 0, 42))
    head = Manifold.sphere(21, 12).translate((42, 6, 70))
    legs = [turned("z", (x, y), (0, 10), (40, 8), sides=10) for x in (-22, 22) for y in (-13, 13)]
    return body + head + sum(legs, Manifold())


def screwdriver() -> Manifold:
    handle = turned("x", (0, 0), (0, 9), (6, 14), (70, 14), (92, 8), sides=12)
    return handle + turned("x", (0, 0), (90, 3.5), (180, 3.5), (195, 1), sides=10)


def spanner() -> Manifold:
    jaw = rod("z", (0, 0), (0, 7), 21, 16) + box((0, 150), (-8, 8), (1, 6)) - box((-25, 6), (-9, 9), (-1, 8))
    return jaw + rod("z", (155, 0), (0, 7), 15, 16) - rod("z", (155, 0), (-1, 8), 10, 6)


def hammer() -> Manifold:
    head = hull(box((205, 233), (-45, 10), (-14, 14)), box((217, 221), (55, 56), (-14, 14)))
    return turned("x", (0, 0), (0, 14), (120, 12), (210, 9), sides=12) + head


def clamp() -> Manifold:
    frame = slab(120, 80, (-8, 8), 16) - slab(84, 90, (-9, 9), 8).translate((0, 24, 0))
    return frame + rod("x", (26, 0), (-5, 110), 5, 10) + rod("y", (104, 0), (-8, 60), 3, 10)


def elbow() -> Manifold:
    """A pipe that is bent through a right angle."""
    wall = CrossSection.circle(22, 12) - CrossSection.circle(18, 12)
    return wall.translate((60, 0)).revolve(24, 90)


def profile() -> Manifold:
    """A length of slotted aluminium profile."""
    slots = [CrossSection.square((12, 9), center=True).translate((15, 0)).rotate(turn) for turn in range(0, 360, 90)]
    outline = CrossSection.square((40, 40), center=True) - sum(slots, CrossSection.circle(4, 10))
    return outline.extrude(160).rotate((0, 90, 0))


def knob() -> Manifold:
    dents = [rod("z", (38, 0), (-1, 50), 13, 12).rotate((0, 0, turn)) for turn in range(0, 360, 72)]
    return revolved((0, 0), (34, 0), (34, 16), (14, 22), (14, 42), (0, 42), sides=20) - sum(dents, Manifold())


def build(folder: Path) -> None:
    """Write the meshes, in metres, into a subfolder for each kind."""
    kinds = {
        "household": (
            *(bottle, jar, can, cup, mug, bowl, spray_bottle),
            *(carton, parcel, book, tray, tape, mouse, figurine),
        ),
        "tools": (screwdriver, spanner, hammer, clamp, elbow, profile, knob),
    }
    for kind, makers in kinds.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for make in makers:
            save(make(), folder / kind / f"{make.__name__}.stl")
