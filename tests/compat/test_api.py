"""Programs written for a release, and programs built against it, work with today's library."""

import os
import re

import pytest

from building import LIBRARY
from harness import BUILD, ROOT, need_tool, run
from readings import HERE, frozen, report, story

HEADERS = ROOT / "libproducer/include"
MODULE = ROOT / "libproducer/fortran/corering.f90"
C, CPP = "-std=c11 -xc", "-std=c++17 -xc++"
RELEASES = pytest.mark.parametrize("release", frozen("api"), ids=lambda path: path.name)
builds = pytest.mark.skipif("ASAN_OPTIONS" in os.environ,
                            reason="programs built here would lack the sanitizer's runtime")


def without_comments(text):
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S)


def text_of(headers):
    return without_comments("".join(path.read_text() for path in headers.rglob("*.h")))


def public_names(headers):
    """Private ones end in an underscore."""
    return set(re.findall(r"\b(?:cr|CR)_\w*[A-Za-z0-9]\b", text_of(headers)))


def headers_of(release):
    """They are stored when they are released."""
    return release / "include" if (release / "include").exists() else HEADERS


def exported(library="libcorering.so"):
    """Without those that stand in for libc's, and those that adapters share."""
    listing = run("nm", "-D", "--defined-only", BUILD / "lib" / library).stdout
    return {line.split()[-1].replace("@@", "@") for line in listing.splitlines()
            if " A " not in line and " corering_" not in line} - {"mlockall", "syscall"}


def compile_with(compiler, headers, source, output, *more):
    name, *flags = compiler.split()
    need_tool(name)
    run(name, *flags, "-D_GNU_SOURCE", "-pthread", "-Wall", "-Wextra", "-Werror", f"-I{headers}",
        source, "-o", output, *more)
    return output


def test_the_exported_symbols_are_those_listed():
    listed = set((HERE / "symbols.txt").read_text().split())
    found = exported() | exported("libcorering-read.so")
    assert not listed - found, "a released symbol must stay"
    assert not found - listed, "add new symbols to tests/compat/symbols.txt"


@RELEASES
def test_a_released_symbol_version_gains_nothing(release):
    """Or a program that needs the new symbol would start with an old library, and then crash."""
    declared = set(re.findall(r"\w+(?=\()", text_of(headers_of(release))))
    symbols = [symbol.split("@") for symbol in exported()]
    version = f"CORERING_{release.name.split('-')[1]}"
    names = {name for name, own_version in symbols if own_version == version}
    assert names and not names - declared


def test_the_soname_stays():
    assert "[libcorering.so.1]" in run("readelf", "-d", BUILD / "lib/libcorering.so").stdout


def test_every_public_name_is_used_by_a_frozen_program():
    sources = "".join(without_comments(path.read_text()) for path in HERE.glob("api-*/*.c"))
    assert len(public_names(HEADERS)) > 90
    assert not public_names(HEADERS) - set(re.findall(r"\w+", sources))


def test_every_exported_function_is_called_by_a_frozen_program(tmp_path):
    called = set()
    for source in HERE.glob("api-*/*.c"):
        built = compile_with(f"gcc {C}", HEADERS, source, tmp_path / "program.o", "-c")
        called |= set(run("nm", "-u", built).stdout.split())
    assert not {symbol.split("@")[0] for symbol in exported()} - called


@builds
@RELEASES
@pytest.mark.parametrize("headers, compiler", [
    ("released", f"gcc -O2 {C}"), ("released", f"g++ {CPP}"), ("today's", f"gcc {C}"),
    ("today's", f"g++ -O2 {CPP}"), ("today's", f"clang -O2 {C}"), ("today's", f"clang++ {CPP}")])
def test_the_frozen_program_records_the_same(session, release, headers, compiler):
    built = compile_with(compiler, headers_of(release) if headers == "released" else HEADERS,
                         release / "every_call.c", session.folder / "program", *LIBRARY)
    found = session.record(built, config="events: {exclude: [excluded]}")
    assert story(found) == (release / "every_call.txt").read_text().splitlines()
    if release.name != "api-1":
        return
    assert {event["rank"] for event in found} == {5}
    activities = {row["name"][3:]: row.get("activity", "unclassified")
                  for row in report(session.trace)["spans"] if row["name"].startswith("is ")}
    assert len(activities) == 7 and list(activities) == list(activities.values())


@RELEASES
@pytest.mark.parametrize("compiler", [f"gcc {C}", f"g++ {CPP}"])
def test_the_frozen_program_needs_no_library_when_disabled(tmp_path, release, compiler):
    run(compile_with(compiler, HEADERS, release / "every_call.c", tmp_path / "program",
                     "-DCORERING_DISABLE"))


def test_every_public_fortran_name_is_used_by_a_frozen_program():
    public = re.findall(r"\w+", " ".join(re.findall(r"public ::(.*)", MODULE.read_text())))
    sources = "".join(path.read_text() for path in HERE.glob("api-*/*.f90"))
    assert len(public) > 10 and not set(public) - set(re.findall(r"\w+", sources))


@builds
@pytest.mark.parametrize("source", sorted(HERE.glob("api-*/*.f90")),
                         ids=lambda path: path.parent.name)
def test_the_frozen_fortran_program_records_the_same(session, source):
    need_tool("gfortran")
    run("gfortran", "-Wall", "-Wextra", "-Werror", "-std=f2008", "-fopenmp", "-fcheck=all", MODULE,
        source, *LIBRARY, "-o", "program", cwd=session.folder)
    found = session.record(session.folder / "program")
    assert story(found[:-4000]) == source.with_suffix(".f90.txt").read_text().splitlines()
    threaded = [(event["value"], event["name"]) for event in found[-4000:]]
    assert sorted(threaded) == [(i, "t" * (1 + i % 7)) for i in range(1, 4001)]
