"""Each analysis finds a planted delay, names its cause, and agrees with the program's own clock."""

import os

import pytest

from scripting import (BARRIER, COLLECTIVE, COMMUNICATING, CREATE, DESTROY, FINISH, IDLE, IO, JOIN,
                       LOCK, PEER, READY, REGION, RUN, RUNTIME, WAITING, Actor, Script, by,
                       finding, length, report, total)

MPI = dict.fromkeys(["Send", "Recv", "Isend", "Irecv", "Wait", "Probe", "Reduce", "Bcast"],
                    COMMUNICATING)


def send(sender, receiver, size=8, tag=0, call="Send"):
    sender.begin(call, receiver.process, tag, 0, fields=PEER)
    sent = sender.send(call, receiver.process, size, tag)
    sender.end(call)
    return sent


def receive(receiver, sender, size=8, tag=0, call="Recv"):
    begin = receiver.begin(call, sender.process, tag, 0, fields=PEER)
    receiver.receive(call, sender.process, size, tag)
    receiver.end(call)
    return begin


def test_late_sender(session):
    script = Script()
    early, late = script.ranks(2, **MPI)
    waits = []
    for ms in 10, 60, 20:
        begin = early.begin("Recv", 1, 0, 0, fields=PEER)
        late.span("work", ms)
        waits.append((begin, send(late, early, 100)))
        early.receive("Recv", 1, 100)
        early.end("Recv")
    result = script.play(session)

    first, = [row for row in result["findings"] if row["kind"] == "late"]
    assert first["rank"] == 1 and first["text"].startswith("rank 1 is late")
    assert first["lost_ns"] == total(map(length, waits))
    assert first["to_ns"] - first["from_ns"] in list(map(length, waits))
    row, = result["late_senders"]
    assert (row["late"]["rank"], row["waiter"]["rank"], row["count"]) == (1, 0, 3)
    assert row["wait_ns"] == first["lost_ns"] and not result["late_receivers"]
    pair, = result["matrix"]
    assert (pair["from"]["rank"], pair["to"]["rank"]) == (1, 0)
    assert (pair["count"], pair["bytes"]) == (3, 300)
    assert report(session.trace, "--ranks", "0")["late_senders"] == result["late_senders"]
    assert not report(session.trace, "--ranks", "1")["late_senders"]


def test_one_wait_for_two_senders_counts_once(session):
    script = Script()
    waiter, first, second = script.ranks(3, **MPI)
    begin = waiter.begin("Wait", -1, -1, 0, fields=PEER)
    first.delay(20)
    first_sent = send(first, waiter)
    second.delay(30)
    second_sent = send(second, waiter)
    waiter.receive("Wait", 1, 8)
    waiter.receive("Wait", 2, 8)
    waiter.end("Wait")
    rows = by("late", script.play(session)["late_senders"])
    assert rows["rank 1"]["wait_ns"] == first_sent - begin
    assert rows["rank 2"]["wait_ns"] == second_sent - first_sent


@pytest.mark.parametrize("blocks_in", ["Send", "Wait"])
def test_late_receiver(session, blocks_in):
    script = Script()
    late, sender = script.ranks(2, **MPI)
    if blocks_in == "Wait":
        send(sender, late, call="Isend")
    begin = sender.begin(blocks_in, 0, 0, 0, fields=PEER)
    if blocks_in == "Send":
        sender.send("Send", 0, 8)
    late.span("work", 40)
    posted, _ = late.span("Irecv", 0, 1, 0, 0, fields=PEER)
    sender.end(blocks_in)
    late.span("work", 10)
    receive(late, sender, call="Wait")
    result = script.play(session)

    row, = result["late_receivers"]
    assert (row["late"]["rank"], row["waiter"]["rank"], row["name"]) == (0, 1, blocks_in)
    assert row["wait_ns"] == posted - begin and not result["late_senders"]
    assert "as a receiver" in finding(result, "late")["text"]


def test_nobody_is_late_for_a_buffered_send_or_a_slow_transfer(session):
    script = Script()
    receiver, sender = script.ranks(2, **MPI)
    send(sender, receiver)
    receiver.span("work", 10)
    receive(receiver, sender)
    receiver.begin("Recv", 1, 0, 0, fields=PEER)
    sender.begin("Send", 0, 0, 0, fields=PEER)
    sender.send("Send", 0, 8)
    sender.delay(10)
    receiver.receive("Recv", 1, 8)
    receiver.end("Recv")
    receiver.span("Irecv", 0, 1, 0, 0, fields=PEER)
    sender.end("Send")
    assert not script.play(session)["late_receivers"]


def test_a_probe_waits_for_a_late_sender(session):
    script = Script()
    prober, late = script.ranks(2, **MPI)
    begin = prober.begin("Probe", 1, 0, 0, fields=PEER)
    late.delay(20)
    sent = send(late, prober)
    prober.end("Probe")
    receive(prober, late)
    row, = script.play(session)["late_senders"]
    assert row["name"] == "Probe" and row["wait_ns"] == sent - begin


def test_messages_match_by_tag_order_id_and_receiver(session):
    script = Script()
    a, b, c = script.ranks(3, **MPI)
    for size, tag in (1, 5), (2, 6), (4, 5):
        a.send("m", 1, size, tag)
    b.receive("m", 0, 0, 6)
    b.receive("m", 0, 0, 5)
    b.receive("m", 2, 0, 9)
    a.multicast("m", 1, 16, 0, 0, 77, 2)
    c.receive("m", 0, 0, 0, 0, 77)
    c.receive("m", 1, 0, 0, 0, 78)
    b.send("m", 2, 32, 0, 0, 78)
    out = a.flow_out("job", 1)
    a.flow_out("job", 2)
    arrived = c.flow_in("job", 1)
    result = script.play(session)

    assert {(row["from"]["rank"], row["to"]["rank"]): row["bytes"]
            for row in result["matrix"]} == {(0, 1): 3, (0, 2): 16, (1, 2): 32}
    assert [result["trace"][f"unmatched_{what}"]
            for what in ("sends", "receives", "flows")] == [2, 1, 1]
    assert result["flows"][0]["total_ns"] == arrived - out


def test_a_receive_that_was_not_recorded_does_not_shift_later_pairs(session):
    script = Script()
    sender, receiver = script.ranks(2, **MPI)
    receiver.mark("started")
    receiver.pause(1)
    send(sender, receiver, 1)
    receive(receiver, sender)
    receiver.pause(0)
    send(sender, receiver, 2)
    receive(receiver, sender)
    result = script.play(session)
    assert result["matrix"][0]["bytes"] == 2 and result["trace"]["unmatched_sends"] == 1


def test_last_into_collectives(session):
    script = Script()
    ranks = script.ranks(3, **MPI)
    rounds = []
    for sequence in range(2):
        begins = [rank.begin("Reduce", 0, sequence, 3, -1, 8, 8, fields=COLLECTIVE)
                  for rank in ranks[:2]]
        ranks[2].span("work", 30)
        rounds.append((begins, ranks[2].begin("Reduce", 0, sequence, 3, -1, 8, 8,
                                              fields=COLLECTIVE)))
        for rank in ranks:
            rank.end("Reduce")
    # Those who take a broadcast wait for its root, not for each other.
    begin = ranks[1].begin("Bcast", 0, 2, 3, 0, 0, 8, fields=COLLECTIVE)
    ranks[0].delay(10)
    root, _ = ranks[0].span("Bcast", 0, 0, 2, 3, 0, 8, 0, fields=COLLECTIVE)
    ranks[2].span("Bcast", 0, 0, 2, 3, 0, 0, 8, fields=COLLECTIVE)
    ranks[1].end("Bcast")
    result = script.play(session)

    rows = {(row["name"], row["late"]["rank"]): row for row in result["collectives"]}
    assert rows.keys() == {("Reduce", 2), ("Bcast", 0), ("Bcast", 2)}
    assert rows["Reduce", 2]["times_last"] == 2
    assert rows["Reduce", 2]["wait_ns"] == total(last - b for some, last in rounds for b in some)
    assert rows["Bcast", 0]["wait_ns"] == root - begin and rows["Bcast", 2]["wait_ns"] == 0
    assert 2 in [row.get("rank") for row in result["findings"] if row["kind"] == "late"]


def test_merging_an_intercommunicator_is_a_blocking_collective(session):
    script, call = Script(), "MPI_Intercomm_merge"
    early, late = script.ranks(2, **{call: RUNTIME})
    begin = early.begin(call, 5, 0, 2, -1, 0, 0, fields=COLLECTIVE)
    late.span("work", 10)
    last, _ = late.span(call, 0, 5, 0, 2, -1, 0, 0, fields=COLLECTIVE)
    early.end(call)
    row, = script.play(session)["collectives"]
    assert (row["late"]["rank"], row["wait_ns"]) == (1, last - begin)


def test_imbalances_at_successive_barriers_do_not_cancel(session):
    script = Script()
    workers = script.workers(2, barrier=WAITING)
    since = [worker.begin("loop", 1, 2, fields=REGION) for worker in workers]
    stretches = []
    for slow, ms in (1, 120), (0, 40):
        fast_arrives = workers[1 - slow].begin("barrier", 1, fields=BARRIER)
        workers[slow].delay(ms)
        slow_arrives = workers[slow].begin("barrier", 1, fields=BARRIER)
        stretches.append((since[slow], slow_arrives, since[1 - slow], fast_arrives))
        since = [worker.end("barrier") for worker in workers]
    ends = [worker.end("loop") for worker in workers]
    result = script.play(session)

    losses = [(b - a) - (d - c) for a, b, c, d in stretches]
    tail = ends[1] - since[0]
    row, = result["regions"]
    assert row["count"] == 1
    assert total(losses).low * 0.99 <= row["lost_ns"] <= (total(losses) + tail).high * 1.01
    assert row["straggler"]["number"] == 1 and row["straggler_lost_ns"] >= losses[0].low * 0.99
    assert finding(result, "imbalance")["worker"]["number"] == 1


def test_imbalance_without_a_barrier(session):
    script = Script()
    fast, slow = script.workers(2)
    short, long = (worker.span("loop", ms, 7, 2, fields=REGION)
                   for worker, ms in ((fast, 1), (slow, 100)))
    row, = script.play(session)["regions"]
    assert row["lost_ns"] == length(long) - length(short) and row["straggler"]["number"] == 1


def test_lock_names_waiters_and_holder(session):
    script = Script()
    holder, *waiters = script.workers(3, lock=WAITING)
    holder.begin("update")
    begins = [waiter.begin("lock", holder.tid, 0xabc0, fields=LOCK) for waiter in waiters]
    holder.delay(50)
    ends = [waiter.end("lock") for waiter in waiters]
    holder.end("update")
    waiters[0].span("lock", 0, 0, 0xdef0, fields=LOCK)
    result = script.play(session)

    locks = by("lock", result["locks"])
    waited = by("worker", locks["0xabc0"]["waiters"])
    for number, begin, end in zip((1, 2), begins, ends):
        assert waited[f"worker {number}"]["wait_ns"] == end - begin
    held, = locks["0xabc0"]["holders"]
    assert (held["worker"]["number"], held["inside"], held["count"]) == (0, "update", 2)
    assert all(locks["0xabc0"][key] == held["worker"][key] for key in ("host", "pid"))
    assert locks["0xdef0"]["holders"][0]["worker"] is None
    assert 'held by worker 0, in "update"' in finding(result, "lock")["text"]


def test_use_and_efficiency(session):
    script = Script()
    a, b = script.workers(2, idle=IDLE, wait=WAITING, spin=RUNTIME, talk=COMMUNICATING, disk=IO,
                          join=WAITING)
    main = Actor(script, 0, 0)
    main.begin("join", a.tid, fields=JOIN)
    a.begin("work")
    spans = {name: b.span(name, 5) for name in ("idle", "spin", "talk", "disk")}
    begin = b.begin("wait")
    b.span("inherits", 5)
    end = b.end("wait")
    a.delay(200)
    a.end("work")
    main.end("join")
    result = script.play(session)

    workers = by("label", result["workers"])
    keys = {"idle": "idle_ns", "spin": "runtime_ns", "talk": "communicating_ns", "disk": "io_ns"}
    for name, span in spans.items():
        assert workers["worker 1"][keys[name]] == length(span)
    assert workers["worker 1"]["waiting_ns"] == end - begin
    useful = [row["working_ns"] for row in workers.values() if not row["only_joins"]]
    efficiency, mean = result["efficiency"], sum(useful) / len(useful)
    elapsed = result["trace"]["to_ns"] - result["trace"]["from_ns"]
    assert efficiency["load_balance"] == pytest.approx(mean / max(useful))
    assert efficiency["communication_efficiency"] == pytest.approx(max(useful) / elapsed)
    assert efficiency["parallel_efficiency"] == pytest.approx(mean / elapsed)
    assert "join" not in [row.get("name") for row in result["findings"]]


def run_task(worker, name, track, ms):
    begin = worker.step(name, track, RUN)
    worker.delay(ms)
    return begin, worker.step(name, track, FINISH)


def test_critical_path_of_a_diamond(session):
    script = Script()
    a, b = script.workers(2, seeking=IDLE)
    b.state("seeking")
    names = {1: "first", 2: "long", 3: "short", 4: "last"}
    created = {track: a.step(name, track, CREATE) for track, name in names.items()}
    for before, after in (1, 2), (1, 3), (3, 4):
        a.depend("edge", before, after)
    runs = {1: run_task(a, "first", 1, 10), 2: run_task(a, "long", 2, 150)}
    a.step("long", 2, DESTROY)
    a.depend("edge", 2, 4)
    b.steal("short", 3, 0, 64)
    runs[3] = run_task(b, "short", 3, 1)
    ready = a.step("last", 4, READY)
    a.delay(10)
    runs[4] = run_task(a, "last", 4, 10)
    b.mark("done")
    result = script.play(session)

    tasks, took = result["tasks"], {track: length(run) for track, run in runs.items()}
    assert (tasks["count"], tasks["dependences"]) == (4, 4)
    assert tasks["work_ns"] == total(took.values())
    assert tasks["critical_path_ns"] == took[1] + took[2] + took[4]
    assert {row["name"] for row in tasks["critical_path"]} == {"first", "long", "last"}
    assert tasks["parallelism"] == pytest.approx(tasks["work_ns"] / tasks["critical_path_ns"])
    delays = {row["name"]: row["max_delay_ns"] for row in tasks["by_name"]}
    assert delays["first"] == runs[1][0] - created[1]
    assert delays["short"] == runs[3][0] - runs[1][1]
    assert delays["last"] == runs[4][0] - ready
    steal, = result["steals"]
    assert (steal["worker"]["number"], steal["victim"], steal["bytes"]) == (1, 0, 64)
    assert finding(result, "critical_path")["name"] == "long"


def test_a_parent_goes_on_after_the_child_it_waits_for(session):
    script = Script()
    a, b = script.workers(2, taskwait=WAITING)
    begin = a.step("parent", 1, RUN)
    a.delay(5)
    forked = a.step("child", 2, CREATE)
    waits = a.begin("taskwait")
    child = run_task(b, "child", 2, 150)
    woken = a.end("taskwait")
    a.delay(5)
    end = a.step("parent", 1, FINISH)
    tasks = script.play(session)["tasks"]
    assert tasks["critical_path_ns"] == (forked - begin) + length(child) + (end - woken)
    assert tasks["work_ns"] == (waits - begin) + length(child) + (end - woken)


def test_local_and_remote_data(session):
    cpu = min(os.sched_getaffinity(0))
    nodes = [name for name in os.listdir(f"/sys/devices/system/cpu/cpu{cpu}") if "node" in name]
    if not nodes:
        pytest.skip("the kernel knows no NUMA nodes")
    node = int(nodes[0].removeprefix("node"))
    script = Script()
    worker, = script.workers(1)
    worker.pin(cpu)
    worker.place("here", 0x1000, 0x100, node)
    worker.place("there", 0x2000, 0x100, node + 1)
    for read in (0x1000, 1, cpu), (0x10ff, 2, -1), (0x2010, 4, cpu), (0x2100, 8, -1):
        worker.read("data", *read)
    assert {row["source"]: row["bytes"] for row in script.play(session)["data_reads"]} == {
        "same core": 1, "same node": 2, "remote node": 4, "unknown": 8}


def test_waits_inside_mpi_init_are_part_of_starting(session):
    script = Script()
    worker, = script.workers(1, MPI_Init=RUNTIME, cond=WAITING, read=IO)
    begin = worker.begin("MPI_Init")
    worker.span("cond", 20)
    worker.span("read", 20)
    end = worker.end("MPI_Init")
    worker.span("work", 10)
    result = script.play(session)

    assert result["efficiency"]["setup_ns"] == end - begin
    assert [row["kind"] for row in result["findings"]] == ["hot_spot"]


def test_scheduler_overhead_per_phase(session):
    script = Script()
    worker, = script.workers(1, assign=RUNTIME, resolve=RUNTIME)
    start = worker.phase("one")
    assign = worker.span("assign", 10)
    begin = worker.state("resolve")
    worker.delay(5)
    change = worker.phase("two")
    worker.delay(20)
    end = worker.state("")
    result = script.play(session)

    phases = by("name", result["phases"])
    assert phases["one"]["total_ns"] == change - start
    assert phases["one"]["runtime_ns"] == length(assign) + (change - begin)
    assert {(row["phase"], row["name"]): row["total_ns"] for row in result["scheduler"]} == {
        ("one", "assign"): length(assign), ("one", "resolve"): change - begin,
        ("two", "resolve"): end - change}
    state, = result["states"]
    assert state["count"] == 1 and state["total_ns"] == end - begin


def test_counters_and_ratios_per_span(session):
    script = Script()
    worker, = script.workers(1)
    readings = "cycles:uint instructions:uint"
    worker.counter("rows", 100)
    for call in range(2):
        worker.begin("solve", 1000 * call + 1, 5000 * call + 1, fields=readings)
        worker.counter("rows", 110 + 10 * call)
        worker.counter("queue", 5 - call)
        worker.end("solve", 1000 * call + 201, 5000 * call + 501, fields=readings)
        worker.span("write", 0, 4096, fields="bytes:uint")
    worker.gauge("residual", 1, 4)
    worker.gauge("residual", 3, 4)
    worker.gauge("diverged", 1, 0)
    worker.interval("kernel", 5_000_000)
    result = script.play(session)

    rows = {(row["name"], row["counter"]): row for row in result["span_counters"]}
    assert {key: row["total"] for key, row in rows.items()} == {
        ("solve", "rows"): 20, ("solve", "cycles"): 400, ("solve", "instructions"): 1000,
        ("write", "bytes"): 8192}
    assert rows["solve", "instructions"]["per_cycle"] == 2.5
    assert rows["solve", "rows"]["per_call"] == 10
    series = by("name", result["counters"])
    assert [series["rows"][key] for key in ("count", "min", "max", "total")] == [3, 100, 120, 120]
    assert series["residual"]["mean"] == 0.5 and series["diverged"]["max"] is None
    interval, = result["intervals"]
    assert interval["total_ns"] == pytest.approx(5e6, rel=0.5)


def test_outliers(session):
    script = Script()
    workers = script.workers(8)
    for phase in "early", "late":
        workers[0].phase(phase)
        for number, worker in enumerate(workers):
            worker.span("odd", 300 if (number, phase) == (5, "late") else 0)
            worker.span("tiny", 0)
    result = script.play(session, "--clusters", 2, "--keep", 3)

    kept = result["outliers"]["kept"]
    assert [row["role"] for row in kept].count("typical") == 1 and len(kept) == 3
    assert (kept[0]["worker"]["number"], kept[0]["role"], kept[0]["name"]) == (5, "outlier", "odd")
    assert kept[0]["cluster_size"] == 1 and kept[0]["excess_ns"] > 200e6
    assert finding(result, "outlier")["worker"]["number"] == 5

    def outliers(*options):
        return report(session.trace, *options)["outliers"]

    assert outliers("--by-phase")["kept"][0]["phase"] == "late"
    assert outliers("--by-phase")["spans_compared"] == 4
    assert outliers("--threshold", "250ms")["spans_compared"] == 1
    assert outliers("--threshold", "1h")["clusters"] == 1
    assert outliers("--seed", 7) == outliers("--seed", 7)
    assert len(outliers("--keep", 100, "--clusters", 100)["kept"]) == 8


def test_threads_that_exit_early_lose_to_the_last(session):
    script = Script()
    *early, last = script.workers(3)
    for worker in *early, last:
        worker.begin("share")
    ends = [worker.end("share") for worker in early]
    last.delay(600)
    end = last.end("share")
    found = finding(script.play(session), "last_to_finish")
    assert found["worker"]["number"] == 2
    assert found["lost_ns"] == pytest.approx(total(end - one for one in ends).low, rel=0.3)


def test_a_rank_that_only_passes_a_wait_on_is_not_blamed(session):
    script = Script()
    slow, middle, last = script.ranks(3, **MPI)
    last.begin("Recv", 1, 0, 0, fields=PEER)
    middle.begin("Recv", 0, 0, 0, fields=PEER)
    slow.span("work", 400)
    send(slow, middle)
    middle.receive("Recv", 0, 8)
    middle.end("Recv")
    send(middle, last)
    last.receive("Recv", 1, 8)
    last.end("Recv")
    first = finding(script.play(session), "late")
    assert first["rank"] == 0 and first["lost_ns"] >= 2 * 399e6


def test_the_last_rank_into_finalize_is_late(session):
    script = Script()
    early, late = script.ranks(2, MPI_Finalize=RUNTIME)
    begin = early.begin("MPI_Finalize")
    late.span("work", 100)
    arrival = late.begin("MPI_Finalize")
    for rank in early, late:
        rank.end("MPI_Finalize")
    first = finding(script.play(session), "late")
    assert first["rank"] == 1 and first["lost_ns"] == arrival - begin


def test_work_outside_all_spans_is_counted(session):
    script = Script()
    worker, = script.workers(1)
    worker.span("small", 1)
    worker.delay(100)
    worker.span("small", 1)
    assert script.play(session)["trace"]["outside_spans_ns"] >= 99e6
