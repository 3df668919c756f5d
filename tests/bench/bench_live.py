"""How soon an event shows in the live tools, and how they cope with a very large trace."""

import os
import random
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from common import CORERING, timed
from traces import event_count, first_report, mixed_trace

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("system", "page")]

from browser import start_browser  # noqa: E402
from harness import Session  # noqa: E402
from live import Puppet, Terminal, Viewer  # noqa: E402
from page_times import await_picture, first_picture, zooms_ms  # noqa: E402

EVENTS = int(os.environ.get("CORERING_BENCH_LIVE_EVENTS", 10 ** 8))
ROWS = ",".join(map(str, range(64)))

# Resolves once the page has put this text on its timeline.
AWAIT_LABEL = """
    const [wanted, done] = arguments;
    const prototype = CanvasRenderingContext2D.prototype;
    const original = prototype.fillText;
    prototype.fillText = function (text, ...rest) {
        original.call(this, text, ...rest);
        if (text === wanted) {
            prototype.fillText = original;
            requestAnimationFrame(done);
        }
    };
"""


def delays(puppet, label, wait_for):
    """Seconds from each of some events, at random moments, until `wait_for` has seen it."""
    chance = random.Random(1)
    samples = []
    for index in range(12):
        time.sleep(chance.uniform(0.05, 0.45))
        name = f"{label}{index}."
        recorded = puppet.begin(name)
        wait_for(name)
        samples.append((time.monotonic_ns() - recorded) / 1e9)
        puppet.end(name)
    return samples


def measure_delays(table, session):
    session.start()
    puppet = Puppet(session)
    puppet.mark("start")

    follower = session.spawn(CORERING, "print", session.trace, "--follow", stdout=subprocess.PIPE)
    samples = delays(puppet, "print", lambda name: any(name in line for line in follower.stdout))
    table.add("delay until print --follow shows an event", samples, "s", at_most=0.5)

    with Terminal(session.folder, CORERING, "top", session.trace) as top:
        top.wait_for("live")
        samples = delays(puppet, "top", top.wait_for)
    table.add("delay until top shows an event", samples, "s", at_most=0.5)

    browser = start_browser(session.folder / "profile")
    try:
        browser.get(Viewer(session).url + "#follow=1&range=0-20000000")
        samples = delays(puppet, "page", partial(browser.execute_async_script, AWAIT_LABEL))
    finally:
        browser.quit()
    table.add("delay until the page draws an event", samples, "s", at_most=0.5)


def answer_ms(viewer, start, length):
    began = time.monotonic()
    viewer.get(f"/api/timeline?from={start}&to={start + length}&width=1600&rows={ROWS}")
    return (time.monotonic() - began) * 1e3


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status).group(1)) / 1024


def measure_joining(table, _):
    trace = mixed_trace(table, 10 ** 9)
    joins = [timed(CORERING, "top", trace, "--once").wall_s for _ in range(3)]
    table.add(f"top joins {event_count(trace):.1e} events", joins, "s", at_most=1)


def measure_server(table, session):
    trace = mixed_trace(table, EVENTS)
    report_s = first_report(trace).wall_s

    chance = random.Random(2)
    began = time.monotonic()
    viewer = Viewer(session, trace=trace)
    meanwhile = []
    while (status := viewer.ask("status"))["summarized_ns"] < (end := status["end_ns"]):
        length = chance.choice([end, 10 ** 6])
        meanwhile.append(answer_ms(viewer, chance.randint(0, end - length), length))
        time.sleep(0.25)
    table.add(f"summarising {event_count(trace):.1e} events, relative to report",
              [(time.monotonic() - began) / report_s], "x", at_most=2)
    table.add("  an answer meanwhile", meanwhile, "ms")

    answers = []
    for step in range(160):
        length = round(end * (100 / end) ** (step / 159))
        answers.append(answer_ms(viewer, chance.randint(0, end - length), length))
    table.add("the server's answer, 64 threads, whole run to 100 ns", answers, "ms")
    table.add("  the slowest of them", [max(answers)], "ms", at_most=100)
    viewer.stop()

    cache = (trace / "view.cache").stat().st_size
    stored = sum(path.stat().st_size for path in trace.glob("*/*.crt"))
    table.add("  the cache, relative to the trace", [cache / stored], "x")


def add_first_pictures(table, figure, open_page):
    seconds, shares = [], []
    for _ in range(3):
        viewer, taken, held = open_page()
        viewer.stop()
        seconds.append(taken)
        shares.append(100 * held)
    table.add(f"first picture in Chromium: {figure}", seconds, "s", at_most=1)
    table.add("  the part of the run that it holds", shares, "%")


def add_zooms(table, tab, times):
    table.add(f"a zoom in the {tab}, from the key to the frame", times, "ms", at_most=100)
    table.add("  the slowest of them", [max(times)], "ms", at_most=100)


def measure_page(table, session):
    """After measure_server(), which leaves its cache."""
    trace = mixed_trace(table, EVENTS)
    browser = start_browser(session.folder / "profile")
    browser.set_script_timeout(600)
    open_tab = partial(first_picture, browser, session, trace)

    def open_anew():
        (trace / "view.cache").unlink()
        return open_tab("timeline")

    try:
        add_first_pictures(table, "timeline, opened before", partial(open_tab, "timeline"))
        add_first_pictures(table, "overview", partial(open_tab, "overview"))
        viewer, seconds, _ = open_tab("overview")
        rest_ms, _ = await_picture(browser, "overview", 1)
        table.add("  until it holds all", [seconds + rest_ms / 1e3], "s")
        add_zooms(table, "overview", zooms_ms(browser, "overview", 30))
        await_picture(browser, "timeline", 1, key="1")
        add_zooms(table, "timeline", zooms_ms(browser, "timeline", 40))
        table.add("the server's peak memory", [peak_mib(viewer.process)], "MiB", at_most=256)
        viewer.stop()
        add_first_pictures(table, "timeline, never opened", open_anew)
    finally:
        browser.quit()


def measure(table):
    for part in measure_delays, measure_joining, measure_server, measure_page:
        folder = table.scratch / part.__name__
        folder.mkdir()
        session = Session(folder)
        try:
            part(table, session)
        finally:
            session.close()
