"""What the trace cannot tell is marked in place, and what only shares a name stays apart."""

import re

import pytest

from building import build
from harness import corering
from scripting import (COMMUNICATING, CREATE, FINISH, LOCK, RUN, RUNTIME, WAITING, Actor, Script,
                       by, length, report, total)

MANY = r"""
#include <corering.h>
#include <stdint.h>
#include <string.h>
int main(int argc, char **argv) {
    cr_name name = cr_intern("thing");
    for (uintptr_t i = 1; !strcmp(argv[argc - 1], "tasks") && i < 140000; i++) {
        cr_track_step(name, i, CR_RUN);
        cr_track_step(name, i, CR_FINISH);
    }
    cr_depend(name, 1, 200000);
    for (char letter = 'a'; !strcmp(argv[argc - 1], "notices") && letter <= 'z'; letter++)
        cr_notice((char[]){letter, 0});
    for (uintptr_t i = 1; !strcmp(argv[argc - 1], "data") && i < 540000; i++)
        cr_placement(name, (void *)(16 * i), 16, 999);
    cr_data_read(name, (void *)16, 1, sched_getcpu(), 0);
    for (int i = 0; !strcmp(argv[argc - 1], "paths") && i < 370 * 370; i++) {
        cr_begin(cr_numbered(i / 370)); cr_begin(cr_numbered(i % 370));
        cr_end(cr_numbered(i % 370)); cr_end(cr_numbered(i / 370));
    }
    for (uintptr_t i = 1; !strcmp(argv[argc - 1], "locks") && i < 70000; i++) {
        CR_SCOPE_WITH("lock", CR_FIELDS_LOCK, 0, (void *)i);
    }
}
"""


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    built = build(tmp_path_factory.mktemp("many"), "gcc", "many.c", MANY, "-D_GNU_SOURCE",
                  "-include", "sched.h")

    def record(session, what):
        session.start("rings: {wait_timeout: 60s}")
        session.run(built, what)
        session.stop()
        return session.trace
    return record


def section(trace, title, *options):
    return " ".join(re.search(f"\n{title}.*?(\n\n|$)", corering("report", trace, *options).stdout,
                              re.S)[0].split())


def test_polls_as_release_1_recorded_them_leave_the_efficiency_a_range(session):
    script = Script()
    a, b = script.ranks(2, Test=COMMUNICATING, Probe=COMMUNICATING)
    a.mark("start")
    b.mark("start")
    b.delay(100)
    for call in "Test", "Probe":
        a.polls(call, 10**12, 5000)
    b.mark("end")
    result = script.play(session)

    efficiency, workers = result["efficiency"], by("label", result["workers"])
    low, high = efficiency["parallel_efficiency_range"]
    assert efficiency["parallel_efficiency"] is None and efficiency["load_balance"] is None
    assert workers["rank 0"]["working_ns"] < workers["rank 0"]["unknown_ns"]
    assert workers["rank 1"]["unknown_ns"] == 0
    assert high - low == pytest.approx(
        workers["rank 0"]["unknown_ns"] / 2 / efficiency["elapsed_ns"])
    assert re.search(r"efficiency \d+% to \d+% .* polled", section(session.trace, "Efficiency"))
    assert "polled" in section(session.trace, "Findings")


def test_blame_says_that_it_cannot_see_the_scheduler(session):
    script = Script()
    holder, waiter = script.workers(2, lock=WAITING)
    holder.begin("update")
    waiter.span("lock", 50, holder.tid, 0xa0, fields=LOCK)
    holder.end("update")
    efficiency = script.play(session)["efficiency"]
    assert efficiency["parallel_efficiency_range"] == [efficiency["parallel_efficiency"]] * 2
    assert "off its core" in section(session.trace, "Findings")
    assert "not traced" in section(session.trace, "Efficiency")


def test_a_dependence_may_come_before_its_task(session):
    script = Script()
    worker, = script.workers(1)
    worker.step("second", 2, CREATE)
    worker.depend("edge", 1, 2)
    for track, name in (1, "first"), (2, "second"):
        worker.step(name, track, RUN)
        worker.delay(2)
        worker.step(name, track, FINISH)
    result = script.play(session)
    assert result["tasks"]["critical_path_ns"] == result["tasks"]["work_ns"]
    assert result["tasks"]["unknown_dependences"] == 0 and "tasks" not in result["unknown"]


def test_a_dependence_on_a_forgotten_task_makes_the_path_a_lower_bound(session, many):
    trace = many(session, "tasks")
    assert report(trace)["tasks"]["unknown_dependences"] == 1
    assert re.search("path at least .* parallelism at most", section(trace, "Tasks"))


def test_the_parts_of_the_critical_path_are_exact_or_marked(session):
    script, runs = Script(), {}
    worker, = script.workers(1)
    for track, (name, ms) in enumerate([("early", 0), *((f"long {i}", 2) for i in range(8)),
                                        ("early", 50)], 1):
        worker.depend("edge", track - 1, track)
        begin = worker.step(name, track, RUN)
        worker.delay(ms)
        runs.setdefault(name, []).append((begin, worker.step(name, track, FINISH)))
    tasks = script.play(session)["tasks"]
    parts = by("name", tasks["critical_path"])
    assert sum(row["work_ns"] for row in parts.values()) == tasks["critical_path_ns"]
    assert parts.pop(None)
    marked = {name for name, row in parts.items() if row.get("at_least")}
    assert all(parts[name]["work_ns"] == total(map(length, runs[name]))
               for name in parts.keys() - marked)
    # On a busy host the first task can outlast another, and then it keeps its place.
    if length(runs["early"][0]).high < 1_900_000:
        assert marked == {"early"}
    assert marked <= {"early"}


def test_data_whose_placement_is_forgotten_is_unknown(session, many):
    assert by("source", report(many(session, "data"))["data_reads"])["unknown"]["bytes"] == 1


def test_a_placement_replaces_only_what_it_covers(session):
    script = Script()
    worker, = script.workers(1)
    for address, size, node in (0x100, 0x100, 999), (0x120, 0x10, -1), (0x310, 0x10, -1), \
            (0x300, 0x100, 999):
        worker.place("data", address, size, node)
    for bit, address in enumerate([0x11f, 0x130, 0x310, 0x3ff, 0x120, 0x200]):
        worker.read("data", address, 1 << bit, -1)
    result = script.play(session)
    if not any(row["bytes"] for row in result["data_reads"] if row["source"] != "unknown"):
        pytest.skip("the kernel knows no NUMA nodes")
    assert by("source", result["data_reads"])["remote node"]["bytes"] == 0b1111


def test_paths_beyond_the_limit_are_not_their_callers_own_time(session, many):
    tree = report(many(session, "paths"), "--tree")["tree"]
    assert sum(row["count"] for row in tree) == 2 * 370 * 370
    assert {row["count"] for row in tree if row["depth"] == 0
            and row["name"] != "(other paths)"} == {370}
    assert {row["count"] for row in tree if row["depth"] and row["name"] != "(other paths)"} == {1}


def test_a_full_table_says_so_below_itself(session, many):
    assert "filled up: 4463 cases" in section(many(session, "locks"), "Locks")


def test_notices_that_are_left_out_are_mentioned(session, many):
    assert sum("more notices" in note for note in report(many(session, "notices"))["notes"]) == 1


def test_waits_from_before_the_selection_are_not_taken_for_one_lock(session):
    script = Script()
    workers = script.workers(3, lock=WAITING)
    for address, worker in enumerate(workers[1:], 1):
        worker.begin("lock", workers[0].tid, address, fields=LOCK)
    workers[0].delay(40)
    for worker in workers[1:]:
        worker.end("lock")
    trace = script.play(session)["trace"]
    result = report(session.trace, "--from", f"{trace['to_ns'] - 20_000_000}ns")
    assert {row["lock"] for row in result["locks"]} <= {"0x1", "0x2", "(unknown)"}
    assert "0x0" not in str(result["findings"])


def test_what_only_shares_a_name_has_rows_of_its_own(session):
    script = Script()
    worker, = script.workers(1, sched=RUNTIME)
    worker.counter("bytes", 10)
    worker.begin("copy", 4096, fields="bytes:uint")
    worker.gauge("bytes", 1, 2)
    worker.counter("bytes", 30)
    worker.end("copy")
    worker.state("sched")
    worker.span("sched", 1)
    result = script.play(session)
    assert [(row["kind"], row["count"], row["min"], row["max"], row["total"])
            for row in result["counters"]] == [("counter", 2, 10, 30, 30),
                                               ("gauge", 1, 0.5, 0.5, None)]
    assert {row["kind"]: row["total"] for row in result["span_counters"]} == {
        "counter": 20, "field": 4096}
    assert "may have happened outside" in section(session.trace, "Counters by span")
    assert {row["kind"]: row["count"] for row in result["scheduler"]} == {"span": 1, "state": 1}


def test_workers_of_one_number_in_several_processes_have_labels_of_their_own(session):
    script = Script()
    workers = [Actor(script, process, 1) for process in range(3)]
    for worker in workers:
        worker.worker(0)
    for number, worker in enumerate(workers):
        worker.send("m", 0, 100 + number, 0, 0, number + 1)
        workers[number - 1].receive("m", 0, 100 + number, 0, 0, number + 1)
    assert len(by("label", script.play(session)["workers"])) == 3
    assert re.findall(r"(\d+) B", section(session.trace, "Communication matrix")) == [
        "100", "101", "102"]
