"""Keeps the samples of a piece of a shard in a temporary file, until the shard's other pieces are rendered."""

from collections.abc import Iterator
from typing import IO

from synthgen.dataset.sample import Members
from synthgen.dataset.store import Store

# For each sample in a piece's file: its scene, its view, and the bytes in each of its members, by their suffixes.
PieceIndex = list[tuple[int, int, dict[str, int]]]


class PieceWriter:
    """Writes members one after another, in place of whatever the file held. `store` is named in errors."""

    def __init__(self, store: Store, file: IO[bytes]) -> None:
        self._store = store
        self._file = file
        self._index: PieceIndex = []
        file.seek(0)

    def add(self, scene: int, view: int, members: Members) -> None:
        """Append one sample's files."""
        self._index.append((scene, view, {suffix: len(data) for suffix, data in members.items()}))
        with self._store.explain_errors("write to"):
            self._file.writelines(members.values())

    def finish(self) -> PieceIndex:
        """Write what is still buffered, and return the index that `read_piece` needs."""
        with self._store.explain_errors("write to"):
            self._file.flush()
        return self._index


def read_piece(file: IO[bytes], index: PieceIndex) -> Iterator[tuple[int, int, Members]]:
    """Yield the scene, the view and the files of each sample that a `PieceWriter` wrote."""
    file.seek(0)
    for scene, view, sizes in index:
        yield scene, view, {suffix: file.read(size) for suffix, size in sizes.items()}
