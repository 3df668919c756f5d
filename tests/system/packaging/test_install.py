"""The installed product, used from outside the checkout."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from core import outline
from harness import ROOT, events, need_root, need_tool, program, run
from installing import NOBODY, VERSION, cmake_build, files_below, make

pytestmark = pytest.mark.skipif("ASAN_OPTIONS" in os.environ,
                                reason="programs built here would lack the sanitizer's runtime")
USER_PROGRAM = """#include <corering.h>
int main(int argc, char **argv)
{
    CR_SCOPE("main");
    CR_COUNTER("argc", argc);
    CR_MARK_WITH("name", "path:text", argv[0]);
    cr_note("note");
    return 0;
}
"""


@pytest.fixture(scope="module")
def prefix():
    """Not under pytest's folder, which only its owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        make("install", f"PREFIX={folder}/usr", f"DESTDIR={folder}/stage")
        os.rename(f"{folder}/stage{folder}/usr", f"{folder}/usr")
        yield Path(folder) / "usr"


def build(prefix, name, source, *command):
    flags = run("pkg-config", "--cflags", "--libs", "corering",
                env=dict(os.environ, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))).stdout.split()
    run(*command, "-Wall", "-Wextra", "-pedantic", "-Werror", "-", "-o", prefix / name, *flags,
        input=source)
    return prefix / name


@pytest.mark.parametrize("compiler", ["gcc -std=c11 -xc", "g++ -std=c++17 -xc++",
                                      "clang -std=c11 -xc", "clang++ -std=c++17 -xc++"])
def test_an_ordinary_user_traces_a_program_built_with_pkg_config(prefix, session, compiler):
    user = build(prefix, "user", USER_PROGRAM, *compiler.split())
    home = Path(tempfile.mkdtemp(dir=prefix))
    home.chmod(0o777)
    collector = session.spawn(prefix / "bin/collectord", stderr=subprocess.PIPE, cwd=home, **NOBODY)
    assert "ready" in collector.stderr.readline()
    session.run(user, **NOBODY)
    collector.send_signal(signal.SIGINT)
    assert collector.wait() == 0
    assert outline(events(home / "trace")) == ["begin main", "counter argc", "mark name",
                                               "note note", "end main"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_disabled_leaves_no_code_and_no_symbol(prefix, level):
    def compiled(source):
        run("gcc", level, "-Wall", "-Wextra", "-Werror", "-DCORERING_DISABLE",
            f"-I{prefix}/include", "-xc", "-c", "-", "-o", prefix / "disabled.o", input=source)
        return run("objdump", "-drt", prefix / "disabled.o").stdout

    macros = USER_PROGRAM.replace('    cr_note("note");\n', "")
    assert compiled(macros) == compiled("int main(int argc, char **argv)"
                                        "{ (void)argc; (void)argv; return 0; }")
    assert "cr_" not in compiled((ROOT / "tests/system/programs/every_call.c").read_text())


def test_the_library_exports_its_header_and_needs_libc_alone(prefix):
    library = prefix / "lib/libcorering.so"
    symbols = [line.split()[-1] for line in run("nm", "-D", "--defined-only",
                                                library).stdout.splitlines() if " A " not in line]
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    assert len(symbols) > 40
    for unversioned in ("mlockall", "syscall", "corering_adapter_busy", "corering_rseq",
                        "corering_sees_rseq", "corering_pages"):  # exports.map says why.
        symbols.remove(unversioned)
    for symbol in symbols:
        name, version = symbol.split("@@")
        assert name.startswith("cr_") and f"{name}(" in headers and version.startswith("CORERING_")
    needed = [line.split("[")[1] for line in run("readelf", "-d", library).stdout.splitlines()
              if "NEEDED" in line]
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6]"]


def test_plugins_can_be_loaded_and_unloaded(prefix, session):
    plugin = build(prefix, "plugin.so", '#include <corering.h>\nvoid plugin_work(void);\n'
                   'void plugin_work(void) { CR_SCOPE("plugin"); }\n', "gcc", "-xc", "-shared",
                   "-fPIC")
    # This host does not link the library, so the last dlclose() would unload it.
    host = prefix / "host"
    run("gcc", "-D_GNU_SOURCE", "-DCORERING_DISABLE", f"-I{prefix}/include", "-o", host,
        ROOT / "tests/system/programs/awkward.c")
    for command in host, program("awkward"):
        session.trace = session.folder / command.name
        assert outline(session.record(command, "loads_plugin", plugin)) == [
            "begin plugin", "end plugin"] * 3


def test_events_from_the_programs_own_malloc(prefix, session):
    source = """#include <corering.h>
#include <stdio.h>
void *__libc_malloc(size_t), *malloc(size_t);
static int calls;
void *malloc(size_t size) { CR_COUNTER("calls", 0); calls++; return __libc_malloc(size); }
int main(void) { printf("%s", "x"); return calls; }
"""
    found = session.record(build(prefix, "allocator", source, "gcc", "-xc"), status=None)
    assert len(found) == session.result.returncode > 0


def test_a_set_user_id_program_ignores_the_environment(prefix, session):
    need_root("make a set-user-id program")
    privileged = shutil.copy(build(prefix, "user", USER_PROGRAM, "gcc", "-xc"), prefix / "suid")
    privileged.chmod(0o4755)
    if os.statvfs(prefix).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder that allows set-user-id programs")
    assert session.record(privileged, **NOBODY) == []
    assert len(session.record(privileged)) == 5


@pytest.mark.parametrize("name", ["plain", "o'hara & (my) tools"])
def test_programs_built_against_a_home_prefix_just_run(tmp_path, name):
    make("install", f"PREFIX=~/{name}/", env={"HOME": str(tmp_path)}, umask=0o077)
    home = tmp_path / name
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in home.rglob("*"))
    flags = run("pkg-config", "--cflags", "--libs", "corering",
                env=dict(os.environ, PKG_CONFIG_PATH=str(home / "lib/pkgconfig"))).stdout
    run("cc", "-xc", "-", "-o", "app", *shlex.split(flags), input=USER_PROGRAM, cwd=tmp_path)
    assert "[libcorering.so.1]" in run("readelf", "-d", tmp_path / "app").stdout
    run(home / "bin/corering", "run", "--trace", "malloc", "./app", cwd=tmp_path)
    assert "mark name" in outline(events(tmp_path / "trace"))
    assert f'"{home}/bin/collectord"' in (home / "lib/systemd/user/collectord.service").read_text()


def test_uninstall_removes_exactly_what_was_installed(tmp_path):
    place = "PREFIX=/opt/my tools", f"DESTDIR={tmp_path}/a stage"
    root = tmp_path / "a stage/opt/my tools"
    for folder in "bin", "include", "lib/corering":
        (root / folder).mkdir(parents=True)
    (root / "lib/corering/mine.so").touch()
    before = files_below(root)

    make("install", *place, "INSTALLED=lib/old:Makefile bin:README.md")
    make("install", *place)
    assert not (root / "lib/old").exists() and not (root / "bin/README.md").exists()
    assert not any(b"a stage" in path.read_bytes() for path in root.rglob("*") if path.is_file())
    (root / "share/man/man1/other.1").touch()
    # What the build would install today does not matter.
    make("uninstall", *place, "INSTALLED=")
    assert files_below(root) == before | {"share", "share/man", "share/man/man1",
                                          "share/man/man1/other.1"}
    assert "has installed nothing" in make("uninstall", *place, status=2).stderr


def test_an_install_that_fails_midway_can_be_undone(tmp_path):
    make("install", f"PREFIX={tmp_path}", "INSTALLED=bin:README.md lib/a:absent", status=2)
    assert (tmp_path / "bin/README.md").exists()
    make("uninstall", f"PREFIX={tmp_path}")
    assert files_below(tmp_path) == set()


@pytest.mark.parametrize("name", ["a:b", "a,b", "100%", 'a"b'])
def test_a_prefix_that_could_not_work_is_refused(tmp_path, name):
    assert "PREFIX cannot hold" in make("install", f"PREFIX={tmp_path}/{name}", status=2).stderr
    assert files_below(tmp_path) == set()


def test_a_missing_library_is_named_before_anything_is_compiled(tmp_path):
    result = make(f"BUILD={tmp_path}/build", status=2,
                  env={"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""})
    [message] = (result.stdout + result.stderr).splitlines()
    named = message.split("them: ")[1].split(". See")[0].split()
    for_build = (ROOT / "packages.txt").read_text().split("[build]")[1].split("[")[0].split()
    assert {"liburing-dev", "libglib2.0-dev"} <= set(named) <= set(for_build)
    assert files_below(tmp_path) == set()
    assert 'no feature "mpl"' in make("WITHOUT=mpl", status=2).stderr


def test_a_build_without_lowdown_goes_on_without_man_pages(tmp_path):
    def plan(*settings):
        return make("--dry-run", "install", f"BUILD={tmp_path}/build", *settings).stdout

    assert "share/man" in plan()
    without = plan("WITHOUT=man")
    assert "no man pages (needs lowdown)" in without and "share/man" not in without


def test_cmake_finds_the_package_and_its_targets(prefix, session):
    (session.folder / "lib").symlink_to(prefix / "lib")
    app, disabled = cmake_build(session.folder, USER_PROGRAM,
                                f"-DCMAKE_PREFIX_PATH={session.folder}")
    assert len(session.record(app)) == 5
    assert "corering" not in run("readelf", "-d", disabled).stdout


def test_cmake_compares_versions(prefix, tmp_path):
    need_tool("cmake")
    wanted = {"": 1, "0.0.1": 1, f"{VERSION} EXACT": 1, "0.0.1 EXACT": 0, "99": 0,
              f"0.0.1...{VERSION}": 1, f"0.0.1...<{VERSION}": 0, "0.0.1...0.0.2": 0}
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(versions NONE)\n" + "".join(
            f"find_package(corering {version} QUIET PATHS {prefix} NO_DEFAULT_PATH)\n"
            "message(${corering_FOUND})\n" for version in wanted))
    found = run("cmake", "-S", tmp_path, "-B", tmp_path / "build").stderr.split()
    assert dict(zip(wanted, map(int, found))) == wanted
