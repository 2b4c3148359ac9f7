"""Where the tests find PyTorch, and the jobs of tests/pytorch."""

import json
import os
import sys
from pathlib import Path

import h5py
import pandas as pd
import pytest
from program import BUILD, ROOT, stallmap

PYTHON = Path(os.environ.get("STALLMAP_TORCH_PYTHON", BUILD / "pytorch/bin/python"))
JOBS = ROOT / "tests/pytorch"
TRAIN = JOBS / "train.py"
MARKED = [sys.executable, JOBS / "marked.py"]


def torchrun(interpreter, ranks):
    """On loopback alone, at a port that is free."""
    meeting = ["--rdzv_backend", "c10d", "--rdzv_endpoint", "127.0.0.1:0", "--local_addr", "127.0.0.1"]
    return [
        "env",
        "GLOO_SOCKET_IFNAME=lo",
        interpreter,
        "-m",
        "torch.distributed.run",
        "--nproc_per_node",
        ranks,
        *meeting,
    ]


def use_own_links(cluster):
    for node in range(len(cluster.hosts)):
        cluster.set_environment(node, "export GLOO_SOCKET_IFNAME=eth0 OMP_NUM_THREADS=1")


def python(name=""):
    """The interpreter of an environment that tests/run makes."""
    path = BUILD / f"pytorch-{name}/bin/python" if name else PYTHON
    if not path.exists():
        pytest.skip(f"{path.parents[1].name} is not installed")
    return path


def watched(*command, options=(), status=0, **more):
    """The command's run under watch, and the summary. The results are in w.h5."""
    done = stallmap(
        "watch", "--output", "w.h5", "--json", "w.json", "--force", *options, "--", *command, **more
    )
    assert done.returncode == status, done.stderr
    return done, json.loads(Path("w.json").read_text())


def table(name, file="w.h5"):
    with h5py.File(file) as results:
        columns = results[name].items()
        return pd.DataFrame(
            {key: (column.asstr() if column.dtype == object else column)[:] for key, column in columns}
        )
