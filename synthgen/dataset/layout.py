"""Which scene lies in which shard and split. All of it follows from four numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

SPLITS = ("train", "validation")
MANIFEST = "manifest.json"
RECEIPTS = "receipts"
MOST_SHARDS = 1_000_000  # a shard's number has six digits


@dataclass(frozen=True)
class Layout:
    n: int
    shard_size: int
    views: int
    validation_every: int  # 0: no validation split

    @property
    def shards(self) -> int:
        return -(-self.n // self.shard_size)

    def scenes(self, shard: int) -> range:
        return range(shard * self.shard_size, min((shard + 1) * self.shard_size, self.n))

    def images(self, shards: Iterable[int]) -> int:
        return sum(len(self.scenes(shard)) for shard in shards) * self.views

    def split_of(self, scene: int) -> str:
        return SPLITS[bool(self.validation_every) and (scene + 1) % self.validation_every == 0]

    def before(self, split: str, scene: Any) -> Any:
        """How many scenes of a split (or of `all`) have an index below `scene`, which may be an array."""
        held_out = scene // self.validation_every if self.validation_every else scene * 0
        return held_out if split == "validation" else scene - held_out if split == "train" else scene

    def nth(self, split: str, rank: int) -> int:
        """The index of the scene that has `rank` scenes of its split before it."""
        if split == "validation":
            return (rank + 1) * self.validation_every - 1
        return rank + rank // (self.validation_every - 1) if split == "train" and self.validation_every else rank


def tar_name(split: str, shard: int) -> str:
    return f"{split}/{shard:06d}.tar"


def draft_label(shard: int, stop: int) -> str:
    """Says which receipt makes a draft needless."""
    return f"{shard}-{stop}"


def sample_key(scene: int, view: int) -> str:
    return f"{scene:09d}-{view:02d}"


@dataclass(frozen=True)
class Receipt:
    """What a receipt's name says, so that listing the folders is enough to tell which shards are whole."""

    shard: int
    stop: int  # one past its last scene
    sizes: tuple[int, ...]  # of its tar in each split; 0 where it has none

    @property
    def name(self) -> str:
        return f"{RECEIPTS}/{self.shard:06d}-{self.stop}-{self.sizes[0]}-{self.sizes[1]}.json"

    @classmethod
    def parse(cls, file_name: str) -> "Receipt | None":
        found = re.fullmatch(r"(\d{6})-(\d+)-(\d+)-(\d+)\.json", file_name)
        return cls(int(found[1]), int(found[2]), (int(found[3]), int(found[4]))) if found else None
