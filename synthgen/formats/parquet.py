"""Writes all of a dataset's labels as one Parquet table. No image is decoded."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from synthgen.dataset.manifest import layout_of
from synthgen.dataset.padding import Padding
from synthgen.dataset.reader import Dataset
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.formats.splits import open_all_samples
from synthgen.progress import progress_bar

_MIN_ROWS_PER_GROUP = 20_000  # Larger row groups compress better, but each is held in memory whole.
_FIRST_COLUMNS = ("scene", "view", "step", "camera")


def export_parquet(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """Write a row for each sample, in order, with dotted columns such as `target.x`. Return the number of rows."""
    destination = ExportDestination(out, is_folder=False)
    data = open_all_samples(location, partial)
    with destination.draft() as draft:
        # A Parquet file's schema is fixed when it is opened, so the file is begun again whenever the schema grows.
        wider_schema = _try_writing(data, pa.schema([]), draft)
        while wider_schema is not None:
            wider_schema = _try_writing(data, wider_schema, draft)
    return len(data)


def _try_writing(data: Dataset, schema: pa.Schema, path: Path) -> pa.Schema | None:
    """Write the whole table with `schema`, and return None.

    At a label that has more in it, such as a rare fifth object, stop and return the wider schema that it needs.
    """
    layout = layout_of(data.manifest)
    shards_per_group = math.ceil(_MIN_ROWS_PER_GROUP / (layout.shard_size * layout.views))
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in progress_bar(range(0, len(data.shards), shards_per_group), unit=" row groups", leave=False):
            raise_if_interrupted()
            table = _read_labels(data, data.shards[start : start + shards_per_group])
            # This adds the schema's other columns, as nulls.
            table = pa.concat_tables([schema.empty_table(), table], promote_options="permissive")
            if table.schema != schema:
                return table.schema
            writer.write_table(table)
    return None


def _read_labels(data: Dataset, shards: Sequence[int]) -> pa.Table:
    """Return the labels of some shards as a flat table, sorted by scene and view, whose first column is `split`."""
    lines = [line for shard in shards for line in data.encoded_labels(shard)]
    if data.padding.numbered_classes:
        lines = [_with_numbered_copies(line, data.padding) for line in lines]
    options = pyarrow.json.ParseOptions(explicit_schema=_text_fields(data.padding))
    table = pyarrow.json.read_json(io.BytesIO(b"\n".join(lines)), parse_options=options)
    table = table.select([*_FIRST_COLUMNS, *(name for name in table.column_names if name not in _FIRST_COLUMNS)])
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    table = table.sort_by([("scene", "ascending"), ("view", "ascending")])
    layout = layout_of(data.manifest)
    splits = [layout.split_of(scene) for scene in table["scene"].to_pylist()]
    return table.add_column(0, "split", [splits])


def _with_numbered_copies(line: bytes, padding: Padding) -> bytes:
    """Return a label with its copies under the keys that the shards use. A column for each name would be too many."""
    label = orjson.loads(line)
    padded = padding.pad(label)["objects"]
    objects = {}
    for key, entry in padded.items():
        name = entry.get("name", key)
        if name in label["objects"]:
            objects[key] = label["objects"][name] | ({"name": name} if "name" in entry else {})
    return orjson.dumps(label | {"objects": objects})


def _text_fields(padding: Padding) -> pa.Schema | None:
    """Return the schema of the classes' names, since Arrow would take one that looks like a date for a timestamp."""
    copies = []
    for key, placeholder in padding.objects.items():
        fields = [(field, pa.string()) for field in ("name", "class") if field in (placeholder or {})]
        if fields:
            copies.append((key, pa.struct(fields)))
    return pa.schema([("objects", pa.struct(copies))]) if copies else None
