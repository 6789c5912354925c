"""The training loop: steps until the budget is spent, with validation and checkpoints between them."""

import contextlib
import sys
import time
from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample
from synthgen.errors import SynthgenError
from synthgen.progress import progress_bar
from synthgen.training import devices
from synthgen.training.curves import Curves, Point
from synthgen.training.loader import Loader
from synthgen.training.run_folder import Budget, Checkpoint, State
from synthgen.training.weights import WEIGHTS

_POINTS = 10  # on the validation curve, and one more for every hour of a long run
_SAVE_EVERY = 30  # seconds
_VALIDATED = 50, 2000  # the fewest and the most samples, between which validation takes a twentieth of the time


def _endless(loader: Loader) -> Generator[Sample, None, None]:
    while True:
        yield from loader


class Run:
    def __init__(
        self, checkpoint: Checkpoint, validation: Dataset, budget: Budget, team: devices.Team, seed: int
    ) -> None:
        self._checkpoint, self._validation = checkpoint, validation
        self._budget, self._team, self._seed = budget, team, seed
        self._model, self._recipe = checkpoint.model, checkpoint.model.card.recipe
        self._state = checkpoint.restore() or State()
        precision = self._recipe.precision
        self._bf16 = precision == "bf16" or (precision == "auto" and devices.has_bf16(team.device))

    def finish(self) -> Point:
        state, budget, leads = self._state, self._budget, self._team.rank == 0
        if budget.progress(state) >= 1:
            if leads:
                print(f"The run in {self._checkpoint.folder} is already finished, and is kept.", file=sys.stderr)
            return state.points[-1] if leads else {}
        devices.keep_freed_memory()
        with contextlib.ExitStack() as stack:
            if leads:
                self._checkpoint.save(state)
                curves = Curves(self._checkpoint.folder, state.points, self._model.card.name)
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
        state, model, progress = self._state, self._model, self._budget.progress(self._state)
        point: Point = {"images": state.steps * self._recipe.batch_size, "seconds": state.seconds}
        point |= {f"loss/{name}": value for name, value in state.losses.items()}
        model.network.eval()
        if len(self._validation):
            point |= model.validate(self._validation, int(np.clip(point["images"] / progress / 2000, *_VALIDATED)))
        training = {"images": point["images"], "seconds": state.seconds, "progress": min(progress, 1)}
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
