#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: sbatch --gres=shard:N search.sbatch HASH --length N [OPTION...]
#
# A job that carries on where it was, on whichever node it is requeued. Submit it from a folder
# that every node sees.
#SBATCH --requeue
#SBATCH --open-mode=append
exec hetsched-md5 --state "search-$SLURM_JOB_ID.state" "$@"
