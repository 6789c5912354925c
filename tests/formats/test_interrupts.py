"""A Ctrl-C ends an export, and never cuts a critical step in half."""

import contextlib
import signal
import threading

import pytest
from release import FIXTURES

from synthgen import Dataset
from synthgen.formats.interrupts import defer_interrupts
from synthgen.formats.registry import FORMATS, export_dataset


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A script's background job starts with SIGINT ignored, and Python then installs no handler for it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_a_deferred_ctrl_c_takes_effect_after_the_block():
    steps = []
    with pytest.raises(KeyboardInterrupt), defer_interrupts():
        signal.raise_signal(signal.SIGINT)
        steps.append("finished")
    assert steps == ["finished"]


@pytest.mark.filterwarnings("ignore:.*has no lens distortion")
@pytest.mark.parametrize("kind", FORMATS)
def test_a_ctrl_c_that_a_library_swallows_still_ends_the_export(kind, tmp_path, monkeypatch):
    read_contents = Dataset._read_contents

    def swallow_ctrl_c(self, shard):
        monkeypatch.undo()
        with contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
        return read_contents(self, shard)

    monkeypatch.setattr(Dataset, "_read_contents", swallow_ctrl_c)
    dataset = FIXTURES / ("jointed" if kind == "challenge" else "every_pass")
    with pytest.raises(KeyboardInterrupt):
        export_dataset(dataset, kind, tmp_path / "out")
    assert not any(tmp_path.iterdir())
    assert not [thread for thread in threading.enumerate() if "ThreadPoolExecutor" in thread.name]
