"""The sampler follows threads and processes, and its times are the kernel's."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import need_root, run, wait_until
from sampling import FACTS, KERNEL, NOBODY, compiled, read, sample


@pytest.fixture(scope="module")
def public():
    """A folder with the tool and the program, which any user can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(FACTS, folder)
        (folder / "facts").rename(folder / "tool")
        compiled(folder / "planted")
        yield folder


@pytest.fixture
def planted(public):
    return public / "planted"


def sample_unprivileged(public, *command, limits=(), **options):
    (public / "facts").unlink(missing_ok=True)
    return sample(public, *command, tool=public / "tool", **options,
                  wrapper=("prlimit", "--memlock=0", *limits, *(NOBODY * (os.geteuid() == 0))))


class Attached:
    def __init__(self, session, planted, *arguments, options=("-p",)):
        self.path = session.folder / "facts"
        self.app = session.spawn(planted, "server", 30, *arguments, stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE)
        self.work("x")
        self.tool = session.spawn(FACTS, "-z", 999, "-o", self.path, *options, self.app.pid)
        wait_until(lambda: read(self.path).watermarks, "the attach")

    def work(self, letters):
        self.app.stdin.write(letters)
        self.app.stdin.flush()
        assert self.app.stdout.read(len(letters)) == letters

    def tell(self, number, answer):
        self.tool.send_signal(number)
        wait_until(lambda: f"\n{answer}\n" in self.path.read_text(), answer)

    def detach(self):
        self.tool.terminate()
        assert self.tool.wait() == 0
        return read(self.path)


def test_states_agree_with_schedstat_and_the_clock_for_an_ordinary_user(public, planted):
    facts = sample_unprivileged(public, planted, "rivals", 150)
    assert facts.stdout.count("\n") == 2 and not facts.lost
    for name, *numbers in map(str.split, facts.stdout.split("\n")[:-1]):
        wall, running, waiting, _ = map(int, numbers)
        spent = facts.thread(name).spent
        # schedstat leaves out time that a hypervisor stole, and counts waits after a wake-up.
        assert spent["running"] == pytest.approx(running, rel=0.1) and not spent["unknown"]
        assert waiting * 0.8 < spent["preempted"] < waiting * 1.1 + 20e6
        assert sum(spent.values()) >= wall
        assert (spent["blocked"] >= 300e6) == (name == "sleeper")
        samples = [s for s in facts.samples if s.thread.name == name]
        assert len(samples) == pytest.approx(running / 1e6, rel=0.2)
    assert facts.whole_share() > 0.99


def test_time_in_the_kernel_is_shown(planted, tmp_path):
    facts = sample(tmp_path, planted, "in_kernel", 100)
    assert len(facts.inside(KERNEL)) == pytest.approx(100, rel=0.25)
    assert len(facts.inside("leaf")) == pytest.approx(100, rel=0.15)
    assert len({sample.time for sample in facts.inside(KERNEL)}) > 0.9 * len(facts.inside(KERNEL))
    totals = facts.threads[0].totals[-1]
    assert totals.kernel > 30e6 and totals.minor_faults > 64


def test_short_processes_and_their_parents(planted, tmp_path):
    facts = sample(tmp_path, "sh", "-c", f"for i in $(seq 50); do {planted} outer 3; done; echo $$")
    children = [process for process in facts.execs if process.name == "planted"]
    assert len(children) == 50 and {child.parent for child in children} == {int(facts.stdout)}
    assert set(facts.chains("leaf", "main|outer")) == {"main outer"}
    assert len({s.thread.pid for s in facts.inside("leaf")}) > 45


def test_time_in_processes_too_short_for_a_sample_is_told(planted, tmp_path):
    facts = sample(tmp_path, "sh", "-c", f"for i in $(seq 80); do {planted} outer 2; done",
                   options=())
    notice, = facts.notices
    running = sum(thread.spent["running"] for thread in facts.threads)
    assert int(notice.split("%")[0]) == pytest.approx(
        100 - 100 * len(facts.samples) * 1e9 / 199 / running, abs=5)


def test_an_orphan_is_followed_to_its_end(planted, tmp_path):
    facts = sample(tmp_path, "sh", "-c", f"(sleep 0.2; {planted} outer 20) &")
    assert facts.inside("leaf") and not any(thread.is_detached for thread in facts.threads)


def test_an_exec_from_a_second_thread(planted, tmp_path):
    facts = sample(tmp_path, planted, "exec_in_thread", 0, planted, "outer", 20)
    assert len(facts.execs) == 2 and set(facts.chains("leaf", "main|outer")) == {"main outer"}


def test_ranks_namespaces_and_reused_pids(planted, tmp_path):
    need_root("make a pid namespace")
    script = f"env PMI_RANK=7 {planted} outer 300; true"
    facts = sample(tmp_path, "unshare", "--pid", "--fork", "sh", "-c", script)
    app = facts.execs[-1]
    assert (app.own_pid, app.rank, app.command) == (2, 7, f"{planted} outer 300")
    assert app.namespace not in (0, os.stat("/proc/self/ns/pid").st_ino)

    again = "echo 99 > /proc/sys/kernel/ns_last_pid"
    facts = sample(tmp_path, "sh", "-c", f"{again}; {planted} outer 20; {again}; "
                   f"{planted} realigned 20; true",
                   wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
    first, second = (facts.inside(name)[0].thread for name in ("outer", "realigned"))
    assert first.pid == second.pid == 100 and first is not second


def test_attach_while_threads_are_born_then_pause_forget_and_detach(session, planted):
    attached = Attached(session, planted, 20, "churn")
    attached.work("xc")
    attached.tell(signal.SIGUSR1, "paused")
    attached.work("xxxc")
    attached.tell(signal.SIGUSR1, "resumed")
    attached.tell(signal.SIGUSR2, "forget")
    attached.work("xc")
    facts = attached.detach()
    attached.work("x")
    if not facts.lost:
        assert len(facts.inside("outer")) == pytest.approx(60, rel=0.25)
        assert len(facts.inside("realigned")) == pytest.approx(60, rel=0.25)
    idle = [thread for thread in facts.threads if thread.name == "idle"]
    assert len(idle) == 20 and facts.processes[0].command == f"{planted} server 30 20 churn"
    assert all(t.is_detached and not t.is_new and t.spent["blocked"] and t.spent["unknown"]
               and not t.spent["running"] for t in idle)


@pytest.mark.parametrize("work_follows", [False, True])
def test_losses_are_counted(session, planted, work_follows):
    attached = Attached(session, planted, 0)
    attached.tool.send_signal(signal.SIGSTOP)
    attached.work("x" * 10)
    attached.tool.send_signal(signal.SIGCONT)
    wait_until(lambda: read(attached.path).samples, "samples")
    attached.work("x" * work_follows)
    facts = attached.detach()
    assert len(facts.inside(KERNEL)) < 30
    assert facts.lost and len(facts.samples) < 300 < len(facts.samples) + facts.lost + 30


def test_refusals_say_why(session, public, planted):
    confined = run(planted, "confined", 0, FACTS, "touch", session.folder / "ran", status=1)
    assert "seccomp" in confined.stderr and not (session.folder / "ran").exists()
    assert "no process 0" in run(FACTS, "-p", 0, status=1).stderr
    assert "from 1 to 10000" in run(FACTS, "-z", 0, "true", status=1).stderr
    attached = Attached(session, planted, 300)
    limit = f"--nofile={100 + os.cpu_count() * 4}"
    assert "ulimit -Hn" in run("prlimit", limit, FACTS, "-p", attached.app.pid, status=1).stderr


@pytest.mark.parametrize("source", [(), ("-P",)])
def test_another_users_process_is_refused(session, public, source):
    need_root("be two users")
    ours = session.spawn("sleep", 100)
    result = run(*NOBODY, public / "tool", *source, "-p", ours.pid, status=1)
    assert "another user" in result.stderr and str(ours.pid) not in result.stdout


def test_polling_where_perf_events_are_forbidden(planted, tmp_path):
    facts = sample(tmp_path, "sh", "-c", f"PMI_RANK=3 {planted} rivals 200; true", options=("-P",),
                   wrapper=(planted, "confined", 0))
    assert not facts.samples and facts.execs[-1].rank == 3
    truth = {words[0]: list(map(int, words[2:4]))
             for words in map(str.split, facts.stdout.split("\n")[:-1])}
    assert facts.thread("sleeper").totals[-1][:2] == pytest.approx(truth["sleeper"], rel=0.03,
                                                                   abs=20e6)
    assert 0 < facts.thread("spinner").totals[-1].running < truth["spinner"][0] * 1.03
