"""What sampling costs, and how true its figures are, beside `perf record --call-graph dwarf`.

docs/performance.md gives the method. CORERING_BENCH_SAMPLER_SECONDS=3600 makes the long run of
LAMMPS last an hour instead of a minute.
"""

import json
import os
import re
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from math import floor
from pathlib import Path

import workloads
from common import CORERING, bytes_in, cpu_s_of, fresh, info, is_installed, program, timed

LONG_RUN_S = int(os.environ.get("CORERING_BENCH_SAMPLER_SECONDS", 60))
WARM_UP_S = 10
PERF_RUNS_S = 2, 12
PROCESS_PAIRS, BURST_PAIRS, BURST_S = 6, 16, 0.05
SWITCHES_A_SECOND = 100_000
PLANTED = workloads.SYSTEM_TESTS.parent / "sampler/planted.c"
THREAD_STARTS = re.compile(r"_start|__libc_start_.*|main|start_thread|_*clone3?|_dl_start.*")


def sampled(trace, *options):
    return CORERING, "run", "--trace", "cpu", "-o", trace, *options, "--"


def perf_record(data, hertz):
    """With our size of stack only where stacks are compared: perf's own default is half that."""
    stacks = "dwarf" if hertz == 199 else "dwarf,16384"
    return ("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", hertz, "--call-graph", stacks,
            "-o", data, "--")


def events_of(trace, kind):
    with subprocess.Popen([CORERING, "print", trace, "--format", "jsonl"], text=True,
                          stdout=subprocess.PIPE) as printer:
        yield from (json.loads(line) for line in printer.stdout if f'"kind":"{kind}"' in line)
    if printer.returncode:
        raise RuntimeError(f"cannot read {trace}")


@contextmanager
def running(*command, **options):
    """Yields the process, whose input is closed afterwards."""
    environment = dict(os.environ, OMP_NUM_THREADS="1", CORERING_BENCH_OWNER=str(os.getpid()))
    with subprocess.Popen([str(word) for word in command], env=environment, text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          **options) as process:
        yield process
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")


def ask(process):
    print(file=process.stdin)
    return process.stdout.readline()


class Sampler:
    """The one whose collector has the environment that running() gives."""

    def __init__(self):
        mark = f"CORERING_BENCH_OWNER={os.getpid()}".encode()
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                name, _, rest = (folder / "stat").read_text().rpartition(")")
                if (name.endswith("(corering-sample") and
                        mark in Path(f"/proc/{rest.split()[1]}/environ").read_bytes().split(b"\0")):
                    self.pid = int(folder.name)
                    return
        raise RuntimeError("found no sampler")

    def cpu_s(self):
        return cpu_s_of(self.pid)

    def megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024 / 1e6


def lammps_for(folder, seconds):
    (folder / "in").write_text(f"timer timeout {seconds}\n"
                               f"include {workloads.SYSTEM_TESTS / 'mpi/melt.lmp'}\n")
    return ("lmp", "-var", "fill", 13, "-var", "steps", 2 * 10**9, "-in", folder / "in", "-log",
            "none", "-screen", "none")


def cost_of_perf(table, folder):
    """The difference between two lengths leaves out what perf script needs to start."""
    runs = []
    for seconds in PERF_RUNS_S:
        data = folder / f"perf-{seconds}.data"
        with running(*perf_record(data, 199), *workloads.MPIRUN, *lammps_for(folder, seconds)):
            pass
        script = timed("perf", "script", "-i", data, "--no-inline")
        runs.append((script.output.count("cpu-clock:u:"), script.cpu_s))
    (few, short_s), (many, long_s) = runs
    table.add("  perf record: bytes a sample", [data.stat().st_size / many], "bytes")
    table.add("  perf script: CPU time a sample, with its start", [long_s / many * 1e6], "us")
    return (long_s - short_s) / (many - few) * 1e6


def long_run(table):
    folder = fresh(table.scratch / "long")
    trace, looks = folder / "trace", []
    with running(*workloads.MPIRUN, *sampled(trace), *lammps_for(folder, LONG_RUN_S)):
        time.sleep(WARM_UP_S)
        sampler = Sampler()
        for _ in range(6):
            time.sleep((LONG_RUN_S - WARM_UP_S - 2) / 5 if looks else 0)
            looks.append((time.time_ns(), sampler.cpu_s(), sampler.megabytes()))
    summary = info(trace)
    times = [summary["start_realtime_ns"] + e["time_ns"] for e in events_of(trace, "sample")]
    costs = [(b[1] - a[1]) * 1e6 / sum(a[0] <= at < b[0] for at in times)
             for a, b in zip(looks, looks[1:])]

    table.add(f"LAMMPS for {LONG_RUN_S} s, {len(times)} samples: bytes a sample",
              [bytes_in(trace, "*.cpu/*") / len(times)], "bytes", at_most=20)
    table.add("  switches a sample, which those bytes include",
              [sum(1 for _ in events_of(trace, "cpu_state")) / len(times)])
    table.add("  samples and switches lost", [summary["lost_samples"]], at_most=0)
    table.add("  sampler's CPU time a sample, once warm", costs, "us", at_most=5)
    table.add("  sampler's memory", [look[2] for look in looks], "MB")
    table.add("  its growth, once warm", [looks[-1][2] - looks[0][2]], "MB", at_most=1)
    if is_installed("perf"):
        theirs = cost_of_perf(table, folder)
        table.add("  perf script: CPU time a sample, once warm", [theirs], "us")
        table.add("  the sampler needs less by", [theirs / ours for ours in costs], "times",
                  at_least=5)


def short_processes(table, planted):
    """The longer process makes sure that the names of libc are loaded before the first look."""
    loop = (f"while read go; do {planted} clock_reader 50; "
            f"for i in $(seq 2000); do {planted} outer 0.1; done; echo; done")
    trace, sizes = table.scratch / "short", []
    with running(*sampled(trace), "sh", "-c", loop) as shell:
        for _ in range(6):
            ask(shell)
            sizes.append(Sampler().megabytes())
    table.add("short processes: sampler's memory after 2,000", sizes[:1], "MB")
    table.add("  its growth over 10,000 more", [sizes[-1] - sizes[0]], "MB", at_most=1)
    table.add("  samples and switches lost", [info(trace)["lost_samples"]])


def function_key(path, name):
    """perf cannot name stripped code, so that counts by its object. It also drops parameters."""
    name = re.sub(r"^\S+\+0x\w+$", "[unknown]", name)
    return Path(path).name, re.sub(r"\(.*|@.*| .*", "", name)


def perf_stacks(data, pids):
    """Pairs of object and function, innermost first."""
    text = timed("perf", "script", "-i", data, "-F", "pid,ip,sym,dso", "--no-inline",
                 "--max-stack", 1000).output
    return [[(path, name) for name, path in re.findall(r"^\t\s*\w+ (.*) \((.*)\)$", block, re.M)]
            or [("", "[unknown]")]
            for block in text.split("\n\n") if block.strip() and int(block.split()[0]) in pids]


def shares(stacks):
    counts = Counter(function_key(*stack[0]) for stack in stacks)
    return Counter({key: 100 * count / len(stacks) for key, count in counts.items()})


def stacks_beside_perf(table, workload, repeats, config):
    """Both watch the same runs, at rates that do not keep step."""
    folder = fresh(workload.folder)
    workload.prepare()
    launcher = workloads.MPIRUN if workload.adapters == "mpi" else ()
    timed(*perf_record("perf.data", 1009), *sampled("trace", "-c", config), "sh", "-c",
          f'for i in $(seq {repeats}); do "$@" || exit; done', "sh", *launcher, *workload.command,
          cwd=folder, keep_output=False, stdin=subprocess.DEVNULL,
          env=dict(os.environ, OMP_NUM_THREADS="1" if launcher else "2", OMP_WAIT_POLICY="passive"))
    samples = [e for e in events_of(folder / "trace", "sample") if e["name"] != "[kernel]"]
    ours = [[(frame.get("object", ""), frame["function"]) for frame in sample["stack"]
             if not frame.get("inlined")] for sample in samples]
    theirs = perf_stacks(folder / "perf.data", {sample["pid"] for sample in samples})

    whole = 100 * sum(stack[-1][1] != "[cut]" for stack in ours) / len(ours)
    their_whole = 100 * sum(any(THREAD_STARTS.fullmatch(name) for _, name in stack)
                            for stack in theirs) / len(theirs)
    our_shares, their_shares = shares(ours), shares(theirs)
    table.add(f"{workload.title}, {len(ours)} samples: stacks that are not whole", [100 - whole],
              "%", at_most=1)
    table.add("  the same for perf", [100 - their_whole], "%",
              at_least=floor((100 - whole) * 1000) / 1000)
    table.add("  largest difference in a function's share",
              [max(abs(our_shares[key] - their_shares[key]) for key in our_shares + their_shares)],
              "points", at_most=2)


def busy_sysbench(table):
    return workloads.workload(table, "sysbench", "pthread", "sysbench", "mutex", "--threads=2",
                              "--mutex-num=1", "--mutex-locks=200000", "--mutex-loops=30000", "run")


def states(table, planted):
    """Two threads share a core for a second each, and then one sleeps. They print the truth."""
    errors = defaultdict(list)
    for _ in range(3):
        trace = fresh(table.scratch / "states")
        output = timed(*sampled(trace), planted, "rivals", 1000).output
        changes = defaultdict(list)
        for event in events_of(trace, "cpu_state"):
            changes[event["tid"]].append((event["time_ns"], event["name"]))
        truths = {name: list(map(int, numbers))
                  for name, *numbers in map(str.split, output.splitlines())}
        for name, own in zip(("spinner", "sleeper"), list(changes.values())[1:], strict=True):
            wall, on_core, waiting, _ = truths[name]
            spent = Counter()
            for (since, state), (until, _) in zip(own, own[1:]):
                spent[state] += until - since
            expected = {"running": on_core, "pre-empted": waiting}
            if name == "sleeper":
                expected["blocked"] = wall - on_core - waiting
            for state, truth in expected.items():
                errors[state].append(100 * abs(spent[state] / truth - 1))
            errors["in all states"].append(100 * abs(spent.total() / wall - 1))
    for state, found in errors.items():
        table.add(f"time {state}: error against schedstat and the clock", found, "%", at_most=3)


def burst(process):
    return [float(word) for word in ask(process).split()]


def slowdown(table, title, arguments, at_most):
    """Two copies of a program take turns at the same work, and one of them is sampled."""
    pairs, sampler_s = [], 0
    for _ in range(PROCESS_PAIRS):
        command = program("bursts"), *arguments
        with (running(*command) as plain,
              running(*sampled(fresh(table.scratch / "bursts")), *command) as watched):
            burst(plain), burst(watched)
            sampler = Sampler()
            sampler_s -= sampler.cpu_s()
            for i in range(BURST_PAIRS):
                order = (plain, watched) if i % 2 else (watched, plain)
                results = {process: burst(process) for process in order}
                pairs.append((results[plain], results[watched]))
            sampler_s += sampler.cpu_s()
    table.add(f"{title}: switches a second, unsampled", [a[2] / a[0] for a, _ in pairs])
    for column, what in enumerate(("wall", "CPU")):
        table.add(f"  slowdown, {what} time", [100 * (b[column] / a[column] - 1) for a, b in pairs],
                  "%", at_most=at_most, interval=True)
    table.add("  cold sampler's CPU time, against the program's",
              [100 * sampler_s / sum(b[1] for _, b in pairs)], "%")


def round_s(steps, *mode):
    with running(program("bursts"), steps, 2000, *mode) as process:
        return min(burst(process)[1] for _ in range(5)) / 2000


def slowdowns(table):
    step_s = round_s(10_000) / 10_000
    slowdown(table, "computing", (round(BURST_S / step_s), 1), at_most=1)
    steps = max(0, round((1 / SWITCHES_A_SECOND - round_s(0, "switching")) / step_s))
    slowdown(table, "switching", (steps, round(BURST_S * SWITCHES_A_SECOND), "switching"), None)


def measure(table):
    planted, config = table.scratch / "planted", table.scratch / "fast.yaml"
    timed("cc", "-D_GNU_SOURCE", "-O2", "-g", PLANTED, "-o", planted)
    config.write_text("sampling: {hertz: 999}")
    long_run(table)
    short_processes(table, planted)
    states(table, planted)
    slowdowns(table)
    if is_installed("perf"):
        # Short ones are repeated, since chance alone parts the shares of fewer samples by 2 points.
        for make, repeats in ((workloads.lammps, 1), (workloads.hpcc, 2), (workloads.pigz, 2),
                              (workloads.xz, 1), (workloads.kalign, 1),
                              (workloads.graphicsmagick, 8), (busy_sysbench, 1)):
            stacks_beside_perf(table, make(table), repeats, config)
