"""Says how much of a dataset is rendered, without reading its shards."""

import os
from dataclasses import dataclass

from synthgen.dataset.manifest import layout_of, read_manifest
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import survey


@dataclass(frozen=True)
class DatasetStatus:
    """What is finished, out of what the manifest asks for."""

    finished_shards: int
    total_shards: int
    finished_images: int
    total_images: int
    size_bytes: int  # Of the finished shards.

    @property
    def is_complete(self) -> bool:
        """Whether every image is rendered."""
        return self.finished_images >= self.total_images


def dataset_status(location: str | os.PathLike[str]) -> DatasetStatus:
    """Return what `synthgen status` prints about a dataset's folder or URL."""
    store = open_store(location)
    layout = layout_of(read_manifest(store))
    receipts = survey(store, layout).done
    return DatasetStatus(
        finished_shards=len(receipts),
        total_shards=layout.shards,
        finished_images=layout.images(receipts),
        total_images=layout.n * layout.views,
        size_bytes=sum(sum(receipt.sizes) for receipt in receipts.values()),
    )
