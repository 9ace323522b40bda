"""This process's place in a job of several."""

import os
from collections.abc import Mapping

from mmhandfish.utils.errors import InputError


def rank_and_size(environment: Mapping[str, str] = os.environ) -> tuple[int, int]:
    """This process's number and how many there are, as torchrun or srun states them.

    A batch script is one process, though its `SLURM_NTASKS` counts all that the job may start.
    """
    for rank, size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in environment and size in environment:
            number, count = environment[rank], environment[size]
            if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
                raise InputError(f"{rank}={number} and {size}={count} do not describe a process of a job")
            return int(number), int(count)
    return 0, 1
