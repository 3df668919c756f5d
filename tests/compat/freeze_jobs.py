"""The part of `make freeze` that stores a standing collector's trace of many jobs, and a cut."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from core import Script
from freeze_sampled import assert_no_local_path, compile_into, copy_trace, install
from harness import BUILD, CORERING, ROOT, Session, corering, run, wait_until
from mpi_jobs import LAUNCHERS, SETTINGS
from readings import HERE, JOB_READINGS, as_text, jobs
from stock_programs import STOCK

PLACE = Path("/opt")
STEP_S = 21 * 86400
BUILT = ["programs/script", "programs/latecomer", "mpi/openmpi/messages", "mpi/openmpi/order",
         "mpi/openmpi/cancels.so"]


def play(session):
    def joined(adapters, *command):
        return [CORERING, "run", "--join", *(["--trace", adapters] if adapters else []), "--",
                *command]

    def mpi(name, *wrapper):
        session.run(*LAUNCHERS["openmpi"], "-n", 2, *wrapper, *joined("mpi", PLACE / name),
                    env=dict(session.env, **SETTINGS))

    step = session.folder / "step"
    session.start("events: {arguments: true}", env=session.stepped_env(step))
    mpi("messages")
    mpi("order", "env", f"LD_PRELOAD={PLACE}/cancels.so")
    session.run(*joined("omp,functions", PLACE / "openmp", "regions"),
                env=dict(session.env, SLURM_JOB_ID="4711", SLURM_STEP_ID="0"))
    session.run(PLACE / "every_call")
    session.run(PLACE / "device")
    session.run(PLACE / "latecomer", 10)

    session.ctl("rotate")
    step.write_text(str(STEP_S))
    wait_until(lambda: session.run(PLACE / "script", input="mark 1 probe\n") and
               session.ctl("flush") and
               len({job["start"][:10] for job in jobs(session.trace)}) > 1, "the step")
    session.run(*joined("cpu", "unshare", "--pid", "--fork", PLACE / "solver"), input="aba")

    script = Script.of(session.spawn(PLACE / "script", stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE)).do("begin 1 across a pause")
    session.ctl("pause")
    session.ctl("rotate")
    session.ctl("resume")
    script.do("end 1 across a pause").finish()
    session.stop()


def record():
    """Runs in the namespaces that store_trace_of_jobs() makes."""
    (PLACE / "session").mkdir()
    with closing(Session(PLACE / "session")) as session:
        play(session)
    solver, = (job for job in jobs(session.trace) if job["samples"])
    corering("cut", session.trace, "--job", solver["id"], "--phase", "a", "-o", PLACE / "cut")


def store_trace_of_jobs(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(folder)
        for file in BUILT:
            shutil.copy(BUILD / "tests/system" / file, folder)
        shutil.copytree(BUILD / "tests/system/tools", folder / "tests/system/tools")
        compile_into(folder, "device", HERE / "device.c")
        compile_into(folder, "every_call", HERE / "api-2/every_call.c")
        compile_into(folder, "openmp", STOCK / "openmp.c", "-fopenmp", "-finstrument-functions",
                     compiler="clang")
        run("unshare", "--uts", "--mount", "sh", "-c",
            f'hostname dogwood && mount --bind "$0" {PLACE} && cd {PLACE} && exec "$@"', folder,
            sys.executable, __file__,
            env=dict(os.environ, CORERING_BUILD=str(PLACE), LD_LIBRARY_PATH=str(PLACE / "lib"),
                     PYTHONPATH=str(ROOT / "tests/system")))
        copy_trace(folder / "session/trace", target / "trace")
        copy_trace(folder / "cut", target / "cut")
    for part in "trace", "cut":
        assert_no_local_path(target / part, folder)
    for file, read in JOB_READINGS.items():
        (target / file).write_text(as_text(read(target)) + "\n")


if __name__ == "__main__":
    record()
