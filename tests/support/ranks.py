"""Running a program on several ranks of this machine."""

import os
import subprocess

MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
LOCAL_ONLY = [
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "mpi_yield_when_idle",
    "1",
]
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1"}


def command(ranks, *program):
    return [*MPIRUN, *LOCAL_ONLY, "-n", str(ranks), *map(str, program)]


def mpirun(ranks, *program):
    return subprocess.run(
        command(ranks, *program), env=ENVIRONMENT, capture_output=True, text=True, timeout=200
    )
