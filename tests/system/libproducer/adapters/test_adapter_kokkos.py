"""--trace kokkos, on Debian's Kokkos. KOKKOS_PREFIX names another that has static libraries."""

import os
from pathlib import Path

import pytest

from harness import corering, need, run
from stock_programs import build, trace

TRILINOS = Path("/usr/include/trilinos")
BOTH_VARIABLES = ["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    if prefix := os.environ.get("KOKKOS_PREFIX"):
        flags = ["-std=c++20", "-fopenmp", f"-I{prefix}/include", f"-L{prefix}/lib", "-lkokkoscore"]
    else:
        need((TRILINOS / "Kokkos_Core.hpp").exists(), "libtrilinos-kokkos-dev")
        flags = [f"-I{TRILINOS}", "-ltrilinos_kokkoscore"]
    return build(tmp_path_factory.mktemp("kokkos") / "loops", "kokkos_loops.cpp", "-O0", "-g0",
                 *flags, "-ldl", compiler="g++")


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    return build(tmp_path_factory.mktemp("tool") / "tool.so", "kokkos_tool.c", "-shared", "-fPIC")


@pytest.fixture(autouse=True)
def quiet_openmp(monkeypatch):
    monkeypatch.setenv("OMP_PROC_BIND", "false")


@pytest.mark.parametrize("adapters", ["kokkos", "auto"])
def test_each_call_has_its_label(loops, tmp_path, adapters):
    traced = trace(tmp_path, adapters, loops)
    assert traced.stdout == "3000\n" and "KOKKOS" not in traced.stderr
    begun = traced.count("begin", "kokkos ")
    expected = {"region solve": 1, "parallel_for relax": 3, "parallel_reduce norm": 1,
                "parallel_scan offsets": 1, "deep_copy field to saved": 1, "fence settle": 1}
    assert {name: begun[f"kokkos {name}"] for name in expected} == expected
    assert not [name for name in begun if "Tool Requested" in name]
    assert not [name for name in traced.truncated if name.startswith("kokkos")]
    (copy,) = traced.find("begin", "kokkos deep_copy")
    assert (copy["bytes"], copy["from_space"], copy["to_space"]) == (8000, "Host", "Host")
    (made,), (freed,) = (traced.find("mark", f"kokkos {call} field")
                         for call in ("allocate", "deallocate"))
    assert (made["bytes"], made["space"], made["address"]) == (8000, "Host", freed["address"])
    assert len(traced.find("mark", "kokkos event done")) == 1


def test_the_users_tool_sees_what_it_saw_alone(loops, tool, tmp_path):
    """A job script sets the variable, so `corering run` never sees it."""
    outputs = []
    for variables in BOTH_VARIABLES[:1], BOTH_VARIABLES[1:], BOTH_VARIABLES:
        command = ["env", *(f"{variable}={tool}" for variable in variables), loops]
        traced = trace(tmp_path, "kokkos", *command)
        assert traced.stdout == run(*command).stdout
        assert traced.count("begin")["kokkos parallel_for relax"] == 3
        outputs.append(traced.stdout)
    assert outputs[-1].count("for relax\nend 10") == 3 and outputs[-1].endswith("finalize\n")


def test_it_gives_way_to_a_tool_on_the_command_line(loops, tool, tmp_path):
    traced = trace(tmp_path, "kokkos", loops, f"--kokkos-tools-library={tool}")
    assert traced.stdout.count("for relax") == 3 and not traced.find("begin")
    assert "names another tool" in corering("info", traced.folder).stdout


def test_it_gives_way_to_callbacks_that_the_program_has_set(loops, tmp_path):
    traced = trace(tmp_path, "kokkos", loops, env={"OWN_CALLBACK": "1"})
    assert traced.stdout == "solve\n3000\n" and not traced.find("begin")
    assert "callbacks of another tool" in corering("info", traced.folder).stdout


def test_a_tool_that_is_missing_fails_as_it_would_alone(loops, tmp_path):
    command = ["env", "KOKKOS_PROFILE_LIBRARY=/no/such/tool.so", loops]
    traced = trace(tmp_path, "kokkos", *command, status=None)
    assert "/no/such/tool.so" in traced.stderr
    assert traced.stdout == run(*command, status=None).stdout


@pytest.mark.parametrize("words, notice", [
    ("KokkosP: Library Loaded: ", "would announce a tool"),
    ("' ignored because kokkos-tools is disabled.", "without Kokkos_ENABLE_LIBDL")])
def test_a_kokkos_that_would_print_is_offered_no_tool(tmp_path, words, notice):
    (tmp_path / "old.c").write_text(f"""#include <stdio.h>
        #include <stdlib.h>
        int main(void) {{
            if (!getenv("KOKKOS_NUM_THREADS") && getenv("KOKKOS_PROFILE_LIBRARY"))
                puts("{words}");
        }}""")
    run("cc", tmp_path / "old.c", "-o", tmp_path / "old")
    traced = trace(tmp_path, "kokkos", tmp_path / "old")
    assert traced.stdout == "" and notice in corering("info", traced.folder).stdout


def test_other_programs_see_the_true_environment(tmp_path):
    code = "import ctypes; print(ctypes.CDLL(None).getenv(b'KOKKOS_TOOLS_LIBS'))"
    assert trace(tmp_path, "kokkos", "/usr/bin/python3", "-c", code).stdout == "0\n"
