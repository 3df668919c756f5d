"""scripts/check-includes lets includes follow the flow of data, and no other way."""

import pytest

from harness import ROOT, run

CHECK = ROOT / "scripts/check-includes"


def check(root, file, line, status):
    for folder in ("shm-layout", "libproducer/papi", "libproducer/adapters", "libtrace",
                   "collectord", "cli", "examples"):
        (root / folder).mkdir(parents=True)
    (root / file).write_text(f"#include <stdio.h>\n{line}\n")
    return run(CHECK, root, status=status)


def test_the_project_passes():
    assert run(CHECK).stdout == ""


@pytest.mark.parametrize("file, line", [
    ("shm-layout/a.h", '#include "libproducer/process.h"'),
    ("libproducer/a.c", '#include "libtrace/include/event.h"'),
    ("libproducer/a.c", "#include <glib.h>"),
    ("libproducer/a.c", "#include <papi.h>"),
    ("libproducer/papi/a.c", '#include "collectord/config/config.h"'),
    ("libproducer/adapters/a.def", '#include "libproducer/record.h"'),
    ("libproducer/adapters/a.c", '#include "shm-layout/layout.h"'),
    ("libproducer/adapters/a.c", '#include "libproducer/adapters/../record.h"'),
    ("libtrace/a.c", "#include <shm-layout/layout.h>"),
    ("collectord/a.c", '#  include "libtrace/include/text.h"'),
    ("cli/a.c", '#include "collectord/config/config.h"'),
    ("cli/a.c", '#include "../collectord/config/config.h"'),
    ("examples/a.c", '#include "shm-layout/clock.h"'),
])
def test_an_include_the_wrong_way_fails(tmp_path, file, line):
    assert check(tmp_path, file, line, status=1).stdout == f"{file}:2:{line}\n"


@pytest.mark.parametrize("file, line", [("cli/a.c", '#include "libtrace/include/reader.h"'),
                                        ("libproducer/adapters/a.c", "#include <corering.h>")])
def test_an_include_the_right_way_passes(tmp_path, file, line):
    check(tmp_path, file, line, status=0)
