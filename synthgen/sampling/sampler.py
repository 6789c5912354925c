"""Draws batches of scenes from a world, and checks beforehand that its constraints can be met."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.errors import InputError
from synthgen.sampling import appearance, randomizers
from synthgen.sampling.arrange import Arrangement
from synthgen.sampling.cameras import place_cameras
from synthgen.sampling.choices import draw_choices
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Tally
from synthgen.sampling.scene import ABSENT, DEPTH_SENSOR_KEYS, Cameras, Scene
from synthgen.sampling.shape_library import MAX_SCENES_AT_ONCE
from synthgen.sampling.world import World, is_litter

_PILOT_SCENES = 200  # More would measure the rates below more exactly, and delay the start of every job.
_PILOT_PILES = 6  # A scene with a pile takes about a hundred times as long to draw.
_MAX_BATCH_SCENES = 1000
_MAX_BATCH_POSES = 60_000  # Scenes times views times parts. It shortens the batches of crowded scenes.
_MIN_ACCEPTED_SHARE = 0.02  # Of the trial scenes, at their first draw. A spec that falls below it is refused.
_MAX_REDRAWS = 2000  # Enough for a spec that meets _MIN_ACCEPTED_SHARE never to fail in a billion scenes.
_MAX_REDRAWN_SHARE = 0.01  # Of the trial scenes. More than this skews the distribution enough for a warning.
_MAX_MISSING_SHARE = 0.01  # Of a distractor's copies, that may find no place without a warning.
# The same for litter (paper, cables and gravel). A small table in a shipped benchmark at times has no room.
_MAX_MISSING_LITTER_SHARE = 0.1


class SkewWarning(UserWarning):
    """Constraints reject so many scenes that their distribution is no longer the spec's."""


class ShortfallWarning(UserWarning):
    """Scenes will hold fewer copies of a distractor than the spec asks for."""


def sample(world: World, seed: int, indices: Sequence[int] | np.ndarray, tally: Tally | None = None) -> Scene:
    """Return the batch of scenes with these indices. Each is a function of the world, the seed and its index alone.

    What was drawn and rejected on the way is added to `tally`.
    """
    if tally is None:
        tally = Tally()
    indices = np.asarray(indices, np.int64)
    draws = Draws.of(seed, indices, world.robot_size)
    scenes, accepted = _draw_once(world, draws, indices, tally)
    pending = np.setdiff1d(np.arange(len(indices)), accepted)
    tally.scenes += len(indices)
    tally.redrawn += len(pending)
    for attempt in range(_MAX_REDRAWS):
        if not len(pending):
            break
        redrawn, accepted = _draw_once(world, draws[pending].fork(attempt), indices[pending], tally)
        scenes[pending[accepted]] = redrawn[accepted]
        pending = np.delete(pending, accepted)
    else:
        raise InputError(
            f"Scene {indices[pending[0]]} cannot meet the spec in {_MAX_REDRAWS} tries. {tally.explain_worst_stage()}"
        )

    if world.spec.randomizers:
        randomizers.run_randomizers(world, scenes, draws, tally.watch)
        scenes.visible[:] = np.nan  # What was measured while placing the cameras may no longer hold.
    _remove_room_before_backgrounds(world, scenes)
    return scenes


def run_pilot(world: World) -> Tally:
    """Try the spec on a few scenes, and return their tally.

    Raises InputError if the spec cannot be met. Warns if it barely can, or if distractors find too few places.
    """
    tally = Tally(is_pilot=True)
    scene_count = _pilot_scene_count(world)
    indices = np.arange(scene_count)
    _, accepted = _draw_once(world, Draws.of(0, indices, world.robot_size), indices, tally)
    if len(accepted) < _MIN_ACCEPTED_SHARE * scene_count:
        raise InputError(
            f"This spec cannot be met: {len(accepted)} of {scene_count} trial scenes could. "
            f"{tally.explain_worst_stage()}"
        )

    redrawn_share = 1 - len(accepted) / scene_count
    if redrawn_share > _MAX_REDRAWN_SHARE:
        message = f"{redrawn_share:.0%} of scenes must be drawn again, which skews their distribution."
        warnings.warn(f"{message} {tally.explain_worst_stage()}", SkewWarning, stacklevel=2)

    for name, missing in tally.missing.items():
        asked = tally.asked[name]
        max_share = _MAX_MISSING_LITTER_SHARE if is_litter(world.spec.distractors[name]) else _MAX_MISSING_SHARE
        if missing > asked * max_share:
            message = (
                f"distractors.{name} falls short: in {len(accepted)} trial scenes, {missing:,} of {asked:,} copies "
                f"({missing / asked:.0%}) found no place and were left out. {tally.explain(name)}"
            )
            warnings.warn(message, ShortfallWarning, stacklevel=2)
    return tally


def batch_size(world: World) -> int:
    """Return how many scenes to sample at a time. More spread NumPy's overhead further, and take more memory."""
    if world.shapes.loads_on_demand or world.dropped_slots:
        return MAX_SCENES_AT_ONCE
    poses_per_scene = world.spec.views * len(world.parts)
    return int(np.clip(_MAX_BATCH_POSES // poses_per_scene, 1, _MAX_BATCH_SCENES))


def _pilot_scene_count(world: World) -> int:
    if world.dropped_slots:
        return _PILOT_PILES
    return MAX_SCENES_AT_ONCE if world.shapes.loads_on_demand else _PILOT_SCENES


def _remove_room_before_backgrounds(world: World, scenes: Scene) -> None:
    """Take away the room, other than the support, in the scenes where it would hide a background picture."""
    rows = np.flatnonzero(scenes.background != ABSENT)
    scenes.shape[rows[:, None], world.room_parts[:-1]] = ABSENT


def _draw_once(world: World, draws: Draws, indices: np.ndarray, tally: Tally) -> tuple[Scene, np.ndarray]:
    """Draw every scene once. Returns the batch, and the rows of it that met every constraint."""
    count = len(indices)
    views = world.spec.views
    parts = len(world.parts)
    choices = draw_choices(world, draws, indices)
    draws = replace(draws, object_size=choices.object_size)
    scenes = Scene(
        names=world.names,
        index=indices.copy(),
        joints=np.zeros((count, views, len(world.arm.body.joints))),
        shape=np.tile([part.shape for part in world.parts], (count, 1)),
        scale=np.ones((count, parts, 3)),
        world_from_part=np.tile(np.eye(4), (count, views, parts, 1, 1)),
        materials=appearance.draw_materials(world, draws, indices),
        lights=appearance.draw_lights(world, draws),
        cameras=_blank_cameras(count, views),
        background=appearance.draw_backgrounds(world, draws, indices),
        visible=np.full((count, views, parts), np.nan),
    )
    arrangement = Arrangement(world, scenes, draws, choices, tally)
    rows = arrangement.place_everything()
    rows = place_cameras(world, scenes, draws, rows, tally)
    arrangement.count_distractors(rows)
    appearance.fit_to_things(world, scenes, draws, rows)
    return scenes, rows


def _blank_cameras(count: int, views: int) -> Cameras:
    return Cameras(
        camera_from_world=np.zeros((count, views, 4, 4)),
        K=np.zeros((count, views, 3, 3)),
        distortion=np.zeros((count, views, 5)),
        gain=np.ones((count, views, 3)),
        vignetting=np.zeros((count, views)),
        blur=np.zeros((count, views)),
        noise=np.zeros((count, views)),
        noise_seed=np.zeros((count, views), int),
        depth_sensor=np.zeros((count, views, len(DEPTH_SENSOR_KEYS))),
        quality=np.zeros((count, views), int),
    )
