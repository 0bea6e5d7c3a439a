#!/usr/bin/env bash
# A survey on four nodes of four GPUs, with a rank for each GPU:  sbatch survey.sbatch SCRIPT [name=value ...]
# For one shot that is too large for a GPU, set SPLIT=domain.
#SBATCH --job-name=wavesmith
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=02:00:00
#SBATCH --requeue
set -euo pipefail

# Load the site's MPI and CUDA modules here.
export WAVESMITH_CACHE=${TMPDIR:-/tmp}/wavesmith-$USER # on each node's own disk

# --resume lets a requeued job skip the shots that it has finished.
mpiexec wavesmith run "$@" --split "${SPLIT:-shots}" --backend cuda --threads "$SLURM_CPUS_PER_TASK" \
  --out "out-$SLURM_JOB_ID" --resume
