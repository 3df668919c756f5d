"""--trace mpi on one host, with each MPI."""

import collections
import csv
import json
import re
import shutil

import pytest

from harness import ROOT, assert_balanced, corering, info, need, need_tool, run
from live import Viewer
from mpi_jobs import LAUNCHERS, PROGRAMS, Mpi, events, match, one_rank_each


@pytest.fixture(params=LAUNCHERS)
def mpi(request, tmp_path):
    return Mpi(request.param, tmp_path)


def select(found, kind, name=None, **fields):
    return [event for event in found if event["kind"] == kind and name in (None, event["name"])
            and all(event.get(key) == value for key, value in fields.items())]


def assert_messages_lie_in_their_calls(found):
    current = {}
    for event in found:
        thread = event["pid"], event["tid"]
        if event["kind"] == "begin":
            assert not current.get(thread), event
            current[thread] = event["name"]
        elif event["kind"] == "end":
            current[thread] = None
        elif event["kind"] in ("send", "receive"):
            assert current[thread] == event["name"]


# By tag: the call that sends, and the call that completes the receive.
FORMS = {
    1: "Send Recv", 2: "Bsend Recv", 3: "Ssend Recv", 4: "Rsend Waitall", 5: "Isend Recv",
    6: "Ibsend Recv", 7: "Issend Recv", 8: "Irsend Waitall", 10: "Send Wait", 11: "Send Waitany",
    12: "Send Waitsome", 13: "Send Test", 14: "Send Testall", 15: "Send Testany",
    16: "Send Testsome", 17: "Send Request_get_status", 18: "Send Recv", 19: "Send Mrecv",
    20: "Send Wait", 23: "Isend Wait", 50: "Send Recv",
}


@pytest.mark.parametrize("threads", [False, True])
def test_every_form_of_message(mpi, threads):
    mpi.record(2, mpi.program("messages"), *["threads"] * threads)
    found = events(mpi.trace)
    assert_balanced(found)
    assert_messages_lie_in_their_calls(found)
    messages = match(found)

    expected = collections.Counter({(0, tag, form): 1 for tag, form in FORMS.items()})
    expected.update({(0, 21, "Startall Waitall"): 3, (0, 22, "Startall Waitall"): 3,
                     (0, 21, "Start Waitall"): 1, (0, 24, "Isend Waitall"): 600})
    for rank in 0, 1:
        expected.update([(rank, 30, "Sendrecv Sendrecv"), (rank, 32, "Sendrecv Sendrecv"),
                         (rank, 31, "Sendrecv_replace Sendrecv_replace")])
        if mpi.family == "mpich":
            expected.update([(rank, 33, "Isendrecv Wait")])
        expected.update({(rank, tag, "Send Test"): 50 for tag in (60, 61, 62) if threads})
    assert collections.Counter((send["rank"], send["tag"], f"{send['name'][4:]} {got['name'][4:]}")
                               for send, got in messages) == expected
    for send, got in messages:
        assert send["peer"] == 1 - send["rank"] and send["channel"] != 0
        assert send["bytes"] == send["tag"] or send["tag"] == 24
        # One is truncated, and MPICH does not tell the size that MPI_Isendrecv received.
        assert got["bytes"] == {50: 9, 33: 0}.get(send["tag"], send["bytes"])
        assert ("size_unknown" in got) == (send["tag"] == 33)
        assert send["order"] == got["order"]
        assert send["time_ns"] <= got["time_ns"]

    assert select(found, "begin", "MPI_Recv", rank=1, peer=-1, tag=-1)
    assert select(found, "begin", "MPI_Wait", rank=1, peer=0, tag=10)
    assert select(found, "begin", "MPI_Wait", rank=0, peer=1, tag=7)
    for rank in 0, 1:
        assert len(select(found, "mark", "cancelled", rank=rank, peer=1 - rank, tag=40)) == 1
        # A thousand turns of two polls, and 45 of one. A slow machine may cut the run.
        runs = select(found, "interval", "MPI_Iprobe", rank=rank)
        assert sum(run["count"] for run in runs) == 1045 and len(runs) < 100
        # Quick polls are not all timed, but slow ones are.
        slow = select(found, "mark", "before a slow poll", rank=rank)
        assert runs[-1]["end"] >= slow[-1]["time_ns"]
        assert not select(found, "begin", "MPI_Iprobe")
        # The last thing that each thread did.
        last_polls = {event["tid"] for event in select(found, "interval", "MPI_Improbe", rank=rank)
                      if event["tid"] != event["pid"]}
        assert len(last_polls) == 3 * threads


# The root as a world rank, then bytes sent and received by world ranks 0, 1 and 2.
VOLUMES = [
    ("Barrier", -1, (0, 0), (0, 0), (0, 0)),
    ("Bcast", 2, (0, 20), (0, 20), (20, 0)),
    ("Reduce", 2, (8, 0), (8, 0), (8, 8)),
    ("Allreduce", -1, (12, 12), (12, 12), (12, 12)),
    ("Scan", -1, (4, 4), (4, 4), (4, 4)),
    ("Gather", 2, (8, 0), (8, 0), (8, 24)),
    ("Gatherv", 2, (12, 0), (8, 0), (4, 24)),
    ("Scatter", 2, (0, 4), (0, 4), (12, 4)),
    ("Scatterv", 2, (0, 12), (0, 8), (24, 4)),
    ("Allgather", -1, (4, 12), (4, 12), (4, 12)),
    ("Allgatherv", -1, (12, 24), (8, 24), (4, 24)),
    ("Alltoall", -1, (24, 24), (24, 24), (24, 24)),
    ("Alltoallv", -1, (24, 36), (24, 24), (24, 12)),
    ("Alltoallw", -1, (17, 36), (17, 12), (17, 3)),
    ("Reduce_scatter", -1, (24, 12), (24, 8), (24, 4)),
    ("Reduce_scatter_block", -1, (24, 8), (24, 8), (24, 8)),
    ("Ibcast", 1, (0, 4), (4, 0), (0, 4)),
    ("Igatherv", 2, (12, 0), (8, 0), (4, 24)),
]


def assert_members_agree(found):
    """Returns each channel's world ranks, in the channel's order."""
    members = collections.defaultdict(dict)
    calls = collections.defaultdict(lambda: collections.defaultdict(list))
    for event in found:
        if event["name"] == "communicator":
            assert event["args"]["rank"] not in members[event["channel"]]
            members[event["channel"]][event["args"]["rank"]] = event["rank"]
        elif "sequence" in event:
            calls[event["channel"]][event["rank"]].append(
                (event["sequence"], event["name"], event["members"]))
    for channel, by_rank in calls.items():
        first = next(iter(by_rank.values()))
        assert by_rank == {rank: first for rank in members[channel].values()}
        assert [(sequence, size) for sequence, _, size in first] == \
               [(sequence, len(by_rank)) for sequence in range(len(first))]
    return {channel: [ranks[i] for i in range(len(ranks))] for channel, ranks in members.items()}


def test_collectives_communicators_windows_and_files(mpi):
    mpi.record(3, mpi.program("collectives"), "written")
    assert (mpi.folder / "written").read_text() == "aaabbbccc"
    found = events(mpi.trace)
    assert_messages_lie_in_their_calls(found)

    channels = assert_members_agree(found)
    assert channels[0] == [0, 1, 2]
    assert collections.Counter(map(tuple, channels.values())) == {
        (0, 1, 2): 7, (2, 1, 0): 1, (1, 2, 0): 1, (2, 1): 3, (1, 2): 1, (0,): 2, (1,): 1, (2,): 1}

    reverse, = (channel for channel, ranks in channels.items() if ranks == [2, 1, 0])
    for rank in range(3):
        assert [(event["name"][4:], event["root"], (event["sent"], event["received"]))
                for event in select(found, "begin", rank=rank, channel=reverse)] == \
               [(name, root, volumes[rank]) for name, root, *volumes in VOLUMES]
        assert select(found, "begin", "MPI_Neighbor_allgather", rank=rank, sent=4, received=8)
        assert select(found, "end", "MPI_File_write_at_all", rank=rank, bytes=3)
        assert select(found, "begin", "MPI_File_read_at", rank=rank, requested=8)
        assert select(found, "end", "MPI_File_read_at", rank=rank, bytes=5)
        assert select(found, "end", "MPI_Wait", rank=rank, bytes=8)
        # The ends of a row have one neighbour, and nobody comes before rank 0.
        size = 8 if rank == 1 else 4
        assert select(found, "begin", "MPI_Neighbor_alltoall", rank=rank, sent=size, received=size)
        assert select(found, "begin", "MPI_Exscan", rank=rank, received=4 if rank else 0)
        assert len(select(found, "begin", "MPI_Win_fence", rank=rank)) == 2

    # Across the intercommunicator.
    assert {event["rank"]: (event["root"], event["sent"], event["received"])
            for event in select(found, "begin", "MPI_Bcast") if event["channel"] != reverse} == \
           {0: (2, 0, 28), 1: (-1, 0, 0), 2: (2, 28, 0)}
    assert [(send["rank"], got["rank"]) for send, got in match(found)] == [(0, 2)]
    assert select(found, "begin", "MPI_Put", rank=0, target=2, bytes=8)


def report(trace, *options):
    return json.loads(corering("report", trace, "--json", *options).stdout)


def unmatched(found):
    return found["trace"]["unmatched_sends"], found["trace"]["unmatched_receives"]


def arrow_sizes(mpi):
    """What was sent and what was received, for each pair that readers make."""
    corering("export", mpi.trace, "--to", "chrome", "-o", mpi.folder / "out.json")
    slices = json.loads((mpi.folder / "out.json").read_text())["traceEvents"]
    sizes = {(one["pid"], one["tid"], one["ts"]): one["args"]["bytes"] for one in slices
             if one.get("cat") == "receive"}
    sent = {one["bind_id"]: one["args"]["bytes"] for one in slices if "bind_id" in one
            and one.get("cat") == "send"}
    return [(sent[one["bind_id"]], sizes[one["pid"], one["tid"], one["ts"]]) for one in slices
            if one.get("flow_in")]


def test_no_pair_is_false_after_drops(mpi):
    config = mpi.folder / "drop.yaml"
    config.write_text("rings: {size: 4KiB, on_full: drop}\n")
    command = mpi.traced(mpi.program("crowd"), "flood")
    mpi.launch("-n", 2, *command[:2], "--config", config, *command[2:])
    arrows = arrow_sizes(mpi)
    assert info(mpi.trace)["dropped"] and any(unmatched(report(mpi.trace)))
    assert arrows and all(out == got for out, got in arrows)


def test_ends_that_threads_compete_for_stay_unmatched(mpi):
    mpi.record(2, mpi.program("crowd"), "threads")
    arrows = arrow_sizes(mpi)
    assert all(out == got for out, got in arrows)
    paired = {out for out, _ in arrows}
    assert not paired & {1, 2, 3, 4} and paired >= {5, 6, 7, 8}
    sends = len(select(events(mpi.trace), "send"))
    assert unmatched(report(mpi.trace)) == (sends - len(arrows),) * 2


def test_messages_pair_rightly_in_any_order(mpi):
    result = mpi.launch("-n", 2, "env", f"LD_PRELOAD={mpi.program('cancels.so')}",
                        "ASAN_OPTIONS=verify_asan_link_order=0", *mpi.traced(mpi.program("order")))
    count, size = map(int, result.stdout.split())
    whole = report(mpi.trace)
    assert [(row["count"], row["bytes"]) for row in whole["matrix"]] == [(count, size)]
    assert unmatched(whole) == (0, 0)

    arrows = arrow_sizes(mpi)
    assert len(arrows) == count and all(out == got for out, got in arrows)

    # Its readers pair in order for each tag.
    need_tool("otf2-print")
    corering("export", mpi.trace, "--to", "otf2", "-o", mpi.folder / "otf2")
    queues = collections.defaultdict(lambda: collections.defaultdict(list))
    for way, tag, length in re.findall(r"^MPI_(SEND|RECV) .*Tag: (\d+), Length: (\d+)",
                                       run("otf2-print", *mpi.folder.glob("otf2/*.otf2")).stdout,
                                       re.MULTILINE):
        queues[way][tag].append(length)
    assert queues["SEND"] == queues["RECV"] and sum(map(len, queues["SEND"].values())) == count

    found = events(mpi.trace)
    start, = select(found, "mark", "the selection starts")
    part = report(mpi.trace, "--from", f"{start['time_ns']}ns")
    last = [send["bytes"] for send in select(found, "send", tag=5)][1:]
    assert [(row["count"], row["bytes"]) for row in part["matrix"]] == [(2, sum(last))]
    sends, receives = select(found, "send", tag=5)[1:], select(found, "receive", tag=5)[1:]
    assert part["matrix"][0]["mean_latency_ns"] == \
           sum(got["time_ns"] - send["time_ns"] for send, got in zip(sends, receives)) // 2


def test_two_jobs_in_one_trace_stay_apart(mpi, session):
    # Launchers of Open MPI that start together would race to make the same folder.
    launches = [" ".join(map(str, [f"OMPI_MCA_orte_tmpdir_base={mpi.folder}/{laps}", *mpi.launcher,
                                   "-n", 2, mpi.program("ring"), laps])) for laps in (3, 5)]
    mpi.run(*mpi.traced("sh", "-c", f"{launches[0]} & {launches[1]} && wait $!"))
    whole = report(mpi.trace, "--by", "rank")
    sent = collections.Counter()
    for row in whole["matrix"]:
        assert row["from"]["job"] == row["to"]["job"]
        assert row["from"]["label"] == f"job {row['from']['job']} rank {row['from']['rank']}"
        sent[row["from"]["job"]] += row["count"]
    assert sorted(sent.values()) == [7, 11] and unmatched(whole) == (0, 0)
    assert sorted((group["job"], group["rank"]) for group in whole["by_rank"]) == \
           sorted((job, rank) for job in sent for rank in (0, 1))
    for row in whole["late_senders"] + whole["late_receivers"]:
        assert row["late"]["job"] == row["waiter"]["job"]

    table = corering("print", mpi.trace, "--format", "csv", "--name", "MPI_Finalize").stdout
    assert {(row["job"], row["rank"]) for row in csv.DictReader(table.splitlines())} == \
           {(job, rank) for job in sent for rank in "01"}
    viewer = Viewer(session, trace=mpi.trace)
    viewer.wait_until_summarized()
    assert {re.search(r'mpi_job="(\w+)",rank="(\d)"', series).groups(): laps
            for series, laps in viewer.metrics().items() if "program_value" in series} == \
           {(job, rank): sent[job] // 2 for job in sent for rank in "01"}

    need_tool("otf2-print")
    corering("export", mpi.trace, "--to", "otf2", "-o", mpi.folder / "otf2")
    definitions = run("otf2-print", "-G", *mpi.folder.glob("otf2/*.otf2")).stdout
    assert len(re.findall(r'^COMM .*"MPI_COMM_WORLD"', definitions, re.MULTILINE)) == 2


def test_programs_without_a_launcher_are_jobs_of_their_own(mpi):
    mpi.run(*mpi.traced("sh", "-c", f"{mpi.program('ring')} 0 && {mpi.program('ring')} 0"))
    assert len({event["job"] for event in events(mpi.trace, "--name", "MPI_Finalize")}) == 2


def test_the_program_finds_its_state_as_it_left_it(mpi):
    compiler = f"mpicxx.{mpi.family}"
    need(shutil.which(compiler), compiler)
    mpi.run(compiler, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", "-Wl,-z,now",
            ROOT / "tests/system/mpi/state.cc", "-o", "state")
    plain_stack, plain = mpi.launch("-n", 2, "./state").stdout.splitlines()
    stack, traced = mpi.record(2, "./state").stdout.splitlines()
    assert traced == plain and "no-such-library" in plain
    assert plain.startswith("8000000000000800 8000000000000800 ")  # SIGRTMAX and SIGUSR2.
    assert int(stack) - int(plain_stack) <= 4096

    found = events(mpi.trace)
    assert_messages_lie_in_their_calls(found)
    assert [event["name"][4:] for event in select(found, "end", error=-1)] == \
           ["Bcast", "Bcast", "Recv", "Bcast"]
    assert len(select(found, "begin", "MPI_Sendrecv")) == 8
    assert [got["bytes"] for got in select(found, "receive", "MPI_Recv")] == [5]
    first, second = ([event["sequence"] for event in select(found, "begin", "MPI_Barrier", rank=r)]
                     for r in (0, 1))
    assert first == second == [1, 2, 3, 4]
    whole = report(mpi.trace)
    assert unmatched(whole) == (0, 0)
    assert not any(row["total"] for row in whole["span_counters"] if row["name"] == "MPI_Bcast")


@pytest.mark.parametrize("binding", ["HEADER", "MODULE", "F08"])
def test_fortran(mpi, binding):
    compiler = f"mpif90.{mpi.family}"
    need(shutil.which(compiler) and shutil.which("gfortran"), compiler)
    mpi.run(compiler, f"-D{binding}", ROOT / "tests/system/mpi/bindings.F90", "-o", "bindings")
    assert mpi.record(2, "./bindings").stdout == "total 3\n"
    found = events(mpi.trace)
    for rank in 0, 1:
        assert [event["name"][4:] for event in select(found, "begin", rank=rank)] == \
               ["Init", "Comm_split", "Irecv", "Send", "Waitany", "Allreduce", "Finalize"]
    assert sorted((send["rank"], got["rank"], got["bytes"]) for send, got in match(found)) == \
           [(0, 1, 8), (1, 0, 8)]


def test_around_the_launcher_through_a_script_and_dlopen_with_other_adapters(mpi):
    script = f"{PROGRAMS / 'load'} {mpi.program('ring.so')} 3; exit $?"
    result = mpi.run(*mpi.traced(*mpi.launcher, "-n", 2, "sh", "-c", script,
                                 adapters="mpi,pthread,io,malloc"))
    assert result.stdout == "token 6\n"
    assert len(match(events(mpi.trace, "--name", "MPI_*"))) == 7
    assert sorted(event["rank"] for event in events(mpi.trace, "--name", "before*")) == [0, 1]


def test_another_profiling_tool_still_gets_its_calls(mpi):
    result = mpi.launch("-n", 2, "env", f"LD_PRELOAD={PROGRAMS / 'other_tool.so'}",
                        "ASAN_OPTIONS=verify_asan_link_order=0",
                        *mpi.traced(mpi.program("ring"), 3))
    assert result.stdout.count("the tool saw a send") == len(match(events(mpi.trace))) == 7


def test_a_program_started_without_a_launcher_is_rank_0(mpi):
    assert mpi.run(*mpi.traced(mpi.program("ring"), 0)).stdout == "token 0\n"
    assert [thread["rank"] for thread in info(mpi.trace)["thread_list"]] == [0]


@pytest.mark.parametrize("untraced", [0, 2])
def test_an_untraced_rank_is_left_alone(mpi, untraced):
    mpi.env["CORERING_MPI_WAIT_MS"] = "200"
    ring = [mpi.program("ring"), 4]
    words = one_rank_each([ring if rank == untraced else mpi.traced(*ring) for rank in range(3)])
    assert mpi.launch(*words).stdout == "token 12\n"
    assert {event["rank"] for event in events(mpi.trace, kind="send")} == {0, 1, 2} - {untraced}
    assert "aligned by real time" in corering("info", mpi.trace).stdout


def test_a_program_without_mpi_is_unharmed(mpi):
    result = mpi.record(1, "sh", "-c", "echo plain")
    assert result.stdout == "plain\n" and "--trace mpi recorded nothing" in result.stderr
    assert info(mpi.trace)["events"] == 0


@pytest.mark.parametrize("version, reason", [
    ("Some other MPI 1.0", "neither Open MPI nor MPICH"),
    ("Open MPI v99", "build corering against this MPI"),
])
def test_an_unknown_mpi_runs_untraced_and_is_named(tmp_path, version, reason):
    mpi = Mpi("openmpi", tmp_path)
    mpi.env["STRANGER_VERSION"] = version
    run(*mpi.traced(PROGRAMS / "load", PROGRAMS / "stranger.so"), env=mpi.env)
    notice, = events(mpi.trace, kind="notice")
    assert reason in notice["text"] and "stranger.so" in notice["text"]
