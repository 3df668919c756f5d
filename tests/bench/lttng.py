"""LTTng-UST in blocking mode, under a session daemon of the benchmark's own."""

import os
import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from common import BUILD, timed

EVENTS = 3_000_000
NOBODY = 65534


class Lttng:
    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix="corering-lttng-"))
        self.loop = shutil.copy(BUILD / "tests/bench/peers/lttng_loop", self.home)
        self.options = {"env": dict(os.environ, HOME=str(self.home), LTTNG_HOME=str(self.home),
                                    LTTNG_UST_ALLOW_BLOCKING="1"), "cwd": self.home}
        # Root's daemon would be the whole machine's.
        if os.geteuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            self.options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        self.daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], **self.options)
        deadline = time.monotonic() + 30
        while subprocess.run(["lttng", "--no-sessiond", "list"], capture_output=True,
                             **self.options).returncode:
            if time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError("lttng-sessiond did not start")
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self.daemon.terminate()
        self.daemon.wait()
        shutil.rmtree(self.home)

    def command(self, *words):
        timed("lttng", "--no-sessiond", *words, **self.options)

    def untraced(self, events):
        return timed(self.loop, 1, events, **self.options)

    def record(self):
        """Returns the usage of the loop, and its trace."""
        trace = self.home / "trace"
        shutil.rmtree(trace, ignore_errors=True)
        self.command("create", "bench", f"--output={trace}")
        # 8 MiB for each core, as corering has.
        self.command("enable-channel", "-u", "--blocking-timeout=inf", "--subbuf-size=1M",
                     "--num-subbuf=8", "channel")
        self.command("enable-event", "-u", "-c", "channel", "bench:*")
        self.command("start")
        usage = timed(self.loop, 1, EVENTS, **self.options)
        self.command("stop")
        self.command("destroy")
        return usage, trace


def check_complete(trace, events=EVENTS):
    counts = timed("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").output
    if f" {events} Event messages" not in " " + counts:
        raise RuntimeError(f"{trace} does not hold {events} events: {counts}")


def decoding_rate(trace):
    return EVENTS / timed("babeltrace2", trace, "-o", "dummy").cpu_s


@cache
def kept_trace(scratch):
    with Lttng() as lttng:
        _, trace = lttng.record()
        check_complete(trace)
        return shutil.copytree(trace, scratch / "lttng-trace")


def beside_babeltrace(table, run, rounds):
    """Pairs each result of `run` with the events that `babeltrace2 -o dummy` decodes in a second of
    CPU time, just before and after it. The machine's speed varies too much to measure it once."""
    trace = kept_trace(table.scratch)
    rates, results = [decoding_rate(trace)], []
    for _ in range(rounds):
        results.append(run())
        rates.append(decoding_rate(trace))
    return [(result, (a + b) / 2) for result, a, b in zip(results, rates, rates[1:])]
