"""--trace functions where calls do not simply return: fibers, jumps, signals and exceptions."""

import platform
from collections import defaultdict
from pathlib import Path

import pytest

from harness import need
from stock_programs import build, trace

INSTRUMENT = "-finstrument-functions"


def places(traced):
    """For each here(N) of the program: N, and the calls open on its thread or fiber."""
    stacks, found = defaultdict(list), []
    for event in traced.events:
        stack = stacks[event.get("track") or event["tid"]]
        if event["kind"] == "begin" and event["name"] == "fsync":
            found.append(" ".join([str(event["fd"] - 1000), *stack]))
        elif event["kind"] == "begin":
            stack.append(event["name"])
        elif event["kind"] == "end" and event["name"] != "fsync":
            stack.pop()
    return found


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang -O2"])
def fibers(request, tmp_path_factory):
    compiler, level = request.param.split()
    return build(tmp_path_factory.mktemp("fibers") / "fibers", "fibers.c", INSTRUMENT, level,
                 "-U_FORTIFY_SOURCE", compiler=compiler)


TURNS = ["1 first", "2 second", "3 first", "4 second"]
JUMPS = ["1 jumps inlined deep inlined jumper", "2 jumps"]
SCENARIOS = {
    "linked": (2, [*TURNS, "5 linked take_turns"]),
    "on_own_stack": (2, [*TURNS, "5 on_own_stack take_turns"]),
    "moving": (1, ["1 traveller", "2 moving resume", "3 traveller", "4 resume"]),
    "jumps": (0, JUMPS),
    "rewinds": (0, ["1 rewinds rewinder", "1 rewinds rewinder", "2 rewinds"]),
    "signal_stack": (0, ["3 signal_stack interrupted handler", "4 signal_stack interrupted",
                         "1 signal_stack interrupted handler jumper", "2 signal_stack"]),
    "jumps_between_stacks": (1, ["1 jumping_fiber jumper", "2 jumps_between_stacks",
                                 "3 jumping_fiber", "4 jumps_between_stacks"]),
    "by_assembly": (2, ["1 ping", "2 pong roomy", "3 by_assembly"]),
    "no_fibers": (0, ["1 no_fibers large_frames" + " recurse" * 300,
                      "1 large_frames" + " recurse" * 300]),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_time_goes_to_the_code_that_runs(fibers, tmp_path, scenario):
    if scenario == "by_assembly" and platform.machine() != "x86_64":
        pytest.skip("the program's assembly is for x86-64")
    count, expected = SCENARIOS[scenario]
    traced = trace(tmp_path, "functions,io", fibers, scenario)
    assert places(traced) == expected
    assert len(traced.find("track_run")) == len(traced.find("track_finish")) == count
    assert len(traced.find("notice")) == (scenario == "by_assembly")
    assert not traced.truncated and not any("left_earlier" in event for event in traced.events)


def test_a_fiber_that_is_never_resumed_is_cut_off(fibers, tmp_path):
    traced = trace(tmp_path, "functions,io", fibers, "abandoned")
    assert places(traced) == ["1 traveller", "2 abandoned resume"] * 2
    assert traced.truncated == ["traveller"] * 2


def test_boost_context_in_a_library_of_a_c_program(tmp_path):
    need(Path("/usr/include/boost/context/fiber.hpp").exists(), "Boost.Context")
    plugin = build(tmp_path / "boost.so", "boost_fibers.cpp", INSTRUMENT, "-shared", "-fPIC",
                   f"{INSTRUMENT}-exclude-file-list=/usr/include", "-lboost_context",
                   compiler="g++")
    traced = trace(tmp_path, "functions,io", build(tmp_path / "host", "host.c"),
                   "local", plugin, "run", 0)
    home = "3 plugin_run"
    assert places(traced) == [home, home, "1 first", home, "2 second", home]
    assert not traced.truncated and not traced.find("notice")


def test_a_fortified_jump(tmp_path):
    program = build(tmp_path / "fortified", "fibers.c", INSTRUMENT, "-D_FORTIFY_SOURCE=2")
    assert places(trace(tmp_path, "io,functions", program, "jumps")) == JUMPS


CAUGHT = ["1 plugin_run catcher passed_through guarded clean_up", "2 plugin_run catcher",
          "3 plugin_run catcher", "4 plugin_run", "5 plugin_run"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_calls_end_where_an_exception_leaves_them(tmp_path, compiler, level):
    program = build(tmp_path / "throws", "throws.cpp", INSTRUMENT, level, compiler=compiler)
    traced = trace(tmp_path, "functions,io", program)
    assert places(traced) == CAUGHT and not traced.truncated


def test_exceptions_in_a_library_of_a_c_program(tmp_path):
    plugin = build(tmp_path / "throws.so", "throws.cpp", INSTRUMENT, "-shared", "-fPIC",
                   compiler="clang++")
    traced = trace(tmp_path, "functions,io", build(tmp_path / "host", "host.c"),
                   "local", plugin, "run", 0)
    assert places(traced) == CAUGHT and not traced.truncated


def test_calls_that_are_left_unseen_are_marked(tmp_path):
    program = build(tmp_path / "throws", "throws.cpp", INSTRUMENT, "-static-libstdc++",
                    compiler="clang++")
    traced = trace(tmp_path, "functions,io", program)
    marked = traced.truncated + [end["name"] for end in traced.find("end") if "left_earlier" in end]
    assert sorted(marked) == ["guarded", "passed_through", "thrower", "thrower"]


TIMES_OUT = """
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
static sigjmp_buf escape;
static void on_signal(int number) { siglongjmp(escape, number); }
static void ask(int fd) { _exit(write(fd, "?", 1)); }
int main(void)
{
    int ends[2];
    signal(SIGPIPE, on_signal);
    if (pipe(ends) == 0 && close(ends[0]) == 0 && !sigsetjmp(escape, 1))
        ask(ends[1]);
}
"""


@pytest.mark.parametrize("adapters", ["io,functions", "functions,malloc,io"])
def test_a_jump_ends_functions_and_wrapped_calls_from_the_inside_out(tmp_path, adapters):
    (tmp_path / "app.c").write_text(TIMES_OUT)
    traced = trace(tmp_path, adapters,
                   build(tmp_path / "app", tmp_path / "app.c", "-finstrument-functions"))
    assert [end["name"] for end in traced.find("end")] == ["on_signal", "write", "ask", "main"]
    assert not traced.truncated
