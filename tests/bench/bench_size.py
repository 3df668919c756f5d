"""The size of real programs' traces, against the same events written by libotf2.

Both sides are the lengths of all their files, definitions included. OTF2 is not compressed, as its
users write it. The export spells some events with more records than they need: an instant has a
Leave as well, and a collective has a begin and an end that repeat its arguments. Those records are
taken off the OTF2 side, at no less than their size.
"""

import json
from collections import Counter

import workloads
from common import CORERING, bytes_in, timed

ROUNDS = 2
LEAVE_BYTES = 3
COLLECTIVE_BYTES = 18


def count_words(text, column):
    return Counter(line.split(maxsplit=column + 1)[column] for line in text.splitlines() if line)


def otf2_bytes(workload):
    archive = workload.folder / "otf2"
    timed(CORERING, "export", workload.trace, "--to", "otf2", "-o", archive)
    theirs = count_words(timed("otf2-print", archive / "traces.otf2").output, 0)
    lines = timed(CORERING, "print", workload.trace, "--format", "jsonl").output.splitlines()
    ours = Counter(json.loads(line)["kind"] for line in lines)

    # An interval, and a task's run, are spans too. The rest may be instants, but no more than that.
    spans = ours["begin"] + ours["interval"] + ours["track_run"] + ours["track_resume"]
    messages = ours["send"] + ours["receive"] + ours["flow_out"] + ours["flow_in"]
    instants = theirs["ENTER"] - spans
    if (not 0 <= instants <= ours.total() - spans - ours["end"] - messages
            or theirs["MPI_SEND"] + theirs["MPI_RECV"] != messages):
        raise RuntimeError(f"{workload.title}: OTF2 holds {theirs}, and the trace {ours}")
    return (bytes_in(archive) - LEAVE_BYTES * instants
            - COLLECTIVE_BYTES * theirs["MPI_COLLECTIVE_END"])


def measure(table):
    for make in (workloads.pigz, workloads.kalign, workloads.lammps, workloads.hpcc, workloads.xz,
                 workloads.sysbench, workloads.graphicsmagick):
        workload, ratios = make(table), []
        for _ in range(ROUNDS):
            workload.record()
            ratios.append(otf2_bytes(workload) / workload.info["bytes"])
        table.add(f"{workload.title}, {workload.info['events']} events in "
                  f"{workload.info['bytes'] / 1e3:.0f} kB: smaller than OTF2 by", ratios, "times",
                  at_least=5)
