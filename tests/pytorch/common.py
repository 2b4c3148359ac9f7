"""What the jobs with known stalls share."""

import os
import time

import torch

RANK = int(
    os.environ.get("RANK") or os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("SLURM_PROCID", 0)
)
RANKS = int(
    os.environ.get("WORLD_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("SLURM_NTASKS", 1)
)
WARM_UP = 5


def of_rank(default):
    def parse(text):
        value, _, rank = text.partition("@")
        return float(value) if not rank or int(rank) == RANK else default

    return {"type": parse, "default": default}


class Work(torch.autograd.Function):
    @staticmethod
    def forward(context, values, seconds):
        context.seconds = seconds
        time.sleep(seconds / 3)
        return values.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(context.seconds * 2 / 3)
        return gradient, None
