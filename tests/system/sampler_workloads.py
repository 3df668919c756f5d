"""The sampler on stock programs, beside perf. `pytest -s` shows the figures."""

import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median

import pytest

from harness import need_tool, run, wait_until
from sampling import FACTS, KERNEL, SOURCES, compiled, read, sample
from stock_programs import STOCK

LAMMPS_INPUT = """lattice fcc 0.8
region all block 0 12 0 12 0 12
create_box 1 all
create_atoms 1 box
mass * 1
velocity all create 1.5 7
pair_style lj/cut 2.5
pair_coeff * * 1 1
fix move all nve
run 900
"""


def workload(name, folder):
    need_tool(name)
    if name == "lmp":
        (folder / "in").write_text(LAMMPS_INPUT)
        return "lmp -in in -log none -screen none"
    if name == "kalign":
        (folder / "in").write_text(run(sys.executable, STOCK / "make_sequences.py", 300).stdout)
        return "for i in $(seq 12); do kalign -i in -o out --nthreads 2 </dev/null; done"
    if name == "rustc":
        run("rustc", "-O", "-g", SOURCES / "languages.rs", "-o", folder / "app")
        return "./app 15000000"
    numbers = random.Random(1).choices(range(99999), k=5 << 20)
    (folder / "in").write_text(" ".join(map(str, numbers)))
    return {"xz": "xz -T2 -1 -c in", "pigz": "pigz -p2 -c in"}[name]


def perf_stacks(folder):
    """Pairs of symbol and object, innermost first."""
    text = run("perf", "script", "-i", "perf.data", "-F", "ip,sym,dso", "--no-inline",
               "--no-demangle", "--max-stack", 1000, cwd=folder).stdout
    return [stack for block in text.split("\n\n")
            if (stack := re.findall(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", block, re.M))]


@pytest.mark.parametrize("name", ["lmp", "pigz", "xz", "kalign", "rustc"])
def test_whole_stacks_and_shares_beside_perf(tmp_path, name):
    """Both watch the same run. perf cannot name stripped code, so that counts by its object."""
    need_tool("perf")
    facts = sample(tmp_path, "perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 1009,
                   "--call-graph", "dwarf,16384", "-o", "perf.data", "sh", "-c",
                   f"({workload(name, tmp_path)}) >/dev/null",
                   env={**os.environ, "OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"})
    facts.samples = [s for s in facts.user_samples() if s.thread.pid != facts.processes[0].pid]
    theirs = perf_stacks(tmp_path)
    starts = re.compile("_start|__libc_start_.*|main|start_thread|_*clone3?|_dl_start.*")
    their_whole = sum(any(starts.fullmatch(f) for f, _ in stack) for stack in theirs) / len(theirs)

    def shares(leaves):
        return {key: 100 * count / len(leaves) for key, count in Counter(leaves).items()}

    def word(function):
        return re.sub(r"<.*>|\(.*| .*", "", function).split("::")[-1]

    symbols = run("c++filt", input="\n".join(stack[0][0] for stack in theirs)).stdout.split("\n")
    their_shares = shares([(Path(stack[0][1]).name, word(re.sub("::h[0-9a-f]{16}$", "", symbol)))
                           for stack, symbol in zip(theirs, symbols)])
    leaves = [next(f for f in reversed(s.frames) if not f.inlined) for s in facts.samples]
    our_shares = shares([(Path(f.object).name, word(re.sub(r"^\S+\+0x\w+$", "[unknown]",
                                                           f.function))) for f in leaves])
    worst, where = max((abs(our_shares.get(key, 0) - their_shares.get(key, 0)), key)
                       for key in {*our_shares, *their_shares})
    print(f"\n{name}: {len(leaves)} samples, {facts.whole_share():.2%} whole (perf "
          f"{their_whole:.2%}), shares within {worst:.2f} points {where}")
    assert facts.whole_share() >= max(0.99, their_whole - 0.002) and worst <= 2


def test_rust_names_are_readable_and_copies_are_told_apart(tmp_path):
    workload("rustc", tmp_path)
    facts = sample(tmp_path, "./app", 2000000)
    copies = {frame.function for s in facts.samples for frame in s.frames
              if frame.function.startswith("languages::relax") and not frame.inlined}
    assert len(copies) == 2
    assert not any(name.startswith(("_ZN", "_R")) for s in facts.samples for name in s.names)


def test_threads_that_swap_their_timers_get_no_false_time_in_the_kernel(tmp_path):
    facts = sample(tmp_path, compiled(tmp_path / "planted"), "rivals", 1500, options=())
    for name in "spinner", "sleeper":
        thread = facts.thread(name)
        share = sum(s.thread is thread for s in facts.inside(KERNEL)) / (1.5 * 199)
        assert share < thread.totals[-1].kernel / thread.totals[-1].running + 0.06


def test_memory_and_descriptors_are_flat_over_10000_processes(session):
    """The first sample in a file or source unit loads its debug information, whenever it comes.

    So a leak is growth in most rounds. Every hundredth process lives long enough to be sampled.
    """
    program = compiled(session.folder / "planted")
    loop = f"for i in $(seq 2000); do {program} outer $((i % 100 ? 0 : 20)).1; done"
    tool = session.spawn(FACTS, "-o", session.folder / "facts", "sh", "-c",
                         f"while read go; do {loop}; echo; done",
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    sizes = []
    for _ in range(6):
        print(file=tool.stdin, flush=True)
        tool.stdout.readline()
        status = Path(f"/proc/{tool.pid}/status").read_text()
        sizes.append([int(re.search(key + r":\s+(\d+)", status)[1])
                      for key in ("VmData", "FDSize", "VmRSS")])
    tool.stdin.close()
    wait_until(lambda: tool.poll() == 0, "the sampler's end")
    facts = read(session.folder / "facts")
    print(f"\nkB of data, descriptor slots, kB resident: {sizes}; {facts.lost} lost")
    assert sum(process.name == "planted" for process in facts.execs) == 12000
    assert len({s.thread.pid for s in facts.inside("outer")}) >= 60
    assert median(after[0] - before[0] for before, after in zip(sizes, sizes[1:])) < 256
    assert sizes[-1][1] == sizes[1][1]
