"""Starting and steering the sampler: run, profile, attach, a standing collector and ctl."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import (BUILD, COLLECTORD, CORERING, TIMEOUT, corering, events, info, need_root,
                     program, run, wait_until)
from mpi_jobs import Mpi
from sampling import NOBODY, SAMPLER
from scripting import report

APP = program("sampled")
CONFIG = "rings: {size: 64KiB}\nsampling: {hertz: 999}\n"
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def functions(trace):
    """How many samples have each function on their stack."""
    return Counter(name for sample in events(trace, kind="sample")
                   for name in {frame["function"] for frame in sample["stack"]})


def is_about(samples, milliseconds):
    return 0.5 * milliseconds < samples < 1.5 * milliseconds


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Job:
    """`sampled` under `corering run`. It starts and ends with a step "wait"."""

    def __init__(self, session, *steps, config="", command=(APP,), **options):
        self.trace, self.log = session.trace, session.folder / "run.log"
        with open(self.log, "w") as log:
            self.run = session.spawn(CORERING, "run", "-c", session.config(CONFIG + config), "-o",
                                     self.trace, "--trace", "cpu", "--", *command, "wait", *steps,
                                     "wait", stderr=log, start_new_session=True, **PIPES,
                                     **options)
        self.pid = int(self.run.stdout.readline())
        self.session = re.search(r"session +(\S+)", corering("ctl", self.trace, "status").stdout)[1]

    def ctl(self, *words, **options):
        return corering("ctl", "-s", self.session, *words, **options).stdout

    def pid_of(self, helper):
        found = re.search(helper + r" +running, pid (\d+)", self.ctl("status", status=None))
        return found and int(found[1])

    def go_on(self):
        print(file=self.run.stdin, end="\n", flush=True)
        return self.run.stdout.readline()

    def end(self):
        helpers = self.pid_of("collector"), self.pid_of("sampler")
        self.go_on()
        assert self.run.wait(TIMEOUT) == 0, self.log.read_text()
        assert_ended(self.trace, helpers)


def assert_ended(trace, helpers):
    wait_until(lambda: all(map(is_gone, helpers)), "the collector and the sampler to end")
    assert info(trace)["complete"]
    corering("check", trace)


# ---- run and profile ----

def test_the_command_is_sampled_from_its_exec_on(session):
    result = corering("run", "-c", session.config(CONFIG), "-o", session.trace, "--trace",
                      "cpu,pthread", "--", APP, "alpha=100", "fork", "beta=50")
    found = functions(session.trace)
    assert is_about(found["alpha"], 100) and is_about(found["beta"], 50)
    assert f"{len(events(session.trace, kind='sample'))} samples, 0 lost" in result.stderr
    assert len(events(session.trace, kind="begin")) == 2
    assert info(session.trace)["processes"] == 2


def test_without_trace_there_is_no_sampler(session):
    corering("run", "-o", session.trace, "--", APP, "alpha=1")
    assert not list(session.trace.glob("*.cpu"))


def test_profile_twice_in_one_folder(tmp_path):
    (tmp_path / "profile-2").mkdir()
    (tmp_path / "profile-2/notes").write_text("mine")
    for folder in "profile-1", "profile-3":
        result = corering("profile", "--", "sh", "-c", f"{APP} alpha=60; echo done; exit 7",
                          cwd=tmp_path, status=7)
        assert result.stdout == "done\n" + corering("report", tmp_path / folder).stdout
        assert "recorded nothing" not in result.stderr and folder in result.stderr
        assert functions(tmp_path / folder)["alpha"]
    assert os.listdir(tmp_path / "profile-2") == ["notes"]


@pytest.mark.parametrize("folder", ["a;b", "it's(1)*", "-a"])
def test_the_command_that_profile_suggests_can_be_pasted(tmp_path, folder):
    result = corering("profile", f"--output={folder}", "--", "true", cwd=tmp_path)
    suggested = re.search(r"`corering (report .*?)`", result.stderr)[1]
    assert run("sh", "-c", f"{CORERING} {suggested}", cwd=tmp_path).stdout == result.stdout


def test_the_report_stays_out_of_the_commands_results(tmp_path):
    result = run("sh", "-c", f"{CORERING} profile -- echo 42 >results; "
                 f"{CORERING} profile -- true >report; "
                 f"{CORERING} profile --json --report report.json -- echo 43", cwd=tmp_path)
    assert (tmp_path / "results").read_text() == "42\n" and result.stderr.count("Findings") == 1
    assert "Findings" in (tmp_path / "report").read_text()
    assert result.stdout == "43\n"
    assert "findings" in json.loads((tmp_path / "report.json").read_text())


@pytest.mark.parametrize("flags, found", [
    ([], 0), (["-pg"], 0), (["-Wl,-z,now"], 0), (["-Wl,--no-as-needed", "-lgomp"], 1)])
def test_auto_does_not_pose_as_a_library_that_the_program_tests_for(flags, found, tmp_path):
    (tmp_path / "probe.c").write_text(
        "__attribute__((weak)) int MPI_Init(), GOMP_barrier();\n"
        "int (*volatile kept)() = MPI_Init;\n"
        "int main(void) {\n"
        "    if (GOMP_barrier) GOMP_barrier();\n"
        "    return !!GOMP_barrier + 2 * (MPI_Init || kept);\n"
        "}")
    run("gcc", "-fPIE", "-pie", "probe.c", *flags, cwd=tmp_path)
    run("./a.out", status=found, cwd=tmp_path)
    corering("run", "--trace", "auto", "--", "sh", "-c", "./a.out; exit $?", status=found,
             cwd=tmp_path)


@pytest.mark.parametrize("family, outside", [("openmpi", False), ("mpich", False), ("mpich", True)])
def test_ranks_share_a_sampler_and_a_report(family, outside, tmp_path):
    mpi = Mpi(family, tmp_path)
    profile, launch = [CORERING, "profile", "--"], [*mpi.launcher, "-n", 3]
    # Like MPI_Init, this keeps a rank from ending before the others have begun.
    rank = ["sh", "-c", f"touch began.$$; {APP} alpha=60; "
            "until [ $(ls began.* | wc -l) = 3 ]; do sleep 0.05; done"]
    result = mpi.run(*(profile + launch if outside else launch + profile), *rank)
    assert result.stdout.count("Findings") == result.stderr.count("corering-sampler:") == 1
    [trace] = tmp_path.glob("profile-*")
    assert {sample["rank"] for sample in events(trace, kind="sample")
            if sample["name"] == "alpha"} == {0, 1, 2}


def test_collector_and_sampler_do_not_stay_on_the_cores_of_one_rank(session):
    cores = os.sched_getaffinity(0)
    if len(cores) == 1:
        pytest.skip("needs two cores")
    session.env["PMI_RANK"] = "0"
    job = Job(session, preexec_fn=lambda: os.sched_setaffinity(0, [min(cores)]))
    assert os.sched_getaffinity(job.pid_of("sampler")) == cores > os.sched_getaffinity(job.pid)
    assert os.sched_getaffinity(job.pid_of("collector")) == cores
    job.go_on()
    job.end()


def test_the_host_that_ends_last_reports_for_all(session):
    need_root("play two hosts")
    hosts = [session.spawn("unshare", "--uts", "--mount", "sh", "-ec",
                           f'hostname {name}; mount -t tmpfs shm /dev/shm; exec "$@"', "sh",
                           CORERING, "profile", "--", APP, "wait", f"{name}=50", cwd=session.folder,
                           env=dict(os.environ, CORERING_JOB="one"), **PIPES)
             for name in ("alpha", "beta")]
    assert all(host.stdout.readline() for host in hosts)
    first, last = (host.communicate("\n", TIMEOUT)[0] for host in hosts)
    assert not first and last == corering("report", session.folder / "profile-1").stdout
    assert "alpha" in last and "beta" in last


def test_programs_that_the_command_leaves_running_are_sampled_to_their_end(session):
    job = Job(session, "alpha=50", command=("sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", APP))
    assert job.run.wait(TIMEOUT) == 0
    job.go_on()
    job.end()
    assert is_about(functions(job.trace)["alpha"], 50)


# ---- ctl, files and folders ----

def test_pause_resume_flush_and_rotate(session):
    job = Job(session, "alpha=50", "wait", "beta=50", "wait", "alpha=50",
              config="events: {start_paused: true}\noutput: {flush_interval: 1h}")
    job.go_on()
    job.ctl("resume")
    job.go_on()
    job.ctl("flush")
    assert is_about(functions(job.trace)["beta"], 50)
    assert f"{len(events(job.trace, kind='sample'))} samples, 0 lost" in job.ctl("status")
    [stream] = job.trace.glob("*.cpu")
    job.ctl("rotate")
    assert len(list(stream.glob("[0-9]*"))) == 2
    job.ctl("pause")
    job.go_on()
    job.end()
    assert not functions(job.trace)["alpha"]


def test_the_two_streams_share_keep_size(session):
    def sizes():
        job.ctl("flush")
        [samples] = job.trace.glob("*.cpu")
        return [sum(file.stat().st_size for file in stream.glob("*.crt"))
                for stream in (samples, samples.with_suffix(""))]

    keep = 128 << 10
    script = f"{APP} wait wander=900 wait; {program('stress')} 2 200000 >&2; {APP} wait"
    job = Job(session, command=("sh", "-c", script),
              config=f"output: {{keep_size: {keep}, flush_interval: 10ms}}")
    job.go_on()
    assert keep / 2 < sizes()[0] < keep
    job.go_on()
    wait_until(lambda: sum(sizes()) <= keep, "the sampler to give up room")
    assert min(sizes()) > keep / 5
    job.end()


@pytest.mark.parametrize("fate", ["moved", "deleted", "half deleted"])
def test_the_sampler_ends_up_where_the_collector_does(session, fate):
    job = Job(session, "alpha=50", "wait", "beta=50")
    if fate == "moved":
        job.trace.rename(session.folder / "moved")
    else:
        shutil.rmtree(job.trace if fate == "deleted" else next(job.trace.glob("*.cpu")))
    if fate != "half deleted":
        corering("run", "-o", session.trace, "--", "true")
    job.go_on()
    job.ctl("flush")
    job.trace = Path(re.search(r"trace +(.*)", job.ctl("status"))[1])
    kill_sampler(job)
    job.go_on()
    job.end()
    assert [stream.parent for stream in session.folder.glob("*/*.cpu")] == [job.trace]
    found = functions(job.trace)
    assert is_about(found["alpha"], 50) and is_about(found["beta"], 50)


# ---- Deaths ----

def kill_sampler(job):
    killed = job.pid_of("sampler")
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: job.pid_of("sampler") not in (killed, None), "another sampler")
    job.ctl("flush")


def test_another_sampler_goes_on_with_an_orphan(session):
    job = Job(session, "alpha=50", "wait", "beta=50",
              command=("sh", "-c", 'exec 3<&0; ("$@" <&3 &) | cat', "sh", APP))
    job.go_on()
    job.ctl("flush")
    kill_sampler(job)
    job.go_on()
    job.end()
    found = functions(job.trace)
    assert is_about(found["alpha"], 50) and is_about(found["beta"], 50)
    assert "sampler was killed" in str(info(job.trace)["notices"])


@pytest.mark.parametrize("victims", ["sampler", "collector", "run", "sampler collector",
                                     "run collector"])
def test_kill_9_leaves_a_complete_trace(session, victims):
    job = Job(session, "alpha=50")
    pids = dict(sampler=job.pid_of("sampler"), collector=job.pid_of("collector"), run=job.run.pid)
    if "sampler" in victims:
        job.go_on()
        job.ctl("flush")
    for victim in victims.split():
        os.kill(pids[victim], signal.SIGKILL)
    job.run.stdin.close()
    wait_until(lambda: is_gone(job.pid) and job.run.poll() is not None, "the command")
    if victims == "run collector":
        corering("recover", "-s", job.session)
    assert_ended(job.trace, pids.values())
    assert victims == "run collector" or is_about(functions(job.trace)["alpha"], 50)


def test_a_signal_to_every_process_of_the_job(session):
    job = Job(session, "alpha=50", config="output: {flush_interval: 1h}")
    helpers = job.pid_of("collector"), job.pid_of("sampler")
    job.go_on()
    for pid in *helpers, -job.run.pid:
        os.kill(pid, signal.SIGTERM)
    assert job.run.wait(TIMEOUT) == 128 + signal.SIGTERM
    assert_ended(job.trace, helpers)
    assert is_about(functions(job.trace)["alpha"], 50)


def test_a_truncated_segment_does_not_cost_the_samples(session):
    job = Job(session, "alpha=50", config="output: {flush_interval: 1h}")
    helpers = job.pid_of("collector"), job.pid_of("sampler")
    job.go_on()
    job.ctl("pause")
    os.truncate(f"/dev/shm/corering-{os.geteuid()}-{job.session}", 0)
    assert_ended(job.trace, helpers)
    assert is_about(functions(job.trace)["alpha"], 50)


def test_lost_samples_are_counted(session):
    job = Job(session, "alpha=1500")
    os.kill(sampler := job.pid_of("sampler"), signal.SIGSTOP)
    job.go_on()
    os.kill(sampler, signal.SIGCONT)
    job.end()
    samples, lost = map(int, re.search(r"(\d+) samples, (\d+) lost", job.log.read_text()).groups())
    assert lost and samples + lost > 1200 and f"{lost} lost" in corering("check", job.trace).stdout
    result = json.loads(corering("report", job.trace, "--json").stdout)
    assert (result["samples"]["count"], result["samples"]["lost"]) == (samples, lost)
    assert f"{lost} samples and context switches were lost" in " ".join(result["notes"])
    assert max(row["cpu_unknown_ns"] for row in result["workers"]) > 0.5e6 * (1500 - samples)


# ---- attach, and a standing collector ----

@pytest.mark.parametrize("ending", ["exit", "time", signal.SIGINT, signal.SIGKILL])
def test_attach(session, ending):
    app = session.spawn("sh", "-c", f"{APP} wait alpha=50 fork beta=50 wait; exit 5", **PIPES)
    app.stdout.readline()
    attach = session.spawn(CORERING, "attach", app.pid, "-c", session.config(CONFIG), "-o",
                           session.trace, *["--for", "50ms"] * (ending == "time"),
                           stderr=subprocess.PIPE)
    if ending != "time":
        assert "Ctrl-C" in attach.stderr.readline()
        print(file=app.stdin, flush=True)
        app.stdout.readline()
    if ending == "exit":
        app.stdin.close()
    elif ending != "time":
        attach.send_signal(ending)
    assert "0 lost" in attach.stderr.read()
    assert attach.wait(TIMEOUT) == (-ending if ending == signal.SIGKILL else 0)
    assert info(session.trace)["complete"]
    found = functions(session.trace)
    assert ending == "time" or is_about(found["alpha"], 50) and is_about(found["beta"], 50)
    assert ending == "exit" or app.poll() is None
    app.stdin.close()
    assert app.wait(TIMEOUT) == 5


@pytest.mark.parametrize("words, status, message", [
    ([os.getpid(), 4194303], 1, "no process 4194303"), (["x"], 2, '"x" is not'), ([], 2, "give"),
    ([os.getpid(), "--for", "soon"], 2, "--for 'soon'")], ids=range(4))
def test_attach_refuses(tmp_path, words, status, message):
    assert message in corering("attach", *words, cwd=tmp_path, status=status).stderr
    assert not os.listdir(tmp_path)


def test_an_ordinary_user_samples_only_their_own():
    need_root("be two users")
    with tempfile.TemporaryDirectory() as name:
        prefix = Path(name)
        for path in CORERING, COLLECTORD, SAMPLER:
            (copy := prefix / path.relative_to(BUILD)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        prefix.chmod(0o777)
        user = "prlimit", "--memlock=0", *NOBODY, prefix / "bin/corering"
        refused = run(*user, "attach", os.getpid(), cwd=prefix, status=1)
        assert "another user" in refused.stderr and not (prefix / "trace").exists()
        run(*user, "profile", "--trace", "cpu", "--", "awk", "BEGIN { while (i < 3e6) i++ }",
            cwd=prefix)
        assert functions(prefix / "profile-1")["__libc_start_main"]


@pytest.mark.parametrize("enabled", [True, False])
def test_a_standing_collector(session, enabled):
    session.start("sampling: {hertz: 999, enabled: true}" if enabled else "")
    stranger = session.spawn(APP, "beta=50", env=dict(os.environ, CORERING_SESSION="no-such"))
    app = session.spawn(APP, "alpha=1", "wait", "alpha=50", **PIPES)
    app.stdout.readline()
    session.ctl("flush")
    app.communicate("\n", TIMEOUT)
    stranger.wait(TIMEOUT)
    assert ("samples, 0 lost" in session.stop()) == enabled
    found = functions(session.trace)
    assert is_about(found["alpha"], 50) == enabled and not found["beta"]
    assert info(session.trace)["complete"]


# ---- Where there can be no stacks ----

@pytest.fixture(params=["EPERM", "kill", "paranoid"])
def forbidden(request, tmp_path_factory):
    """A wrapper, and what the messages must name."""
    refuse = program("refuse_call"), "perf_event_open"
    if request.param != "paranoid":
        return (*refuse, request.param), "seccomp"
    need_root("mount in a namespace of its own")
    (level := tmp_path_factory.mktemp("sysctl") / "level").write_text("3\n")
    return ("unshare", "--mount", "sh", "-ec",
            f'mount --bind {level} /proc/sys/kernel/perf_event_paranoid; exec "$@"', "sh",
            *refuse, "EACCES"), "kernel.perf_event_paranoid is 3"


def test_where_perf_events_are_forbidden(forbidden, tmp_path):
    wrapper, setting = forbidden
    for words in ("run", "--trace", "cpu", "--", "touch", "ran"), ("attach", os.getpid()):
        assert setting in run(*wrapper, CORERING, *words, cwd=tmp_path, status=1).stderr
    assert not os.listdir(tmp_path)
    assert re.search(f"warning +sampling .*{setting}",
                     run(*wrapper, CORERING, "doctor", cwd=tmp_path).stdout)

    rank = f"{CORERING} run --trace auto -- {APP} alpha=150"
    result = run(*wrapper, "sh", "-c", f"{rank} & {rank}; wait", cwd=tmp_path,
                 env=dict(os.environ, CORERING_JOB="one"))
    assert result.stderr.count(setting) == 1
    running_ns = sum(use["args"]["running_ns"]
                     for use in events(tmp_path / "trace", "--all", kind="cpu_use"))
    assert is_about(running_ns / 1e6, 300) and not functions(tmp_path / "trace")


def test_an_installation_without_the_sampler(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(COLLECTORD, tmp_path / "bin")
    bare = shutil.copy(CORERING, tmp_path / "bin")
    assert "libdw-dev" in run(bare, "run", "--trace", "cpu", "--", "true", status=1).stderr
    assert run(bare, "profile", "--", "true", cwd=tmp_path).stderr.count("libdw-dev") == 1


DOZER = """
import os, select, sys, time
print(os.getpid(), flush=True)
while not select.select([sys.stdin], [], [], 0.009)[0]:
    end = time.process_time() + 0.001
    while time.process_time() < end:
        pass
input()
print(time.process_time(), flush=True)
input()
"""


def test_sleep_does_not_become_work_while_no_sampler_runs(session):
    job = Job(session, config="output: {flush_interval: 20ms}",
              command=(sys.executable, "-c", DOZER))
    time.sleep(0.5)
    first = job.pid_of("sampler")
    os.kill(first, signal.SIGSTOP)
    time.sleep(0.4)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: job.pid_of("sampler") not in (None, first), "another sampler")

    def mostly_known():
        [row] = report(session.trace)["workers"]
        return row["total_ns"] > 2.5 * row["cpu_unknown_ns"] > 0.8e9

    wait_until(mostly_known, "more samples")
    truth_ns = float(job.go_on()) * 1e9
    job.end()
    [row] = report(session.trace)["workers"]
    assert row["working_ns"] == pytest.approx(truth_ns, abs=row["cpu_unknown_ns"] / 4)
