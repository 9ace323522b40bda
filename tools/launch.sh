#!/usr/bin/env bash
# launch.sh N SCRIPT [ARGUMENTS]: torchrun, with MMDetection's variables. PYTHON names another interpreter.
exec "${PYTHON:-python}" -m torch.distributed.run --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" --nproc-per-node="$1" "${@:2}"
