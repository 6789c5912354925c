"""A dataset's shards are in the WebDataset format as they are, with no export."""

import json
import os
import subprocess
import sys

import pytest

from synthgen import Dataset


def test_hugging_face_datasets_reads_the_shards(reference, tmp_path):
    code = (
        "import datasets, json, sys; "
        "rows = datasets.load_dataset('webdataset', data_files=sys.argv[1] + '/train/*.tar', split='train'); "
        "print(json.dumps([len(rows), rows[7]['json'], rows[7]['jpg'].size, rows[7]['mask.png'].size]))"
    )
    offline = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    output = subprocess.check_output([sys.executable, "-c", code, reference], env=offline)
    count, label, image_size, mask_size = json.loads(output)
    assert count == 99
    assert label["target"] == pytest.approx(Dataset(reference)[7].label["target"])
    assert image_size == mask_size == [64, 48]
