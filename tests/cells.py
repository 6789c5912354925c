"""Meshes for a cell, in millimetres, and FCL as the judge of what touches what in a scene."""

import fcl
import numpy as np
import trimesh


def block(x, y, z):
    return trimesh.creation.box(bounds=np.array([x, y, z], float).T)


def shelf():
    """Three boards of 300 x 600, whose tops are at 150, 450 and 750, between posts that end at 780."""
    boards = [block((0, 300), (0, 600), (top - 15, top)) for top in (150, 450, 750)]
    posts = [block((x, x + 25), (y, y + 25), (0, 780)) for x in (0, 275) for y in (0, 575)]
    return trimesh.util.concatenate(boards + posts)


def tray(height=60):
    """300 x 240 around its origin, with a floor and walls that are 4 thick."""
    walls = [block((x, x + 4), (-120, 120), (0, height)) for x in (-150, 146)]
    walls += [block((-150, 150), (y, y + 4), (0, height)) for y in (-120, 116)]
    return trimesh.util.concatenate([block((-150, 150), (-120, 120), (0, 4)), *walls])


def conveyor():
    """2 m along y. Its rollers are 300 long and 40 apart, and their tops are at 200."""
    along_x = trimesh.transformations.rotation_matrix(np.pi / 2, [0, 1, 0])
    roller = trimesh.creation.cylinder(15, 300, sections=24, transform=along_x)
    rollers = [roller.copy().apply_translation([0, y, 185]) for y in range(-980, 1000, 40)]
    rails = [block((x, x + 10), (-1000, 1000), (150, 215)) for x in (-160, 150)]
    legs = [block((x, x + 10), (y, y + 30), (0, 150)) for x in (-160, 150) for y in (-1000, 970)]
    return trimesh.util.concatenate(rollers + rails + legs)


def entry(folder, mesh, **pose):
    path = folder / f"{mesh.identifier_hash}.stl"
    mesh.export(path)
    return {"shape": str(path), "unit": "mm"} | pose


def vertices(world, scene, part, view=0):
    pose = scene.world_from_part[view, part]
    return (world.shapes[scene.shape[part]].mesh.vertices * scene.scale[part]) @ pose[:3, :3].T + pose[:3, 3]


class Judge:
    def __init__(self, world):
        self._world = world
        self._models = {}

    def distance(self, scene, part, others, view=0):
        """From one part's surface to the nearest of the others', in metres. It is zero where they cross."""
        body = self._body(scene, part, view)
        return min(fcl.distance(body, self._body(scene, other, view)) for other in others)

    def crosses(self, scene, part, others, view=0, lift=0.0):
        body = self._body(scene, part, view, lift)
        return any(fcl.collide(body, self._body(scene, other, view)) for other in others if scene.shape[other] >= 0)

    def _body(self, scene, part, view, lift=0.0):
        key = (scene.shape[part], *scene.scale[part])
        if key not in self._models:
            mesh = self._world.shapes[scene.shape[part]].mesh
            model = fcl.BVHModel()
            model.beginModel(len(mesh.vertices), len(mesh.faces))
            model.addSubModel(mesh.vertices * scene.scale[part], mesh.faces)
            model.endModel()
            self._models[key] = model
        pose = scene.world_from_part[view, part]
        return fcl.CollisionObject(self._models[key], fcl.Transform(pose[:3, :3], pose[:3, 3] + [0, 0, lift]))
