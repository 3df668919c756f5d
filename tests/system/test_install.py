"""The installed product, used from outside the checkout."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from core import outline
from harness import BUILD, ROOT, events, need_root, program, run

pytestmark = pytest.mark.skipif("ASAN_OPTIONS" in os.environ,
                                reason="programs built here would lack the sanitizer's runtime")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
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
        env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
        run("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "install",
            f"PREFIX={folder}/usr", f"DESTDIR={folder}/stage", env=env, timeout=600)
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
    for symbol in symbols:
        name, version = symbol.split("@@")
        assert name.startswith("cr_") and f"{name}(" in headers and version == "CORERING_1"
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
