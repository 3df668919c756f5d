"""The cost of an event in the traced thread, in the collector, on disk and in the reader."""

import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass

import lttng
from common import BUILD, COLLECTORD, CORERING, bytes_in, info, program, timed
from loops import ENV, EVENTS, Collector, Loop, traced

ROUNDS = 5
MIB = 1 << 20


def measure_one_thread(table):
    """corering and LTTng take turns, and a ratio compares the two runs of one turn. All but the
    rates to disk are CPU time: the collector's is that of all its threads, user and system."""
    ours, theirs, sizes, their_sizes, decoded, their_decoded = [], [], [], [], [], []
    with lttng.Lttng() as peer:
        for _ in range(ROUNDS):
            ours.append(traced(table, "counter_loop"))
            sizes.append(info(ours[-1].trace)["bytes"] / EVENTS)
            decoded.append(EVENTS / timed(CORERING, "check", ours[-1].trace).cpu_s)
            usage, trace = peer.record()
            theirs.append(Loop.of(usage))
            their_sizes.append(bytes_in(trace, "**/channel_*") / lttng.EVENTS)
            their_decoded.append(lttng.decoding_rate(trace))
        lttng.check_complete(trace)
    pairs = list(zip(ours, theirs))

    table.add("a bare clock read", [run.loop.clock_ns for run in ours], "ns")
    table.add("CR_COUNTER in the traced thread", [run.loop.clock_reads for run in ours],
              "clock reads", at_most=1.15)
    table.add("  cheaper than LTTng-UST", [b.event_ns / a.loop.event_ns for a, b in pairs], "times",
              at_least=10)
    table.add("collector CPU per event", [run.collector_ns / run.loop.clock_ns for run in ours],
              "clock reads", at_most=0.75)
    table.add("events to disk, one thread", [EVENTS / run.to_disk_s / 1e6 for run in ours], "M/s")
    table.add("  against LTTng-UST's loop alone",
              [EVENTS / a.to_disk_s / (lttng.EVENTS / (b.ended_s - b.began_s)) for a, b in pairs],
              "times", at_least=6)
    table.add("bytes per event", sizes, at_most=1)
    table.add("  LTTng-UST", their_sizes)
    table.add("decoding that trace: corering check", [rate / 1e6 for rate in decoded], "M/s")
    table.add("  against babeltrace2 -o dummy", [a / b for a, b in zip(decoded, their_decoded)],
              "times", at_least=40)
    return statistics.median(run.loop.clock_reads for run in ours)


def measure_other_paths(table):
    """With our own rseq area, and with none."""
    own = dict(ENV, GLIBC_TUNABLES="glibc.pthread.rseq=0")
    none = dict(own, CORERING_OWN_RSEQ="0")

    def cost(env, way, threads=1):
        run = traced(table, "counter_loop", threads, EVENTS // 2, env=env)
        if info(run.trace)["streams"][0]["recorded_through"] != way:
            raise RuntimeError(f"expected a trace that was recorded through {way}")
        return run.loop.clock_reads

    table.add("CR_COUNTER where glibc registers no rseq, against where it does",
              [cost(own, "rseq") / cost(ENV, "rseq") for _ in range(ROUNDS)], "times", at_most=1.1)
    table.add("CR_COUNTER with no rseq at all", [cost(none, "spare rings") for _ in range(ROUNDS)],
              "clock reads", at_most=3)
    for threads in 64, 1000:
        table.add(f"  on {threads} threads",
                  [cost(none, "spare rings", threads) for _ in range(ROUNDS)], "clock reads",
                  at_most=3)


def measure_among_misses(table):
    """See time_among_misses() in loop.h."""
    loops = [traced(table, "counter_loop", events=EVENTS // 10, mode=["missing"]).loop
             for _ in range(ROUNDS)]
    table.add("in a loop that misses the cache, a clock read adds",
              [loop.clock_ns for loop in loops], "ns")
    table.add("  CR_COUNTER, against that", [loop.clock_reads for loop in loops], "times",
              at_most=1.5)


def measure_tail(table):
    """See time_tail() in loop.h. The mean cost of one clock read is taken off, and nothing else:
    what the timing adds beyond that, and the machine's own hiccups, count against the event."""
    loops = [traced(table, "counter_loop", events=EVENTS // 2, mode=["tail"]).loop
             for _ in range(ROUNDS)]
    table.add("99.9th percentile of CR_COUNTER", [loop.clock_reads - 1 for loop in loops],
              "clock reads", at_most=5)
    table.add("  with the clock read that times it", [loop.clock_reads for loop in loops],
              "clock reads")


@dataclass
class Drain:
    """One round of rings/full_rings.c. The times are nanoseconds for each event."""
    total: float
    clock: float
    sequencer: float
    workers: list

    @classmethod
    def of(cls, line):
        _, total, clock, *threads = line.split()
        times = [thread.split("=") for thread in threads]
        return cls(float(total), float(clock),
                   sum(float(ns) for name, ns in times if name == "collectord"),
                   [float(ns) for name, ns in times if name == "worker"])

    @property
    def writing(self):
        """The rest is the threads of io_uring, of which some may have gone."""
        return self.total - self.sequencer - sum(self.workers)


def drain_full_rings(table, config):
    """See rings/workload.c for the events. Returns the rounds, and the bytes for each event."""
    trace, file = table.scratch / "full-rings", table.scratch / "full-rings.yaml"
    file.write_text(config)
    *rounds, total = timed(BUILD / "tests/bench/rings/full_rings", ROUNDS, COLLECTORD, "-c", file,
                           "-o", trace).output.splitlines()
    timed(CORERING, "check", trace)
    found = info(trace)
    if (found["events"], found["threads"]) != (int(total), 256) or any(
            found[fault] for fault in ("dropped", "late", "truncated_spans", "unmatched_ends")):
        raise RuntimeError(f"expected {total} events in order: {found}")
    shutil.rmtree(trace)
    return [Drain.of(line) for line in rounds], found["bytes"] / found["events"]


def measure_full_rings(table):
    rounds, size = drain_full_rings(table, "")
    table.add("collector CPU per event, 256 full rings of mixed events",
              [it.total / it.clock for it in rounds], "clock reads", at_most=1.25)
    table.add("  bytes per event", [size])
    rounds, _ = drain_full_rings(table, "collector: {threads: 1}")
    table.add("  with collector.threads 1", [it.total / it.clock for it in rounds], "clock reads",
              at_most=1.25)

    rounds, _ = drain_full_rings(table, "collector: {threads: 2}")
    table.add("  with two workers: the sequencer", [it.sequencer / it.clock for it in rounds],
              "clock reads", at_most=0.1)
    table.add("    each worker", [ns / it.clock for it in rounds for ns in it.workers],
              "clock reads")
    table.add("    the kernel's threads that write", [it.writing / it.clock for it in rounds],
              "clock reads")
    table.add("    ESTIMATE of a large host's limit, by the slower serial part",
              [1e3 / max(it.sequencer, it.writing) for it in rounds], "M/s")
    rounds, _ = drain_full_rings(table, "collector: {threads: 2}\noutput: {writer: pwrite}")
    table.add("  the same without io_uring: the sequencer, which writes too",
              [it.sequencer / it.clock for it in rounds], "clock reads")
    table.add("    ESTIMATE of a large host's limit", [1e3 / it.sequencer for it in rounds], "M/s")


def measure_spans(table):
    """Between the counter loop, whose records all have one tag, and the full rings."""
    costs = []
    for _ in range(ROUNDS):
        run = traced(table, "span_loop", events=EVENTS // 3, each=3)
        costs.append((run.loop.clock_reads / 3, run.collector_ns / run.loop.clock_ns))
    table.add("a span around a counter, per event: in the traced thread",
              [thread for thread, _ in costs], "clock reads")
    table.add("  in the collector", [collector for _, collector in costs], "clock reads")


def measure_switched_off(table):
    def loop():
        return Loop.of(timed(program("counter_loop"), 1, 5 * EVENTS, env=ENV))

    table.add("no collector", [loop().clock_reads for _ in range(ROUNDS)], "clock reads",
              at_most=0.1)
    collector = Collector(table, "events: {exclude: [queue_length]}")
    with lttng.Lttng() as peer:
        pairs = [(loop(), Loop.of(peer.untraced(5 * EVENTS))) for _ in range(ROUNDS)]
    collector.stop(0)
    table.add("a name that is switched off", [ours.clock_reads for ours, _ in pairs],
              "clock reads", at_most=0.1)
    table.add("  against LTTng-UST's disabled tracepoint",
              [a.event_ns / b.event_ns for a, b in pairs], "times", at_most=1.5)


def measure_idle(table):
    collector = Collector(table)
    silent = subprocess.Popen(BUILD / "tests/system/programs/script", env=ENV, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    print("begin 1 silent", file=silent.stdin, flush=True)
    time.sleep(1)
    shares = []
    for _ in range(3):
        before = collector.cpu_ns()
        time.sleep(3)
        shares.append(100 * (collector.cpu_ns() - before) / 3e9)
    silent.communicate()
    collector.stop(1)
    table.add("an idle collectord with one silent thread", shares, "% of a core", at_most=0.1)


def measure(table):
    measure_idle(table)
    one_thread = measure_one_thread(table)
    measure_other_paths(table)
    measure_among_misses(table)
    measure_tail(table)
    measure_spans(table)
    measure_full_rings(table)
    measure_switched_off(table)
    table.add("an event with four arguments",
              [traced(table, "four_arguments_loop").loop.clock_reads for _ in range(ROUNDS)],
              "clock reads", at_most=1.5)
    for threads in 64, 1000:
        table.add(f"{threads} threads, against one",
                  [traced(table, "counter_loop", threads).loop.clock_reads / one_thread
                   for _ in range(ROUNDS)], "times", at_most=1.5)
    for power in 8, 9:
        table.add(f"collectord's memory beyond the segment, 10^{power} events",
                  [traced(table, "counter_loop", events=10**power).beyond_segment / MIB], "MiB",
                  at_most=32)
