"""`top` on a running program that only the sampler sees."""

import re

import pytest

from harness import CORERING, corering, wait_until
from sampling import SAMPLER, compiled, need_perf_events

CONFIG = "output: {keep_size: 1MiB}"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    if not SAMPLER.exists():
        pytest.skip("this build has no sampler")
    return compiled(tmp_path_factory.mktemp("planted") / "planted")


def shares_of(trace, thread):
    """Running, pre-empted and blocked in per cent, and the rest of the thread's row."""
    shown = corering("top", trace, "--once", status=None).stdout
    row = re.search(rf"^ *\d+ +{thread} +\d+% +(\d+)% +(\d+)% +(\d+)%(?!.*ended)(.*)", shown, re.M)
    return row and (*map(int, row.groups()[:3]), row[4])


@pytest.mark.parametrize("perf", ["allowed", "forbidden"])
def test_top_tells_spinning_from_sleeping(session, planted, perf):
    """Two threads spin on one core, while the main thread waits for them."""
    if perf == "allowed":
        need_perf_events()
    job = session.spawn(*([planted, "confined", 0] if perf == "forbidden" else []), CORERING, "run",
                        "-c", session.config(CONFIG), "-o", session.trace, "--trace",
                        "cpu" if perf == "allowed" else "auto", "--", planted, "rivals", 100000)
    try:
        wait_until(lambda: shares_of(session.trace, "spinner"), "the first shares")
        corering("ctl", session.trace, "rotate")
        wait_until(lambda: (shares_of(session.trace, "planted") or [0] * 3)[2] > 80, "its sleep")
        running, preempted, blocked, rest = shares_of(session.trace, "spinner")
        assert 0 < running < 65 and preempted > 35 and blocked < 20
        assert (" leaf" in rest) == (perf == "allowed")
    finally:
        job.terminate()
        job.wait()
