"""Times `synthgen.Loader` beside webdataset and bare JPEG decoding, on the same shards and cores.

Exits with 1 unless it is twice as fast as webdataset, or within 15% of bare decoding.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import simplejpeg
import torch
import webdataset

import synthgen
from synthgen.resources import cores

BATCH = 128
EPOCHS = 8
IMAGES_PER_CORE = 2000
MIN_LEAD_OVER_WEBDATASET = 2
MIN_SHARE_OF_BARE_DECODING = 0.85


def measure_rate(epoch: Callable[[], int]) -> float:
    """Return samples a second, after one epoch to warm up. `epoch` returns the number of samples that it read."""
    epoch()
    started = time.perf_counter()
    samples = sum(epoch() for _ in range(EPOCHS))
    return samples / (time.perf_counter() - started)


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        synthgen.render_dataset(synthgen.load_spec("fine"), folder, IMAGES_PER_CORE * cores(), progress=False)
        data = synthgen.Dataset(folder)
        ours = synthgen.Loader(data, BATCH)
        shards = [str(path) for path in sorted(Path(folder).glob("train/*.tar"))]
        pipeline = webdataset.WebDataset(shards, shardshuffle=100).shuffle(1000).decode("rgb8").to_tuple("jpg", "json")
        theirs = torch.utils.data.DataLoader(
            pipeline.batched(BATCH), None, num_workers=cores(), persistent_workers=True
        )
        pictures = [bytes(data.files(i)["jpg"]) for i in range(len(data))]

        def decode(part: int) -> int:
            return sum(simplejpeg.decode_jpeg(picture) is not None for picture in pictures[part :: cores()])

        with ThreadPoolExecutor(cores()) as pool:
            rates = {
                "synthgen.Loader": measure_rate(lambda: sum(len(batch.image) for batch in ours)),
                "webdataset": measure_rate(lambda: sum(len(images) for images, _ in theirs)),
                "bare decoding": measure_rate(lambda: sum(pool.map(decode, range(cores())))),
            }
    for name, value in rates.items():
        print(f"{name:16} {value:7.0f} samples a second  ({rates['synthgen.Loader'] / value:.2f}x)")
    min_rate = min(MIN_LEAD_OVER_WEBDATASET * rates["webdataset"], MIN_SHARE_OF_BARE_DECODING * rates["bare decoding"])
    sys.exit(rates["synthgen.Loader"] < min_rate)


if __name__ == "__main__":
    main()
