"""The training loop: it takes steps until the budget is spent, with validation and checkpoints between them."""

import contextlib
import sys
import time
from collections.abc import Callable, Generator

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample
from synthgen.errors import SynthgenError
from synthgen.progress import progress_bar
from synthgen.training.curves import CurvePoint, Curves
from synthgen.training.devices import has_bf16, keep_freed_memory, to_device
from synthgen.training.loader import Loader
from synthgen.training.ranks import Ranks
from synthgen.training.run_folder import Budget, Checkpoint, TrainingState
from synthgen.training.weights import WEIGHTS

_VALIDATIONS = 10  # In a run, with one more for each hour of a long one.
_CHECKPOINT_INTERVAL_S = 30  # A kill loses at most this much work.
# Each validation takes one sample for this many of the run's training images, which is a twentieth of the run's time.
_IMAGES_PER_VALIDATION_SAMPLE = 2000
_MIN_VALIDATION_SAMPLES = 50
_MAX_VALIDATION_SAMPLES = 2000
_MIN_IMAGES_PER_EARLY_SAMPLE = 200  # For all validations but the last, or a short run would mostly validate.
# Reading a loss waits for the GPU, which then idles while the next step is prepared.
_STEPS_BETWEEN_READS = {"cpu": 1, "cuda": 16}
_LOSS_SMOOTHING = 0.98  # The reported losses are running means over about 50 steps.


class TrainingLoop:
    """Continues from `checkpoint`'s folder if a run was begun there."""

    def __init__(self, checkpoint: Checkpoint, validation: Dataset, budget: Budget, ranks: Ranks, seed: int) -> None:
        self._checkpoint = checkpoint
        self._validation = validation
        self._budget = budget
        self._ranks = ranks
        self._seed = seed
        self._model = checkpoint.model
        self._recipe = checkpoint.model.card.recipe
        self._state = checkpoint.restore() or TrainingState()
        precision = self._recipe.precision
        self._bf16 = precision == "bf16" or (precision == "auto" and has_bf16(ranks.device))
        self._previous_read_time = 0.0
        self._loss_names: list[str] = []
        self._unread_losses: list[Tensor] = []  # For each of the last steps. They are still on the device.

    def run(self) -> CurvePoint:
        """Train to the end. Returns the last point of the curves on the first rank, and an empty one on the others."""
        if self._progress < 1:
            self._train()
        elif self._ranks.is_first:
            print(f"The run in {self._checkpoint.folder} is already finished, and is kept.", file=sys.stderr)
            self._complete_older_weights()
        return self._state.points[-1] if self._ranks.is_first else {}

    @property
    def _progress(self) -> float:
        return self._budget.progress(self._state)

    @property
    def _first_dataset(self) -> Dataset:
        return self._checkpoint.loader.mix.datasets[0]

    @property
    def _images_seen(self) -> int:
        return self._state.steps * self._recipe.batch_size

    def _train(self) -> None:
        state = self._state
        keep_freed_memory()
        steps_between_reads = _STEPS_BETWEEN_READS[self._ranks.device.type]
        loss_function = self._ranks.loss_function(self._model.network)
        if self._ranks.is_first:
            self._checkpoint.save(state)
            curves = Curves(self._checkpoint.folder, state.points, self._model.card.title)
        with self._progress_bar() as bar, contextlib.closing(_endless(self._checkpoint.loader)) as batches:
            saved_at = time.monotonic()
            self._previous_read_time = saved_at
            while self._progress < 1:
                milestone = self._milestone()
                self._step(loss_function, next(batches))
                if len(self._unread_losses) < steps_between_reads and self._milestone() == milestone:
                    continue
                self._read_losses()
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update(min(self._progress, 1) - bar.n)
                if not self._ranks.is_first:
                    continue
                validation_is_due = self._milestone() > milestone
                if validation_is_due:
                    curves.add(self._validate(), is_last=self._progress >= 1)
                    self._save_weights()
                if validation_is_due or time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_S:
                    self._checkpoint.save(state)
                    saved_at = time.monotonic()

    def _milestone(self) -> tuple[int, int]:
        """Return the tenths of the run and the hours that have passed. Validation is due whenever either grows."""
        tenths = min(int(self._progress * _VALIDATIONS), _VALIDATIONS)
        return tenths, int(self._state.seconds // 3600)

    def _step(self, loss_function: Callable[[Sample], dict[str, Tensor]], batch: Sample) -> None:
        state = self._state
        device = self._ranks.device
        self._model.network.train()
        # Seeding every step leaves no random state to save.
        step_seed = np.random.SeedSequence([self._seed, state.steps, self._ranks.rank]).generate_state(1)[0]
        torch.manual_seed(int(step_seed))
        if not self._model.crops_on_cpu:
            batch["image"] = to_device(batch["image"], device)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._bf16):
            losses = loss_function(batch)
        torch.stack([*losses.values()]).sum().backward()
        self._checkpoint.optimizer.step(self._progress)
        self._loss_names = list(losses)
        self._unread_losses.append(torch.stack([*losses.values()]).detach().float())
        state.steps += 1

    def _read_losses(self) -> None:
        """Add the losses and the time of the last few steps to the state. This waits for a GPU, and for all ranks."""
        state = self._state
        step_count = len(self._unread_losses)
        losses = self._ranks.mean(torch.stack(self._unread_losses)).tolist()
        self._unread_losses.clear()
        for step, values in enumerate(losses, state.steps - step_count):
            if not np.isfinite(values).all():
                raise SynthgenError(
                    f"The loss is not finite at step {step}. Try a lower optimizer.rate, in a new --out."
                )
            for name, value in zip(self._loss_names, values, strict=True):
                state.losses[name] = value + _LOSS_SMOOTHING * (state.losses.get(name, value) - value)

        # The ranks share one clock, so that they all stop at the same step.
        now = time.monotonic()
        state.seconds += self._ranks.mean(to_device(now - self._previous_read_time, self._ranks.device)).item()
        self._previous_read_time = now

    def _validate(self) -> CurvePoint:
        point: CurvePoint = {"images": self._images_seen, "seconds": self._state.seconds}
        point |= {f"loss/{name}": value for name, value in self._state.losses.items()}
        self._model.network.eval()
        if len(self._validation):
            point |= self._model.validate(self._validation, self._validation_samples())
        return point

    def _validation_samples(self) -> int:
        run_images = self._images_seen / self._progress
        count = np.clip(run_images / _IMAGES_PER_VALIDATION_SAMPLE, _MIN_VALIDATION_SAMPLES, _MAX_VALIDATION_SAMPLES)
        if self._progress < 1:
            count = min(count, run_images / _MIN_IMAGES_PER_EARLY_SAMPLE + 1)
        return int(count)

    def _save_weights(self) -> None:
        training = {
            "images": self._images_seen,
            "seconds": self._state.seconds,
            "progress": min(self._progress, 1),
            "on": self._hardware(),
        }
        self._model.card = self._model.card.model_copy(update={"training": training})
        if self._progress >= 1:
            self._model.finish(self._first_dataset)
        self._model.save(self._checkpoint.folder / WEIGHTS)

    def _complete_older_weights(self) -> None:
        """Give a finished run's weights what the release that trained them did not fit at the end."""
        file = self._checkpoint.folder / WEIGHTS
        if not file.exists():
            return
        model = self._model.load(file, self._ranks.device.type)
        if model.finish(self._first_dataset):
            model.save(file)
            print(f"{file} now has a verifier too.", file=sys.stderr)

    def _hardware(self) -> str:
        device = self._ranks.device
        each = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} core(s)"
        return f"{self._ranks.world_size} x {each}" if self._ranks.world_size > 1 else each

    def _status(self) -> str:
        state = self._state
        rate = self._images_seen / state.seconds
        text = f"{self._images_seen:,} images, {rate:,.0f} a second, loss {sum(state.losses.values()):.2f}"
        success = state.points[-1].get("success/position") if state.points else None
        return text if success is None else f"{text}, {success:.0%} placed"

    def _progress_bar(self) -> tqdm:
        return progress_bar(
            desc=f"Training {self._model.card.title} on {self._hardware()} in {'bf16' if self._bf16 else 'fp32'}",
            total=1,
            initial=self._progress,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            disable=not self._ranks.is_first,
        )


def _endless(loader: Loader) -> Generator[Sample, None, None]:
    while True:
        yield from loader
