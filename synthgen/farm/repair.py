"""Renders a dataset's missing and damaged shards again, from its manifest."""

from collections.abc import Collection
from pathlib import Path

from synthgen.bodies.packages import runs_code
from synthgen.dataset.layout import MANIFEST
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import Store
from synthgen.errors import InputError
from synthgen.farm.order import Order
from synthgen.farm.run import run_here
from synthgen.spec.load import validate
from synthgen.spec.model import Spec


def stored_spec(store: Store, run_code: bool) -> Spec:
    """The spec in a dataset's manifest. A dataset may come from anyone, so the code it names needs consent."""
    spec = validate(read_manifest(store)["spec"], f"{store}/{MANIFEST}")
    models = [model for model in (spec.scene.robot.model, spec.scene.tool.model) if Path(model).is_absolute()]
    code = [*spec.randomizers, *(model for model in models if runs_code(Path(model)))]
    if code and not run_code:
        raise InputError(f"This dataset was made by running {', '.join(code)}. If you trust that, add --run-code.")
    return spec


def repair_dataset(store: Store, shards: Collection[int], run_code: bool) -> None:
    manifest = read_manifest(store)
    options = {key: manifest[key] for key in ("n", "seed", "passes", "engine", "device", "shard_size")}
    run_here(Order(stored_spec(store, run_code), store, again=frozenset(shards), **options))
