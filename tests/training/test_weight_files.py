"""Loading a file of weights never runs code."""

import os

import pytest

import synthgen
from synthgen.errors import InputError


def test_a_pickle_is_refused_unread(tmp_path):
    import torch

    class MakesAFolderWhenLoaded:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(MakesAFolderWhenLoaded(), tmp_path / "model.pt")
    with pytest.raises(InputError, match="not written by `synthgen train`"):
        synthgen.Model.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()
