"""Measures a pile on its exact meshes with FCL. The benchmark of piles uses it too."""

import itertools
from dataclasses import dataclass

import fcl
import numpy as np
import trimesh

# Two meshes overlap by the shortest of these moves that parts them, in any of the directions.
MOVES = np.array([0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0]) / 1000
DIRECTIONS = trimesh.creation.icosphere(2).vertices
NEAR = 0.005  # Meshes whose bounds are further apart are not compared.
TOUCH = 0.001


@dataclass
class Pile:
    """Each array has an entry for each dropped part of the scene. Lengths are in metres."""

    parts: list
    overlap: np.ndarray  # With the neighbour that it overlaps most.
    gap: np.ndarray  # The widest on the best chain of neighbours that leads from it to the scenery or the support.
    is_stacked: np.ndarray  # Whether it touches a lower part, and not the floor that the lowest part lies on.
    vertices: list


def measure_pile(world, scene):
    parts = [slot.part for slot in world.dropped_slots if scene.shape[slot.part] >= 0]
    still = [*world.scenery_parts.values(), len(world.parts) - 1]
    bodies, vertices = _load(world, scene, parts + still)
    count = len(parts)
    gaps = np.full((count, len(bodies)), np.inf)
    overlaps = np.zeros_like(gaps)
    for a, b in itertools.combinations(range(len(bodies)), 2):
        apart = np.maximum(vertices[a].min(0) - vertices[b].max(0), vertices[b].min(0) - vertices[a].max(0))
        if a >= count or apart.max() > NEAR:
            continue
        crosses = fcl.collide(bodies[a], bodies[b])
        gaps[a, b] = 0 if crosses else fcl.distance(bodies[a], bodies[b])
        overlaps[a, b] = _shortest_parting_move(bodies[a], bodies[b]) if crosses else 0
        if b < count:
            gaps[b, a] = gaps[a, b]
            overlaps[b, a] = overlaps[a, b]

    chain_gap = gaps[:, count:].min(axis=1)
    for _ in parts:
        chain_gap = np.minimum(chain_gap, np.maximum(gaps[:, :count], chain_gap).min(axis=1))
    lows = np.array([each[:, 2].min() for each in vertices[:count]])
    touches_lower = ((gaps[:, :count] < TOUCH) & (lows < lows[:, None])).any(axis=1)
    is_stacked = touches_lower & (lows > lows.min() + TOUCH / 2)
    return Pile(parts, overlaps.max(axis=1), chain_gap, is_stacked, vertices[:count])


def _load(world, scene, parts):
    models = {}
    bodies = []
    vertices = []
    for part in parts:
        mesh = world.shapes[scene.shape[part]].mesh
        scaled = mesh.vertices * scene.scale[part]
        key = (scene.shape[part], *scene.scale[part])
        if key not in models:
            models[key] = fcl.BVHModel()
            models[key].beginModel(len(scaled), len(mesh.faces))
            models[key].addSubModel(scaled, mesh.faces)
            models[key].endModel()
        pose = scene.world_from_part[0, part]
        bodies.append(fcl.CollisionObject(models[key], fcl.Transform(pose[:3, :3], pose[:3, 3])))
        vertices.append(scaled @ pose[:3, :3].T + pose[:3, 3])
    return bodies, vertices


def _shortest_parting_move(body, other):
    start = body.getTranslation()
    try:
        for move, direction in itertools.product(MOVES, DIRECTIONS):
            body.setTranslation(start + move * direction)
            if not fcl.collide(body, other):
                return move
        return np.inf
    finally:
        body.setTranslation(start)
