"""The public reader's visitor, through its example. The exports' tests cover the rest of it."""

import os
import shutil
from collections import Counter

import pytest

from building import LIBRARY, build
from harness import BUILD, ROOT, run
from tables import STORED, damage, package

pytestmark = pytest.mark.filterwarnings("ignore::corering.LossWarning")
OUTLINE = BUILD / "examples/outline"


def visited(*options):
    """The self time by thread and name, and the bytes of each message."""
    stacks, own, sizes = {}, Counter(), []
    for line in run(OUTLINE, STORED, *options, errors="backslashreplace").stdout.splitlines():
        _, tid, text = line.split(maxsplit=2)
        if text.startswith("} self "):
            own[int(tid), stacks[tid].pop()] += int(text.split()[2])
        elif text.endswith("{"):
            stacks.setdefault(tid, []).append(text[:-2])
        else:
            sizes.append(int(text.split()[0]))
    assert not any(stacks.values())
    return own, sorted(sizes)


def by_name(own):
    return Counter({name: sum(ns for (_, other), ns in own.items() if other == name)
                    for _, name in own})


@pytest.mark.parametrize("option, selection", [
    ("salvage", {}), ("name=m*", {"name": "m*"}), ("host=ash", {"host": "ash"}),
    ("from=62ms", {"start": "62ms"})])
def test_a_visitor_sees_the_self_times_of_the_table(option, selection):
    expected = Counter()
    for row in package.open(STORED).spans(**selection).rows():
        expected[row["name"]] += row["self_ns"]
    assert expected and by_name(visited(option)[0]) == expected


def test_a_visitor_sees_the_messages_of_the_table():
    sizes = sorted(row["bytes"] for row in package.open(STORED).messages().rows())
    assert sizes and visited()[1] == sizes


def test_one_exact_thread():
    span = next(package.open(STORED).spans().rows())
    own, _ = visited("exact-thread={host}/{pid}/{tid}".format(**span))
    assert {tid for tid, _ in own} == {span["tid"]}
    assert not visited("exact-thread=elsewhere/{pid}/{tid}".format(**span))[0]


def test_what_a_visitor_is_refused(tmp_path):
    assert "HOST/PID/TID" in run(OUTLINE, STORED, "exact-thread=7", status=1).stderr
    assert "not for a visitor" in run(OUTLINE, STORED, "part=1ms..", status=1).stderr
    file = damage(shutil.copytree(STORED, tmp_path / "trace"))
    assert file.name in run(OUTLINE, tmp_path / "trace", status=1, errors="replace").stderr


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="it would lack the sanitizer's runtime")
def test_a_visitor_from_a_later_header_is_refused_only_for_what_it_uses(tmp_path):
    program = build(tmp_path, "gcc", "later.c", """#include <corering/read.h>
#include <stdio.h>
int main(int argc, char **argv) {
    struct { struct cr_visitor known; void *added; } later = {.known.size = sizeof later};
    char error[CR_READ_ERROR_SIZE];
    later.added = argc > 2 ? argv : NULL;
    puts(cr_read_visit(argv[1], &later.known, NULL, error) ? "opened" : error);
}""", f"-I{ROOT}/libread/include", libraries=[*LIBRARY, "-lcorering-read"])
    assert run(program, STORED).stdout == "opened\n"
    assert "needs a later library" in run(program, STORED, "uses it").stdout
