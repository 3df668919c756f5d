"""Programs that read traces through a release's public reader work with today's."""

import os
import re
import sys

import pytest

from building import LIBRARY
from harness import BUILD, ROOT, run
from readings import HERE, frozen
from tables import PACKAGES, package
from test_api import C, CPP, builds, compile_with, exported, public_names, text_of, without_comments

HEADERS = ROOT / "libread/include"
READER = [*LIBRARY, "-lcorering-read"]
TRACES = [HERE / "format-1" / name for name in ("trace", "sampled/trace", "jobs/trace")]
RELEASES = pytest.mark.parametrize("release", frozen("read"), ids=lambda path: path.name)


def members(headers):
    """Each is a pair such as ("struct cr_batch", "row_count")."""
    for owner, body in re.findall(r"((?:struct|union) \w+) \{(.*?)\};", text_of(headers), re.S):
        plain = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body, flags=re.S)
        yield from ((owner, name) for name in re.findall(r"(\w+)(?:\[\w+\])?[,;]", plain)
                    if not name.endswith("_"))


def layout(release, headers, folder):
    """What a program that was built against `release` has compiled in, as `headers` define it."""
    released = release / "include"
    facts = [f"sizeof({name})" for name in (
        *re.findall(r"(enum \w+) \{", text_of(released)),
        "struct cr_trace_field", "struct cr_trace_label", "union cr_trace_arg")]
    facts += sorted(name for name in public_names(released) - {"CR_READ_VERSION"} if name.isupper())
    for owner, name in members(released):
        facts += [f"offsetof({owner}, {name})", f"sizeof((({owner} *)0)->{name})"]
    lines = "".join(f'printf("{fact} = %lld\\n", (long long)({fact}));\n' for fact in facts)
    source = folder / "layout.c"
    source.write_text(f"#include <corering/read.h>\n#include <stdio.h>\nint main() {{\n{lines}}}\n")
    return run(compile_with(f"gcc {C}", headers, source, folder / "layout")).stdout.splitlines()


@RELEASES
def test_no_member_moves_and_no_constant_changes(release, tmp_path):
    released = layout(release, release / "include", tmp_path)
    assert len(released) > 300 and layout(release, HEADERS, tmp_path) == released


@RELEASES
def test_a_released_symbol_version_is_what_its_header_declares(release):
    def declared(folder):
        return set(re.findall(r"\bcr_read_\w+(?=\()", text_of(folder / "include")))

    number = int(release.name.split("-")[1])
    new = declared(release) - (declared(HERE / f"read-{number - 1}") if number > 1 else set())
    version = f"@CORERING_READ_{number}"
    assert {symbol for symbol in exported("libcorering-read.so") if symbol.endswith(version)} == {
        name + version for name in new}
    assert "[libcorering-read.so.1]" in run("readelf", "-d",
                                            BUILD / "lib/libcorering-read.so").stdout


def test_all_of_todays_header_is_frozen_and_used():
    newest = frozen("read")[-1]
    assert public_names(HEADERS) == public_names(newest / "include")
    assert set(members(HEADERS)) == set(members(newest / "include"))
    assert f"#define CR_READ_VERSION {newest.name.split('-')[1]} " in text_of(HEADERS)
    used = set(re.findall(r"\w+", "".join(without_comments(path.read_text())
                                          for path in HERE.glob("read-*/*.c"))))
    assert not {name for _, name in members(HEADERS)} - used
    assert not set(re.findall(r"\bcr_\w+(?=\()", text_of(HEADERS))) - used


@builds
@RELEASES
@pytest.mark.parametrize("headers, compiler", [("released", f"gcc {C}"), ("today's", f"g++ {CPP}")])
def test_the_frozen_program_reads_the_same(release, headers, compiler, tmp_path):
    # A program may record and read, so the two headers must not clash.
    built = compile_with(compiler, release / "include" if headers == "released" else HEADERS,
                         release / "every_call.c", tmp_path / "program",
                         "-include", "corering.h", f"-I{ROOT}/libproducer/include", *READER)
    assert run(built, *TRACES).stdout.splitlines() == \
        (release / "every_call.txt").read_text().splitlines()


@builds
@RELEASES
def test_the_frozen_script_reads_the_same(release):
    pytest.importorskip("pandas")
    printed = run(sys.executable, release / "every_call.py", TRACES[0],
                  env=dict(os.environ, PYTHONPATH=PACKAGES)).stdout
    assert printed.splitlines() == (release / "every_call.py.txt").read_text().splitlines()


@builds
def test_every_public_python_name_is_used_by_a_frozen_script():
    public = {*package.__all__, *package.Selection.__annotations__,
              *(name for owner in (package.Trace, package.Table) for name in vars(owner)
                if not name.startswith("_"))}
    scripts = "".join(path.read_text() for path in HERE.glob("read-*/*.py"))
    assert len(public) > 30 and not public - set(re.findall(r"\w+", scripts))
