"""soak.py MINUTES [SEED]: kills and suspends programs and collectors at random, and rotates, moves
and deletes their trace; nothing may be lost, and nobody else's folder touched.
Every third round has programs that outlive collectors and segments, among many short jobs."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from core import PATHS, Bystander, Stress, files_of, published_trace, verify
from harness import CORERING, Session, corering, events, program, wait_until
from late import Early, assert_rightly_named

# In the rounds that have a suspension longer than wait_timeout.
SHORT_TIMEOUT_S = 5
# Half of what collectord saves whole of a deleted file.
MOST_DELETED = 32 << 20


def stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)


def suspend(processes, chance, seconds):
    for process in chance.sample(processes, len(processes)):
        stop(process)
    time.sleep(seconds)
    for process in chance.sample(processes, len(processes)):
        process.send_signal(signal.SIGCONT)


def move(session, chance, name):
    """Moves the trace folder or the host's. Returns who has taken its place."""
    old, new = session.trace, session.folder / name
    if chance.random() < 0.5:
        old.rename(new)
    else:
        new.mkdir()
        host, = (entry for entry in old.iterdir() if entry.is_dir())
        host.rename(new / host.name)
    session.trace = new
    return Bystander(old)


def delete(session):
    """The finished files are put back afterwards, so that every event can be checked."""
    stop(session.collector)
    *finished, current = files_of(session.trace)
    may = current.stat().st_size < MOST_DELETED
    if may:
        finished = [file.rename(session.folder / file.name) for file in finished]
        shutil.rmtree(session.trace)
    session.collector.send_signal(signal.SIGCONT)
    if may:
        session.ctl("flush")
        session.trace = published_trace(session.name)
        for file in finished:
            file.rename(session.trace / current.parent.name / file.name)


def one_round(session, chance, steps, outlasts=False):
    """Returns the number of events that were checked."""
    timeout = SHORT_TIMEOUT_S if outlasts else 60
    config = (f"rings: {{size: {chance.choice(['4KiB', '64KiB', '8MiB'])}, "
              f"wait_timeout: {timeout}s, "
              f"clock: {chance.choice(['auto', 'monotonic'])}}}\n"
              f"collector: {{threads: {chance.choice(['auto', 1, 2, 9])}}}\n"
              f"output: {{rotate_size: {chance.choice(['256KiB', '1GiB'])}, "
              f"writer: {chance.choice(['auto', 'pwrite'])}}}")
    programs, running, bystanders = [], [], []
    session.start(config)
    for step in range(steps):
        time.sleep(chance.random() * 0.02)
        action = chance.random()
        job = [session.collector, *(stress.process for stress in running)]
        if outlasts and step == steps // 2:
            suspend(job, chance, timeout + 1)
        elif action < 0.08:
            suspend(chance.choice([job, job, job[:1], job[1:]]), chance, chance.random() * 0.1)
        elif action < 0.16:
            bystanders.append(move(session, chance, f"moved{step}"))
        elif action < 0.2:
            delete(session)
        elif action < 0.26:
            session.ctl("rotate")
        elif action < 0.6:
            end = chance.choice([session.kill, session.kill, session.stop])
            if end == session.stop:
                # It removes a segment that nobody has, and a program still starting runs untraced.
                wait_until(lambda: all(stress.total() for stress in running), "first events")
            end()
            session.start(config)
        elif len(running) < 3 and action < 0.85:
            env = dict(session.env, **chance.choice(list(PATHS.values())))
            programs.append(Stress(session, chance.randint(1, 6), chance.choice([0, 500]),
                                   f"progress{len(programs)}", env=env))
            running.append(programs[-1])
        elif running:
            running.pop(chance.randrange(len(running))).kill()
    session.kill()
    for stress in running:
        stress.kill()
    corering("recover", "-s", session.name)
    tallies = verify(session.trace)
    for stress in programs:
        stress.assert_nothing_lost(tallies)
    for bystander in bystanders:
        bystander.assert_untouched()
    return sum(tally.recorded for tally in tallies.values())


def run_jobs(session, count):
    """Returns their pids, which their shells print before they become the program."""
    jobs = [session.spawn(CORERING, "run", "--join", "--", "sh", "-c",
                          f"echo $$; exec {program('stress')} 2 48", stdout=subprocess.PIPE)
            for _ in range(count)]
    pids = {int(job.communicate()[0].split()[0]) for job in jobs}
    assert not any(job.returncode for job in jobs)
    return pids


def have_recorded(trace, programs):
    """By the index: they record faster than Python reads events, so it would never catch up."""
    listed = json.loads(corering("jobs", trace, "--json").stdout)
    return {each.pid for each in programs} <= {pid for job in listed for pid in job["pids"]}


def late_round(session, chance, collectors):
    """Returns the number of events that were checked."""
    elders, checked = [], 0
    for number in range(collectors):
        if len(elders) < 2:
            env = dict(session.env, **chance.choice(list(PATHS.values())))
            elders.append(Early(session, chance.randint(1, 4), "restless", env=env))
        session.trace = session.folder / f"trace{number}"
        session.start(f"rings: {{size: {chance.choice(['64KiB', '8MiB'])}, "
                      f"clock: {chance.choice(['auto', 'monotonic'])}}}")
        jobs = run_jobs(session, chance.randint(1, 30))
        wait_until(lambda: have_recorded(session.trace, elders), "the elders")
        elder_pids = {elder.pid for elder in elders}
        if chance.random() < 0.3:
            elders.pop(0).finish()
        chance.choice([session.kill, session.stop])()
        session.segment.unlink(missing_ok=True)

        found = events(session.trace)
        checked += assert_rightly_named([event for event in found if event["pid"] not in jobs])
        assert elder_pids <= {event["pid"] for event in found}
        of_jobs = Counter(event["pid"] for event in found
                          if event["pid"] in jobs and event["kind"] != "wait")
        assert of_jobs == dict.fromkeys(jobs, 96), of_jobs
        report = json.loads(corering("report", session.trace, "--json").stdout)
        assert len(report["jobs"]) > len(jobs)
        checked += sum(of_jobs.values())
    for elder in elders:
        elder.finish()
    return checked


def main():
    deadline = time.monotonic() + 60 * float(sys.argv[1])
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(10**6)
    while time.monotonic() < deadline:
        with tempfile.TemporaryDirectory() as folder:
            session = Session(Path(folder))
            try:
                print(f"seed {seed}: ", end="", flush=True)
                if seed % 3 == 2:
                    print(late_round(session, random.Random(seed), 6),
                          "events of late starts and many jobs")
                else:
                    print(one_round(session, random.Random(seed), 80, outlasts=seed % 4 == 0),
                          "events, each exactly once")
            finally:
                session.close()
        seed += 1


if __name__ == "__main__":
    main()
