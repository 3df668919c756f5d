"""Categories, the C++ guard and the Fortran module."""

import re

import pytest

from building import build
from harness import ROOT, run

MODULE = ROOT / "libproducer/fortran/corering.f90"


def story(found):
    return [(event["kind"], event["name"]) for event in found]


CATEGORIES = """
#include <corering.h>
int calls;
int main(void)
{
    CR_IN(memory, CR_SCOPE("in_memory"));
    CR_IN(tasks, CR_MARK_WITH("in_tasks", "a:int b:int", ++calls, 2));
    return calls;
}
"""
MEMORY, TASKS = [("begin", "in_memory"), ("end", "in_memory")], [("mark", "in_tasks")]


@pytest.mark.parametrize("flags, expected", [
    ([], MEMORY[:1] + TASKS + MEMORY[1:]),
    (["-DCR_CATEGORY_tasks=0"], MEMORY),
    (["-DCR_CATEGORY_DEFAULT=0", "-DCR_CATEGORY_tasks"], TASKS),
])
def test_categories_compile_in_and_out_one_by_one(session, tmp_path, flags, expected):
    built = build(tmp_path, "gcc", "main.c", CATEGORIES, "-std=c11", *flags)
    assert story(session.record(built, status=int(TASKS[0] in expected))) == expected
    for name in ["in_memory", "in_tasks"]:
        assert (name.encode() in built.read_bytes()) == any(name in pair for pair in expected)


@pytest.mark.parametrize("compiler, file",
                         [("gcc", "main.c"), ("clang", "main.c"), ("g++", "main.cpp")])
def test_categories_that_are_out_leave_no_code(tmp_path, compiler, file):
    def assembly(text):
        return build(tmp_path, compiler, file, text, "-O0", "-S", "-DCR_CATEGORY_DEFAULT=0",
                     libraries=[]).read_text()
    assert assembly(CATEGORIES) == assembly(re.sub("CR_IN.*", "", CATEGORIES))


GUARD = """
#include <corering.h>
#include <type_traits>
static_assert(!std::is_copy_constructible_v<corering::scope>);
static void fail()
{
    corering::scope guard(cr_intern("guard"));
    corering::scope off(cr_intern("excluded")), none(nullptr);
    CR_SCOPE("macro");
    throw 1;
}
int main()
{
    try {
        fail();
    } catch (int) {
        CR_MARK("caught");
    }
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_exception_ends_guarded_spans(session, tmp_path, compiler):
    built = build(tmp_path, compiler, "main.cpp", GUARD, "-std=c++17", "-Wpedantic")
    found = session.record(built, config="events: {exclude: [excluded]}")
    assert story(found) == [("begin", "guard"), ("begin", "macro"), ("end", "macro"),
                            ("end", "guard"), ("mark", "caught")]
    assert not any(event.get("truncated") for event in found)


def test_a_disabled_guard_needs_no_library(tmp_path):
    built = build(tmp_path, "g++", "main.cpp", GUARD, "-std=c++17", "-DCORERING_DISABLE",
                  libraries=[])
    run(built)
    assert not re.search("cr_|corering", run("nm", built).stdout)


def test_the_fortran_example_of_the_manual(session, tmp_path):
    text = re.search(r"```fortran\n(.*?)```", (ROOT / "docs/fortran.md").read_text(), re.S)[1]
    found = session.record(build(tmp_path, "gfortran", "main.f90", text, "-std=f2008", MODULE))
    step = [("begin", "step"), ("counter", "iteration"), ("gauge", "residual"), ("end", "step")]
    assert story(found) == [("begin", "solve"), *step * 3, ("end", "solve")]
    assert [event["value"] for event in found if "value" in event] == [1, 0.5, 2, 0.25, 3, 0.125]
