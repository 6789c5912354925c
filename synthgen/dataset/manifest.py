"""manifest.json: what a dataset is, and how another description differs from it."""

import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from synthgen.dataset.layout import MANIFEST, Layout
from synthgen.dataset.store import Store
from synthgen.errors import DatasetError

FORMAT = "synthgen"
FORMAT_VERSION = 2
DEPTH_SCALE = 0.0005
Manifest = dict[str, Any]
# Metres. Readers differ in precision, and the tool's mount is rounded to a tenth of a millimetre.
SAME_GEOMETRY = 1.5e-4
# These may differ between the jobs that write one dataset.
_FREE = ("spec.n", "spec.description", "spec.scene.robot.packages")
_NEEDED = {"format_version", "n", "shard_size", "views", "passes", "spec"}


def read_manifest(store: Store) -> Manifest:
    manifest = find_manifest(store)
    if manifest is None:
        raise DatasetError(f"{store} is not a dataset, or no job has begun it yet: it has no {MANIFEST}.")
    return manifest


def find_manifest(store: Store) -> Manifest | None:
    with store.explained("read"):
        try:
            manifest = json.loads(store.read(MANIFEST))
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError):
            manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT or _NEEDED - manifest.keys():
        raise DatasetError(f"{store}/{MANIFEST} is damaged, or was not written by synthgen.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise DatasetError(f"{store} has format {manifest['format_version']}, which needs a newer synthgen.")
    return manifest


def layout_of(manifest: Manifest) -> Layout:
    return Layout(manifest["n"], manifest["shard_size"], manifest["views"], manifest["spec"]["validation_every"])


def sealed(manifest: Manifest) -> Manifest:
    """With the checksum of all else in it."""
    content = {key: value for key, value in manifest.items() if key != "crc32"}
    return content | {"crc32": zlib.crc32(json.dumps(content).encode())}


def write_manifest(store: Store, manifest: Manifest, overwrite: bool = True) -> None:
    with store.explained("write to"):
        store.write(MANIFEST, json.dumps(sealed(manifest), indent=1).encode() + b"\n", "manifest", overwrite)


def changed_inputs(manifest: Manifest, digests: Mapping[str, str]) -> list[str]:
    """A line for each input file whose content is not what the manifest records."""
    recorded = manifest["inputs"]
    if manifest["format_version"] == 1:
        # Its digests of models are of parsed arrays, which any change to a mesh reader alters.
        models = {"robot", *manifest["spec"]["objects"], *manifest["spec"]["distractors"]}
        recorded = {key: digest for key, digest in recorded.items() if key not in models}
    # A file that only one side has read is no conflict: a later reader may find a texture that an earlier one missed.
    return [f"inputs.{key}: its content differs" for key in digests if recorded.get(key, digests[key]) != digests[key]]


def changed_geometry(manifest: Manifest, geometry: Mapping[str, Any]) -> list[str]:
    """A line for each of the manifest's keys, such as `bounds`, that `geometry` gives another value."""
    recorded = {key: manifest[key] for key in geometry}
    return list(differences(recorded, geometry, tolerance=SAME_GEOMETRY))


def differences(there: Any, here: Any, key: str = "", tolerance: float = 0.0) -> Iterator[str]:
    """A line for each key on which two descriptions, as JSON data, disagree. Any two absolute paths agree."""
    if key in _FREE or _agree(there, here, tolerance):
        return
    if isinstance(there, dict) and isinstance(here, dict):
        for name in there | here:
            yield from differences(there.get(name), here.get(name), f"{key}.{name}" if key else name, tolerance)
    else:
        yield f"{key.removeprefix('spec.')}: {json.dumps(there)[:80]} there, {json.dumps(here)[:80]} here"


def _agree(there: Any, here: Any, tolerance: float) -> bool:
    if isinstance(there, list) and isinstance(here, list):
        return len(there) == len(here) and all(_agree(*pair, tolerance) for pair in zip(there, here, strict=True))
    if isinstance(there, float) and isinstance(here, float):
        return abs(there - here) <= tolerance
    if isinstance(there, str) and isinstance(here, str) and there.startswith("/") and here.startswith("/"):
        return True  # Files may move. They count by their content, which is in `inputs`.
    return bool(there == here)
