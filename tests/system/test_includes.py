"""scripts/check-includes lets includes follow the flow of data, and no other way."""

import pytest

from harness import ROOT, run

CHECK = ROOT / "scripts/check-includes"


def check(root, file, line, status):
    (root / file).parent.mkdir(parents=True)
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
    ("symbols/a.c", '#include "libtrace/include/event.h"'),
    ("libtrace/include/a.h", '#include "libtrace/format/folder.h"'),
    ("libtrace/format/a.c", '#include "libtrace/read/load.h"'),
    ("libtrace/read/a.c", "#include <shm-layout/layout.h>"),
    ("libtrace/read/a.c", '#include "libtrace/write/store.h"'),
    ("libtrace/write/a.c", '#include "collectord/say.h"'),
    ("libtrace/replay/a.c", '#include "libtrace/format/folder.h"'),
    ("collectord/a.c", "#  include <glib.h>"),
    ("collectord/a.c", '#include "cli/command.h"'),
    ("collectord/config/a.c", '#include "collectord/segment/session.h"'),
    ("collectord/segment/a.c", '#include "collectord/drain/recorder.h"'),
    ("collectord/drain/a.c", '#include "collectord/life.h"'),
    ("analysis/a.c", '#include "cli/text/table.h"'),
    ("analysis/a.c", '#include "libtrace/replay/private.h"'),
    ("export/a.c", '#include "analysis/report.h"'),
    ("export/a.c", '#include "libtrace/include/replay.h"'),
    ("export/common/a.c", '#include "cli/command.h"'),
    ("viewer/a.c", '#include "export/exporter.h"'),
    ("cli/options/a.c", "#include <glib.h>"),
    ("cli/text/a.c", '#include "cli/command.h"'),
    ("cli/a.c", '#include "collectord/config/config.h"'),
    ("cli/a.c", '#include "../collectord/config/config.h"'),
    ("examples/a.c", '#include "shm-layout/clock.h"'),
])
def test_an_include_the_wrong_way_fails(tmp_path, file, line):
    assert check(tmp_path, file, line, status=1).stdout == f"{file}:2:{line}\n"


@pytest.mark.parametrize("file, line", [
    ("libproducer/adapters/a.c", "#include <corering.h>"),
    ("libtrace/read/a.c", '#include "libtrace/format/folder.h"'),
    ("collectord/drain/a.c", '#include "collectord/segment/session.h"'),
    ("collectord/main.c", '#include "cli/options/options.h"'),
    ("viewer/a.c", '#include "analysis/report.h"'),
    ("cli/a.c", '#include "export/export.h"'),
])
def test_an_include_the_right_way_passes(tmp_path, file, line):
    check(tmp_path, file, line, status=0)
