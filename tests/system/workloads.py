"""Unmodified Debian programs with known answers. CI runs this file; `make test` does not."""

import random
import subprocess
import sys
from collections import Counter

import pytest

from harness import need_tool, run
from stock_programs import STOCK, trace

TWO_THREADS = {"OMP_NUM_THREADS": "2"}
WITH_THE_OTHERS = ["", ",omp,pthread,io,functions,malloc"]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("workloads") / "text"
    chance = random.Random(1)
    words = [chance.randbytes(4).hex() for _ in range(1000)]
    path.write_text(" ".join(chance.choices(words, k=1_500_000)))
    return path


def compress(folder, adapters, text, *command):
    """Checks that the output is the same as untraced, and that every byte is accounted for."""
    need_tool(command[0])
    script = f"exec {' '.join(command)} -c {text} > {folder}/$0"
    run("sh", "-c", script, "untraced")
    traced = trace(folder, adapters, "sh", "-c", script, "traced")
    output = (folder / "traced").read_bytes()
    assert output == (folder / "untraced").read_bytes()
    assert sum(end["bytes"] for end in traced.find("end", "write") if end["fd"] == 1) == len(output)
    assert sum(end["bytes"] for end in traced.find("end", "read")) >= text.stat().st_size
    return traced


@pytest.mark.parametrize("others", WITH_THE_OTHERS)
def test_xz(tmp_path, text, others):
    traced = compress(tmp_path, "pthread,io" + others, text, "xz", "-T2", "-1")
    assert traced.count("begin")["pthread_create"] == len(traced.find("flow_in")) == 2


@pytest.mark.parametrize("others", WITH_THE_OTHERS)
def test_pigz(tmp_path, text, others):
    traced = compress(tmp_path, "pthread,io" + others, text, "pigz", "-p2")
    begun = traced.count("begin")
    assert begun["pthread_create"] == 3 and begun["pthread_cond_wait"] > 0
    assert {join["joins"] for join in traced.find("begin", "pthread_join")} == {
        start["tid"] for start in traced.find("flow_in")}


def test_sysbench(tmp_path):
    need_tool("sysbench")
    # On a busy machine the two threads may not meet at all in a short run.
    for locks in 200_000, 1_000_000, 5_000_000, 25_000_000:
        traced = trace(tmp_path, "pthread", "sysbench", "mutex", "--threads=2", "--mutex-num=1",
                       f"--mutex-locks={locks}", "--mutex-loops=100", "run")
        waits = traced.find("begin", "pthread_mutex_lock")
        if len(waits) > 4:
            break
    (lock, count), = Counter(wait["lock"] for wait in waits).most_common(1)
    workers = {start["tid"] for start in traced.find("flow_in")}
    assert len(workers) == 2 and count >= len(waits) - 4 > 0
    assert all(wait["holder"] in workers - {wait["tid"]} | {0}
               for wait in waits if wait["lock"] == lock)


@pytest.mark.parametrize("others", WITH_THE_OTHERS)
def test_kalign(tmp_path, others):
    need_tool("kalign")
    (tmp_path / "in.fa").write_text(run(sys.executable, STOCK / "make_sequences.py", 200).stdout)
    command = "kalign", "-i", "in.fa", "--nthreads", 2, "-o"
    options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL}
    run(*command, "untraced.fa", **options)
    traced = trace(tmp_path, "omp" + others, *command, "traced.fa", env=TWO_THREADS, **options)
    assert (tmp_path / "traced.fa").read_text() == (tmp_path / "untraced.fa").read_text()
    assert len({share["region"] for share in traced.find("begin", "omp parallel")}) == 3
    assert len(traced.find("track_create")) == len(traced.find("track_finish")) == 198


@pytest.mark.parametrize("others", WITH_THE_OTHERS)
def test_graphicsmagick(tmp_path, others):
    need_tool("gm")
    command = "gm convert -size 1500x1500 gradient:red-blue -blur 0x5 -resize 150%".split()
    run(*command, tmp_path / "untraced.ppm")
    traced = trace(tmp_path, "omp" + others, *command, tmp_path / "traced.ppm", env=TWO_THREADS)
    shares = traced.find("begin", "omp parallel")
    assert (tmp_path / "traced.ppm").read_bytes() == (tmp_path / "untraced.ppm").read_bytes()
    assert len({share["region"] for share in shares}) == 6
    assert any("GradientImage" in share["name"] for share in shares)
