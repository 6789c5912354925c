"""Checks every byte of a dataset, and renders again what is missing or damaged."""

import os
from collections.abc import Callable

from synthgen.dataset.store import open_store
from synthgen.dataset.survey import verify_dataset


def check_dataset(
    location: str | os.PathLike[str],
    *,
    repair: bool = False,
    run_code: bool = False,
    on_fault: Callable[[int, str], None] | None = None,
) -> dict[int, str]:
    """Do what `synthgen verify` does, and return what was wrong with each faulty shard, by its number.

    With `repair`, those shards are rendered again, and `run_code` allows the xacro and the randomizers that the
    dataset names. `on_fault` is called with each shard and its fault before the repair, which may be slow or fail.
    """
    store = open_store(location)
    faults = verify_dataset(store)
    if on_fault:
        for shard, fault in faults.items():
            on_fault(shard, fault)
    if faults and repair:
        from synthgen.farm.repair import repair_dataset  # It is slow to import, and a check alone does not need it.

        repair_dataset(store, faults, run_code)
    return faults
