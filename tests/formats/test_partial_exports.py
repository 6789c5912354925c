"""An incomplete dataset is exported only on request, and with a warning."""

import json
import shutil

import pyarrow.parquet
import pytest
from release import FIXTURES

from synthgen.errors import InputError
from synthgen.formats.registry import export_dataset

pytestmark = pytest.mark.filterwarnings("ignore:.*has no lens distortion")


@pytest.mark.parametrize("kind", ["bop", "coco", "unloc", "parquet"])
def test_partial_exports_the_finished_shards_and_says_how_much_that_is(kind, tmp_path):
    dataset = shutil.copytree(FIXTURES / "every_pass", tmp_path / "data")
    next(dataset.glob("receipts/000000-*")).unlink()
    with pytest.raises(InputError, match="--partial"):
        export_dataset(dataset, kind, tmp_path / "out")
    with pytest.warns(UserWarning, match="1 of its 2 shards: 2 of 6 images"):
        assert export_dataset(dataset, kind, tmp_path / "out", partial=True) == 2
    if kind == "parquet":
        assert pyarrow.parquet.read_table(tmp_path / "out")["scene"].to_pylist() == [4, 5]
    next(dataset.glob("receipts/000001-*")).unlink()
    with pytest.raises(InputError, match="no finished shard"):
        export_dataset(dataset, kind, tmp_path / "none", partial=True)


def test_partial_works_for_the_challenge(tmp_path):
    dataset = shutil.copytree(FIXTURES / "jointed", tmp_path / "data")
    manifest = json.loads((dataset / "manifest.json").read_text())
    (dataset / "manifest.json").write_text(json.dumps(manifest | {"n": 12, "shard_size": 6}))
    with pytest.warns(UserWarning, match="6 of 12 images"):
        export_dataset(dataset, "challenge", tmp_path / "out", partial=True)
    assert len(list(tmp_path.glob("out/test/*/rgb_noseg/*.png"))) == 6
