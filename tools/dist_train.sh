#!/usr/bin/env bash
# Train in N processes, one per GPU or, without a GPU, on the CPU. For several machines, run this on each one with
# NNODES, NODE_RANK, MASTER_ADDR and PORT set.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG N [flags of train.py]" >&2; exit 2; }
exec "$(dirname "$0")/launch.sh" "$2" "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
