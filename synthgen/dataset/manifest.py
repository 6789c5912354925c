"""manifest.json: what a dataset is, and how another description differs from it."""

import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from synthgen.dataset.layout import MANIFEST, Layout
from synthgen.dataset.spec_values import extreme_values
from synthgen.dataset.store import Store
from synthgen.errors import DatasetError

Manifest = dict[str, Any]

FORMAT = "synthgen"
FORMAT_VERSION = 2
# Metres within which two geometries are the same. Mesh readers differ in precision, and the tool's mount is rounded to
# a tenth of a millimetre.
GEOMETRY_TOLERANCE_M = 1.5e-4
_REQUIRED_KEYS = {"format_version", "n", "shard_size", "views", "passes", "spec"}
# These may differ between the jobs that write one dataset.
_IGNORED_KEYS = ("spec.n", "spec.description", "spec.scene.robot.packages")
_MAX_QUOTED_LENGTH = 80  # Characters of a value in a message.


def read_manifest(store: Store) -> Manifest:
    """Return a dataset's manifest. Raise a DatasetError if it is missing, damaged or too new."""
    manifest = find_manifest(store)
    if manifest is None:
        raise DatasetError(f"{store} is not a dataset, or no job has begun it yet: it has no {MANIFEST}.")
    return manifest


def find_manifest(store: Store) -> Manifest | None:
    """Return a dataset's manifest, or None if it has none. Raise a DatasetError if it is damaged or too new."""
    with store.explain_errors("read"):
        try:
            manifest = json.loads(store.read(MANIFEST))
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError):
            manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT or _REQUIRED_KEYS - manifest.keys():
        raise DatasetError(f"{store}/{MANIFEST} is damaged, or was not written by synthgen.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise DatasetError(f"{store} has format {manifest['format_version']}, which needs a newer synthgen.")
    return manifest


def write_manifest(store: Store, manifest: Manifest, overwrite: bool = True) -> None:
    """Write a manifest with its checksum. Without `overwrite`, fail if the dataset has one already."""
    text = json.dumps(with_checksum(manifest), indent=1) + "\n"
    with store.explain_errors("write to"):
        store.write(MANIFEST, text.encode(), "manifest", overwrite)


def with_checksum(manifest: Manifest) -> Manifest:
    """Return a copy whose `crc32` is the checksum of all else in it."""
    content = {key: value for key, value in manifest.items() if key != "crc32"}
    return content | {"crc32": zlib.crc32(json.dumps(content).encode())}


def layout_of(manifest: Manifest) -> Layout:
    """Return how a dataset's scenes are divided into shards and splits."""
    return Layout(
        n=manifest["n"],
        shard_size=manifest["shard_size"],
        views=manifest["views"],
        validation_every=manifest["spec"]["validation_every"],
    )


def can_distort(spec: dict[str, Any]) -> bool:
    """Return whether any camera of a manifest's `spec` can have lens distortion."""
    camera = spec["camera"]
    if camera["calibrated"]:
        return any(any(calibrated["distortion"]) for calibrated in camera["calibrated"])
    # Older manifests have neither `intrinsics` nor `rig`.
    lenses = [camera.get("intrinsics"), *(member["intrinsics"] for member in camera.get("rig", []))]
    if any(any(lens["distortion"]) for lens in lenses if lens):
        return True
    if camera.get("intrinsics"):
        return False
    return any(any(extreme_values(camera["lens"][key])) for key in ("k1", "k2", "p1", "p2", "k3"))


def changed_inputs(manifest: Manifest, digests: Mapping[str, str]) -> list[str]:
    """Return a line for each input file whose content is not what the manifest records."""
    recorded = manifest["inputs"]
    if manifest["format_version"] == 1:
        # Its digests of models are of parsed arrays, which any change to a mesh reader alters.
        models = {"robot", *manifest["spec"]["objects"], *manifest["spec"]["distractors"]}
        recorded = {key: digest for key, digest in recorded.items() if key not in models}
    # A file that only one side has read is no conflict: a later reader may find a texture that an earlier one missed.
    changed = [key for key in digests if key in recorded and recorded[key] != digests[key]]
    return [f"inputs.{key}: its content differs" for key in changed]


def changed_geometry(manifest: Manifest, geometry: Mapping[str, Any]) -> list[str]:
    """Return a line for each of the manifest's keys, such as `bounds`, that `geometry` gives another value."""
    recorded = {key: manifest[key] for key in geometry}
    return list(differences(recorded, geometry, tolerance=GEOMETRY_TOLERANCE_M))


def differences(there: Any, here: Any, key: str = "", tolerance: float = 0.0) -> Iterator[str]:
    """Yield a line for each key on which two descriptions, as JSON data, disagree.

    `there` is the recorded one, and `here` the current one. `key` is the dotted path to both. Floats agree within
    `tolerance`, and any two absolute paths agree.
    """
    if key in _IGNORED_KEYS or _agree(there, here, tolerance):
        return
    if isinstance(there, dict) and isinstance(here, dict):
        for name in there | here:
            child_key = f"{key}.{name}" if key else name
            yield from differences(there.get(name), here.get(name), child_key, tolerance)
    else:
        yield f"{key.removeprefix('spec.')}: {_quote(there)} there, {_quote(here)} here"


def _quote(value: Any) -> str:
    return json.dumps(value)[:_MAX_QUOTED_LENGTH]


def _agree(there: Any, here: Any, tolerance: float) -> bool:
    if isinstance(there, list) and isinstance(here, list):
        return len(there) == len(here) and all(_agree(*pair, tolerance) for pair in zip(there, here, strict=True))
    if isinstance(there, float) and isinstance(here, float):
        return abs(there - here) <= tolerance
    if isinstance(there, str) and isinstance(here, str) and there.startswith("/") and here.startswith("/"):
        return True  # Files may move. They count by their content, which is in `inputs`.
    return bool(there == here)
