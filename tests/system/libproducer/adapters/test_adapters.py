"""--trace pthread, io, functions and malloc; all adapters together; and what `run` says of them."""

import errno
import json
import os
import platform
import shutil

import pytest

from harness import BUILD, ROOT, corering, run
from stock_programs import ALL_BUT_MPI, build, trace

INSTRUMENT = "-finstrument-functions"


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return build(tmp_path_factory.mktemp("threads") / "threads", "threads.c", "-pthread")


def test_contended_locks_name_their_holder(threads, tmp_path):
    traced = trace(tmp_path, "pthread", threads, "contention")
    holder = int(traced.stderr.split()[0])
    assert traced.count("begin") == {
        "pthread_create": 1, "pthread_barrier_wait": 6, "pthread_mutex_lock": 2, "sem_wait": 1,
        "pthread_rwlock_rdlock": 1, "pthread_cond_timedwait": 1, "pthread_join": 1}
    assert [wait["holder"] for wait in traced.find("begin") if "holder" in wait] == [holder] * 3
    assert traced.find("begin", "pthread_join")[0]["joins"] == holder
    (out,), (arrival,) = traced.find("flow_out"), traced.find("flow_in")
    assert (arrival["id"], arrival["tid"]) == (out["id"], holder)


@pytest.mark.parametrize("adapters", ["malloc", ALL_BUT_MPI])
def test_the_child_of_a_vfork_records_nothing(tmp_path, adapters):
    """The kernel does not restart its sequences, so its records could tear those of others."""
    traced = trace(tmp_path, adapters, build(tmp_path / "vforks", "vforks.c"))
    sizes = [event["bytes"] for event in traced.find("begin", "malloc")]
    assert [size for size in sizes if size <= 4] == [1, 3, 4]


def test_a_sleep_is_not_nothing(tmp_path):
    traced = trace(tmp_path, "pthread", "sleep", "0.001")
    assert traced.find("begin") and "recorded nothing" not in traced.stderr


def test_uncontended_locks_record_nothing(threads, tmp_path):
    traced = trace(tmp_path, "pthread", threads, "uncontended")
    assert not traced.find("begin")
    assert "--trace pthread recorded nothing" in traced.stderr


@pytest.mark.parametrize("scenario, joins", [("errors", 2), ("cancellation", 3)])
def test_errors_and_cancellation_are_as_untraced(threads, tmp_path, scenario, joins):
    run(threads, scenario)
    traced = trace(tmp_path, ALL_BUT_MPI, threads, scenario)
    assert traced.count("begin")["pthread_join"] == joins


@pytest.mark.parametrize("scenario", ["new_condition", "old_condition"])
def test_both_versions_of_the_condition_variable(threads, tmp_path, scenario):
    passed_by = scenario == "old_condition" and platform.machine() == "x86_64"
    traced = trace(tmp_path, "pthread", threads, scenario)
    assert traced.count("begin")["pthread_cond_wait"] == (0 if passed_by else 1)


def test_thread_names_and_joins(threads, tmp_path):
    traced = trace(tmp_path, "pthread", threads, "names")
    named = {mark["text"]: mark["thread"] for mark in traced.find("mark", "pthread_setname_np")}
    assert [join["joins"] for join in traced.find("begin", "pthread_join")] == [
        named["by-another"], named["by-itself"]]
    report = json.loads(corering("report", traced.folder, "--json").stdout)
    assert {f"thread {tid} ({name})" for name, tid in named.items()} <= {
        worker["label"] for worker in report["workers"]}


@pytest.mark.parametrize("flags", [(), ("-D_FORTIFY_SOURCE=2",), ("-D_FILE_OFFSET_BITS=64",),
                                   ("-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")])
def test_io_with_descriptor_and_bytes(tmp_path, flags):
    traced = trace(tmp_path, "io", build(tmp_path / "io", "transfers.c", *flags), tmp_path / "file")
    assert [(end["name"], end["fd"], end["bytes"], end["error"]) for end in traced.find("end")] == [
        ("write", 20, 40, 0), ("pwrite", 20, 2, 0), ("writev", 20, 3, 0), ("fsync", 20, 0, 0),
        ("fdatasync", 20, 0, 0), ("pread", 20, 4, 0), ("preadv", 20, 3, 0), ("read", 20, 5, 0),
        ("write", 99, 0, errno.EBADF), ("send", 21, 6, 0), ("recv", 22, 6, 0),
        ("write", 20, 7, 0), ("read", 20, 50, 0)]


def test_io_through_a_shell_pipeline(tmp_path):
    traced = trace(tmp_path, "io", "sh", "-c", "seq 100000 | wc -c")
    size = int(traced.stdout)
    assert sum(end["bytes"] for end in traced.find("end", "read") if end["fd"] == 0) == size
    assert sum(end["bytes"] for end in traced.find("end", "write")) == size + len(traced.stdout)


def test_allocations_and_bytes_in_use(tmp_path):
    traced = trace(tmp_path, "malloc", build(tmp_path / "allocations", "allocations.c"))
    assert [(call["name"], call.get("bytes")) for call in traced.find("begin")] == [
        ("malloc", 1000001), ("calloc", 2000002), ("realloc", 3000003), ("aligned_alloc", 4000000),
        ("posix_memalign", 5000005), ("realloc", 2**63 - 1), *[("free", None)] * 4]
    in_use = [counter["value"] for counter in traced.find("counter", "memory_in_use")]
    assert [round(value / 1e6) for value in in_use] == [1, 3, 5, 9, 14, 11, 9, 5, 0]
    assert {free["address"] for free in traced.find("begin", "free")} == {
        end["address"] for end in traced.find("end")[1:5]}


@pytest.mark.parametrize("flags", [("-pie",), ("-no-pie", "-fno-pie")])
def test_functions_are_demangled_and_stored(tmp_path, flags):
    program = build(tmp_path / "calls", "calls.cpp", INSTRUMENT, *flags, compiler="g++")
    traced = trace(tmp_path, "functions", "sh", "-c", f"{program} && rm {program}")
    assert traced.stdout == "55 12\n" and not traced.truncated
    assert traced.count("begin") == {"main": 1, "on_signal": 1, "fail()": 1, "fibonacci(int)": 177,
                                     "geometry::Box<double>::area(int) const": 1}
    assert "recorded nothing" not in traced.stderr


def test_filters_apply_to_functions(tmp_path):
    program = build(tmp_path / "calls", "calls.cpp", INSTRUMENT, compiler="g++")
    traced = trace(tmp_path, "functions", program, config='events: {exclude: ["f*", "*::*"]}')
    assert traced.count("begin") == {"main": 1, "on_signal": 1}


def test_functions_of_plugins_that_take_each_others_place(tmp_path):
    for name in "first", "other":
        build(tmp_path / f"{name}.so", "plugin.c", INSTRUMENT, "-shared", "-fPIC", f"-DWORK={name}")
    traced = trace(tmp_path, "functions", build(tmp_path / "host", "host.c"),
                   "local", "./first.so", "run", 0, "close", 0,
                   "local", "./other.so", "cd", "/", "run", 1, cwd=tmp_path)
    assert [call["name"] for call in traced.find("begin")] == [
        "plugin_run", "first", "plugin_run (other.so)", "other"]


def test_stripped_functions_have_offsets_or_a_debug_file(tmp_path):
    program = build(tmp_path / "app", "allocations.c", INSTRUMENT)
    offset = next(int(line.split()[0], 16) for line in run("nm", program).stdout.split("\n")
                  if line.endswith(" main"))
    run("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    assert trace(tmp_path, "functions", program).count("begin") == {"main": 1}
    (tmp_path / "app.debug").write_bytes(b"\x7fELF, but no more")
    assert trace(tmp_path, "functions", program).count("begin") == {f"app+{offset:#x}": 1}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_all_together_with_the_programs_own_events(tmp_path, compiler):
    program = build(tmp_path / "everything", "everything.c", "-fopenmp", INSTRUMENT,
                    f"-I{ROOT}/libproducer/include", f"-L{BUILD}/lib", "-lcorering",
                    f"-Wl,-rpath,{BUILD}/lib", compiler=compiler)
    traced = trace(tmp_path, ALL_BUT_MPI, program, status=7)
    begun = traced.count("begin")
    assert traced.stdout == "124750 3\n"
    assert begun["own span"] == begun["step"] == 501
    assert not traced.find("begin", "cr_") and "step" not in traced.truncated
    assert begun["malloc"] >= 501 and begun["write"] >= 1 and begun["pthread_create"] == 3
    assert len(traced.find("begin", "omp parallel")) == 4
    assert "recorded nothing" not in traced.stderr


def test_adapters_without_a_collector_change_nothing(threads):
    preload = ":".join(f"{BUILD}/lib/corering/libcorering-{name}.so"
                       for name in ALL_BUT_MPI.split(","))
    for scenario in "errors", "cancellation", "names":
        result = run("env", f"LD_PRELOAD={preload}", "CORERING_SESSION=nobody-collects", threads,
                     scenario)
        assert result.stdout + result.stderr == ""


def test_program_built_with_address_sanitizer(tmp_path):
    program = build(tmp_path / "asan", "threads.c", "-fsanitize=address", INSTRUMENT)
    traced = trace(tmp_path, ALL_BUT_MPI, program, "names", env={"ASAN_OPTIONS": "detect_leaks=1"})
    assert traced.count("begin")["pthread_join"] == traced.count("begin")["finish"] == 2


def test_prefix_with_a_blank_and_the_users_own_preload(tmp_path):
    prefix = tmp_path / "my tools"
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, prefix / folder, symlinks=True)
    program = build(tmp_path / "app", "allocations.c", INSTRUMENT)
    traced = trace(tmp_path, "functions", "sh", "-c", f"grep -c libm.so /proc/$$/maps; {program}",
                   corering=prefix / "bin/corering", env={"LD_PRELOAD": "libm.so.6"})
    assert int(traced.stdout) > 0 and traced.count("begin") == {"main": 1}


def test_only_idle_adapters_are_explained(tmp_path):
    said = trace(tmp_path, "io,omp,functions", "echo", "hello").stderr
    assert "--trace io" not in said
    assert "--trace omp recorded nothing: most likely the program ran no OpenMP" in said
    assert "not compiled with -finstrument-functions" in said


def test_static_program_is_explained(tmp_path):
    said = trace(tmp_path, "malloc", build(tmp_path / "app", "allocations.c", "-static")).stderr
    assert "--trace malloc recorded nothing" in said and "app is linked statically" in said


def test_set_user_id_program_is_explained(tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a file system that allows it, to make a set-user-id program")
    program = build(tmp_path / "app", "allocations.c")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    assert "app is set-user-id" in trace(tmp_path, "malloc", program).stderr


def test_run_without_events_suggests_trace(tmp_path):
    assert "add --trace" in trace(tmp_path, None, "true").stderr


@pytest.mark.parametrize("adapters", ["io,openmp", ",", ""])
def test_unknown_adapter_is_refused(tmp_path, adapters):
    result = corering("run", "-o", tmp_path / "trace", "--trace", adapters, "--", "true", status=2)
    assert "omp, mpi, pthread, io, functions, malloc, python" in result.stderr
    assert not (tmp_path / "trace").exists()


def test_a_lock_is_awaited_and_named_while_a_constructor_runs(tmp_path):
    plugin = build(tmp_path / "plugin.so", "lock_at_load.c", "-shared", "-fPIC", "-pthread")
    traced = trace(tmp_path, "pthread", build(tmp_path / "host", "host.c", "-ldl", "-pthread"),
                   "local", plugin)
    assert [mark["name"] for mark in traced.find("mark") if "variable" in mark] == ["load_lock"]
