"""All of a dataset's labels as one Parquet table. No image is decoded."""

import io
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from synthgen.dataset.manifest import layout_of
from synthgen.dataset.reader import Dataset
from synthgen.formats.common import open_splits
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.progress import progress_bar

_ROWS = 20_000  # in a row group, at least


def export_parquet(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """One row for each sample, in order, with dotted columns such as `target.x`. Returns the number of rows."""
    output = ExportDestination(out, is_folder=False)
    data = open_splits(location, partial, ["all"])["all"]
    with output.draft() as draft:
        schema = pa.schema([])
        while (wider := _write(data, schema, draft)) is not None:
            schema = wider
    return len(data)


def _write(data: Dataset, schema: pa.Schema, path: Path) -> pa.Schema | None:
    """Stops and returns a wider schema on meeting a label with more in it, such as a rare fifth object."""
    layout = layout_of(data.manifest)
    step = -(-_ROWS // (layout.shard_size * layout.views))
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for first in progress_bar(range(0, len(data.shards), step), unit=" row groups", leave=False):
            raise_if_interrupted()
            lines = [line for shard in data.shards[first : first + step] for line in data.encoded_labels(shard)]
            table = pyarrow.json.read_json(io.BytesIO(b"\n".join(lines)))
            while any(pa.types.is_struct(field.type) for field in table.schema):
                table = table.flatten()
            table = table.sort_by([("scene", "ascending"), ("view", "ascending")])
            table = table.add_column(0, "split", [[layout.split_of(scene) for scene in table["scene"].to_pylist()]])
            table = pa.concat_tables([schema.empty_table(), table], promote_options="permissive")
            if table.schema != schema:
                return table.schema
            writer.write_table(table)
    return None
