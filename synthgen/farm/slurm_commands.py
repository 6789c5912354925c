"""Calls Slurm's commands, in an environment whose variables cannot mislead them."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

# These name the GPUs of the machine that submits.
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
# These say how to reach the cluster.
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# Sites and users give these options a default in the environment, as SBATCH_ACCOUNT and so on.
_DEFAULTED_OPTIONS = ("account", "clusters", "constraint", "partition", "qos", "reservation", "wckey")


@contextlib.contextmanager
def submission_environment(sbatch_options: Mapping[str, Any]) -> Iterator[None]:
    """Hide the variables of an allocation that we are inside, which a new job would take for its own.

    submitit also hides those that are the site's or the user's settings, so they are put back. A variable overrules
    the batch script, so a default comes back only if its option was not given.
    """
    import submitit

    defaults = [f"SBATCH_{option.upper()}" for option in _DEFAULTED_OPTIONS if option not in sbatch_options]
    settings = {name: os.environ[name] for name in (*_CLUSTER_VARIABLES, *defaults) if name in os.environ}
    with submitit.helpers.clean_env(extra_names=_GPU_VARIABLES):
        os.environ.update(settings)
        yield


def unfinished_task_states(array_id: str) -> list[str]:
    """Return the state of each unfinished task of a job array, such as `pending` or `running`.

    It asks squeue, since sacct fails where there is no accounting.
    """
    result = _run_unfiltered("squeue", "-hr", "-j", array_id, "-o", "%T")
    if result.returncode != 0 and "Invalid job id" not in result.stderr:
        return ["unknown"]  # A busy controller times out now and then.
    return result.stdout.lower().split()


def cancel_array(array_id: str) -> None:
    """Kill the running tasks of a job array, and take the others out of the queue."""
    _run_unfiltered("scancel", "--signal=KILL", "--full", array_id)
    _run_unfiltered("scancel", array_id)


def _run_unfiltered(*command: str) -> subprocess.CompletedProcess[str]:
    """Run squeue or scancel without the user's default filters, which could hide our job or keep it listed."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
