"""Jobs on several hosts. A host is a pair of namespaces: its own name and its own /dev/shm."""

import collections
import json
import os
import resource
import shutil
import subprocess
import time

import pytest

from harness import CORERING, corering, info, need_root, need_tool, run, wait_until
from live import Puppet, linked_hosts
from mpi_jobs import LAUNCHERS, PROGRAMS, Mpi, events, match, one_rank_each

# Each host's clock: its offset in milliseconds, and its drift in parts per million.
CLOCKS = {"ash": (2500, 0), "birch": (-3000, 100), "cedar": (7000, -100), "dogwood": (0, 100)}
HOST_OF_RANK = ["birch", "cedar", "dogwood", "ash", "cedar"]


@pytest.fixture(scope="module")
def hosts():
    """For each host, the words that run a command there."""
    need_root("make namespaces")
    need_tool("unshare")
    if run("unshare", "--uts", "--mount", "true", status=None).returncode:
        pytest.skip("needs to make namespaces")
    holders, words = [], {}
    for name, (offset_ms, drift) in CLOCKS.items():
        script = f"hostname {name} && mount -t tmpfs -o size=128m shm /dev/shm && echo && exec cat"
        holders.append(subprocess.Popen(["unshare", "--uts", "--mount", "sh", "-c", script],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holders[-1].stdout.readline() == b"\n"
        words[name] = ["nsenter", "--uts", "--mount", f"--target={holders[-1].pid}", "--root",
                       "--wd=.", "env", f"LD_PRELOAD={PROGRAMS / 'skewed_clock.so'}",
                       "ASAN_OPTIONS=verify_asan_link_order=0",
                       f"SKEWED_CLOCK={offset_ms} {drift} {int(time.monotonic())}"]
    yield words
    for holder in holders:
        holder.communicate()


def spread(mpi, hosts, command_of_rank):
    """The launcher's arguments for one rank on each of HOST_OF_RANK."""
    mpi.env.update(OMPI_MCA_btl_vader_backing_directory=str(mpi.folder), MPIR_CVAR_NOLOCAL="1")
    return one_rank_each([[*hosts[host], *command_of_rank(rank)]
                          for rank, host in enumerate(HOST_OF_RANK)])


def streams(trace):
    return {stream["host"]: stream for stream in info(trace)["streams"]}


def assert_causal(trace, messages):
    known = streams(trace)
    assert set(known) == set(CLOCKS) and all(stream["alignment"] == "measured"
                                             for stream in known.values())
    for send, got in messages:
        uncertainty = max(known[end["host"]]["uncertainty_ns"] for end in (send, got))
        assert got["time_ns"] >= send["time_ns"] - uncertainty, (send, got)


def assert_true_to_the_hook(trace, found, folder):
    """Each host is moved by the offset that it was given, and stretched to undo its drift."""
    start_ns = info(trace)["start_realtime_ns"]
    reference_ms, reference_ppm = CLOCKS[HOST_OF_RANK[0]]
    for host, (offset_ms, ppm) in CLOCKS.items():
        alone = shutil.copytree(trace / host, folder / f"only-{host}")
        own = [event["time_ns"] for event in events(alone, kind="send")]
        merged = [e["time_ns"] for e in found if e["kind"] == "send" and e["host"] == host]
        ahead_ns = info(alone)["start_realtime_ns"] + own[0] - start_ns - merged[0]
        assert ahead_ns / 1e6 == pytest.approx(offset_ms - reference_ms, abs=100)
        span_ns = own[-1] - own[0]
        gained_ns = span_ns - (merged[-1] - merged[0])
        assert gained_ns == pytest.approx(span_ns * (ppm - reference_ppm) / 1e6,
                                          abs=streams(trace)[host]["uncertainty_ns"] + 20_000)


@pytest.mark.parametrize("family", LAUNCHERS)
def test_clocks_that_are_off_and_drift_are_aligned(tmp_path, hosts, family):
    mpi = Mpi(family, tmp_path)
    ring = mpi.traced(mpi.program("ring"), 30, 50)
    assert mpi.launch(*spread(mpi, hosts, lambda rank: ring)).stdout == "token 150\n"

    summary = info(mpi.trace)
    assert (summary["hosts"], summary["complete"], summary["dropped"]) == (4, True, 0)
    assert {(thread["rank"], thread["host"]) for thread in summary["thread_list"]} == \
           set(enumerate(HOST_OF_RANK))
    found = events(mpi.trace)
    messages = match(found)
    assert len(messages) == 151
    assert_causal(mpi.trace, messages)
    assert_true_to_the_hook(mpi.trace, found, tmp_path)
    assert corering("check", mpi.trace).returncode == 0


def test_folders_from_local_disks_read_as_one_when_copied_together(tmp_path, hosts):
    mpi = Mpi("openmpi", tmp_path)
    mpi.launch(*spread(mpi, hosts, lambda rank: mpi.traced(
        mpi.program("ring"), 4, trace=tmp_path / f"disk-{HOST_OF_RANK[rank]}")))
    mpi.trace.mkdir()
    run("cp", "-r", *(f"{tmp_path}/disk-{host}/." for host in CLOCKS), mpi.trace)
    assert_causal(mpi.trace, match(events(mpi.trace)))


def test_with_an_untraced_rank_hosts_are_aligned_by_real_time(tmp_path, hosts):
    mpi = Mpi("openmpi", tmp_path)
    mpi.env["CORERING_MPI_WAIT_MS"] = "200"
    ring = [mpi.program("ring"), 4]
    result = mpi.launch(*spread(mpi, hosts, lambda rank: ring if rank == 4 else mpi.traced(*ring)))
    assert result.stdout == "token 20\n"
    assert {stream["alignment"] for stream in streams(mpi.trace).values()} == {"realtime"}
    assert corering("info", mpi.trace).stdout.count("aligned by its real-time clock") == 4
    first = {event["host"]: event["time_ns"] for event in events(mpi.trace, kind="send")[::-1]}
    assert sorted(first, key=first.get) == sorted(CLOCKS, key=CLOCKS.get)


def test_as_under_srun_the_roll_call_goes_through_the_folder(tmp_path, hosts):
    mpi = Mpi("mpich", tmp_path)
    mpi.env.update(SLURM_JOB_ID="7", SLURM_STEP_ID="0", SLURM_STEP_NUM_TASKS="5")
    mpi.launcher = [*mpi.launcher, "-launcher", "fork", "-rmk", "user"]
    ring = ["env", "-u", "MPI_LOCALNRANKS", *mpi.traced(mpi.program("ring"), 4)]
    mpi.launch(*spread(mpi, hosts, lambda rank: ring))
    assert_causal(mpi.trace, match(events(mpi.trace)))
    assert not list(mpi.trace.glob(".corering-*"))


def test_a_live_job_reads_as_one_trace_with_a_growing_uncertainty(tmp_path, hosts):
    mpi = Mpi("openmpi", tmp_path)
    words = spread(mpi, hosts, lambda rank: mpi.traced(mpi.program("ring"), 10_000, 20))
    job = subprocess.Popen([str(word) for word in mpi.launcher + words], env=mpi.env,
                           stdin=subprocess.DEVNULL)

    def received_on_every_host():
        result = corering("print", mpi.trace, "--format", "jsonl", "--name", "MPI_Test",
                          status=None)
        found = map(json.loads, result.stdout.splitlines())
        counts = collections.Counter(e["host"] for e in found if e["kind"] == "receive")
        return all(counts[host] > 25 for host in CLOCKS)

    try:
        wait_until(received_on_every_host, "messages on every host")
        assert not info(mpi.trace)["complete"]
        live = streams(mpi.trace)
    finally:
        job.terminate()
        job.wait()
    # Half a second or more has passed since the only measurement.
    assert all(live[host]["uncertainty_ns"] > 200_000 for host in set(HOST_OF_RANK[1:]))
    wait_until(lambda: info(mpi.trace)["complete"], "the collectors")
    assert_causal(mpi.trace, match(events(mpi.trace), whole=False))


@pytest.mark.parametrize("family", LAUNCHERS)
def test_a_second_job_is_refused_the_folder(tmp_path, family):
    mpi = Mpi(family, tmp_path)
    mpi.record(2, mpi.program("ring"), 1)
    before = info(mpi.trace)
    result = mpi.launch("-n", 2, *mpi.traced(mpi.program("ring"), 1), status=None)
    assert result.returncode and "another job's trace" in result.stderr
    assert info(mpi.trace) == before


def test_ranks_under_different_proxies_of_hydra_are_one_job(tmp_path):
    mpi = Mpi("mpich", tmp_path)
    report = mpi.traced("sh", "-c", 'echo "$MPI_LOCALNRANKS $CORERING_JOB"')
    result = mpi.launch("-launcher", "fork", "-hosts", "127.0.0.2,127.0.0.3", "-n", 2, "sh", "-c",
                        '"$@"; true', "-", *report)
    first, second = result.stdout.splitlines()
    assert first == second and first.startswith("1 hydra 127.0.0.1:")


STEP = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
MPIRUN = {"OMPI_COMM_WORLD_RANK": "0", "PMIX_NAMESPACE": "17", "SLURM_JOB_ID": "7"}
SHELL = {**STEP, "SLURM_PTY_PORT": "4000"}
UNSEEN_HYDRA = {"MPI_LOCALNRANKS": "2", "PMI_SIZE": "2", "PMI_RANK": "0"}


@pytest.mark.parametrize("first, second, same", [
    (STEP, {**STEP, "SLURM_PROCID": "1"}, True),
    (STEP, {**STEP, "SLURM_STEP_ID": "1"}, False),
    (STEP, {**STEP, "SLURM_RESTART_COUNT": "1"}, False),
    ({"SLURM_JOB_ID": "7"}, {"SLURM_JOB_ID": "7"}, False),  # Two runs in one batch script.
    ({**STEP, "SLURM_STEP_NUM_TASKS": "1"}, {**STEP, "SLURM_STEP_NUM_TASKS": "1"}, False),
    (STEP, {**STEP, "SLURM_CLUSTER_NAME": "other"}, False),
    (SHELL, SHELL, False),
    (UNSEEN_HYDRA, {**UNSEEN_HYDRA, "PMI_RANK": "1"}, True),
    (UNSEEN_HYDRA, UNSEEN_HYDRA, False),
    (MPIRUN, {**MPIRUN, **STEP}, True),  # mpirun starts its daemons on other hosts with srun.
    (MPIRUN, {**MPIRUN, "PMIX_NAMESPACE": "18"}, False),
    ({"CORERING_JOB": "a"}, {"CORERING_JOB": "a"}, True),
    ({"CORERING_JOB": "a", **STEP}, {"CORERING_JOB": "b", **STEP}, False),
])
def test_which_runs_are_one_job(tmp_path, first, second, same):
    for variables, status in (first, 0), (second, 0 if same else 1):
        corering("run", "-o", tmp_path / "trace", "--", "true", env={**os.environ, **variables},
                 status=status)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < max(2, os.cpu_count()),
                    reason="needs a whole host of several cores")
@pytest.mark.parametrize("variables, cores", [
    ({"SLURM_CPU_BIND_TYPE": "map_cpu:", "SLURM_CPU_BIND_LIST": "0,1"}, {0, 1}),
    ({"SLURM_CPU_BIND_TYPE": "mask_cpu:", "SLURM_CPU_BIND_LIST": "0x1,0x2"}, {0, 1}),
    ({"SLURM_CPU_BIND_TYPE": "map_ldom:", "SLURM_CPU_BIND_LIST": "0,1"}, {0}),
    ({"SLURM_JOB_CPUS_PER_NODE": f"{os.cpu_count()}(x3)"}, os.sched_getaffinity(0)),
    ({"SLURM_JOB_CPUS_PER_NODE": f"{os.cpu_count()}(x3),1"}, {0}),
    ({"SLURM_JOB_CPUS_PER_NODE": f"{os.cpu_count()}", "SLURM_HET_SIZE": "2"}, {0}),
])
def test_the_cores_that_a_step_gives_its_collector(tmp_path, variables, cores):
    ask = f'{CORERING} ctl status | sed -n "s/.*running, pid //p"; cat'
    with subprocess.Popen(["taskset", "1", CORERING, "run", "--", "sh", "-c", ask], cwd=tmp_path,
                          env={**os.environ, **STEP, **variables},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rank:
        assert os.sched_getaffinity(int(rank.stdout.readline())) == cores
        assert os.sched_getaffinity(rank.pid) == {0}


def test_an_unknown_launcher_is_told_what_to_set(tmp_path):
    def rank(number, *words, **options):
        return corering(*words, "--", "true", cwd=tmp_path,
                        env={**os.environ, "FLUX_TASK_RANK": str(number)}, **options).stderr

    assert "CORERING_JOB" not in rank(0, "run")
    assert "set CORERING_JOB" in rank(1, "run", status=1)
    assert "set CORERING_JOB" in rank(1, "profile", status=None)


def test_a_thousand_streams_merge_within_the_usual_descriptor_limit(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    mpi.record(2, mpi.program("ring"), 1)
    one = events(mpi.trace)
    stream, = mpi.trace.glob("*/*.crt")
    many = tmp_path / "many"
    for number in range(1000):
        (many / f"host{number}").mkdir(parents=True)
        shutil.copy(stream, many / f"host{number}")

    # A quarter of the usual 1,024, so that one descriptor for each stream would not do.
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    times = [event["time_ns"] for event in events(many, preexec_fn=limit)]
    assert times == [event["time_ns"] for event in one for _ in range(1000)]
    summary = info(many, preexec_fn=limit)
    assert len(summary["streams"]) == 1000 and summary["complete"]
    assert summary["events"] == 1000 * info(mpi.trace)["events"]
    corering("check", many, preexec_fn=limit)
    corering("report", many, preexec_fn=limit)


def test_a_follower_of_many_hosts_misses_nothing_after_their_silence(session):
    session.start()
    puppet = Puppet(session)
    puppet.mark("first")
    session.ctl("flush")
    many = linked_hosts(session.trace, session.folder / "many", 40)
    follower = session.spawn(CORERING, "print", many, "--follow", "--format", "jsonl",
                             stdout=subprocess.PIPE)
    marks = (event["name"] for event in map(json.loads, follower.stdout) if event["kind"] == "mark")
    assert [next(marks) for _ in range(40)] == ["first"] * 40
    puppet.mark("second")
    puppet.mark("third")
    puppet.exit()
    session.stop()
    assert list(marks) == ["second"] * 40 + ["third"] * 40 and follower.wait() == 0
