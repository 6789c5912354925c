"""JSON that is nested beyond Python's recursion limit is refused like any other damaged file."""

import pytest

import synthgen
from synthgen.formats.frames import read_frames


@pytest.mark.parametrize(
    ("name", "read"),
    [("frames.json", read_frames), ("manifest.json", lambda path: synthgen.Dataset(path.parent))],
)
def test_the_error_names_the_file(tmp_path, name, read):
    path = tmp_path / name
    path.write_text("[" * 100_000)
    with pytest.raises(synthgen.SynthgenError, match=name):
        read(path)
