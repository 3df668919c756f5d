#!/bin/bash
# Usage: run.sh BUILD SECONDS_EACH SEED TARGET...    `make fuzz` calls it.
# An input that fails is kept as BUILD/fuzz/TARGET-crash-HASH, and run once more to show why.
set -euo pipefail

build=$1 seconds=$2 seed=$3
shift 3
# In memory, because the recorder syncs its files.
work=$(mktemp -d /dev/shm/corering-fuzz.XXXXXX)
trap 'rm -rf "$work"' EXIT
export FUZZ_SCRATCH=$work/scratch
mkdir "$FUZZ_SCRATCH"

seed_chunk_reader() {
    for example in work_stealing message_driven; do
        "$build/bin/corering" run -o "$work/$example" -- "$build/examples/$example" 2 2 >/dev/null 2>&1
        FUZZ_CONVERT=$(echo "$work/$example"/*/*.crt) "$build/fuzz/chunk_reader" >"$1/$example"
    done
    sampled=tests/compat/format-1/sampled/trace/cedar
    FUZZ_CONVERT=$(echo "$sampled"/* "$sampled".cpu/*) "$build/fuzz/chunk_reader" >"$1/sampled"
    FUZZ_CONVERT=$(echo "$sampled".cpu/*) "$build/fuzz/chunk_reader" >"$1/only_samples"
}

seed_ring_drain() {
    "${PYTHON:-/usr/bin/python3}" tests/fuzz/ring_seeds.py "$1" "$seed"
}

seed_config_values() {
    printf '1.5 GiB' >"$1/size"
    printf '200ms' >"$1/duration"
    printf '0,10,20-30' >"$1/ranges"
}

seed_config_file() {
    sed -E 's/^( *)# (\w+: )/\1\2/; s/ *#.*//' systemd/config.yaml >"$1/all"
    echo 'rings: {per_core: [{cores: "0,2-3", size: 1M}]}' >"$1/cores"
    echo 'counters: {sets: [[A, B], [C]], spans: ["a*"]}' >"$1/counters"
    printf 'BEGIN_EXCLUDE_LIST\n"#a?"\nint f(int)\nEND_EXCLUDE_LIST\n' >"$1/tau"
}

for target in "$@"; do
    corpus=$work/corpus-$target
    mkdir "$corpus"
    "seed_$target" "$corpus"
    if ! "$build/fuzz/$target" -seed="$seed" -max_total_time="$seconds" -timeout=20 -len_control=0 \
        -close_fd_mask=2 -artifact_prefix="$build/fuzz/$target-" "$corpus" >"$work/log" 2>&1; then
        tail -n 40 "$work/log"
        failed=$(sed -n 's/.*Test unit written to //p' "$work/log")
        "$build/fuzz/$target" -timeout=20 "$failed" 2>&1 | head -n 40
        exit 1
    fi
    echo "$target: $(grep DONE "$work/log")"
done
