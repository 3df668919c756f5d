"""A standing collector's trace: its list of jobs, and the selection of one."""

import json
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from harness import (BUILD, CORERING, ROOT, Session, assert_balanced, corering, events, info,
                     program, wait_until)
from live import Viewer

SMALL_FILES = "output: {rotate_size: 64KiB, flush_interval: 5ms%s}\n"
OWN_KINDS = {"notice", "wait", "dropped", "pause", "resume", "sample", "cpu_state", "cpu_use"}


def jobs(trace, **options):
    return json.loads(corering("jobs", trace, "--json", **options).stdout)


def named(session, name):
    """The script program, under another name."""
    path = session.folder / name
    if not path.exists():
        path.symlink_to(program("script"))
    return path


def play(session, name, *lines, **options):
    """Returns the pid."""
    process = session.spawn(named(session, name), stdin=subprocess.PIPE,
                            stdout=subprocess.DEVNULL, **options)
    process.communicate("".join(line + "\n" for line in lines))
    assert process.returncode == 0
    return process.pid


def hold(session, name, line):
    """A process that has done this, and stays."""
    process = session.spawn(named(session, name), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    tell(process, line)
    return process


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def assert_list_agrees_with_events(trace):
    counts = Counter(event["pid"] for event in events(trace) if event["kind"] not in OWN_KINDS
                     and not event.get("clipped") and not event.get("truncated"))
    listed = jobs(trace)
    assert {job["pids"][0]: job["events"] for job in listed if job["events"]} == counts
    return listed


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """A server that lives through a quick and a slow job."""
    session = Session(tmp_path_factory.mktemp("three"))
    try:
        session.start()
        server = hold(session, "server", "begin 1 serve")
        session.pids = [server.pid]
        for name, ms in ("quick", 1), ("slow", 300):
            session.pids.append(play(session, name, "begin 1 solve", f"sleep {ms}", "count 50 n",
                                     "end 1 solve"))
            tell(server, "mark 7 tick")
        server.communicate("end 1 serve\n")
        session.stop()
        yield session
    finally:
        session.close()


def test_the_list(three):
    listed = assert_list_agrees_with_events(three.trace)
    assert [(job["command"], job["pids"], job["events"], job["running"]) for job in listed] == [
        (name, [pid], count, False)
        for name, pid, count in zip(("server", "quick", "slow"), three.pids, (16, 52, 52))]
    whole = json.loads(corering("report", three.trace, "--json").stdout)
    assert [job["id"] for job in whole["jobs"]] == [job["id"] for job in listed]
    text = corering("jobs", three.trace).stdout
    assert all(job["id"] in text and job["start"][:19].replace("T", " ") in text for job in listed)


def test_each_way_to_name_a_job(three):
    slow = jobs(three.trace)[2]
    expected = [event for event in events(three.trace) if event["pid"] == three.pids[2]]
    assert slow["from_ns"] == expected[0]["time_ns"] < expected[-1]["time_ns"] <= slow["to_ns"]
    for words in (["--job", slow["id"]], ["--job", "last"], ["--job", "sl*"],
                  ["--pid", three.pids[2]]):
        assert [event for event in events(three.trace, *words) if event["pid"]] == expected
        report = json.loads(corering("report", three.trace, "--json", *words).stdout)
        assert [job["id"] for job in report["jobs"]] == [slow["id"]]
        assert report["trace"]["events"] == 52 and report["efficiency"]
    assert {event["pid"] for event in events(three.trace, "--job", "quick", "--job", "slow")} - {
        0} == set(three.pids[1:])


@pytest.mark.parametrize("command", [["report"], ["report", "--profile"], ["top", "--once"],
                                     ["print", "--spans"], ["print", "--name", "s*"],
                                     ["export", "--to", "folded", "-o", "-"]])
def test_every_reader_selects(three, command):
    for words in ["--job", "quick"], ["--pid", three.pids[1]]:
        text = corering(*command, three.trace, *words).stdout
        assert "solve" in text and "serve" not in text
    said = corering(*command, three.trace, "--job", "nothing", status=1).stderr
    assert "no job has the id or the program 'nothing'" in said
    assert "has that pid" in corering(*command, three.trace, "--pid", "1", status=1).stderr


def test_top_counts_the_job_alone(three):
    assert "\nevents 120, " in corering("top", three.trace).stdout
    for words in ["--job", "quick"], ["--pid", three.pids[2]]:
        assert "\nevents 52, " in corering("top", three.trace, *words).stdout


def test_top_shows_the_moment_at_which_a_window_or_a_cut_ends(three, tmp_path):
    begin, = events(three.trace, "--job", "slow", kind="begin")
    until = "--until", f"{begin['time_ns'] + 200_000_000}ns"
    corering("cut", three.trace, *until, "-o", tmp_path / "cut")
    for words in [three.trace, *until], [tmp_path / "cut"]:
        text = corering("top", *words).stdout
        assert text.startswith("as it was at")
        assert re.search(r"slow .* solve +200 ms", text) and re.search(r"server .* serve ", text)
        assert re.findall(r"(\w+) +\d+% +\(ended", text) == ["quick"]


def test_python_selects(three):
    script = ("import corering, sys; trace = corering.open(sys.argv[1]);"
              "print([list(trace.spans(**how).to_pandas().pid) for how in"
              "({'job': 'last'}, {'pid': int(sys.argv[2])}, {'job': 'server', 'start': '-1h'})])")
    result = three.run("/usr/bin/python3", "-c", script, three.trace, three.pids[1],
                       env={**three.env, "PYTHONPATH": str(BUILD / "lib/python3/dist-packages")})
    assert json.loads(result.stdout) == [[three.pids[2]], [three.pids[1]], [three.pids[0]]]


def test_diff_of_two_jobs(three):
    result = json.loads(
        corering("diff", three.trace, "--job", "quick", "--job", "last", "--json").stdout)
    for side, job in zip(("before", "after"), jobs(three.trace)[1:]):
        assert result[side]["events"] == 52
        assert result[side]["elapsed_ns"] == job["duration_ns"]


def test_a_running_job_and_a_follower(session):
    session.start()
    server = hold(session, "server", "mark 1 first")
    play(session, "other", "mark 1 other")
    wait_until(lambda: [job["running"] for job in jobs(session.trace)] == [True, False], "the list")
    assert jobs(session.trace)[0]["end"] is None
    follower = session.spawn(CORERING, "print", session.trace, "-f", "--job", "serv*",
                             stdout=subprocess.PIPE)
    assert "first" in follower.stdout.readline()
    play(session, "other", "mark 1 other")
    play(session, "server2", "mark 1 second")
    server.communicate("mark 1 third\n")
    session.stop()
    assert [line.split()[-1] for line in follower.stdout] == ["second", "third"]


@pytest.mark.parametrize("keep", ["", ", keep_size: 512KiB"])
def test_the_index_through_rotation_and_kills(session, keep):
    config = SMALL_FILES % keep
    session.start(config)
    silent = hold(session, "silent", "begin 1 wait")
    for number in range(90):
        play(session, "step", "begin 1 outer", f"vary {1500 + number} value", "end 1 outer")
        if number % 40 == 39:
            session.kill()
            session.start(config)
    session.stop()
    listed = assert_list_agrees_with_events(session.trace)
    # All that were there when the oldest file began start together.
    assert [silent.pid] in [job["pids"] for job in listed if job["from_ns"] == listed[0]["from_ns"]]
    assert (10 < len(listed) < 91) if keep else len(listed) == 91
    for job in listed[-1], listed[5]:
        found = [event for event in events(session.trace, "--job", job["id"])
                 if event["pid"] and event["kind"] not in OWN_KINDS]
        assert_balanced(found)
        assert len(found) == job["events"]


def test_the_list_and_a_job_read_nothing_else(session):
    """The middle of an old file is overwritten, which only a reader of all would notice."""
    session.start("output: {rotate_size: 1MiB}\n")
    play(session, "early", "vary 400000 value")
    session.ctl("rotate")
    play(session, "late", "mark 3 here")
    session.stop()
    before = jobs(session.trace)
    with open(min(session.trace.glob("*/*.crt")), "r+b") as file:
        file.seek(file.seek(0, 2) // 2)
        file.write(b"damage" * 10)
    corering("check", session.trace, status=1)
    assert jobs(session.trace) == before and before[0]["events"] == 400000
    assert len(events(session.trace, "--job", "late", kind="mark")) == 3


def test_drops_belong_to_their_job(session):
    session.start("rings: {size: 64KiB, on_full: drop}\n")
    play(session, "calm", "mark 5 here")
    session.ctl("flush")
    session.collector.send_signal(signal.SIGSTOP)
    play(session, "flood", "count 100000 n")
    session.collector.send_signal(signal.SIGCONT)
    session.stop(status=0)
    calm, flood = jobs(session.trace)
    assert calm["dropped"] == 0 < flood["dropped"] == 100000 - flood["events"]
    assert json.loads(corering("report", session.trace, "--json", "--job",
                               "calm").stdout)["trace"]["dropped"] == 0


def test_a_trace_of_release_1(tmp_path):
    trace = shutil.copytree(ROOT / "tests/compat/format-1/trace", tmp_path / "trace")
    listed = jobs(trace)
    assert sum(job["events"] for job in listed) == info(trace)["events"]
    whole = json.loads(corering("report", trace, "--json").stdout)
    assert {job["id"] for job in whole["jobs"]} == {job["id"] for job in listed}


def test_metrics_have_the_running_and_the_newest_jobs(session):
    session.start()
    hold(session, "server", "mark 2 here")
    session.run("sh", "-c", 'for i in $(seq 105); do echo mark 1 here | "$0"; done',
                named(session, "step"))
    session.ctl("flush")
    listed = jobs(session.trace)
    viewer = Viewer(session)
    found = dict(re.findall(r'^corering_job_events{job_id="(\w+)",.*} (\d+)$',
                            viewer.get("/metrics"), re.M))
    viewer.stop()
    assert len(listed) == 106
    assert found == {job["id"]: str(job["events"]) for job in listed[:1] + listed[-99:]}


def test_jobs_of_a_sampled_run(tmp_path):
    """The sampler and the collector each know the process, and it counts once."""
    trace = tmp_path / "trace"
    corering("run", "--trace", "cpu", "-o", trace, "--", program("script"),
             input="begin 1 solve\nsleep 50\nend 1 solve\n")
    job, = jobs(trace)
    assert (job["command"], job["events"], len(job["pids"])) == ("script", 2, 1)
    whole, selected = (json.loads(corering("report", trace, "--json", *words).stdout)
                       for words in ([], ["--job", job["id"]]))
    assert [row["id"] for row in whole["jobs"]] == [job["id"]]
    assert (selected["spans"], selected["workers"]) == (whole["spans"], whole["workers"])


@pytest.mark.parametrize("config", ["", "events: {arguments: true}\n"])
def test_the_scheduler_and_the_arguments(session, config):
    session.start(config)
    for words in ["--key", "s3cret \x1b[2J"], ["x" * 500], []:
        session.run(program("script"), *words, input="mark 1 here\n",
                    env={**session.env, "SLURM_JOB_ID": f"471{len(words)}", "SLURM_STEP_ID": "0"})
    assert (b"s3cret" in session.segment.read_bytes()) <= bool(config)
    session.stop()
    listed = jobs(session.trace)
    assert [job["scheduler_id"] for job in listed] == ["4712.0", "4711.0", "4710.0"]
    assert [job["arguments"] for job in listed] == (
        ["--key s3cret \x1b[2J", "x" * 204 + "...", None] if config else [None] * 3)
    assert "\x1b" not in corering("jobs", session.trace).stdout
    assert [event["pid"] for event in events(session.trace, "--job", "4711", kind="mark")] == (
        listed[1]["pids"])
