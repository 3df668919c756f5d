"""libcorering leaves a program's state and limits as it found them."""

import os
import signal
import subprocess

import pytest

from building import LIBRARY, build
from core import outline
from harness import BUILD, CORERING, events, info, program, run
from stock_programs import ALL_BUT_MPI

SMALL_RINGS = "rings: {size: 4KiB, wait_timeout: 60s}"
with_and_without_papi = pytest.mark.parametrize(
    "counters", ["", "\ncounters: {sets: [['perf::TASK-CLOCK']]}"], ids=["plain", "PAPI"])
plain_build = pytest.mark.skipif(b"san_init" in (BUILD / "lib/libcorering.so").read_bytes(),
                                 reason="the library is built with a sanitizer")


@with_and_without_papi
def test_errno_dlerror_signals_and_floating_point_state_are_kept(session, counters):
    session.record(program("fussy"), "state", config=SMALL_RINGS + counters)
    assert info(session.trace)["events"] > 5000


def test_arguments_are_converted_as_the_cpu_would(session):
    pairs = [event["args"] for event in session.record(program("fussy"), "conversions")]
    assert len(pairs) == 258
    assert all(pair["a"] == pair["b"] and pair["c"] == pair["d"] for pair in pairs)


@plain_build
def test_a_call_needs_at_most_8_kib_of_stack(session):
    session.env["LD_BIND_NOW"] = "1"
    session.record(program("fussy"), "stack", config=SMALL_RINGS)
    assert 2048 < int(session.result.stdout) <= 8192


@plain_build
def test_a_wait_can_be_left_by_cancellation_and_by_longjmp(session):
    session.start(SMALL_RINGS)
    session.collector.send_signal(signal.SIGSTOP)
    process = session.spawn(program("fussy"), "escapes", stdout=subprocess.PIPE)
    assert process.stdout.readline() == "escaped\n"
    session.collector.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    session.stop()
    assert [line for line in outline(events(session.trace))
            if line not in ("mark filler", "wait")] == ["begin outer", "mark after", "end outer"]


THREADS = r"""
#include <corering.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *work(void *unused)
{
    cr_set_thread_name("a worker");
    cr_mark(cr_intern("one name"));
    cr_mark(cr_numbered(7));
    cr_emit(cr_define(CR_SHAPE_MARK, "n:int"), cr_label(8, "eight"), (cr_arg[]){{.i = 1}}, 1);
    CR_MARK_WITH("with text", "t:text", "text");
    cr_note("note");
    cr_state(cr_intern("state"));
    cr_new_id();
    cr_read_counters(cr_intern("reading"));
    cr_flush();
    usleep(2000); /* The slot comes free, for a thread that has not synchronised with this one. */
    return unused;
}

int main(void)
{
    pthread_t threads[12];

    puts("started");
    fflush(stdout);
    getchar();
    for (int i = 0; i < 12; i++) {
        pthread_create(&threads[i], NULL, work, NULL);
        usleep(i % 2 * 10000);
    }
    for (int i = 0; i < 12; i++)
        pthread_join(threads[i], NULL);
}
"""


@plain_build
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@with_and_without_papi
def test_a_program_without_races_is_clean_under_thread_sanitizer(session, compiler, counters):
    """The collector comes late, so that even attaching is done by one of the threads."""
    built = build(session.folder, compiler, "threads.c", THREADS, "-g", "-fsanitize=thread")
    process = session.spawn("setarch", "-R", built, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)
    assert process.stdout.readline() == "started\n"
    session.start("output: {flush_interval: 1ms}" + counters)
    assert "ThreadSanitizer" not in process.communicate()[1] and process.returncode == 0
    session.stop()
    assert len(events(session.trace, kind="mark")) == 12 * 4


# It fills its limit to within 256 KiB, and asks the kernel what is locked.
LOCKS = r"""
#include <assert.h>
#include <corering.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char data[4096] __attribute__((aligned(4096)));

static int is_locked(void *address)
{
    return msync((void *)((uintptr_t)address & -getpagesize()), 1, MS_INVALIDATE) && errno == EBUSY;
}

static void *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv)
{
    size_t room = atol(argv[argc - 1]);
    void *before = map(room / 2), *too_much = map(8 << 20);

    CR_MARK("before");
    assert(mlockall(MCL_CURRENT) == -1 && errno == ENOMEM && !is_locked(data));
    munmap(too_much, 8 << 20);
    assert(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    assert(is_locked(data) && is_locked(&room) && is_locked(before) && is_locked(map(room / 2)));
    assert(mlockall(MCL_CURRENT) == 0 && is_locked(data) && !is_locked(map(1)));
    CR_MARK("after");
    return write(open("/dev/null", O_WRONLY), "", 1) != 1;
}
"""


def within_8_mib_of_locked_memory(*command):
    unprivileged = ["setpriv", "--bounding-set", "-ipc_lock", "--inh-caps", "-ipc_lock"]
    return ["prlimit", f"--memlock={8 << 20}", *unprivileged * (os.geteuid() == 0), *command]


@plain_build
@pytest.mark.parametrize("adapters", ["", "io", ALL_BUT_MPI, "mpi"])
def test_a_program_can_lock_as_much_memory_as_it_could_untraced(tmp_path, adapters):
    if adapters == "mpi" and not (BUILD / "lib/corering/libcorering-mpi.so").exists():
        pytest.skip("the MPI adapter is not built")
    plain = build(tmp_path, "gcc", "plain.c", LOCKS, "-DCORERING_DISABLE", libraries=[])
    room = next(size for size in range(7 << 20, 0, -256 << 10)
                if run(*within_8_mib_of_locked_memory(plain, size), status=None,
                       cwd=tmp_path).returncode == 0) - (256 << 10)
    traced = plain if adapters else build(tmp_path, "gcc", "own.c", LOCKS, libraries=LIBRARY)
    run(CORERING, "run", "-o", tmp_path / "trace", *["--trace", adapters] * bool(adapters), "--",
        *within_8_mib_of_locked_memory(traced, room))
    names = {event["name"] for event in events(tmp_path / "trace")}
    assert adapters == "mpi" or ("write" if adapters else "after") in names


LOADS_LATE = r"""
#include <dlfcn.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        return 1;
    ((void (*)(const char *))dlsym(dlopen(argv[argc - 1], RTLD_NOW), "cr_note"))("locked");
}
"""


@plain_build
def test_a_program_that_has_locked_its_future_memory_can_attach(session):
    built = build(session.folder, "gcc", "late.c", LOADS_LATE, libraries=[])
    found = session.record(*within_8_mib_of_locked_memory(built, BUILD / "lib/libcorering.so"))
    assert [event["text"] for event in found] == ["locked"]


@plain_build
def test_default_rings_leave_a_limited_address_space_to_the_program(tmp_path):
    limit = 512 << 20
    run("prlimit", f"--as={limit}", CORERING, "run", "-o", tmp_path / "trace", "--",
        program("stress"), 1, 8)
    found = info(tmp_path / "trace")
    rings = [ring["size"] for ring in found["streams"][0]["rings"] if ring["cpu"] not in (None, -1)]
    assert found["events"] == 8 and 0 < sum(rings) <= max(limit // 64, len(rings) << 14)
