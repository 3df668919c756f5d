"""report, export, top and view keep two hosts apart, even if their pids and tracks are the same."""

import re
import subprocess

import pytest

from exports import FORMATS, content_of, export, source_of
from harness import CORERING, Session, corering, events, need_root, program, run, wait_until
from live import Puppet, Viewer
from readers.content import same
from scripting import by, finding, report

HOSTS = ["ash", "birch"]


class Rank(Puppet):
    """Process 1 of a host of its own."""

    def __init__(self, session, rank):
        self.process = session.spawn("unshare", "--pid", "--kill-child", program("puppet"),
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.rank("", rank)


def start_hosts(folder, sessions):
    need_root("make namespaces")
    if run("unshare", "--uts", "--pid", "--fork", "true", status=None).returncode:
        pytest.skip("needs to make namespaces")
    for host in HOSTS:
        (folder / host).mkdir()
        sessions.append(Session(folder / host))
        sessions[-1].trace = folder / "trace"
        sessions[-1].start(wrapper=["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"',
                                    host])
    return [Rank(session, rank) for rank, session in enumerate(sessions)]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The trace, and what `top` showed while rank 0 waited for rank 1."""
    folder, sessions = tmp_path_factory.mktemp("hosts"), []
    try:
        ranks = waiter, late = start_hosts(folder, sessions)
        for rank, host in zip(ranks, HOSTS):
            rank.run(f"task on {host}", 7)
            rank.span(f"work on {host}", 0.02)
        for rank, host in zip(ranks, HOSTS):
            rank.finish(f"task on {host}", 7)
            rank.gauge("load", len(host))
        waiter.block("Recv", 1)
        late.begin("dawdle")

        def shown():
            text = run(CORERING, "top", folder / "trace", "--once").stdout
            return "Recv" in text and "dawdle" in text and text
        top = wait_until(shown, "both hosts in top")
        late.end("dawdle")
        late.send("halo", 0)
        waiter.span("pause", 0.02)  # Longer than the hosts' clocks can differ.
        waiter.receive("halo", 1)
        waiter.end("Recv")
        for rank, session in zip(ranks, sessions):
            rank.exit()
            session.stop()
    finally:
        for session in sessions:
            session.close()
    assert {(event["host"], event["pid"]) for event in events(folder / "trace")} == {
        ("ash", 1), ("birch", 1)}
    return folder / "trace", top


def test_top(job):
    assert "2 hosts" in job[1]
    assert re.search(r"0 +ash +1 .* Recv .* rank 1", job[1])
    assert re.search(r"1 +birch +1 .* dawdle", job[1])


def test_report(job):
    result = report(job[0], "--by", "rank")
    assert [(row["host"], row["rank"]) for row in result["workers"]] == [("ash", 0), ("birch", 1)]
    message, = result["matrix"]
    assert (message["from"]["host"], message["to"]["host"], message["bytes"]) == (
        "birch", "ash", 64)
    assert finding(result, "late")["worker"]["host"] == "birch"
    assert result["tasks"]["count"] == 2
    for group, host in zip(result["by_rank"], HOSTS, strict=True):
        assert {name for name in by("name", group["spans"]) if " on " in name} == {
            f"task on {host}", f"work on {host}"}


@pytest.mark.parametrize("form", ["perfetto", "chrome", "otf2", "paraver"])
def test_timelines(job, form, tmp_path):
    found, source = content_of(job[0], form, tmp_path), source_of(job[0])
    same(found.spans, source.spans)
    same(found.samples, source.samples)
    same(found.messages, source.messages)


@pytest.mark.parametrize("form", sorted(set(FORMATS) - {"perfetto", "chrome", "otf2", "paraver",
                                                        "vms"}))
def test_other_exports_hold_both_hosts(job, form, tmp_path):
    found = export(job[0], form, tmp_path)
    text = str(found) if form in ("ctf", "pprof") else "".join(
        file.read_text(errors="replace") for file in tmp_path.iterdir())
    assert all(f"task on {host}" in text for host in HOSTS)


def test_view_and_metrics(job, session):
    viewer = Viewer(session, trace=job[0])
    picture = viewer.picture(0, viewer.wait_until_summarized()["end_ns"])
    rows = picture.legend["rows"]
    assert sorted((row["host"], row["rank"]) for row in rows if row["pid"]) == [
        ("ash", 0), ("birch", 1)]
    arrow, = picture.answer["arrows"]
    assert (rows[arrow["from_row"]]["host"], rows[arrow["to_row"]]["host"]) == ("birch", "ash")
    metrics = viewer.metrics()
    for rank, host in enumerate(HOSTS):
        own = corering("print", job[0] / host).stdout.count("\n")
        assert metrics[f'corering_events_total{{host="{host}"}}'] == own
        assert metrics[f'corering_program_value{{name="load",kind="gauge",host="{host}",'
                       f'rank="{rank}",pid="1",tid="1"}}'] == len(host)
