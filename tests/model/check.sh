#!/bin/bash
# Has Spin search all of each model, and then find the fault behind each ordering step removed.
# Arguments go to Spin: -DKILLS=2 also kills the collector while it restarts.
set -euo pipefail

models=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Usage: search OPTIMISATION SPIN_ARGUMENT...
search() {
    spin "${@:2}" -a "$model" >spin.log || { cat spin.log; exit 1; }
    gcc "$1" -w -DSAFETY -DNOFAIR -o pan pan.c
    ./pan -m100000 -w22 >pan.log || true
}

for model in "$models"/*.pml; do
    search -O1 "$@"
    if ! grep -q 'errors: 0' pan.log || grep -Eq 'not completed|depth too small' pan.log; then
        cat pan.log
        exit 1
    fi
    echo "${model##*/} holds in all$(grep -o ' [0-9.e+]* states' pan.log | head -n 1)"

    mapfile -t steps < <(grep -o 'WITHOUT_[A-Z][A-Z_]*' "$model" | sort -u)
    for step in "${steps[@]}"; do
        search -O0 "$@" "-D$step"
        # An index out of bounds would be a fault of the model, not of the protocol.
        if ! fault=$(grep -m 1 'pan:1: assertion violated' pan.log | grep -v 'invalid array index'); then
            cat pan.log
            echo "$step: no fault was found"
            exit 1
        fi
        echo "$step: ${fault#pan:1: }"
    done
done
