"""Wrappers count what really happened, and leave the program as they found it."""

import errno
import platform

import pytest

from harness import corering, need, run
from mpi_jobs import Mpi
from stock_programs import ALL_BUT_MPI, build, trace

EVERY_ADAPTER = "every_adapter.c", "-fopenmp", "-finstrument-functions", "-lm"
AS_LIBRARY = *EVERY_ADAPTER, "-DAS_LIBRARY", "-shared", "-fPIC"


def need_library(name):
    need("/" in run("gcc", f"-print-file-name=lib{name}.so").stdout, f"lib{name}")


def in_use(traced):
    return [counter["value"] for counter in traced.find("counter", "memory_in_use")]


def notices(traced):
    return " ".join(corering("report", traced.folder).stdout.split())


def assert_first_calls(traced):
    assert traced.count("begin")["first_calls"] == 1
    assert [end["bytes"] for end in traced.find("end", "write") if end["fd"] == 2] == [0, 1]
    assert traced.count("begin")["pthread_barrier_wait"] == 1
    assert len(traced.find("begin", "omp parallel")) == 1
    assert round(in_use(traced)[-1] / 1e6) == 7


def test_bytes_are_those_that_moved(tmp_path):
    traced = trace(tmp_path, "io", build(tmp_path / "streams", "streams.c"), cwd=tmp_path)
    ends = [(end["name"], end["fd"], end["bytes"], end["error"]) for end in traced.find("end")
            if end["pid"] == traced.find("end", "tee")[0]["pid"]]
    assert sum(end[2] for end in ends if end[:2] == ("read", 30)) == 5000
    assert [end for end in ends if end[1] > 30] == [
        ("write", 31, 7, 0), ("read", 31, 7, 0), ("write", 33, 300, 0),
        ("send", 40, 100, 0), ("send", 40, 200, 0), ("recv", 41, 0, 0), ("recv", 41, 7, 0),
        ("recvmsg", 41, 0, 0), ("recvmsg", 41, 10, 0), ("sendmmsg", 40, 20, 0),
        ("recvmmsg", 41, 20, 0), ("recvmsg", 41, 0, errno.EFAULT), ("vmsplice", 50, 9, 0),
        ("tee", 51, 9, 0), ("read", 52, 8, 0), ("write", 60, 11, errno.EFBIG)]


@pytest.fixture(scope="module")
def leaving(tmp_path_factory):
    return build(tmp_path_factory.mktemp("leaving") / "leaving", "leaving.cpp", "-pthread",
                 compiler="g++")


def spans_before_going_on(traced):
    """The ends of its thread before the write to descriptor 21, and the spans still open then."""
    (write,) = [begin for begin in traced.find("begin", "write") if begin["fd"] == 21]
    before = [event for event in traced.events[:traced.events.index(write)]
              if event["tid"] == write["tid"]]
    ends = [event for event in before if event["kind"] == "end"]
    assert [begin["bytes"] for begin in traced.find("begin", "malloc")].count(777) == 1
    return ends, sum(event["kind"] == "begin" for event in before) - len(ends)


@pytest.mark.parametrize("way, call", [
    ("jump", "read"), ("jump", "sem_wait"), ("other_stack", "read"), ("throw", "read"),
    ("cancel", "read"), ("within", "read"), ("within_other_stack", "read")])
def test_a_call_that_is_left_ends_there(leaving, tmp_path, way, call):
    traced = trace(tmp_path, "io,pthread,malloc", leaving, way, call)
    ends, still_open = spans_before_going_on(traced)
    (end,) = [end for end in ends if end["name"] == call]
    assert still_open == 0 and not traced.truncated
    assert (end["error"], end.get("bytes")) == ((0, 1) if "within" in way
                                                else (errno.ECANCELED, None))


def test_jumps_out_of_the_adapter_itself(leaving, tmp_path):
    traced = trace(tmp_path, "io,malloc", leaving, "storm", "read")
    assert spans_before_going_on(traced)[1] == 0


@pytest.mark.parametrize("allocator, blocks", [("c", 12), ("jemalloc", 13),
                                               ("tcmalloc_minimal", 15), ("mimalloc", 15)])
def test_every_way_into_an_allocator(tmp_path, allocator, blocks):
    need_library(allocator)
    program = build(tmp_path / "news", "news.cpp", "-Wl,--no-as-needed", f"-l{allocator}",
                    compiler="g++")
    # This mimalloc aborts where it should throw.
    traced = trace(tmp_path, "malloc", program, *["never run out"] * (allocator == "mimalloc"))
    assert int(traced.stdout) == blocks and not traced.truncated
    assert sum(1e6 < begin.get("bytes", 0) < 2e6 for begin in traced.find("begin")) == blocks
    assert 12e6 < max(in_use(traced)) < 13e6
    assert 3e6 < in_use(traced)[-1] < 3.5e6


def test_a_child_starts_from_its_parents_bytes_in_use(tmp_path):
    source = tmp_path / "forks.c"
    source.write_text("#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
                      "void *volatile kept[2]; int main(void) {"
                      "kept[0] = malloc(5000000); kept[1] = malloc(2000000);"
                      "if (fork() == 0) free(kept[0]); else wait(0), kept[1] = realloc(kept[1], 0);"
                      "return 0; }")
    traced = trace(tmp_path, "malloc", build(tmp_path / "forks", source))
    assert [round(value / 1e6) for value in in_use(traced)] == [5, 7, 2, 5]


def test_an_allocator_in_the_executable_is_left_alone_and_reported(tmp_path):
    need_library("jemalloc")
    source = tmp_path / "own.c"
    source.write_text("#include <stdlib.h>\n"
                      "int main(void) { return !reallocarray(malloc(9), 1000, 1000); }")
    program = build(tmp_path / "own", source, "-l:libjemalloc_pic.a", "-lstdc++", "-lm")
    traced = trace(tmp_path, "malloc", program)
    assert not in_use(traced)
    assert "own has an allocator of its own" in notices(traced)


def test_state_is_kept_from_before_the_adapters_start(tmp_path):
    library = build(tmp_path / "libearly.so", *AS_LIBRARY)
    program = build(tmp_path / "app", "every_adapter.c", "-DWITH_LIBRARY", "-Wl,--no-as-needed",
                    library)
    run(program)
    assert_first_calls(trace(tmp_path, ALL_BUT_MPI, program))


@pytest.mark.parametrize("compiler, when", [("gcc", "now"), ("gcc", "lazy"), ("clang", "lazy")])
def test_deep_binding_from_the_first_constructor_on(tmp_path, compiler, when):
    (tmp_path / "lib").mkdir()
    build(tmp_path / "lib/libdeep.so", *AS_LIBRARY, compiler=compiler)
    host = build(tmp_path / "host", "deep_host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib")
    traced = trace(tmp_path, ALL_BUT_MPI, host, when)
    assert_first_calls(traced)
    assert "RTLD_DEEPBIND" not in notices(traced)


def test_deep_binding_of_mpi(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    source = tmp_path / "deep.c"
    source.write_text("#include <mpi.h>\n__attribute__((constructor)) static void load(void)"
                      "{ MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); MPI_Finalize(); }")
    build(tmp_path / "libdeep.so", source, "-shared", "-fPIC", compiler="mpicc.openmpi")
    host = build(tmp_path / "host", "deep_host.c", "-Wl,-rpath,$ORIGIN")
    assert trace(tmp_path, "mpi", host, "lazy", env=mpi.env).count("begin")["MPI_Barrier"] == 1


def test_deep_binding_to_a_function_of_its_own_is_kept_and_reported(tmp_path):
    own = tmp_path / "own.c"
    own.write_text('#include <stdio.h>\n'
                   'int pthread_barrier_wait(void *barrier) { return puts("own"); }')
    build(tmp_path / "libdeep.so", *AS_LIBRARY, own)
    host = build(tmp_path / "host", "deep_host.c", "-Wl,-rpath,$ORIGIN")
    traced = trace(tmp_path, "pthread", host, "lazy")
    assert traced.stdout == "own\n"
    assert "calls of pthread_barrier_wait" in notices(traced)


def test_deep_binding_that_gprof_hides_is_reported(tmp_path):
    build(tmp_path / "libdeep.so", *AS_LIBRARY)
    host = build(tmp_path / "host", "deep_host.c", "-pg", "-rdynamic", "-Wl,-rpath,$ORIGIN")
    [notice] = trace(tmp_path, "io,pthread", host, "lazy", cwd=tmp_path).find("notice")
    assert "-pg" in notice["text"]


def test_each_adapter_on_the_smallest_stack(tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("measures the layout of a stack on x86-64")
    program = build(tmp_path / "app", *EVERY_ADAPTER, "-Wl,-z,now")
    env = {"LD_BIND_NOW": "1"}  # Or the loader's own need hides ours.
    untraced = int(trace(tmp_path, None, program, env=env).stdout)
    for adapters in *ALL_BUT_MPI.split(","), ALL_BUT_MPI:
        traced = trace(tmp_path, adapters, program, env=env)
        stated_kib = 7 if adapters == ALL_BUT_MPI else 6  # In docs/adapters.md.
        assert traced.find("begin") and 0 < int(traced.stdout) - untraced <= stated_kib * 1024
    assert_first_calls(trace(tmp_path, ALL_BUT_MPI, program))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_clean_under_thread_sanitizer(tmp_path, compiler):
    program = build(tmp_path / "app", "race_free.c", "-fsanitize=thread", "-finstrument-functions",
                    compiler=compiler)
    traced = trace(tmp_path, ALL_BUT_MPI, "setarch", "-R", program)
    assert traced.stdout == "1600\n" and "ThreadSanitizer" not in traced.stderr
    begun = traced.count("begin")
    assert begun["work"] == begun["pthread_barrier_wait"] == 2 and begun["write"] >= 400


def test_c11_threads_and_waits_that_fail(tmp_path):
    traced = trace(tmp_path, "pthread", build(tmp_path / "app", "c11_threads.c"))
    assert {end["name"]: end.get("error") for end in traced.find("end")} == {
        "pthread_create": None, "pthread_join": None, "pthread_mutex_lock": errno.ETIMEDOUT,
        "pthread_cond_timedwait": errno.ETIMEDOUT}
    (wait,) = traced.find("begin", "pthread_mutex_lock")
    assert wait["holder"] == wait["pid"]
    assert traced.find("begin", "pthread_join")[0]["joins"] == wait["tid"]
