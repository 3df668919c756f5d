"""--trace omp, with GCC's runtime, with LLVM's, and with GCC's code on LLVM's runtime."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import need, need_tool, run
from scripting import report
from stock_programs import ALL_BUT_MPI, build, line_of, trace


@pytest.fixture(scope="module", params=["gcc", "clang"])
def openmp(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("omp") / request.param, "openmp.c", "-fopenmp",
                 compiler=request.param)


def test_regions_loops_and_barriers(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "regions")
    shares = traced.find("begin", "omp parallel")
    assert sorted(Counter(share["region"] for share in shares).values()) == [3, 3, 3]
    assert len({(share["region"], share["tid"]) for share in shares}) == 9
    assert {share["members"] for share in shares} == {3}
    assert traced.stdout == "14850\n" and not traced.truncated
    assert {share["name"] for share in shares} == {
        f"omp parallel regions (openmp.c:{line_of('openmp.c', 'region')})"}
    (loop, count), = traced.count("begin", "omp loop").items()
    assert count == 9
    assert int(loop.split(":")[1].rstrip(")")) - line_of("openmp.c", "loop") in (0, 1, 2)
    assert Counter(event["barrier"] for event in traced.find("begin", "omp barrier")) == Counter(
        share["region"] for share in shares)
    assert len(traced.find("begin", "omp implicit barrier")) >= 18
    assert len(traced.find("state", "omp idle")) == 6


def test_the_closing_barrier_ends_for_all_when_the_region_does(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "straggler")
    assert traced.stdout == "6\n" and not traced.truncated
    main = traced.events[0]["pid"]
    waits = traced.find("end", "omp implicit barrier")
    assert len(waits) == 6 and len(traced.find("state", "omp idle")) == 4
    for first, second, last in (waits[:3], waits[3:]):
        assert first["time_ns"] == second["time_ns"] <= last["time_ns"] and last["tid"] == main
    late = traced.find("track_create")[0]["tid"]
    found = report(traced.folder)
    (region,) = found["regions"]
    assert region["straggler"]["tid"] == late and region["lost_ns"] > 300e6
    for worker in found["workers"]:
        assert worker["working_ns" if worker["tid"] == late else "waiting_ns"] > 150e6
        assert (worker["idle_ns"] >= 50e6) == (worker["tid"] != main)
    assert found["tasks"]["count"] == 6 and not found["notes"]


def test_no_barrier_is_added(tmp_path):
    """This library stands between the adapter and the runtime."""
    (tmp_path / "trap.c").write_text("void GOMP_barrier(void) { __builtin_trap(); }")
    trap = build(tmp_path / "trap.so", tmp_path / "trap.c", "-shared", "-fPIC")
    program = build(tmp_path / "openmp", "openmp.c", "-fopenmp")
    traced = trace(tmp_path, "omp", program, "straggler", env={"LD_PRELOAD": str(trap)})
    assert traced.stdout == "6\n"


def test_the_programs_own_tool_goes_first(tmp_path):
    (tmp_path / "tool.c").write_text("""
        int puts(const char *);
        static int start(void) { return puts("tool") > 0; }
        static void stop(void) {}
        void *ompt_start_tool(void) { static void *tool[3] = {start, stop}; return tool; }""")
    tool = str(build(tmp_path / "tool.so", tmp_path / "tool.c", "-shared", "-fPIC"))
    program = build(tmp_path / "openmp", "openmp.c", "-fopenmp", compiler="clang")
    for variable in "LD_PRELOAD", "OMP_TOOL_LIBRARIES":
        traced = trace(tmp_path, "omp", program, "regions", env={variable: tool})
        assert traced.stdout == "tool\n14850\n"
        assert "takes one tool" in traced.find("notice")[0]["text"]


def test_sleep_between_regions_is_not_a_wait(openmp, tmp_path):
    idle = set()
    for event in trace(tmp_path, "omp,pthread", openmp, "regions").events:
        if event["kind"] == "state":
            (idle.add if event["name"] == "omp idle" else idle.remove)(event["tid"])
        assert event["name"] != "pthread_cond_wait" or event["tid"] not in idle
    assert len(idle) == 2


def test_every_kind_of_worksharing(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "worksharing", env={"OMP_MAX_ACTIVE_LEVELS": "2"})
    assert traced.stdout == "26410354\n" and not traced.truncated
    assert len({share["region"] for share in traced.find("begin", "omp parallel")}) == 5
    assert len(traced.find("begin", "omp loop")) == 8
    assert len(traced.find("begin", "omp sections")) == 2
    assert len(traced.find("begin", "omp ordered wait")) == 5


def edges(traced):
    """Tasks are numbered in order of creation."""
    number = {task["track"]: i for i, task in enumerate(traced.find("track_create"))}
    return sorted((number[edge["before"]], number[edge["after"]]) for edge in traced.find("depend"))


def test_many_readers_between_two_writers(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "fan")
    assert traced.stdout == "3\n"
    assert edges(traced) == sorted(edge for i in range(1, 101)
                                   for edge in [(0, i), (i, 101), (101, 101 + i), (i, 101 + i)])


def test_tasks_and_their_dependences(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "graph")
    tasks = traced.find("track_create")
    assert traced.stdout == "7\n"
    assert edges(traced) == [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)]
    assert f"openmp.c:{line_of('openmp.c', 'task')}" in tasks[0]["name"]
    assert len(traced.find("track_run")) == len(traced.find("track_finish")) == 5


def test_nested_and_undeferred_tasks(openmp, tmp_path):
    traced = trace(tmp_path, ALL_BUT_MPI, openmp, "recursion")
    assert traced.stdout == "144\n"
    assert not [name for name in traced.truncated if name.startswith("omp")]
    for step in "create", "run", "finish", "destroy":
        assert len(traced.find(f"track_{step}", "omp task")) == 464
    assert len(traced.find("begin", "omp taskwait")) == 232


def test_untied_tasks(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "untied")
    assert traced.stdout == "40\n" and not traced.truncated
    assert len(traced.find("track_run")) == len(traced.find("track_finish")) == 20
    assert len(traced.find("track_suspend")) == len(traced.find("track_resume"))


def test_tasks_keep_their_data(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "task_data")
    assert traced.stdout == run(openmp, "task_data").stdout == "1039624\n"
    assert len(traced.find("track_finish")) == 13 and not traced.truncated
    assert all("openmp.c:" in name for name in traced.count("track_run"))


@pytest.mark.parametrize("allowed, reached", [("true", "0\n"), ("false", "3\n")])
def test_cancelled_region(openmp, tmp_path, allowed, reached):
    traced = trace(tmp_path, "omp", openmp, "cancellation", env={"OMP_CANCELLATION": allowed})
    assert traced.stdout == reached
    assert len(traced.find("begin", "omp parallel")) == 3 and not traced.truncated


def test_contended_locks_name_their_holder(openmp, tmp_path):
    traced = trace(tmp_path, "omp", openmp, "locks")
    holder = int(traced.stderr.split()[0])
    assert traced.stdout == "131\n" and not traced.truncated
    waits = [(wait["name"], wait["holder"]) for wait in traced.find("begin") if "holder" in wait]
    assert waits == [("omp critical wait", holder), ("omp lock wait", holder)]
    assert traced.count("begin")["omp critical"] == 3
    assert traced.count("mark", "omp") == {"omp lock set": 5, "omp lock unset": 5}
    sites = [mark["name"] for mark in traced.find("mark", "lock in ")]
    assert len(set(sites)) == 2 and all("openmp.c:" in site for site in sites)


def test_regions_of_old_compilers(tmp_path):
    traced = trace(tmp_path, "omp", build(tmp_path / "old", "openmp.c", "-fopenmp"), "old_region")
    assert traced.stdout == "3\n" and not traced.truncated
    assert len(traced.find("begin", "omp parallel count_thread")) == 3


def test_fortran(tmp_path):
    traced = trace(tmp_path, "omp", build(tmp_path / "fortran", "openmp.f90", "-fopenmp",
                                          compiler="gfortran"))
    assert traced.stdout == "2\n"
    assert traced.count("begin", "omp parallel") == {"omp parallel MAIN__ (openmp.f90:6)": 2}
    assert traced.count("mark", "omp") == {"omp lock set": 2, "omp lock unset": 2}


@pytest.fixture
def llvm_as_libgomp(tmp_path):
    need_tool("clang")
    runtime = Path(run("clang", "-print-file-name=libomp.so.5").stdout.strip())
    need(runtime.exists(), "libomp")
    (tmp_path / "libgomp.so.1").symlink_to(runtime)
    return {"LD_LIBRARY_PATH": str(tmp_path)}


CONSTRUCTS = """int sum;
int main(void)
{
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 4; i++)
#pragma omp task
#pragma omp atomic
            sum++;
    }
    return sum != 4;
}"""


def test_gcc_code_on_llvm_runtime_is_named_after_the_program(tmp_path, llvm_as_libgomp):
    (tmp_path / "app.c").write_text(CONSTRUCTS)
    program = build(tmp_path / "app", tmp_path / "app.c", "-fopenmp")
    names = {event["name"] for event in trace(tmp_path, "omp", program, env=llvm_as_libgomp).events}
    assert {name.split()[1] for name in names if "(app.c:" in name} == {"parallel", "loop", "task"}
    assert not any("libcorering" in name for name in names), names


def test_gcc_code_on_llvm_runtime_is_recorded_once(tmp_path, llvm_as_libgomp):
    plugin = build(tmp_path / "plugin.so", "plugin.c", "-fopenmp", "-shared", "-fPIC")
    traced = trace(tmp_path, "omp", build(tmp_path / "host", "host.c"), "local", plugin, "run", 0,
                   env=llvm_as_libgomp)
    assert traced.stdout == "6\n" and not traced.truncated
    assert len(traced.find("begin", "omp parallel work")) == 3
    assert traced.count("begin")["omp critical"] == 3


def test_region_in_the_constructor_of_a_stripped_plugin(tmp_path):
    plugin = build(tmp_path / "plugin.so", "plugin.c", "-fopenmp", "-shared", "-fPIC", "-s",
                   "-DAT_LOAD")
    traced = trace(tmp_path, ALL_BUT_MPI, build(tmp_path / "host", "host.c"),
                   "local", plugin, "run", 0)
    (name, count), = traced.count("begin", "omp parallel").items()
    assert traced.stdout == "6\n"
    assert name.startswith("omp parallel plugin.so+0x") and count == 6


def test_region_on_a_thread_that_a_constructor_waits_for(tmp_path):
    plugin = build(tmp_path / "plugin.so", "plugin.c", "-fopenmp", "-shared", "-fPIC",
                   "-DON_A_THREAD_AT_LOAD")
    traced = trace(tmp_path, "omp", build(tmp_path / "host", "host.c"), "local", plugin)
    assert len(traced.find("begin", "omp parallel work")) == 3


def test_each_plugin_keeps_its_own_runtime(tmp_path):
    """As with Python packages that bring a renamed copy of libgomp."""
    system = run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    copy = Path(shutil.copy(system, tmp_path / "libcopy.so.1"))
    copy.write_bytes(copy.read_bytes().replace(b"libgomp.so.1\0", b"libcopy.so.1\0"))
    flags = "-fopenmp", "-shared", "-fPIC"
    private = build(tmp_path / "private.so", "plugin.c", *flags, copy, f"-Wl,-rpath,{tmp_path}")
    public = build(tmp_path / "public.so", "plugin.c", *flags)
    traced = trace(tmp_path, "omp", build(tmp_path / "host", "host.c"),
                   "local", private, "global", public, "run", 1, "run", 0, "run", 1)
    assert traced.stdout == "6\n6\n6\n"
    assert len(traced.find("begin", "omp parallel work")) == 9
