"""The report of several hosts is true, and the same for any number of threads or ranks."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import termios

import pytest

from harness import BUILD, CORERING, corering, events, need_tool, run
from mpi_jobs import LAUNCHERS, Mpi, one_rank_each
from scripting import by, report
from stored_samples import SAMPLED, only_samples

RANKS, SLOW = 12, 5


def cluster(folder, pattern, hosts, ranks=RANKS, steps=40, spans=3, slow=SLOW):
    """Returns the trace, and what the simulation knows of it."""
    trace = folder / f"{pattern}-{hosts}"
    made = run(BUILD / "tests/cluster/cluster", trace, pattern, hosts, ranks, steps, spans, slow)
    return trace, json.loads(made.stdout)


def total(rows, key):
    return sum(row[key] for row in rows)


def without_places(value):
    """What does not depend on how the ranks are spread over hosts. Equal rows may swap."""
    if isinstance(value, list):
        return sorted((without_places(row) for row in value), key=json.dumps)
    if isinstance(value, dict):
        return {key: without_places(part) for key, part in value.items()
                if key not in ("host", "pid", "tid", "worst_at_ns", "last")}
    return value


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """Long enough for several windows of time."""
    return cluster(tmp_path_factory.mktemp("windows"), "halo", 70, 70, steps=400)


@pytest.mark.parametrize("pattern, slow", [
    ("halo", SLOW), ("ids", SLOW), ("chain", 2), ("master", SLOW)])
@pytest.mark.parametrize("hosts", [3, RANKS])
def test_hosts_give_what_one_host_gives(tmp_path, pattern, slow, hosts):
    one = report(cluster(tmp_path, pattern, 1, slow=slow)[0], "--tree", "--by", "rank")
    trace, truth = cluster(tmp_path, pattern, hosts, slow=slow)
    many = report(trace, "--tree", "--by", "rank")

    assert many["trace"]["events"] == truth["events"]
    assert total(many["matrix"], "count") == truth["messages"]
    assert total(many["flows"], "count") == truth["flows"]
    assert total(many["late_senders"], "wait_ns") == truth["late_sender_ns"]
    assert total(many["collectives"], "wait_ns") == truth["collective_ns"]
    for key in one.keys() - {"findings", "notes"}:
        assert without_places(many[key]) == without_places(one[key]), key
    first, expected = many["findings"][0], one["findings"][0]
    assert (first["kind"], first["rank"]) == ("late", slow)
    assert "rebalance" in first["text"]
    assert first["lost_ns"] == pytest.approx(expected["lost_ns"], rel=0.03)
    assert [row["kind"] for row in many["findings"]] == [row["kind"] for row in one["findings"]]


def test_a_healthy_job_has_no_finding(tmp_path):
    result = report(cluster(tmp_path, "halo", 6, slow=-1)[0])
    assert [row["kind"] for row in result["findings"]] == ["hot_spot"]


def test_blame_follows_a_chain_through_all_hosts(tmp_path):
    trace, _ = cluster(tmp_path, "chain", 60, 60, steps=100, slow=0)
    result = report(trace)
    first = result["findings"][0]
    assert (first["kind"], first["rank"]) == ("late", 0)
    assert first["lost_ns"] > 0.9 * total(result["late_senders"], "wait_ns")


def test_nothing_is_lost_between_windows(windows):
    trace, truth = windows
    result = report(trace)
    assert result["trace"]["events"] == truth["events"]
    assert (result["trace"]["unmatched_sends"], result["trace"]["unmatched_receives"]) == (0, 0)
    assert total(result["matrix"], "count") == truth["messages"]
    assert total(result["late_senders"], "wait_ns") == truth["late_sender_ns"]
    assert total(result["collectives"], "wait_ns") == truth["collective_ns"]
    assert total(result["collectives"], "times_last") == 400
    assert result["findings"][0]["rank"] == SLOW


@pytest.mark.parametrize("options", [[], ["--from", "100ms", "--to", "300ms"], ["--ranks", "0-5"]])
def test_any_number_of_threads_gives_the_same_bytes(windows, options):
    outputs = {corering("report", windows[0], "--json", "--jobs", jobs, *options).stdout
               for jobs in (1, 2, 7)}
    assert len(outputs) == 1


@pytest.mark.parametrize("options, keys", [
    (["--from", "20ms", "--to", "50ms"], []),  # Its first pairs are guesses.
    (["--job", "last"], ["trace", "matrix", "late_senders"]),
    (["--ranks", "0-4"], ["trace", "matrix", "late_senders"])])
def test_selections_hold_across_hosts(tmp_path, options, keys):
    one, many = (report(cluster(tmp_path, "halo", hosts)[0], *options) for hosts in (1, 4))
    for key in ["spans", "workers", "collectives", "efficiency", *keys]:
        assert without_places(many[key]) == without_places(one[key]), key


def test_an_export_finds_the_outlier_among_hosts(tmp_path):
    trace, _ = cluster(tmp_path, "halo", 4)
    corering("export", trace, "--to", "folded", "--outliers", "-o", tmp_path / "out")
    assert "rebalance" in (tmp_path / "out").read_text()


def test_damage_on_one_host_is_told_once(tmp_path):
    trace, _ = cluster(tmp_path, "halo", 4, steps=1000, spans=20)
    damaged = trace / "node2/00000001.crt"
    with damaged.open("r+b") as file:
        file.seek(damaged.stat().st_size // 2)
        file.write(b"\xff" * 64)
    one, three = (corering("report", trace, "--json", "--jobs", jobs, status=1) for jobs in (1, 3))
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr)
    assert one.stderr.count("node2/00000001.crt") == 1
    result = json.loads(one.stdout)
    assert result["trace"]["damaged_places"] == 1
    assert len(by("label", result["workers"])) == RANKS


def test_many_hosts_need_few_descriptors(tmp_path):
    trace, truth = cluster(tmp_path, "halo", 200, 200, steps=2)
    output = run("prlimit", "--nofile=32", CORERING, "report", trace, "--json", "--jobs", 4).stdout
    assert json.loads(output)["trace"]["events"] == truth["events"]


@pytest.mark.parametrize("family", LAUNCHERS)
def test_ranks_give_the_same_bytes(tmp_path, windows, family):
    mpi = Mpi(family, tmp_path)
    over_mpi = mpi.launch("-n", 3, CORERING, "report", windows[0], "--json", "--mpi")
    assert over_mpi.stdout == corering("report", windows[0], "--json", "--jobs", 1).stdout


@pytest.mark.parametrize("trace", [SAMPLED, SAMPLED.parents[1] / "jobs/trace"], ids=["one", "jobs"])
def test_a_profile_of_sampled_threads_is_the_same_in_any_slices(trace):
    """A slice may hear of a thread from the sampler first, or from the collector."""
    assert len({corering("report", trace, "--profile", "--json", "--jobs", jobs).stdout
                for jobs in (1, 2, 3, 7, 40)}) == 1
    alone = report(trace, "--profile", "--jobs", 3)
    assert alone["trace"].items() <= report(trace)["trace"].items()


def test_a_profile_of_samples_alone_keeps_its_selection_on_several_hosts(tmp_path):
    trace = only_samples(tmp_path)
    shutil.copytree(cluster(tmp_path, "halo", 2)[0], trace, dirs_exist_ok=True)
    pid = next(iter(events(only_samples(tmp_path / "alone"), kind="sample")))["pid"]
    whole, profile = (report(trace, "--pid", pid, *more) for more in ([], ["--profile"]))
    assert whole["functions"] and not profile.get("spans")
    assert profile["trace"]["samples"] == whole["trace"]["samples"]
    assert profile["functions"] == whole["functions"]


def test_more_ranks_than_hosts(tmp_path):
    for hosts in 1, 2:
        trace, _ = cluster(tmp_path, "halo", hosts)
        over_mpi = Mpi("mpich", tmp_path).launch("-n", 3, CORERING, "report", trace, "--mpi")
        assert over_mpi.stdout == corering("report", trace).stdout


@pytest.mark.parametrize("other, options, reason", [
    ("missing", [], "No such file"), ("missing", ["--job", "last"], "No such file"),
    ("halo-3", [], "the same files")])
def test_a_failed_rank_fails_the_report_and_names_its_host(tmp_path, other, options, reason):
    trace, _ = cluster(tmp_path, "halo", 4)
    cluster(tmp_path, "halo", 3)
    result = Mpi("mpich", tmp_path).launch(
        "-n", 1, CORERING, "report", trace, "--mpi", *options, ":",
        "-n", 1, CORERING, "report", tmp_path / other, "--mpi", *options, status=1)
    assert result.stdout == ""
    assert f"rank 1 on {os.uname().nodename}: " in result.stderr and reason in result.stderr


def test_the_command_needs_no_mpi(windows):
    assert "mpi" not in run("readelf", "--dynamic", CORERING).stdout
    assert "needs a launcher" in corering("report", windows[0], "--mpi", status=1).stderr


@pytest.fixture(scope="module", name="long_hosts")
def make_long_hosts(tmp_path_factory):
    """By the number of hosts: traces in which each host has several chunks."""
    folder = tmp_path_factory.mktemp("long")
    return {hosts: cluster(folder, "halo", hosts, 2 * hosts, 3000, 20, 1)[0] for hosts in (1, 2)}


def upset_in_replay(trace, host, upset, words=("report", "--jobs", 1)):
    """A wrapper that delays or kills the command when it reads the host's second large chunk."""
    need_tool("strace")
    watch = ["strace", "-qq", "-P", trace / f"node{host}/00000001.crt", "-e", "trace=pread64"]
    reads = run(*watch, CORERING, *words, trace).stderr.splitlines()
    large = [number for number, line in enumerate(reads, 1) if int(line.split()[-1]) > 30000]
    return [*watch, "-o", os.devnull, "-e", f"inject=pread64:{upset}:when={large[1]}"]


@contextlib.contextmanager
def slow_report_on_terminal(trace, jobs, stdout, instead=None):
    """Gives the process, and the terminal that controls it and shows its stderr."""
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    if instead:
        command = [*upset_in_replay(trace, 0, "delay_enter=550000", instead),
                   CORERING, *instead, trace]
    else:
        command = [*upset_in_replay(trace, 0, "delay_enter=550000"),
                   CORERING, "report", trace, "--json", "--jobs", str(jobs)]
    terminal, follower = pty.openpty()
    process = subprocess.Popen(command, stdin=follower, stdout=stdout, stderr=follower,
                               start_new_session=True, preexec_fn=take_terminal)
    os.close(follower)
    try:
        yield process, terminal
    finally:
        process.kill()
        process.wait()
        os.close(terminal)


def read_terminal(terminal, until=None):
    """Up to a text, or until the command has ended."""
    shown = ""
    with contextlib.suppress(OSError):
        while not (until and until in shown):
            shown += os.read(terminal, 4096).decode()
    return shown


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_terminal_shows_progress_and_is_left_clean(tmp_path, long_hosts, hosts):
    with (tmp_path / "out").open("w") as out:
        with slow_report_on_terminal(long_hosts[hosts], 2, out) as (process, terminal):
            shown = read_terminal(terminal)
            assert process.wait(60) == 0
    assert re.fullmatch(r"(\rReading: +\d+%)+\r\033\[K", shown)
    percents = [int(number) for number in re.findall(r"\d+", shown)]
    assert percents == sorted(percents) and 0 < percents[-1] <= 100
    without = corering("report", long_hosts[hosts], "--json")
    assert ((tmp_path / "out").read_text(), without.stderr) == (without.stdout, "")


def test_the_search_for_the_longest_spans_shows_progress(long_hosts):
    with slow_report_on_terminal(long_hosts[1], 1, subprocess.DEVNULL,
                                 ["print", "--top", "3"]) as (_, terminal):
        assert re.fullmatch(r"(\rReading: +\d+%)+\r\033\[K", read_terminal(terminal))


def test_ctrl_c_in_the_replay_ends_all_threads(long_hosts):
    """Its output is a full pipe, so the report cannot be over before the key is pressed."""
    outlet, inlet = os.pipe()
    os.write(inlet, bytes(fcntl.fcntl(inlet, fcntl.F_GETPIPE_SZ)))
    try:
        with slow_report_on_terminal(long_hosts[2], 2, inlet) as (process, terminal):
            assert "Reading" in read_terminal(terminal, "%")
            os.write(terminal, b"\x03")
            assert process.wait(60) == -signal.SIGINT
    finally:
        os.close(outlet)
        os.close(inlet)


@pytest.mark.parametrize("family", LAUNCHERS)
def test_a_killed_rank_fails_the_report_and_its_host_is_named(tmp_path, long_hosts, family):
    mpi = Mpi(family, tmp_path)
    command = [CORERING, "report", long_hosts[2], "--mpi"]
    doomed = [*upset_in_replay(long_hosts[2], 1, "signal=KILL"), *command]
    result = mpi.launch(*one_rank_each([command, doomed]), status=None)
    assert result.returncode != 0
    assert "Findings" not in result.stdout
    assert os.uname().nodename in result.stdout + result.stderr
