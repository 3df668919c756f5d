"""A thread's spans and samples are read as one thread, on one clock."""

import os
import shutil
import signal
import subprocess
from collections import Counter, defaultdict, namedtuple

import pytest

from core import Script, chunks_of, small_disk
from harness import BUILD, CORERING, corering, need_root, program, run, wait_until
from sampling import FACTS, KERNEL

JOINED = BUILD / "tests/sampler/joined"
APP = program("sampled")
CONFIG = "rings: {size: 64KiB}\noutput: {flush_interval: 20ms}"
WORK = {"alpha", "beta"}
SLACK_NS = 100_000  # The collector's clock is calibrated against the kernel's.
Event = namedtuple("Event", "time thread process host pid tid kind name arg stack")


def parse(text):
    rows = (line.split("\t") for line in text.split("\n")[:-1])
    return [Event(*map(int, row[:3]), row[3], int(row[4]), int(row[5]), row[6], row[7], int(row[8]),
                  row[9:]) for row in rows]


def read(trace, *how):
    return parse(run(JOINED, trace, *how).stdout)


def of_kind(found, kind):
    return [event for event in found if event.kind == kind]


def samples_in_spans(found):
    """Counts each thread's samples of WORK, which must all lie in its spans of the same name."""
    spans, counts, ended = defaultdict(list), Counter(), set()
    for event in found:
        assert event.thread not in ended, event
        if event.kind == "begin":
            spans[event.thread, event.name].append([event.time - SLACK_NS, float("inf")])
        elif event.kind == "end":
            spans[event.thread, event.name][-1][1] = event.time + SLACK_NS
        elif event.kind == "thread_exit":
            ended.add(event.thread)
    for event in of_kind(found, "sample"):
        for name in WORK.intersection(event.stack):
            assert any(a <= event.time <= b for a, b in spans[event.thread, name]), event
            counts[event.thread] += 1
    return counts


def sampler(session, *options):
    return FACTS, "-z", 999, "-o", os.devnull, "-r", session.trace, *options


def record(session, *command, options=(), status=0):
    session.start(CONFIG)
    session.run(*sampler(session, *options), *command, status=status)
    session.stop()
    return read(session.trace)


@pytest.mark.parametrize("seconds", [5, 21 * 86400, -3600])
@pytest.mark.parametrize("when", ["before the sampler", "between two collectors"])
def test_a_stepped_wall_clock_does_not_part_samples_from_spans(session, when, seconds):
    step = session.folder / "step"
    session.start(CONFIG, env=session.stepped_env(step))
    if when == "before the sampler":
        step.write_text(str(seconds))
    session.run(CORERING, "run", "--join", "--trace", "cpu", "--", APP, "alpha=40", "beta=40")
    if when == "between two collectors":
        session.stop()
        step.write_text(str(seconds))
        session.start(CONFIG, env=session.stepped_env(step))
    session.stop()
    assert samples_in_spans(read(session.trace)).total() > 5


class Live:
    """The program, which stops before each of its steps, with a sampler attached."""

    def __init__(self, session, *steps, options=()):
        self.session = session
        session.start(CONFIG)
        words = [word for step in ("beta=0", *steps) for word in (step, "wait")]
        self.app = session.spawn(APP, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.app.stdout.readline()
        self.attach(*options)

    def attach(self, *options):
        def states():
            return sum(event.name == "blocked" for event in read(self.session.trace))
        before = states()
        self.sampler = self.session.spawn(*sampler(self.session, *options), "-p", self.app.pid)
        wait_until(lambda: states() > before, "the attach")

    def step(self):
        print(file=self.app.stdin, flush=True)
        self.app.stdout.readline()

    def wait_for(self, function):
        wait_until(lambda: any(function in event.stack for event in read(self.session.trace)),
                   f"samples of {function}")

    def finish(self):
        self.app.communicate()
        self.sampler.wait()
        self.session.stop()
        return read(self.session.trace)


def test_across_fork_exec_and_threads_that_come_and_go(session):
    corering("run", "-c", session.config(CONFIG + "\nsampling: {hertz: 1999}"), "--trace", "cpu",
             "-o", session.trace, "--", APP, "alpha=20", "fork", "beta=20", "threads=30", "exec",
             "beta=20", "exec", "alpha=20")
    found = read(session.trace)
    counts = samples_in_spans(found)
    assert set(counts) == {event.thread for event in of_kind(found, "begin")} and len(counts) == 34
    assert len({event.process for event in of_kind(found, "begin")}) == 4
    assert {e.thread for e in of_kind(found, "thread_exit")} == {e.thread for e in found if e.tid}
    middle = of_kind(found, "begin")[10].time
    assert samples_in_spans(read(session.trace, middle)).total() == sum(
        event.time >= middle and not WORK.isdisjoint(event.stack) for event in found)


def test_an_exec_soon_after_an_attach_and_a_window_just_after_it(session):
    live = Live(session, "exec", "beta=30")
    other = Script(session).do("mark 1 attached")
    live.step()
    other.do("mark 1 after_exec", "mark 1 later").finish()
    live.step()
    found = live.finish()
    start, = (event.time for event in found if event.name == "after_exec")
    window = read(session.trace, start)
    assert samples_in_spans(window).total() == samples_in_spans(found).total() > 0
    thread, = samples_in_spans(window)
    assert [e.arg for e in of_kind(window, "thread_exit") if e.thread == thread] == [True]


def test_a_thread_is_sampled_to_its_true_end(session):
    found = record(session, APP, "alpha=5", "linger=40")
    thread, = samples_in_spans(found)
    assert sum("lingering" in event.stack for event in found if event.thread == thread) >= 25
    assert (found[-1].kind, found[-1].thread, found[-1].arg) == ("thread_exit", thread, True)


def test_a_killed_program_is_not_said_to_have_exited_or_to_run_on(session):
    found = record(session, APP, "beta=20", "die", status=1)
    thread, = samples_in_spans(found)
    assert [e.arg for e in of_kind(found, "thread_exit") if e.thread == thread] == [False]


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"; true', "sh")])
def test_a_sampler_that_polls_notices_an_exec_late(session, wrapper):
    found = record(session, *wrapper, APP, "alpha=150", options=["-P"])
    thread = of_kind(found, "begin")[0].thread
    assert 75e6 < sum(e.arg for e in of_kind(found, "cpu_use") if e.thread == thread) < 200e6


def test_equal_pids_in_turn_and_in_two_namespaces(session):
    need_root("make a pid namespace")
    inside = "unshare", "--pid", "--fork", "--mount-proc"
    again = "echo 99 > /proc/sys/kernel/ns_last_pid"
    session.start(CONFIG)
    # The sampler may look only every quarter of a second, and must find each one in /proc.
    script = f"{again}; {APP} alpha=600 die; {again}; {APP} beta=600; true"
    session.run(*sampler(session), "sh", "-c", '"$@" & "$@"; wait', "sh", *inside, "sh", "-c",
                script)
    session.stop()
    found = read(session.trace)
    assert len(samples_in_spans(found)) == 4
    assert {event.pid for event in of_kind(found, "begin")} == {100}


def test_hosts_that_are_aligned_by_measurement(session):
    need_root("name a host")
    for host, ahead_ms in ("ash", 0), ("birch", 700):
        session.run("unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh", CORERING,
                    "run", "-c", session.config(CONFIG), "-o", session.trace, "--",
                    *sampler(session), APP, f"align={ahead_ms}", "alpha=20", "beta=20")
        shutil.copytree(session.trace, session.folder / "both", dirs_exist_ok=True)
        shutil.rmtree(session.trace)
    found = read(session.folder / "both")
    assert len(samples_in_spans(found)) == 2
    first, second = (event for event in of_kind(found, "begin") if event.name == "alpha")
    assert first.host == "birch" and second.time - first.time == pytest.approx(700e6, abs=50e6)


def test_a_follower_sees_the_same_through_emptied_tables_and_lost_records(session):
    live = Live(session, "alpha=20", "beta=20", "alpha=150", "beta=20")
    follower = session.spawn(JOINED, session.trace, "follow",
                             stdout=(session.folder / "followed").open("w"))
    live.step()
    live.wait_for("alpha")
    live.sampler.send_signal(signal.SIGUSR2)
    live.step()
    live.wait_for("beta")
    live.sampler.send_signal(signal.SIGSTOP)
    live.step()
    live.sampler.send_signal(signal.SIGCONT)
    wait_until(lambda: sum("alpha" in e.stack for e in read(session.trace)) > 30, "the full ring")
    live.step()
    found = live.finish()
    kept, = samples_in_spans(found).values()
    lost = sum(event.arg for event in of_kind(found, "samples_lost"))
    assert kept < 170 and kept + lost > 180
    assert follower.wait() == 0
    followed = parse((session.folder / "followed").read_text())
    assert list(samples_in_spans(followed).values()) == [kept]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_sampler_that_is_started_again(session, number):
    live = Live(session, "alpha=20", "alpha=20", "beta=20")
    live.step()
    live.wait_for("alpha")
    live.sampler.send_signal(number)
    live.sampler.wait()
    live.step()
    live.attach()
    live.step()
    found = live.finish()
    thread, = samples_in_spans(found)
    assert any("beta" in event.stack for event in found)
    unwatched = of_kind(found, "begin")[2].time
    assert [e.name for e in of_kind(found, "cpu_state") if e.time < unwatched][-1] == ""
    assert [event.thread for event in of_kind(found, "thread_exit")] == [thread]


def test_a_thread_ends_although_its_sampler_was_killed(session):
    live = Live(session)
    live.sampler.kill()
    assert len(of_kind(live.finish(), "thread_exit")) == 1


def test_rotation_retention_and_a_damaged_chunk(session):
    found = record(session, APP, *["alpha=10", "beta=10"] * 35, options=("-k", 10000))
    files = sorted(session.trace.glob("*.cpu/*.crt"))
    assert files[0].name != "00000001.crt" and sum(f.stat().st_size for f in files) <= 10000
    whole, = samples_in_spans(found).values()
    assert not any("[unknown]" in event.stack for event in found)

    data = bytearray(files[0].read_bytes())
    offset, size, _ = next(chunk for chunk in chunks_of(data) if chunk[2])
    data[offset + size - 9] ^= 1
    files[0].write_bytes(data)
    damaged = read(session.trace)
    assert 0 < samples_in_spans(damaged).total() <= whole
    before = {event.time: event.stack for event in found if event.stack and event.name != KERNEL}
    for event in of_kind(damaged, "sample"):
        assert event.name == KERNEL or all(name in (known, "[unknown]") for name, known
                                           in zip(event.stack, before.get(event.time, ())))


def test_stacks_stay_right_when_the_tables_fill_up(session):
    found = record(session, APP, "alpha=10", "wander=300", "beta=10", options=("-z", 4999))
    stacks = [event.stack for event in found if event.name == "wander" and event.stack]
    assert sum(len(stack) - 60 for stack in set(map(tuple, stacks))) > 1 << 18
    for stack in stacks:
        calls = stack[:stack.index("wander_for")]
        assert set(calls[::2]) == {"wander"} and set(calls[1::2]) <= {"left", "right"}
    assert samples_in_spans(found)


@pytest.mark.parametrize("makes_room", [True, False])
def test_what_the_disks_reserve_kept_out_is_counted(session, makes_room):
    with small_disk(session, "4m"):
        live = Live(session, "alpha=10", "threads=300", "beta=20", options=("-z", 1999))
        live.step()
        live.wait_for("alpha")
        filler = session.trace / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(session.trace).free - 300_000))
        session.wait_for("keep_free")
        live.step()
        if makes_room:
            filler.unlink()
            wait_until(lambda: of_kind(read(session.trace), "samples_lost"), "the count")
        live.step()
        live.app.communicate()
        assert live.sampler.wait() == 0
        session.collector.terminate()
        session.collector.wait()
        found = read(session.trace)
    lost = sum(event.arg for event in of_kind(found, "samples_lost"))
    assert lost and len(of_kind(found, "sample")) + lost > 1700
    if makes_room:
        assert samples_in_spans(found)
