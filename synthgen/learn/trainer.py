"""Trains one network on one dataset."""

import contextlib
import os
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from synthgen.dataset.manifest import Manifest, read_manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample
from synthgen.dataset.store import open_store
from synthgen.errors import InputError, SynthgenError
from synthgen.files import digest
from synthgen.learn import devices, need
from synthgen.learn.card import AnyCard, Card, DenseCard, PartsCard
from synthgen.learn.curves import Curves, Point
from synthgen.learn.dense_model import DenseModel
from synthgen.learn.loader import Loader
from synthgen.learn.model import Model
from synthgen.learn.optimizers import Descent
from synthgen.learn.parts_model import PartsModel
from synthgen.learn.run_folder import CHECKPOINT, Checkpoint, State, claimed
from synthgen.learn.weights import WEIGHTS, Weights
from synthgen.progress import progress_bar
from synthgen.spec.load import override
from synthgen.spec.recipe import Recipe, load_recipe, usual_recipe

_POINTS = 10  # on the validation curve, and one more for every hour of a long run
_SAVE_EVERY = 30  # seconds
_VALIDATED = 50, 2000  # the fewest and the most samples, between which validation takes a twentieth of the time


@dataclass(frozen=True)
class _Budget:
    seconds: float | None
    steps: int | None

    def progress(self, state: State) -> float:
        return state.steps / self.steps if self.steps else state.seconds / (self.seconds or 1)


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: str | Path | Recipe | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    minutes: float | None = None,
    images: int | None = None,
    start_from: str | os.PathLike[str] | None = None,
    robot: Path | None = None,
    tool: Path | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Point:
    """Train for `minutes`, or until `images` have been seen, or go on with the run in `out`.

    Returns the last point of the validation curve. `start_from` names weights of which every layer that fits is used.
    The dense method needs the files of the dataset's `robot` and `tool`: give them if they have moved or are xacros.
    """
    need("tensorboard")
    if minutes is not None and images is not None:
        raise InputError("Give either --minutes or --images.")
    manifest, out = read_manifest(open_store(data)), Path(out)
    if not isinstance(recipe, Recipe):
        changes = [override(key, value, "overrides") for key, value in (overrides or {}).items()]
        recipe = load_recipe(recipe or usual_recipe(manifest["spec"]["labels"]["target"]), changes)
    kind, card = _design(manifest, recipe, robot, tool)
    passes = [name for name in kind.passes if name in manifest["passes"]]
    training, validation = Dataset(data, "train", passes=passes), Dataset(data, "validation", passes=passes)
    epochs = recipe.epochs.get(manifest["spec"]["labels"]["target"])
    if epochs and minutes is None and images is None:
        images = round((epochs.full_rate + epochs.half_rate) * len(training))
    budget = (
        _Budget(None, -(-images // recipe.batch_size)) if images else _Budget(60 * (minutes or recipe.minutes), None)
    )
    with devices.join(device) as team, contextlib.ExitStack() as stack:
        if recipe.batch_size % team.size or recipe.batch_size < 4 * team.size:
            raise InputError(
                f"batch_size: {recipe.batch_size} cannot be shared out among {team.size} ranks, 4 or more each."
            )
        threads = team.threads if team.device.type == "cuda" else 1
        loader = Loader(training, recipe.batch_size // team.size, seed=seed, threads=threads)
        torch.manual_seed(seed)
        model = kind(card, team.device, fresh=not start_from and not (out / CHECKPOINT).exists())
        terms = {"card": card.model_dump(mode="json", exclude={"rig", "figure"}), "budget": vars(budget), "seed": seed}
        terms["dataset"] = {key: manifest[key] for key in ("n", "seed", "spec", "inputs")}
        terms["start"] = start_from and _start_from(model, kind.load(start_from, "cpu"))
        if team.rank == 0:
            stack.enter_context(claimed(out))
        checkpoint = Checkpoint(out, terms, model, Descent(model.network, recipe.optimizer, epochs), loader)
        return _Run(checkpoint, validation, budget, team, seed).finish()


def _design(manifest: Manifest, recipe: Recipe, robot: Path | None, tool: Path | None) -> tuple[type[Weights], AnyCard]:
    if recipe.network.design == "dense":
        return DenseModel, DenseCard.of(manifest, recipe, robot, tool)
    if recipe.network.design == "parts":
        return PartsModel, PartsCard.of(manifest, recipe, robot)
    if robot or tool:
        raise InputError("--robot and --tool are for --method dense. The other networks need no meshes.")
    return Model, Card.of(manifest, recipe)


def _start_from(model: Weights, source: Weights) -> str:
    """Returns a digest of what was taken."""
    own = model.network.state_dict()
    fitting = {k: v for k, v in source.network.state_dict().items() if k in own and own[k].shape == v.shape}
    if len(fitting) < len(own) / 2:
        raise InputError("--start-from: those weights are of another design of network than the recipe's.")
    model.network.load_state_dict(fitting, strict=False)
    return digest(*(value.numpy().tobytes() for value in fitting.values()))[:16]


def _endless(loader: Loader) -> Generator[Sample, None, None]:
    while True:
        yield from loader


class _Run:
    def __init__(
        self, checkpoint: Checkpoint, validation: Dataset, budget: _Budget, team: devices.Team, seed: int
    ) -> None:
        self._checkpoint, self._validation, self._budget, self._team, self._seed = (
            checkpoint,
            validation,
            budget,
            team,
            seed,
        )
        self._model, self._recipe = checkpoint.model, checkpoint.model.card.recipe
        self._state = checkpoint.restore() or State()
        precision = self._recipe.precision
        self._bf16 = precision == "bf16" or (precision == "auto" and devices.has_bf16(team.device))

    def finish(self) -> Point:
        state, budget, leads = self._state, self._budget, self._team.rank == 0
        if budget.progress(state) >= 1:
            return state.points[-1]
        devices.keep_freed_memory()
        with contextlib.ExitStack() as stack:
            if leads:
                self._checkpoint.save(state)
                curves = Curves(self._checkpoint.folder, state.points, self._model.card.name)
                stack.callback(curves.close)
            bar = stack.enter_context(self._bar())
            batches = stack.enter_context(contextlib.closing(_endless(self._checkpoint.loader)))
            saved = self._lap = time.monotonic()
            while (progress := budget.progress(state)) < 1:
                before = self._mark()
                spent = self._step(next(batches), progress)
                state.steps, state.seconds = state.steps + 1, state.seconds + spent
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update(min(budget.progress(state), 1) - bar.n)
                due = self._mark() > before
                if leads and due:
                    curves.add(self._validated())
                if leads and (due or time.monotonic() - saved > _SAVE_EVERY):
                    self._checkpoint.save(state)
                    saved = time.monotonic()
        return state.points[-1] if leads else {}

    def _mark(self) -> tuple[int, int]:
        """It grows whenever validation is due."""
        return min(int(self._budget.progress(self._state) * _POINTS), _POINTS), int(self._state.seconds // 3600)

    def _step(self, batch: Any, progress: float) -> float:
        """Returns the seconds since the same point of the step before, which are equal on every rank."""
        network, device, state = self._model.network.train(), self._team.device, self._state
        # Seeding every step leaves no random state to save.
        torch.manual_seed(int(np.random.SeedSequence([self._seed, state.steps, self._team.rank]).generate_state(1)[0]))
        batch["image"] = batch["image"].to(device, non_blocking=True)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._bf16):
            losses = network.losses(batch)
        torch.stack([*losses.values()]).sum().backward()
        before, self._lap = self._lap, time.monotonic()
        figures = torch.stack([*losses.values(), torch.tensor(self._lap - before, device=device)]).detach().float()
        self._team.average([figures, *(p.grad for p in network.parameters() if p.grad is not None)])
        *values, seconds = figures.tolist()
        if not np.isfinite(values).all():
            raise SynthgenError(
                f"The loss is not finite at step {state.steps}. Try a lower optimizer.rate, in a new --out."
            )
        self._checkpoint.descent.step(progress)
        for name, value in zip(losses, values, strict=True):
            state.losses[name] = value + 0.98 * (state.losses.get(name, value) - value)
        return float(seconds)

    def _validated(self) -> Point:
        """Also writes the weights as they are."""
        state, model = self._state, self._model
        point: Point = {"images": state.steps * self._recipe.batch_size, "seconds": state.seconds}
        point |= {f"loss/{name}": value for name, value in state.losses.items()}
        model.network.eval()
        if len(self._validation):
            point |= model.validate(
                self._validation,
                int(np.clip(point["images"] / self._budget.progress(state) / 2000, *_VALIDATED)),
            )
        training = {key: point[key] for key in ("images", "seconds")} | {
            "progress": min(self._budget.progress(state), 1)
        }
        model.card = model.card.model_copy(update={"training": training | {"on": self._hardware()}})
        model.save(self._checkpoint.folder / WEIGHTS)
        return point

    def _hardware(self) -> str:
        team = self._team
        one = (
            torch.cuda.get_device_name(team.device)
            if team.device.type == "cuda"
            else f"{torch.get_num_threads()} core(s)"
        )
        return f"{team.size} x {one}" if team.size > 1 else one

    def _status(self) -> str:
        state, images = self._state, self._state.steps * self._recipe.batch_size
        text = f"{images:,} images, {images / state.seconds:,.0f} a second, loss {sum(state.losses.values()):.2f}"
        success = state.points[-1].get("success/position") if state.points else None
        return text if success is None else f"{text}, {success:.0%} placed"

    def _bar(self) -> tqdm:
        title = f"Training {self._model.card.name} on {self._hardware()} in {'bf16' if self._bf16 else 'fp32'}"
        return progress_bar(
            desc=title,
            total=1,
            initial=self._budget.progress(self._state),
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            disable=self._team.rank > 0,
        )
