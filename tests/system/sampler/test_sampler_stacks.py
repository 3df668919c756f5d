"""The sampler's stacks are the call chains that were planted, whatever the binary looks like."""

import os
import platform
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import need_root, need_tool, run, wait_until
from sampling import CUT, FACTS, SOURCES, compiled, read, sample
from stock_programs import line_of

OURS = "main|outer|middle|folded|leaf|handler|interrupted|realigned|large_frame|generator|loader"
LIBRARY = "library.c", "-shared", "-fPIC"
BUILD_IDS = pytest.mark.parametrize("build_id", ["-Wl,--build-id", "-Wl,--build-id=none"])


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("planted") / "planted")


def offsets(program):
    return {words[2]: int(words[0], 16) for words in map(str.split, run("nm", program).stdout
                                                         .split("\n")) if len(words) == 3}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-static -DSTATIC"), ("gcc", "-no-pie -fno-asynchronous-unwind-tables"),
    ("clang", "-O2"), ("gcc", "-gz=zlib -g3 -fno-asynchronous-unwind-tables")])
def test_a_chain_with_inlined_calls_and_lines(tmp_path, compiler, flags):
    program = compiled(tmp_path / "app", "planted.c", *flags.split(), compiler=compiler)
    facts = sample(tmp_path, program, "outer", 30)
    assert set(facts.chains("leaf", OURS)) == {"main outer middle folded leaf"}
    frames = {frame.function: frame for frame in facts.inside("leaf")[0].frames}
    for caller, callee in ("middle", "folded"), ("folded", "leaf"):
        assert frames[caller][1:] == (str(program), str(SOURCES / "planted.c"),
                                      line_of(SOURCES / "planted.c", f"call of {callee}"),
                                      caller == "folded")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 prologues")
@pytest.mark.parametrize("flag, chain", [("-fno-omit-frame-pointer", "main enter work leaf"),
                                         ("-fomit-frame-pointer", f"{CUT} work leaf")])
def test_code_without_rules_never_gets_a_guessed_caller(planted, tmp_path, flag, chain):
    library = compiled(tmp_path / "lib.so", *LIBRARY, "-O1", "-g0", flag,
                       "-fno-asynchronous-unwind-tables")
    facts = sample(tmp_path, planted, "loader", 20, library)
    assert set(facts.chains("leaf", "main|enter|work|leaf")) == {chain}


def test_a_goroutines_stack_is_not_said_to_be_cut(tmp_path):
    need_tool("go")
    (tmp_path / "app.go").write_text(
        "package main\n//go:noinline\n"
        "func leaf() (sum int) { for i := 0; i < 2e8; i++ { sum += i ^ sum }; return }\n"
        "func main() { leaf() }\n")
    run("go", "build", "app.go", cwd=tmp_path)
    facts = sample(tmp_path, tmp_path / "app")
    assert "main.main main.leaf" in set(facts.chains("main.leaf", r"main\.\w+"))


def test_signal_frames_expressions_stubs_and_the_vdso(planted, tmp_path):
    facts = sample(tmp_path, planted, "interrupted,realigned,stub_caller,clock_reader", 50,
                   options=("-z", 3999))
    assert set(facts.chains("leaf", OURS + r"|\[signal\]")) == {
        "main interrupted [signal] handler leaf", "main realigned leaf"}
    if platform.machine() == "x86_64":
        assert "main stub_caller planted@plt" in facts.chains("planted@plt", "main|stub_.*|.*@plt")
    in_vdso = [s for s in facts.inside("clock_reader") if s.frames[-1].object == "[vdso]"]
    assert in_vdso and all(s.names[0] == "_start" for s in in_vdso)
    assert facts.whole_share() > 0.99


def test_stripped_code_goes_by_the_start_of_its_function(planted, tmp_path):
    run("strip", planted, "-o", tmp_path / "app")
    names = {name: f"app+{offset:#x}" for name, offset in offsets(planted).items()}
    facts = sample(tmp_path, tmp_path / "app", "outer", 30)
    chain = " ".join(names[name] for name in "_start main outer middle leaf".split())
    assert facts.chains(names["outer"], r"app\+.*")[chain] > 0.8 * len(facts.inside(names["outer"]))


@BUILD_IDS
@pytest.mark.parametrize("folder, work", [(".", "work"), (".debug", "work"), (".", "stranger")])
def test_a_debug_link_is_followed_to_the_same_build_only(planted, tmp_path, build_id, folder, work):
    library = compiled(tmp_path / "lib.so", *LIBRARY, build_id)
    (tmp_path / folder).mkdir(exist_ok=True)
    debug, offset = tmp_path / folder / "lib.debug", offsets(library)["work"]
    run("objcopy", "--only-keep-debug", library, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    if work != "work":
        compiled(debug, *LIBRARY, build_id, f"-DWORK={work}")
    facts = sample(tmp_path, planted, "loader", 20, library)
    assert set(facts.chains("leaf", r"main|enter|work|stranger|lib\.so\+.*")) == {
        "main enter " + ("work" if work == "work" else f"lib.so+{offset:#x}")}


def test_a_debug_file_is_found_by_its_build_id(planted, tmp_path):
    need_root("mount a folder of debug files")
    library = compiled(tmp_path / "lib.so", *LIBRARY, "-Wl,--build-id=0x" + "ab" * 20)
    (tmp_path / "lib/debug/.build-id/ab").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", library,
        tmp_path / f"lib/debug/.build-id/ab/{'ab' * 19}.debug")
    run("strip", library)
    overlay = f'mount -t overlay debug -o lowerdir={tmp_path}/lib:/usr/lib /usr/lib && exec "$@"'
    wrapper = "unshare", "--mount", "sh", "-c", overlay, "sh"
    if run(*wrapper, "true", status=None).returncode:
        pytest.skip("needs to mount an overlay")
    facts = sample(tmp_path, planted, "loader", 20, library, wrapper=wrapper)
    assert set(facts.chains("leaf", "main|enter|work")) == {"main enter work"}


@BUILD_IDS
def test_libraries_that_take_each_others_address_and_path(planted, tmp_path, build_id):
    for name in "first", "second", "third":
        compiled(tmp_path / f"{name}.so", *LIBRARY, build_id, f"-DWORK={name}")
    with subprocess.Popen(
            [FACTS, "-z", "999", "-o", "facts", planted, "loader", "20", "./first.so",
             "./second.so", "!read go; mv third.so first.so", "./first.so"],
            cwd=tmp_path, stdin=subprocess.PIPE) as tool:
        wait_until(lambda: read(tmp_path / "facts").inside("second"), "the second library")
        tool.communicate(b"\n")
    assert list(read(tmp_path / "facts").chains("leaf", "main|first|second|third")) == [
        "main first", "main second", "main third"]


@BUILD_IDS
@pytest.mark.parametrize("change", ["rm app", "mv other app"])
def test_a_program_that_is_gone_keeps_its_names(tmp_path, build_id, change):
    compiled(tmp_path / "app", "planted.c", build_id)
    compiled(tmp_path / "other", *LIBRARY, build_id)
    with subprocess.Popen(["./app", "server", "20", "0"], cwd=tmp_path, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as app:
        run("sh", "-c", change, cwd=tmp_path)
        with subprocess.Popen([FACTS, "-z", "999", "-o", "facts", "-p", str(app.pid)],
                              cwd=tmp_path):
            wait_until(lambda: read(tmp_path / "facts").watermarks, "the attach")
            app.communicate(b"x")
    assert set(read(tmp_path / "facts").chains("leaf", OURS)) == {"main outer middle folded leaf"}


@pytest.mark.parametrize("compression", ["-gz=none", "-gz=zlib"])
def test_damaged_libraries_cost_only_their_own_names(planted, tmp_path, compression):
    whole = compiled(tmp_path / "whole.so", *LIBRARY, compression).read_bytes()
    start, generator, paths = whole.index(b"GCC: ("), random.Random(1), []
    for number in range(40):  # What follows the comment is not loaded, so the library still runs.
        damaged = bytearray(whole)
        for _ in range(1 + 3 * number):
            damaged[generator.randrange(start, len(whole))] = generator.randrange(256)
        paths.append(tmp_path / f"{number}.so")
        paths[-1].write_bytes(damaged if number % 8 else whole[:start + 50 * number])
    facts = sample(tmp_path, planted, "loader", 2, *paths, tmp_path / "whole.so",
                   options=("-z", 3999))
    assert facts.chains("leaf", "main|enter|work")["main enter work"]
    assert len({s.frames[s.names.index("leaf") - 1].object for s in facts.inside("leaf")}) > 30


def test_a_debug_file_that_shrinks_while_it_is_open(planted, tmp_path):
    """With its old time restored, only SIGBUS shows the change. What crashed is never freed."""
    app, debug = tmp_path / "app", tmp_path / "app.debug"
    run("objcopy", "--only-keep-debug", planted, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", planted, app)
    with subprocess.Popen([FACTS, "-z", "999", "-o", "facts", app, "server", "20", "0"],
                          env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},
                          cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as tool:
        os.write(tool.stdin.fileno(), b"x")
        wait_until(lambda: read(tmp_path / "facts").inside("leaf"), "names")
        before = debug.stat()
        os.truncate(debug, 0)
        os.utime(debug, ns=(before.st_atime_ns, before.st_mtime_ns))
        tool.communicate(b"c")
    facts = read(tmp_path / "facts")
    assert tool.returncode == 0 and len(facts.processes) == 2
    assert re.fullmatch(f"code in {app} has no names.*", *facts.notices)


def test_a_deep_stack_gets_a_larger_copy_and_a_deeper_one_says_it_is_cut(planted, tmp_path):
    with subprocess.Popen([FACTS, "-z", "499", "-o", "facts", planted, "large_frame", "60000",
                           "40000"], cwd=tmp_path):
        try:
            wait_until(lambda: read(tmp_path / "facts").chains("leaf", OURS)[
                "main large_frame leaf"] > 20, "whole stacks")
        finally:
            os.kill(read(tmp_path / "facts").processes[0].pid, 9)
    assert set(read(tmp_path / "facts").chains("leaf", OURS)) <= {
        f"{CUT} large_frame leaf", "main large_frame leaf"}
    facts = sample(tmp_path, planted, "large_frame", 50, 100000)
    assert set(facts.chains("leaf", OURS)) == {f"{CUT} large_frame leaf"}


def test_a_small_stack_size_is_kept(planted, tmp_path):
    facts = sample(tmp_path, planted, "large_frame", 150, 8000, options=("-z", 999, "-s", 4096))
    assert set(facts.chains("leaf", OURS)) == {f"{CUT} large_frame leaf"}


def test_stacks_stay_whole_when_an_exec_moves_their_start_up(planted, tmp_path):
    if run("setarch", "-R", "true", status=None).returncode:
        pytest.skip("needs to turn off the random placement of stacks")
    facts = sample(tmp_path, "setarch", "-R", "env", "PADDING=" + "x" * 1000, planted,
                   "outer,confined", 200, "/usr/bin/env", "-uPADDING", planted, "large_frame", 30,
                   4000)
    assert set(facts.chains("leaf", OURS)) == {"main outer middle folded leaf",
                                               "main large_frame leaf"}


@pytest.mark.parametrize("owner, name", [((), "jitted code"), ((65534,), "[generated code]")])
def test_generated_code(planted, tmp_path, owner, name):
    if owner:
        need_root("give a file away")
    facts = sample(tmp_path, planted, "generator", 30, *owner)
    Path(f"/tmp/perf-{facts.processes[0].pid}.map").unlink()
    assert set(facts.chains("leaf", OURS + "|.* code.?")) == {f"main generator {name} leaf"}


@pytest.mark.parametrize("compiler, source, chain", [
    ("g++", "languages.cpp", ["solver::Grid<int>::relax()", "solver::Grid<int>::touch()"]),
    ("gfortran", "languages.f90", ["solver::relax"])])
def test_names_are_readable(tmp_path, compiler, source, chain):
    flags = (f"-J{tmp_path}", "-fno-inline") if compiler == "gfortran" else ("-fno-ipa-sra",)
    facts = sample(tmp_path, compiled(tmp_path / "app", source, *flags, compiler=compiler))
    assert f"main {' '.join(chain)}" in facts.chains(chain[0], "main|solver.*")
