#!/usr/bin/env bash
# Test in N processes. The variables are those of dist_train.sh.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 CONFIG CHECKPOINT N [flags of test.py]" >&2; exit 2; }
exec "$(dirname "$0")/launch.sh" "$3" "$(dirname "$0")/test.py" "$1" "$2" --launcher pytorch "${@:4}"
