"""The part of `make freeze` that stores a trace with a sampler's stream."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from core import files_of
from decoder import chunks_in
from harness import BUILD, ROOT, TIMEOUT, corering, run
from readings import HERE

# A trace holds the paths of its programs, so they run from a folder of a private mount namespace.
INSIDE = """
hostname cedar && mount --bind "$0" /opt && cd /opt || exit
PMI_RANK=0 exec bin/corering run --trace cpu -c config.yaml -o trace -- sh -c \
    './solver; printf d | PMI_RANK=1 unshare --pid --fork ./solver >/dev/null'
"""


def compile_into(folder, name, source, *flags, compiler="gcc"):
    run(compiler, "-D_GNU_SOURCE", "-O2", "-g", f"-ffile-prefix-map={ROOT}=.",
        f"-ffile-prefix-map={source.parent}=.", f"-I{ROOT}/libproducer/include", source.name,
        *flags, f"-L{folder}/lib", "-lcorering", "-pthread", "-Wl,-rpath,/opt/lib", "-o",
        folder / name, cwd=source.parent)


def install(folder):
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, folder / part, symlinks=True)
    for file in "bin/corering", "lib/libcorering.so":
        run("strip", "--strip-debug", (folder / file).resolve())
    compile_into(folder, "solver", HERE / "sampled.c")
    (folder / "config.yaml").write_text("sampling: {hertz: 499, stack_size: 32KiB}")


def sampler_below(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            if Path(f"/proc/{child}/comm").read_text().startswith("corering-sample"):
                return child
            if found := sampler_below(child):
                return found


def record(folder):
    """Rank 0 takes the steps a, b and c. The sampler is stopped during b, so it loses samples."""
    def step(name):
        job.stdin.write(name)
        assert job.stdout.read(1) == name

    def ctl(action):
        run("nsenter", "--uts", "--mount", "-t", job.pid, "/opt/bin/corering", "ctl", "/opt/trace",
            action)

    with subprocess.Popen(["unshare", "--uts", "--mount", "sh", "-c", INSIDE, folder], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        step(b"a")
        ctl("flush")
        sampler = sampler_below(job.pid)
        os.kill(sampler, signal.SIGSTOP)
        try:
            step(b"b")
        finally:
            os.kill(sampler, signal.SIGCONT)
        ctl("rotate")
        step(b"c")
        job.stdin.close()
        assert job.wait(TIMEOUT) == 0


def copy_trace(trace, target):
    """Without the lock and cache files."""
    for file in files_of(trace):
        (target / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target / file.parent.name)


def assert_no_local_path(trace, folder):
    stored = b"".join(column for stream in trace.iterdir()
                      for chunk in chunks_in(stream) for column in chunk.columns.values())
    for path in folder, ROOT.parent, BUILD:
        assert os.fsencode(path) not in stored, f"the trace holds {path}"


def store_sampled_trace(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(folder)
        record(folder)
        copy_trace(folder / "trace", target / "trace")
    assert_no_local_path(target / "trace", folder)
    (target / "print.jsonl").write_text(corering("print", target / "trace", "--format",
                                                 "jsonl").stdout)
