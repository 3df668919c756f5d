"""`make freeze`: stores the headers and a trace of this version. See README.md."""

import os
import re
import shutil
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import scripting
from core import WITHOUT_RSEQ, Script
from freeze_jobs import store_trace_of_jobs
from freeze_sampled import copy_trace, store_sampled_trace
from harness import ROOT, Session, corering, info, program, wait_until
from readings import HERE, READINGS, as_shown, as_text, frozen

CONFIGS = {
    "ash": """
events: {exclude: [excluded]}
counters: {sets: [[perf::TASK-CLOCK, perf::PAGE-FAULTS]], spans: [solve]}
output: {flush_interval: 1h}
""",
    "birch": """
rings: {size: 4KiB, wait_timeout: 20ms, clock: monotonic}
output: {writer: pwrite}
""",
}


class Host(Session):
    """A session whose collector has a host name of its own."""

    def __init__(self, folder, host):
        (folder / host).mkdir()
        super().__init__(folder / host)
        self.host, self.trace = host, folder / "trace"

    def start(self):
        as_root = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        super().start(CONFIGS[self.host], ["unshare", "--uts", *as_root, "sh", "-c",
                                           'hostname "$0" && exec "$@"', self.host])

    def rank(self, number, **environment):
        return Script(self, env={**self.env, **environment, "PMI_RANK": str(number)})


def play_slow_job(host):
    """Something for each table of the report."""
    script = scripting.Script()
    late, early = script.ranks(2, Send=scripting.COMMUNICATING, Recv=scripting.COMMUNICATING,
                               Allreduce=scripting.COMMUNICATING, lock=scripting.WAITING,
                               barrier=scripting.WAITING, schedule=scripting.RUNTIME)
    late.measure(1)
    late.phase("exchange")
    early.begin("Recv", 0, 0, 0, fields=scripting.PEER)
    late.span("solve", 20)
    late.send("Send", 1, 8)
    early.receive("Recv", 0, 8)
    early.end("Recv")
    early.begin("Send", 0, 0, 0, fields=scripting.PEER)
    early.send("Send", 0, 8)
    late.span("solve", 10)
    late.begin("Recv", 1, 0, 0, fields=scripting.PEER)
    late.receive("Recv", 1, 8)
    early.end("Send")
    late.end("Recv")
    for actor in early, late:
        actor.begin("Allreduce", 0, 1, 2, -1, 8, 8, fields=scripting.COLLECTIVE)
        actor.delay(5)
    for actor in early, late:
        actor.end("Allreduce")
    late.measure(0)

    workers = script.workers(4)
    for worker in workers:
        worker.begin("loop", 1, 4, fields=scripting.REGION)
        worker.span("schedule", 0)
    workers[0].begin("update")
    workers[1].begin("lock", workers[0].tid, 0xabc0, fields=scripting.LOCK)
    workers[0].delay(10)
    workers[0].end("update")
    workers[1].end("lock")
    for worker in workers:
        worker.begin("barrier", 1, fields=scripting.BARRIER)
    for worker in workers:
        worker.end("barrier")
        worker.end("loop")
    script.run(host)


def play_bulk(host):
    """Two lanes at once, numbers and indexes of every width, and chunks of every size."""
    cores = sorted(os.sched_getaffinity(0))
    scripts = [Script(host).do(f"pin {core}") for core in (cores[0], cores[-1])]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda script: script.do("vary 2000 bulk values", "count 2000 bulk steps"),
                      scripts))
    for lines in (["names 300 bulk name ", "mark 9000 bulk marks"], ["names 100 bulk name "],
                  ["names 4200 bulk name "], ["mark 66000 bulk marks"]):
        host.ctl("flush")
        scripts[0].do(*lines)
    for script in scripts:
        script.finish()


def lose_events(host, script):
    host.ctl("flush")
    host.collector.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, host.collector.pid, os.WSTOPPED)
    script.do("begin 1 loses its end", "count 400 bulk dropped", "end 1 loses its end",
              "begin 1 loses its begin")
    host.collector.send_signal(signal.SIGCONT)
    host.ctl("flush")
    script.do("end 1 loses its begin")


def play(ash, birch):
    ash.start()
    birch.start()
    near, far = ash.rank(2), birch.rank(3).do(f"pin {min(os.sched_getaffinity(0))}")
    ash.run(program("every_call"))
    far.do("align 1 2000000")
    play_slow_job(ash)
    play_bulk(ash)
    ash.rank(4, **WITHOUT_RSEQ).do("mark 1 without rseq", 'note 0 "naïve"\t=1+1').finish()

    for script in near, far:
        script.do("phase 0 last", "state 0 busy", "begin 1 main", "run 7 task", "begin 1 parked",
                  "suspend 7 task", "run 8 running", "begin 1 switched off", "begin 1 inside")
    near.do("send 3 halo", "sleep 20")
    far.do("receive 2 halo")
    birch.ctl("disable", "switched off")
    lose_events(birch, far)

    ash.ctl("flush")
    ash.kill()
    ash.start()
    near.do("mark 1 after the restart")
    for host in ash, birch:
        host.ctl("rotate")
    near.do("mark 1 after the rotation")
    for script in near, far:
        script.do("end 1 inside", "end 1 switched off", "finish 8 running", "resume 7 task",
                  "end 1 parked", "finish 7 task")
    near.do("align 2 0")
    far.do("align 2 2000000")
    near.do("end 1 main").finish()
    far.process.kill()
    wait_until(lambda: birch.ctl("flush") and "died" in corering("info", birch.trace).stdout,
               "the death")
    ash.ctl("pause")
    time.sleep(0.005)
    ash.ctl("resume")

    # With no program attached the segment goes, and the next one gives out the same ids anew.
    ash.stop()
    ash.start()
    Script(ash).do("mark 1 in another segment").finish()
    ash.stop()
    birch.stop()


def store_trace(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Host(folder, "ash")) as ash, closing(Host(folder, "birch")) as birch:
            play(ash, birch)
        assert {stream["host"] for stream in info(ash.trace)["streams"]} == set(CONFIGS)
        copy_trace(ash.trace, target / "trace")
        store_readings(target, folder)


def store_readings(target, folder):
    (target / "expected").mkdir()
    for file, read in READINGS.items():
        with closing(Session(Path(tempfile.mkdtemp(dir=folder)))) as session:
            text = as_text(as_shown(read(target / "trace", session)))
        assert str(folder) not in text and str(ROOT) not in text, f"{file} holds a local path"
        (target / "expected" / file).write_text(text + "\n")


def store_headers(target):
    shutil.copytree(ROOT / "libproducer/include", target)


def store_readers_headers(target):
    shutil.copytree(ROOT / "libread/include", target)


def main():
    version = re.search(r"#define FORMAT_VERSION (\d+)",
                        (ROOT / "libtrace/format/format.h").read_text())
    for target, store in [(frozen("api")[-1] / "include", store_headers),
                          (frozen("read")[-1] / "include", store_readers_headers),
                          (HERE / f"format-{version[1]}", store_trace),
                          (HERE / f"format-{version[1]}/sampled", store_sampled_trace),
                          (HERE / f"format-{version[1]}/jobs", store_trace_of_jobs)]:
        if target.exists():
            print(f"kept {target.relative_to(ROOT)}")
            continue
        try:
            store(target)
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise
        print(f"stored {target.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
