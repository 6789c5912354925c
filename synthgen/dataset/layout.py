"""Which scene lies in which shard and split, and the names of a dataset's files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

SPLITS = ("train", "validation")
MANIFEST = "manifest.json"
RECEIPTS = "receipts"
MAX_SHARDS = 1_000_000  # A shard's number has six digits.
_RECEIPT_NAME = re.compile(r"(\d{6})-(\d+)-(\d+)-(\d+)\.json")


@dataclass(frozen=True)
class Layout:
    """The four numbers from which the place of every sample follows."""

    n: int  # scenes
    shard_size: int  # scenes
    views: int  # of each scene
    validation_every: int  # The last of every so many scenes goes to `validation`. With 0, none does.

    @property
    def shards(self) -> int:
        """The number of shards. The last one may be short."""
        return (self.n + self.shard_size - 1) // self.shard_size

    def scenes(self, shard: int) -> range:
        """Return the indices of a shard's scenes."""
        start = shard * self.shard_size
        return range(start, min(start + self.shard_size, self.n))

    def images(self, shards: Iterable[int]) -> int:
        """Return the number of images in these shards."""
        return sum(len(self.scenes(shard)) for shard in shards) * self.views

    def split_of(self, scene: int) -> str:
        """Return the split that a scene lies in."""
        if self.validation_every and (scene + 1) % self.validation_every == 0:
            return "validation"
        return "train"

    def count_before(self, split: str, scene: Any) -> Any:
        """Return how many scenes of a split (or of `all`) have an index below `scene`, which may be an array."""
        held_out = scene // self.validation_every if self.validation_every else scene * 0
        if split == "validation":
            return held_out
        if split == "train":
            return scene - held_out
        return scene

    def nth_scene(self, split: str, rank: int) -> int:
        """Return the index of the scene that has `rank` scenes of its split (or of `all`) before it."""
        if split == "validation":
            return (rank + 1) * self.validation_every - 1
        if split == "train" and self.validation_every:
            return rank + rank // (self.validation_every - 1)
        return rank


def tar_name(split: str, shard: int) -> str:
    """Return the path of a shard's tar within the dataset."""
    return f"{split}/{shard:06d}.tar"


def draft_label(shard: int, stop: int) -> str:
    """Return the label of a shard's unfinished files. It says which receipt makes them needless."""
    return f"{shard}-{stop}"


def sample_key(scene: int, view: int) -> str:
    """Return the name that a sample's files share, before their suffixes."""
    return f"{scene:09d}-{view:02d}"


@dataclass(frozen=True)
class Receipt:
    """What a receipt's name says, so that listing the folders is enough to tell which shards are whole."""

    shard: int
    stop: int  # one past its last scene
    sizes: tuple[int, ...]  # bytes of its tar in each of SPLITS; 0 where it has none

    @property
    def name(self) -> str:
        """The receipt's path within the dataset."""
        train_size, validation_size = self.sizes
        return f"{RECEIPTS}/{self.shard:06d}-{self.stop}-{train_size}-{validation_size}.json"

    @classmethod
    def parse(cls, file_name: str) -> "Receipt | None":
        """Return the receipt that has this file name, or None if it is not a receipt's."""
        match = _RECEIPT_NAME.fullmatch(file_name)
        if match is None:
            return None
        shard, stop, *sizes = map(int, match.groups())
        return cls(shard, stop, tuple(sizes))
