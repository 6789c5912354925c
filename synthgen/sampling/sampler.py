"""From a world, a seed and indices to scenes."""

import warnings
from collections.abc import Sequence

import numpy as np

from synthgen.errors import InputError
from synthgen.sampling import looks, randomizers
from synthgen.sampling.arrange import Arrangement
from synthgen.sampling.cameras import place_cameras
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Tally
from synthgen.sampling.scene import DEPTH_SENSOR_KEYS, Cameras, Scene
from synthgen.sampling.world import World
from synthgen.spec.layout import LITTER

PILOT = 200
_LEAST_MET = 0.02  # the share of a pilot's scenes that must be found at the first draw
_MOST_MISSING = 0.01  # the share of a distractor's copies that may find no place without a warning
_MOST_LITTER_MISSING = 0.1  # the same for litter, which a small table in a shipped benchmark at times has no room for
_REDRAWS = 2000  # enough for a spec that meets _LEAST_MET never to fail in a billion scenes


class SkewWarning(UserWarning):
    """Constraints reject so many scenes that their distribution is no longer the spec's."""


class ShortfallWarning(UserWarning):
    """Scenes will hold fewer copies of a distractor than the spec asks for."""


def sample(world: World, seed: int, indices: Sequence[int] | np.ndarray, tally: Tally | None = None) -> Scene:
    """A batch of scenes. Each is a function of the world, the seed and its index alone."""
    tally = Tally() if tally is None else tally
    indices = np.asarray(indices, np.int64)
    draws = Draws.of(seed, indices, world.robot_size)
    scenes, found = _first_draw(world, draws, indices, tally)
    left = np.setdiff1d(np.arange(len(indices)), found)
    tally.scenes += len(indices)
    tally.redrawn += len(left)
    for attempt in range(_REDRAWS):
        if not len(left):
            break
        again, found = _first_draw(world, draws[left].under(attempt), indices[left], tally)
        scenes[left[found]] = again[found]
        left = np.delete(left, found)
    else:
        raise InputError(f"Scene {indices[left[0]]} cannot meet the spec in {_REDRAWS} tries. {tally.worst()}")
    _finish(world, scenes, draws, tally)
    return scenes


def pilot(world: World) -> Tally:
    """Try the spec on a few scenes: refuse it if it cannot be met, and warn if it barely can or only in part."""
    tally, indices = Tally(pilot=True), np.arange(PILOT)
    draws = Draws.of(0, indices, world.robot_size)
    _, found = _first_draw(world, draws, indices, tally)
    if len(found) < _LEAST_MET * PILOT:
        raise InputError(f"This spec cannot be met: {len(found)} of {PILOT} trial scenes could. {tally.worst()}")
    if (redrawn := 1 - len(found) / PILOT) > 0.01:
        message = f"{redrawn:.0%} of scenes must be drawn again, which skews their distribution. {tally.worst()}"
        warnings.warn(message, SkewWarning, stacklevel=2)
    for name, missing in tally.missing.items():
        asked = tally.asked[name]
        is_litter = all(shape in LITTER for shape in world.spec.distractors[name].shape)
        if missing > asked * (_MOST_LITTER_MISSING if is_litter else _MOST_MISSING):
            message = (
                f"distractors.{name} falls short: in {len(found)} trial scenes, {missing:,} of {asked:,} copies "
                f"({missing / asked:.0%}) found no place and were left out. {tally.causes(name)}"
            )
            warnings.warn(message, ShortfallWarning, stacklevel=2)
    return tally


def _finish(world: World, scenes: Scene, draws: Draws, tally: Tally) -> None:
    if world.spec.randomizers:
        randomizers.run(world, scenes, draws, tally.watch)
        scenes.visible[:] = np.nan
    shown = np.flatnonzero(scenes.background >= 0)[:, None]
    scenes.shape[shown, world.room_parts[:-1]] = -1


def _first_draw(world: World, draws: Draws, indices: np.ndarray, tally: Tally) -> tuple[Scene, np.ndarray]:
    """One draw of every scene, and the rows in which it met every constraint."""
    n, views, parts = len(indices), world.spec.views, len(world.parts)
    scenes = Scene(
        names=world.names,
        index=indices.copy(),
        joints=np.zeros((n, views, len(world.arm.body.joints))),
        shape=np.tile([part.shape for part in world.parts], (n, 1)),
        scale=np.ones((n, parts, 3)),
        world_from_part=np.tile(np.eye(4), (n, views, parts, 1, 1)),
        materials=looks.draw_materials(world, draws, indices),
        lights=looks.draw_lights(world, draws),
        cameras=Cameras(
            camera_from_world=np.zeros((n, views, 4, 4)),
            K=np.zeros((n, views, 3, 3)),
            distortion=np.zeros((n, views, 5)),
            gain=np.ones((n, views, 3)),
            vignetting=np.zeros((n, views)),
            blur=np.zeros((n, views)),
            noise=np.zeros((n, views)),
            noise_seed=np.zeros((n, views), int),
            depth_sensor=np.zeros((n, views, len(DEPTH_SENSOR_KEYS))),
            quality=np.zeros((n, views), int),
        ),
        background=looks.draw_backgrounds(world, draws, indices),
        visible=np.full((n, views, parts), np.nan),
    )
    arrangement = Arrangement(world, scenes, draws, tally)
    rows = place_cameras(world, scenes, draws, arrangement.run(), tally)
    arrangement.count_distractors(rows)
    return scenes, rows
