#!/usr/bin/env bash
# sbatch [--nodes=N] jobs/sweep.sbatch [OPTION...]
#
# Runs the diagnosis on 1, 2, 4, ... N nodes, or on the counts in STALLMAP_NODE_COUNTS, and prints how the job scales.
# The options go to `stallmap run`, and site.sh has the site's settings.
#
#SBATCH --job-name=stallmap-sweep
#SBATCH --output=%x-%j.out
#SBATCH --nodes=4
#SBATCH --time=30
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

read -ra counts <<<"${STALLMAP_NODE_COUNTS//,/ }"
if ((${#counts[@]} == 0)); then
  for ((count = 1; count < SLURM_JOB_NUM_NODES; count *= 2)); do counts+=("$count"); done
  counts+=("$SLURM_JOB_NUM_NODES")
fi
for count in "${counts[@]}"; do
  if [[ ! $count =~ ^[1-9][0-9]*$ ]] || ((count > SLURM_JOB_NUM_NODES)); then
    fail "STALLMAP_NODE_COUNTS has $count, but a count must be from 1 to the job's $SLURM_JOB_NUM_NODES nodes"
  fi
done
mapfile -t counts < <(printf '%s\n' "${counts[@]}" | sort -nu)
if [[ " $* " =~ \ --(output|json)[\ =] ]]; then fail "the sweep names its files; leave out --output and --json"; fi

# value KEY FILE: the key's first value in a summary, or nothing. Compute nodes seldom have jq.
value() { sed -nE "/^ *\"$1\": /{s/.*\": \"?([^\",]*).*/\1/;/^null$/!p;q}" "$2" 2>/dev/null || true; }

folder=stallmap-sweep-$SLURM_JOB_ID
mkdir -p "$folder"
result=0 rows=()
for count in "${counts[@]}"; do
  name=$folder/nodes-$count status=0
  stallmap_on "$count" run "$@" --output "$name.h5" --json "$name.json" || status=$?
  rows+=("$count,$((count * ranks_per_node)),$status,$(value end_to_end "$name.json"),$(value limiter "$name.json")")
  if ((status != 0)); then result=$status; fi
  # Bad usage would only repeat itself, but a failed measurement may belong to one count.
  if ((status == 2 || status == 4)); then break; fi
done

printf '%s\n' "${rows[@]}" | LC_ALL=C awk -F, '
  BEGIN { row = "%5s %6s %10s %8s  %-12s %6s\n" }
  BEGIN { printf "\n" row, "nodes", "ranks", "samples/s", "scaling", "limiter", "status" }
  $3 != 0 || $4 + 0 <= 0 { printf row, $1, $2, "-", "-", "-", $3; next }
  !base { base = $4 / $1 }
  { printf row, $1, $2, sprintf("%.1f", $4), sprintf("%.0f%%", 100 * $4 / $1 / base), $5, $3 }
' | tee "$folder/table.txt"
exit "$result"
