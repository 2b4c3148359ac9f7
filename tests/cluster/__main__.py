"""Brings up a test cluster, runs a command on it and cleans up."""

import argparse
import subprocess
import sys

from cluster import faults
from cluster.machines import Machines
from cluster.nodes import Cluster
from cluster.sandbox import Unavailable
from cluster.slurm import Slurm
from cluster.storage import Storage

SKIPPED = 77


def main():
    parser = argparse.ArgumentParser(
        "tests/cluster/run",
        description=__doc__,
        epilog=faults.HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--ranks-per-node", type=int, default=1)
    parser.add_argument("--nodes-per-leaf", type=int, help="default: one leaf for all")
    parser.add_argument("--rails", type=int, choices=[1, 2], default=1)
    parser.add_argument(
        "--machines", action="store_true", help="emulated machines with Soft-RoCE, which can write only in /tmp"
    )
    parser.add_argument(
        "--data", help="a folder to copy to the cluster's disk; {data} in the command is its path there"
    )
    parser.add_argument("--fault", action="append", default=[], metavar="NAME=VALUE[@NODE,...]")
    parser.add_argument(
        "--launcher",
        choices=["mpirun", "srun", "none"],
        default="mpirun",
        help="none starts Slurm, and runs the command (such as sbatch --wait) on the head node",
    )
    parser.add_argument("command", nargs="+", help="put -- before it")
    options = parser.parse_args()
    if options.machines and (options.data or options.launcher != "mpirun"):
        parser.error("--machines has no --data, and no launcher but mpirun")
    kind = Machines if options.machines else Cluster
    try:
        with kind(options.nodes, nodes_per_leaf=options.nodes_per_leaf, rails=options.rails) as cluster:
            storage = Storage(cluster, options.data) if options.data else None
            for fault in options.fault:
                faults.plant(cluster, storage, fault)
            words = [word.replace("{data}", str(storage.path)) if storage else word for word in options.command]
            if options.launcher == "mpirun":
                line = cluster.mpirun(*words, ranks_per_node=options.ranks_per_node)
            else:
                srun = [
                    "srun",
                    "--mpi=pmix",
                    f"-N{options.nodes}",
                    f"--ntasks-per-node={options.ranks_per_node}",
                ]
                line = Slurm(cluster).command(*(srun if options.launcher == "srun" else []), *words)
            return subprocess.run(line, check=False).returncode
    except ValueError as error:
        parser.error(str(error))
    except Unavailable as reason:
        print(f"skipped: {reason}", file=sys.stderr)
        return SKIPPED


sys.exit(main())
