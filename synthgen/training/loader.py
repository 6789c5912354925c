"""Batches for PyTorch: a seeded global shuffle, exact resume, and the same number of batches on every rank."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, decode
from synthgen.errors import InputError
from synthgen.resources import cores


class Loader:
    """Iterating gives what is left of the current epoch, and then moves on to the next.

    A batch has `image` (B, H, W, 3) uint8, a tensor for each pass, `index` (B,) into the dataset, `label`, a
    list of dicts, and `target`, a dict of (B,) float32, if the task has one.

    `batch_size` is for each rank. `rank` and `ranks` are torch.distributed's unless given. With `drop_last`
    the samples that do not fill a batch on every rank are left out; without, the epoch's first ones fill it up.
    Decoding is done by `threads` threads, one for each core by default, since it releases the GIL.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        *,
        seed: int = 0,
        shuffle: bool = True,
        drop_last: bool = True,
        threads: int | None = None,
        rank: int | None = None,
        ranks: int | None = None,
    ) -> None:
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._rank = rank if rank is not None else torch.distributed.get_rank() if distributed else 0
        self._ranks = ranks or (torch.distributed.get_world_size() if distributed else 1)
        if batch_size < 1 or not 0 <= self._rank < self._ranks:
            raise InputError(f"Expected a batch size above 0 and a rank below {self._ranks}.")
        self.dataset, self.batch_size = dataset, batch_size
        self._seed, self._shuffle, self._drop_last, self._threads = seed, shuffle, drop_last, threads or cores()
        self.epoch = self._position = 0  # the position counts the samples given out on all ranks together
        if not len(self):
            raise InputError(
                f"{dataset} cannot fill a batch of {batch_size} on {self._ranks} rank(s). Lower batch_size."
            )

    def __len__(self) -> int:
        """Batches in a whole epoch, on each rank."""
        return len(self._starts(0))

    def state_dict(self) -> dict[str, int]:
        """Where the next batch begins. It is the same on every rank, and holds for another number of ranks."""
        return {"epoch": self.epoch, "position": self._position, "seed": self._seed, "samples": len(self.dataset)}

    def load_state_dict(self, state: dict[str, int]) -> None:
        if state["samples"] != len(self.dataset):
            raise InputError(f"This state is for {state['samples']:,} samples, not for {self.dataset}.")
        self.epoch, self._position, self._seed = state["epoch"], state["position"], state["seed"]

    def __iter__(self) -> Iterator[Sample]:
        if not self._starts(self._position):
            self.epoch, self._position = self.epoch + 1, 0
        order = np.arange(len(self.dataset), dtype=np.uint32 if len(self.dataset) < 2**32 else np.int64)
        if self._shuffle:
            np.random.default_rng([self._seed, self.epoch]).shuffle(order)
        starts, own = self._starts(self._position), np.arange(self.batch_size) * self._ranks + self._rank
        ahead: deque[Future[Sample]] = deque()
        pool = ThreadPoolExecutor(self._threads)
        try:
            for number, start in enumerate(starts):
                for later in starts[number + len(ahead) : number + self._threads + 2]:
                    ahead.append(pool.submit(self._batch, order[(later + own) % len(order)]))
                batch = ahead.popleft().result()
                last = start == starts[-1]
                self.epoch, self._position = (self.epoch + 1, 0) if last else (self.epoch, start + starts.step)
                yield batch
        finally:
            pool.shutdown(cancel_futures=True)

    def _starts(self, position: int) -> range:
        step = self.batch_size * self._ranks
        return range(position, len(self.dataset) - (step - 1) * self._drop_last, step)

    def _batch(self, indices: np.ndarray) -> Sample:
        size = self.dataset.manifest["spec"]["image"]
        images = np.empty((len(indices), size["height"], size["width"], 3), np.uint8)
        samples = [decode(self.dataset.files(i), image) for i, image in zip(indices.tolist(), images, strict=True)]
        arrays: dict[str, Any] = {"image": images, "index": indices.astype(np.int64)}
        arrays |= {name: np.stack([sample[name] for sample in samples]) for name in self.dataset.passes}
        batch = Sample({name: torch.from_numpy(array) for name, array in arrays.items()})
        batch["label"] = labels = [sample["label"] for sample in samples]
        if "target" in labels[0]:
            batch["target"] = {key: torch.tensor([k["target"][key] for k in labels]) for key in labels[0]["target"]}
        return batch
