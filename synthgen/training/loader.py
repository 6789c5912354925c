"""Loads batches for PyTorch, with a seeded global shuffle, exact resume, and as many batches on every rank."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, decode
from synthgen.errors import InputError
from synthgen.resources import cores
from synthgen.training.mix import DatasetMix

_SPARE_BATCHES = 2  # Queued beyond one for each thread, so that no thread idles while a batch is being used.


class Loader:
    """A dataset's batches. Iterating gives what is left of the current epoch, and then moves on to the next.

    A batch has `image` (B, H, W, 3) uint8, a tensor for each pass, `index` (B,) into the dataset, `label`, a
    list of dicts, `manifests`, that of each sample's dataset, and `target`, a dict of (B,) float32, if there is one.

    `batch_size` is for each rank. `rank` and `ranks` are torch.distributed's unless given. With `drop_last`
    the samples that do not fill a batch on every rank are left out; without, the epoch's first ones fill it up.
    Decoding is done by `threads` threads, one for each core by default, since it releases the GIL. With
    `pin_memory` the images are page-locked, so that `to(device, non_blocking=True)` does not wait for the GPU.
    """

    def __init__(
        self,
        dataset: Dataset | DatasetMix,
        batch_size: int,
        *,
        seed: int = 0,
        shuffle: bool = True,
        drop_last: bool = True,
        threads: int | None = None,
        rank: int | None = None,
        ranks: int | None = None,
        pin_memory: bool = False,
    ) -> None:
        default_rank, default_world_size = _rank_and_world_size()
        self._rank = default_rank if rank is None else rank
        self._world_size = ranks or default_world_size
        if batch_size < 1 or not 0 <= self._rank < self._world_size:
            raise InputError(f"Expected a batch size above 0 and a rank below {self._world_size}.")
        self.dataset = dataset
        self.mix = dataset if isinstance(dataset, DatasetMix) else DatasetMix([dataset])
        self.batch_size = batch_size
        self.epoch = 0
        self._position = 0  # how many of the epoch's samples have been given out, on all ranks together
        self._seed = seed
        self._shuffle = shuffle
        self._drop_last = drop_last
        self._threads = threads or cores()
        # A thread that pins memory opens its current GPU, which in a new thread is the first and not this rank's.
        self._pinning_gpu = torch.cuda.current_device() if pin_memory and torch.cuda.is_available() else None
        if not len(self):
            raise InputError(
                f"{dataset} cannot fill a batch of {batch_size} on {self._world_size} rank(s). Lower batch_size."
            )

    def __len__(self) -> int:
        """Return the number of batches in a whole epoch, on each rank."""
        return len(self._batch_starts(0))

    def state_dict(self) -> dict[str, int]:
        """Return where the next batch begins. It is the same on every rank, and holds for another number of ranks."""
        return {"epoch": self.epoch, "position": self._position, "seed": self._seed, "samples": len(self.dataset)}

    def load_state_dict(self, state: dict[str, int]) -> None:
        """Go on from a `state_dict`, which must be of a dataset of the same length."""
        if state["samples"] != len(self.dataset):
            raise InputError(f"This state is for {state['samples']:,} samples, not for {self.dataset}.")
        self.epoch = state["epoch"]
        self._position = state["position"]
        self._seed = state["seed"]

    def __iter__(self) -> Iterator[Sample]:
        """Yield this rank's batches up to the end of the epoch, while threads decode the next few."""
        if not self._batch_starts(self._position):  # A state from other ranks or batches may leave too few samples.
            self._begin_next_epoch()
        order = self._epoch_order()
        starts = self._batch_starts(self._position)
        rank_offsets = np.arange(self.batch_size) * self._world_size + self._rank  # The ranks take turns.
        queue_length = self._threads + _SPARE_BATCHES
        pending: deque[Future[Sample]] = deque()
        pool = ThreadPoolExecutor(self._threads)
        try:
            for number, start in enumerate(starts):
                for upcoming_start in starts[number + len(pending) : number + queue_length]:
                    indices = order[(upcoming_start + rank_offsets) % len(order)]
                    pending.append(pool.submit(self._load_batch, indices))
                batch = pending.popleft().result()
                # The state moves on first, so that one saved while this batch is in use does not repeat it.
                if start == starts[-1]:
                    self._begin_next_epoch()
                else:
                    self._position = start + starts.step
                yield batch
        finally:
            pool.shutdown(cancel_futures=True)

    def _begin_next_epoch(self) -> None:
        self.epoch += 1
        self._position = 0

    def _epoch_order(self) -> np.ndarray:
        """Return the dataset's indices in this epoch's order, which is the same on every rank."""
        dtype = np.uint32 if len(self.dataset) < 2**32 else np.int64  # The smaller one halves the memory.
        order: np.ndarray = np.arange(len(self.dataset), dtype=dtype)
        if self._shuffle:
            np.random.default_rng([self._seed, self.epoch]).shuffle(order)
        return order

    def _batch_starts(self, position: int) -> range:
        """Return the places in the epoch's order at which the batches of all ranks begin, from `position` on."""
        global_batch_size = self.batch_size * self._world_size
        min_samples = global_batch_size if self._drop_last else 1
        return range(position, len(self.dataset) - min_samples + 1, global_batch_size)

    def _load_batch(self, indices: np.ndarray) -> Sample:
        first_dataset = self.mix.datasets[0]
        size = first_dataset.manifest["spec"]["image"]
        is_pinned = self._pinning_gpu is not None
        if is_pinned:
            torch.cuda.set_device(self._pinning_gpu)
        images = torch.empty((len(indices), size["height"], size["width"], 3), dtype=torch.uint8, pin_memory=is_pinned)
        samples = []
        sources = [self.mix.locate(index) for index in indices.tolist()]
        for (dataset, index), image in zip(sources, images.numpy(), strict=True):
            samples.append(decode(dataset.files(index), image))  # It decodes straight into the batch's image.

        batch = Sample(image=images, index=torch.from_numpy(indices.astype(np.int64)))
        for name in first_dataset.passes:
            batch[name] = torch.from_numpy(np.stack([sample[name] for sample in samples]))
        labels = [sample["label"] for sample in samples]
        batch["label"] = labels
        batch["manifests"] = [dataset.manifest for dataset, _ in sources]
        if "target" in labels[0]:
            targets = [label["target"] for label in labels]
            batch["target"] = {key: torch.tensor([target[key] for target in targets]) for key in targets[0]}
        return batch


def _rank_and_world_size() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1
