"""Where the tests find PyTorch, and the jobs of tests/pytorch."""

import os
from pathlib import Path

from program import BUILD, ROOT

PYTHON = Path(os.environ.get("STALLMAP_TORCH_PYTHON", BUILD / "pytorch/bin/python"))
JOBS = ROOT / "tests/pytorch"
TRAIN = JOBS / "train.py"
TORCHRUN = [PYTHON, "-m", "torch.distributed.run"]


def use_own_links(cluster):
    for node in range(len(cluster.hosts)):
        cluster.set_environment(node, "export GLOO_SOCKET_IFNAME=eth0 OMP_NUM_THREADS=1")
