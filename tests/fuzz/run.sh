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
}

seed_ring_drain() {
    # Spans and tracks, then a drain, a restart and a rotation; and the same with a scribble.
    printf '\0\0\0\1\0\1\21\1\0\5\1\350\0\0\2\362\0\1\22\1\361\340\1\2\1\0\0\2\51\1' >"$1/honest"
    { cat "$1/honest" && printf '\374\13\0\0\1\377\377\350'; } >"$1/scribbled"
    # Any bytes are a script.
    for i in $(seq 20); do
        "${PYTHON:-/usr/bin/python3}" -c "import random, sys
random.seed($seed * 100 + $i)
sys.stdout.buffer.write(bytes(b for b in random.randbytes(100 * $i) if $i % 2 or b < 0xfa))" >"$1/$i"
    done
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
