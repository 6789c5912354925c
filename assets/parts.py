"""The parts that the presets `objects` and `bin` show until the user gives their own. Lengths are in millimetres."""

from pathlib import Path

from manifold3d import Manifold
from modelling import box, hull, rod, save, turned


def bracket() -> Manifold:
    """An angle with a rib, two holes in its foot and one in its back."""
    foot = box((0, 50), (-20, 20), (0, 5))
    back = hull(box((0, 5), (-20, 20), (0, 30)), rod("x", (0, 38), (0, 5), 14, 24))
    rib = hull(box((0, 30), (-2, 2), (0, 5)), box((0, 5), (-2, 2), (0, 26)))
    holes = [rod("z", (38, y), (-1, 6), 3.3, 16) for y in (-11, 11)] + [rod("x", (0, 38), (-1, 6), 6, 20)]
    return foot + back + rib - sum(holes, Manifold())


def flange() -> Manifold:
    """A disc with a hub, a bore and four bolt holes."""
    disc = turned("z", (0, 0), (0, 27), (1, 28), (6, 28), (7, 27), sides=48)
    hub = turned("z", (0, 0), (0, 14), (19, 14), (20, 13), sides=32)
    bolt_holes = [rod("z", centre, (-1, 8), 3, 16) for centre in ((21, 0), (0, 21), (-21, 0), (0, -21))]
    return disc + hub - rod("z", (0, 0), (-1, 21), 8, 32) - sum(bolt_holes, Manifold())


def bolt() -> Manifold:
    """A hexagon head on a plain shank."""
    head = turned("z", (0, 0), (0, 12), (1, 13.8), (10, 13.8), sides=6)
    return head + turned("z", (0, 0), (5, 8), (63, 8), (65, 6.5), sides=24)


def lever() -> Manifold:
    """An arm with a large boss at one end and a small one at the other."""
    arm = hull(rod("z", (0, 0), (0, 6), 11, 24), rod("z", (55, 0), (0, 6), 6, 24))
    bosses = rod("z", (0, 0), (0, 16), 13, 32) + rod("z", (55, 0), (0, 10), 8, 24)
    return arm + bosses - rod("z", (0, 0), (-1, 17), 7, 24) - rod("z", (55, 0), (-1, 11), 4, 16)


def housing() -> Manifold:
    """A bearing block with two feet."""
    body = hull(box((-16, 16), (-11, 11), (0, 20)), rod("y", (0, 22), (-11, 11), 16, 32))
    feet = box((-34, 34), (-11, 11), (0, 8))
    holes = [rod("z", (x, 0), (-1, 9), 3.5, 16) for x in (-26, 26)] + [rod("y", (0, 22), (-12, 12), 10, 32)]
    return body + feet - sum(holes, Manifold())


def build(folder: Path) -> None:
    """Write each part as an STL in metres."""
    folder.mkdir(exist_ok=True)
    for part in (bracket, flange, bolt, lever, housing):
        save(part(), folder / f"{part.__name__}.stl")
