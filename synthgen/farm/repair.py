"""Renders a dataset's missing and damaged shards again, from its manifest."""

from collections.abc import Collection

from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import Store
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import render_locally
from synthgen.recorded.spec import recorded_spec


def repair_dataset(store: Store, shards: Collection[int], run_code: bool) -> None:
    """Render `shards` on this machine. `run_code` allows the xacro and the randomizers that the dataset names."""
    manifest = read_manifest(store)
    options = {key: manifest[key] for key in ("n", "seed", "passes", "engine", "shard_size", "format_version")}
    # A dataset that a GPU rendered can be repaired without one.
    device = "cpu" if manifest["device"] == "cpu" else "auto"
    spec = recorded_spec(store, run_code)
    render_locally(RenderRequest(spec, store, device=device, shards_to_repair=frozenset(shards), **options))
