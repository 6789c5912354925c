"""Ways to run the product that many tests share."""

import contextlib
import functools
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
from click.testing import CliRunner

import synthgen
from synthgen.cli.main import main
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "synthgen"]
SMALL = ["--task", "fine", "--set", "image={width: 64, height: 48}", "--set", "textures.count=4", "--passes", "mask"]
SMALL_JOB = ["render", *SMALL, "--n", 110, "--shard-size", 20]
SILHOUETTES = {"extends": ROOT / "benchmarks/silhouettes.yaml"}


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refuse(*arguments, status=2, **options):
    """The message of a command that must fail cleanly."""
    result = run(*arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result.stderr


def invoke(*arguments, status=0, cwd="."):
    """Run a command in this process, and return all that it printed. Its warnings go to pytest."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with contextlib.chdir(cwd), mock.patch.dict(os.environ):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    signal.signal(signal.SIGTERM, on_sigterm)
    assert result.exit_code == status, result.output
    return result.output


def contents(folder):
    """The SHA-256 of every file below a folder."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def few_pictures(task):
    """Painting a preset's hundreds of pictures, at each size that a test asks for, would take most of its time."""
    has_rooms = task in ("objects", "calibrate", "fixed") or str(task).endswith("-robust")
    return {"textures.count": 4} | ({"backgrounds.painted": 8} if has_rooms else {})


def world_of(task, overrides=None):
    return _world(task, json.dumps(few_pictures(task) | (overrides or {}), default=str))


@functools.cache
def _world(task, overrides):
    return build_world(synthgen.load_spec(task, json.loads(overrides)))


def labels_of(task, n, overrides=None, seed=1):
    """Labels without rendering."""
    world = world_of(task, overrides)
    return [label for views in labels(world, sample(world, seed, range(n))) for label in views]


def samples_of(task, n, overrides=None, **options):
    spec = synthgen.load_spec(task, few_pictures(task) | (overrides or {}))
    return list(synthgen.generate(spec, n, seed=1, **options))


def start(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found
