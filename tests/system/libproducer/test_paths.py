"""Where glibc registers no rseq area: our own area, and the path without any."""

import platform
import signal
import sys
from collections import Counter

import pytest

from building import build
from core import OWN_RSEQ, PATHS, TOOLS, WITHOUT_RSEQ, Stress, advance, assert_exactly_once, verify
from harness import BUILD, assert_balanced, info, need_tool, program, run

PATIENT = "rings: {wait_timeout: 60s}"


def way(session):
    return info(session.trace)["streams"][0]["recorded_through"]


def values(found, name):
    return [event["value"] for event in found if event["name"] == name]


@pytest.mark.parametrize("preload", ["", BUILD / "lib/corering/libcorering-io.so"],
                         ids=["linked", "adapter"])
@pytest.mark.parametrize("rival,expected", [
    ("before", "rseq"), ("after", "rseq"), ("leaves", "rseq"), ("probes", "rseq"),
    ("foreign", "rseq and spare rings"), ("vforks", "spare rings")])
def test_a_program_that_wants_the_area_gets_it(session, preload, rival, expected):
    session.env.update(OWN_RSEQ, LD_PRELOAD=str(preload))
    assert values(session.record(program("rival"), rival), "n") == list(range(3000))
    assert way(session) == expected


def test_a_program_with_only_an_adapter_gets_our_area(session):
    session.env.update(OWN_RSEQ, LD_PRELOAD=str(BUILD / "lib/corering/libcorering-io.so"))
    assert session.record("cat", __file__)
    assert way(session) == "rseq"


def test_a_library_that_is_loaded_late_leaves_the_area_alone(session):
    """It would not see the program ask for it."""
    session.env.update(OWN_RSEQ)
    found = session.record(sys.executable, "-c", f"""if True:
        import ctypes
        library = ctypes.CDLL("{BUILD}/lib/libcorering.so")
        library.cr_note(b"late")""")
    assert [event["text"] for event in found] == ["late"] and way(session) == "spare rings"


STAND_IN = """#include <dlfcn.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_getppid)
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f;
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return next(number, a, b, c, d, e, f);
}"""
ASKS_EARLY = """#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void ask(void) {
    printf("%ld", syscall(SYS_getppid, 1L, 10L, 100L, 1000L, 10000L, 100000L));
}"""
ASKS_WHILE_RELOCATED = """#include <sys/syscall.h>
#include <unistd.h>
static void chosen(void) {}
static void (*choose(void))(void) { return syscall(SYS_getpid) > 0 ? chosen : 0; }
static void work(void) __attribute__((ifunc("choose")));
__attribute__((constructor)) static void start(void) { work(); }"""


def test_syscall_reaches_the_users_own_stand_in_before_the_adapters_have_started(session):
    def library(name, text, *flags):
        return build(session.folder, "gcc", name, text, "-shared", "-fPIC", *flags, libraries=())

    preloads = [BUILD / "lib/corering/libcorering-io.so",
                BUILD / "lib/corering/libcorering-pthread.so",
                library("stand_in.c", STAND_IN, "-D_GNU_SOURCE"),
                library("early.c", ASKS_EARLY),
                library("resolver.c", ASKS_WHILE_RELOCATED, "-fno-plt")]
    session.env.update(OWN_RSEQ)
    assert session.record("env", f"LD_PRELOAD={':'.join(map(str, preloads))}", "cat", __file__)
    assert session.result.stdout.endswith("654321") and way(session) == "rseq"


@pytest.mark.parametrize("threads", [1, 32])
def test_without_rseq_events_make_no_system_calls(session, threads):
    need_tool("strace")
    session.env.update(OWN_RSEQ)
    session.start(PATIENT)
    log = session.folder / "calls"
    session.run(program("refuse_call"), "rseq", "EPERM", "strace", "-fqq", "-o", log,
                program("stress"), threads, 320000 // threads)
    session.stop()
    assert_exactly_once(session.trace, 320000)
    assert way(session) == "spare rings"
    assert len(log.read_text().splitlines()) < 320000 / 20


def test_stopped_processes_that_hold_spare_rings_do_not_hold_up_the_others(session):
    """Far more threads are stopped than there are rings. Half of them go on in the end."""
    session.env.update(WITHOUT_RSEQ)
    session.start(PATIENT)
    stopped = []
    for number in range(12):
        stopped.append(Stress(session, 4, 0, f"progress{number}"))
        advance(stopped[-1], 1000)
        stopped[-1].process.send_signal(signal.SIGSTOP)
    for stress in stopped[1::2]:
        stress.process.send_signal(signal.SIGCONT)
        advance(stress, 1000)
        stress.kill()
    for stress in stopped[::2]:
        stress.kill()
    session.stop()
    tallies = verify(session.trace)
    for stress in stopped:
        stress.assert_nothing_lost(tallies)


@pytest.mark.parametrize("size, threads", [("4KiB", 1), ("256KiB", 3)])
def test_the_common_ring_alone_bears_stops_and_kills_on_both_sides(session, size, threads):
    config = f"rings: {{size: {size}, wait_timeout: 60s}}\ncollector: {{threads: {threads}}}"
    session.env.update(WITHOUT_RSEQ)
    session.start(config)
    run(TOOLS / "hold_spare_rings", session.name)
    programs = [Stress(session, 2, 0)]
    for number in range(5):
        programs.append(Stress(session, 3, 0, f"progress{number}"))
        for _ in range(2):
            advance(programs[-1], 1000)
            programs[-1].process.send_signal(signal.SIGSTOP)
            session.kill()
            session.start(config)
            advance(programs[0], 1000)
            programs[-1].process.send_signal(signal.SIGCONT)
        programs[-1].kill()
    programs[0].finish()
    session.stop()
    tallies = verify(session.trace)
    for stress in programs:
        stress.assert_nothing_lost(tallies)
    *others, common = info(session.trace)["streams"][0]["spare_rings"]
    assert common["peak_fill"] and not any(ring["peak_fill"] for ring in others)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the trap flag of x86")
@pytest.mark.parametrize("path,deed", [
    ("rseq", "forks"), ("own rseq", "records"),
    *(("spare rings", deed) for deed in ("records", "jumps", "forks", "exits", "dies"))])
def test_a_signal_at_each_instruction_of_an_event(session, path, deed):
    session.env.update(PATHS[path])
    found = session.record(program("stepped"), deed, config=PATIENT)
    steps = list(range(int(session.result.stdout)))
    assert values(found, "before") == steps
    assert values(found, "after") == ([] if deed in ("exits", "dies") else steps)
    assert info(session.trace)["dropped"] == 0
    assert_balanced(found)
    stepped = values(found, "stepped")
    if deed == "records":
        assert stepped == values(found, "handled") == steps
        names = " ".join(event["name"] for event in found)
        assert names.count("handler handled handler") == len(steps)
    elif deed == "forks":
        # The child may finish the call for itself.
        assert values([event for event in found if event["pid"] == found[0]["pid"]],
                      "stepped") == steps
    else:
        # An event is there if the handler came after its last store.
        assert set(Counter(stepped).values()) == {1} and 0 not in stepped and steps[-1] in stepped
