# shellcheck shell=bash disable=SC2034
# The site's settings for the sbatch scripts. Copy this file to site.sh beside it, or name your copy in STALLMAP_SITE.
# It is bash, and runs once, on the job's first node. $jobs is the scripts' folder. See docs/reference/slurm.md.

# shellcheck disable=SC2154
program=$jobs/../build/stallmap
[[ -f $program ]] || program=stallmap  # an installed one, on PATH

# The modules of your training job, so that its NCCL is the one measured.
# module load cuda nccl openmpi

# One rank runs for each GPU. With 0, no GPU is asked for, and each node gets one rank.
gpus_per_node=8

# One of `srun --mpi=list` that the program's MPI speaks: pmix for Open MPI, often pmi2 for MPICH.
mpi=pmix

# Set for every rank, and over a container's own values. Use those of your training job.
variables=(
  # NCCL_SOCKET_IFNAME=ib0
  # NCCL_IB_HCA=mlx5
)

# To measure the NCCL in your training image, run there: pyxis or apptainer. The program must be built for the image.
# The working folder and the program are mounted for you; list the data.
# container=pyxis
# image=/images/training.sqsh
# mounts=(/datasets:/datasets:ro)

# For the nightly job: the Python that has the stallmap package, and a file in node_exporter's textfile folder.
# python=/opt/stallmap/venv/bin/python
# prometheus=/shared/textfiles/stallmap.prom

# Seldom needed.
# ranks_per_node=4
# cpus_per_rank=12              # default: the node's CPUs divided by its ranks
# srun_options=(--cpu-bind=none)  # these come last, so they override the scripts' own
