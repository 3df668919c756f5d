"""The public reader and the Python package, as `make install` leaves them."""

import os
import re
import sys

import pytest

from harness import ROOT, events, need_tool, run
from installing import files_below, make
from tables import STORED

pytestmark = pytest.mark.skipif("ASAN_OPTIONS" in os.environ,
                                reason="programs built here would lack the sanitizer's runtime")


def test_the_reader_from_c_and_python(tmp_path):
    need_tool("pkg-config")
    prefix, program = tmp_path / ".local", tmp_path / "example"
    home = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    make("install", f"PREFIX={prefix}", f"PYTHON={sys.executable}", env=home)
    spans = events(STORED, "--top", 1000, "--name", "m*")

    flags = run("pkg-config", "--cflags", "--libs", "corering-read",
                env=dict(home, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")).stdout.split()
    for compiler in "gcc -std=c99 -xc", "g++ -xc++":
        run(*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror",
            ROOT / "examples/slowest_spans.c", "-o", program, *flags)
    assert run(program, STORED, "name=m*").stdout == (
        f"{len(spans)} spans, 232 events dropped; the slowest is main with "
        f"{spans[0]['duration_ns']} ns\n")
    for option in "size=3", "part=2s..1s", "follow=maybe":
        assert run(program, STORED, option, status=1).stderr.startswith(f"{option}: ")

    run("gcc", "-std=c99", "-pedantic", "-Werror", ROOT / "examples/outline.c", "-o", program,
        *flags)
    assert "main {" in run(program, STORED).stdout

    library = prefix / "lib/libcorering-read.so"
    declared = re.findall(r"^[a-z].*\b(cr_read_\w+)\(",
                          (prefix / "include/corering/read.h").read_text(), re.M)
    assert set(re.findall(r" [^A] (\S+)", run("nm", "-D", "--defined-only", library).stdout)) == {
        f"{name}@@CORERING_READ_1" for name in declared}
    assert not re.findall(r"U (_?exit|abort|std(?:out|err)|(?:__)?f?printf|puts|perror)\b",
                          run("nm", "-D", "-u", library).stdout)

    script = "import corering, sys; print(len(list(corering.open(sys.argv[1]).spans(name='m*')" \
             ".rows())), corering.__file__)"
    assert run(sys.executable, "-c", script, STORED, env=home, cwd="/").stdout.split() == [
        str(len(spans)), f"{prefix}/lib/python3/dist-packages/corering/__init__.py"]
    make("uninstall", f"PREFIX={prefix}")
    assert files_below(prefix) == set()
