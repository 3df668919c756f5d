"""Sums beyond 64 bits, in every form that shows them. A leaping clock makes a run last decades."""

import json
import re
import shutil

import pytest

from harness import BUILD, corering, need_tool, run
from live import Viewer
from scripting import (BARRIER, FINISH, LOCK, REGION, RUN, RUNTIME, WAITING, Script, by, finding,
                       report)

DAYS, THREADS, HOSTS = 3000, 12, 4
LEAP = DAYS * 86400 * 10**9
ALL = THREADS * HOSTS * LEAP
assert ALL > 2**63


def near(value):
    return pytest.approx(value, rel=1e-5)


def play_for_decades(session, script):
    """Every copy of the host's folder counts as one more host."""
    (session.folder / "leapt").write_bytes(bytes(8))
    session.env.update(LEAPING_CLOCK=session.folder / "leapt", LEAPS="",
                       LD_PRELOAD=BUILD / "tests/system/tools/leaping_clock.so",
                       ASAN_OPTIONS="verify_asan_link_order=0")
    session.start("rings: {clock: monotonic}",
                  env={key: value for key, value in session.env.items() if key != "LEAPS"})
    script.run(session)
    session.stop()
    del session.env["LD_PRELOAD"]
    host, = {file.parent for file in session.trace.glob("*/*.crt")}
    for copy in range(1, HOSTS):
        shutil.copytree(host, session.trace / f"copy{copy}")


@pytest.fixture
def solved(session):
    script = Script()
    workers = script.workers(THREADS)
    workers[0].phase("all")
    for track, worker in enumerate(workers, 1):
        worker.state("busy")
        worker.step("task", track, RUN)
        worker.begin("solve")
    workers[0].sleep(DAYS)
    for track, worker in enumerate(workers, 1):
        worker.end("solve")
        worker.step("task", track, FINISH)
    play_for_decades(session, script)
    return session.trace


def test_time_beyond_64_bits(session, solved):
    result = report(solved, "--tree", "--by", "rank")
    solve = by("name", result["spans"])["solve"]
    alone = by("name", report(solved, "--profile", "--jobs", 3)["spans"])["solve"]
    assert result["spans"][0] == solve and solve["count"] == THREADS * HOSTS
    assert [solve["total_ns"], solve["self_ns"], alone["total_ns"], alone["self_ns"],
            result["trace"]["worker_ns"], result["tree"][0]["total_ns"],
            result["by_rank"][0]["spans"][0]["self_ns"], result["states"][0]["total_ns"],
            by("name", result["phases"])["all"]["working_ns"],
            result["tasks"]["work_ns"]] == [near(ALL)] * 10
    assert result["efficiency"]["parallel_efficiency"] == near(1)
    assert isinstance(solve["max_ns"], int) and isinstance(result["workers"][0]["total_ns"], int)

    days = f"{THREADS * HOSTS * DAYS} d"
    assert days in finding(result, "hot_spot")["text"]
    assert re.search(f"solve +48 +{days} +{days}", corering("report", solved).stdout)
    folded = corering("export", solved, "--to", "folded", "-o", "-").stdout
    assert int(re.search(r"task;solve (\d+)\n", folded)[1]) == near(ALL)
    viewer = Viewer(session, trace=solved)
    end_ns = viewer.wait_until_summarized()["end_ns"]
    assert viewer.metrics()['corering_span_seconds_total{name="solve"}'] == near(ALL / 1e9)
    assert viewer.ask("report", {"from": 0, "to": end_ns})["spans"][0]["self_ns"] == near(ALL)


def test_diff_reads_large_sums_however_they_were_saved(session, solved):
    need_tool("jq")
    text = corering("report", solved, "--json").stdout
    in_full = json.dumps(json.loads(text, parse_float=lambda word: int(float(word))))
    saved = session.folder / "saved.json"
    for form in text, in_full, run("jq", ".", input=text).stdout:
        saved.write_text(form)
        result = json.loads(corering("diff", saved, solved, "--json").stdout)
        assert by("name", result["spans"])["solve"]["before_self_ns"] == near(ALL)
        assert not result["findings"]
    saved.write_text(json.dumps({**json.loads(text), "spans": []}))
    result = json.loads(corering("diff", saved, solved, "--json").stdout)
    assert result["findings"][0]["lost_ns"] == result["spans"][0]["change_ns"] == near(ALL)
    assert f"-{THREADS * HOSTS * DAYS} d" in corering("diff", solved, saved).stdout


def test_lost_time_beyond_64_bits(session):
    script = Script()
    slow, *others = workers = script.workers(THREADS + 1, barrier=WAITING, lock=WAITING,
                                             schedule=RUNTIME)
    for worker in workers:
        worker.begin("loop", 1, len(workers), fields=REGION)
    for worker in others:
        worker.begin("barrier", 1, fields=BARRIER)
    slow.sleep(DAYS)
    slow.begin("barrier", 1, fields=BARRIER)
    for worker in workers:
        worker.end("barrier")
        worker.end("loop")
    for name, numbers, fields in ("schedule", (), ""), ("lock", (slow.tid, 0xa0), LOCK):
        for worker in others:
            worker.begin(name, *numbers, fields=fields)
        slow.sleep(DAYS)
        for worker in others:
            worker.end(name)
    slow.mark("done")
    play_for_decades(session, script)
    result = report(session.trace)
    assert [finding(result, "imbalance")["lost_ns"], finding(result, "runtime")["lost_ns"],
            result["regions"][0]["lost_ns"], result["scheduler"][0]["total_ns"],
            sum(lock["wait_ns"] for lock in result["locks"])] == [near(ALL)] * 5


def test_bytes_and_counters_beyond_64_bits(session):
    script, most = Script(), 2**63 - 1
    a, b, c = ranks = script.ranks(3)
    for rank in ranks:
        rank.counter("large", most)
        rank.counter("exact", 2**60 + 1)
        a.span("write", 0, most, fields="bytes:uint")
        a.steal("task", 1, 0, most)
        a.read("data", 0x10, most, -1)
        for sender, receiver in (a, b), (b, c), (c, a):
            sender.send("halo", receiver.process, most)
            receiver.receive("halo", sender.process, most)
    result = script.play(session)
    counters = by("name", result["counters"])
    assert [counters["large"]["total"], result["span_counters"][0]["total"],
            result["steals"][0]["bytes"], result["matrix"][0]["bytes"],
            by("source", result["data_reads"])["unknown"]["bytes"]] == [near(3 * most)] * 5
    assert (counters["large"]["max"], counters["exact"]["total"]) == (most, 3 * 2**60 + 3)
    assert corering("report", session.trace).stdout.count("24576 PiB") == 3 + 3 + 1 + 1
