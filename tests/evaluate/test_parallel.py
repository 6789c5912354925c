"""An evaluation is spread over processes where that is safe. The script runs apart from the threads of pytest."""

import subprocess
import sys

SCRIPT = """
import os, signal, threading
from synthgen import resources
from synthgen.errors import InputError, SynthgenError
from synthgen.evaluate.parallel import map_in_processes

resources.cores = lambda: 2
resources.memory = lambda: 8 << 30
parent = os.getpid()

def squares():
    return map_in_processes(lambda index: (index**2, os.getpid() == parent), 5, "numbers")

def refuse(index):
    raise InputError("refused")

def die(index):
    assert os.getpid() != parent
    os.kill(os.getpid(), signal.SIGKILL)

assert squares() == [(index**2, False) for index in range(5)]
for function, message in ((refuse, "refused"), (die, "was killed")):
    try:
        map_in_processes(function, 5, "numbers")
    except SynthgenError as error:
        print(message in str(error))

threading.Thread(target=threading.Event().wait, daemon=True).start()
assert squares() == [(index**2, True) for index in range(5)]
"""


def test_results_come_in_order_and_failures_reach_the_user():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=100)
    assert (result.returncode, result.stdout.split()) == (0, ["True", "True"]), result.stderr
