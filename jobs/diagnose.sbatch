#!/usr/bin/env bash
# sbatch [--nodes=N] jobs/diagnose.sbatch [OPTION...]
#
# Finds what limits a training job on these nodes.
# The options go to `stallmap run`, and site.sh has the site's settings.
#
#SBATCH --job-name=stallmap-diagnose
#SBATCH --output=%x-%j.out
#SBATCH --nodes=2
#SBATCH --time=15
# Another job on these nodes would be measured too.
#SBATCH --exclusive
#SBATCH --mem=0
# Two minutes before the time limit, the run stops and saves what it has.
#SBATCH --signal=B:USR1@120
set -eo pipefail

# sbatch runs a copy of this script from its spool folder, but Slurm knows where the original is.
script=$(scontrol show job "${SLURM_JOB_ID:?submit this script with sbatch}" | sed -n 's/^ *Command=//p')
# shellcheck source=jobs/slurm.sh
source "$(dirname "${script%%.sbatch*}")/slurm.sh"

stallmap_on "$SLURM_JOB_NUM_NODES" run "$@"
