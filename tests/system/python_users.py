"""pip, and the example notebook, with Debian's packages alone. Run by .ci/python.step."""

import os
import re
import sys

import nbclient
import nbformat
import pytest

from harness import BUILD, ROOT, events, need, need_tool, run
from installing import make
from mpi_jobs import Mpi
from scripting import report
from tables import PACKAGES, STORED


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_package_that_needs_no_other_part(source, tmp_path):
    if source == "wheel":
        make("wheel")
        wanted = max(BUILD.glob("corering-*.whl"), key=os.path.getmtime)
    else:
        need((ROOT / ".git").exists(), "a git checkout")
        wanted = f"git+{ROOT.as_uri()}"
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "CFLAGS": "-O0"}
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path / "site", wanted,
        env=env, timeout=600)
    script = """import corering, sys
trace = corering.open(sys.argv[1])
print(len(trace.spans().to_pandas()), len(trace.report()["spans"]), "pyarrow" in sys.modules)
corering.mark("read")
print(open("/proc/self/maps").read())"""
    printed = run(sys.executable, "-c", script, STORED, cwd=tmp_path / "site", env=env).stdout
    assert printed.split()[:3] == [str(len(events(STORED, "--spans"))),
                                   str(len(report(STORED)["spans"])), "False"]
    assert f"{tmp_path}/site/corering/prefix/lib/libcorering-read.so.1" in printed
    assert f"{tmp_path}/site/corering/prefix/lib/libcorering.so.1" in printed


def test_the_notebook_finds_the_rank_with_more_atoms(tmp_path, monkeypatch):
    need_tool("lmp")
    mpi = Mpi("openmpi", tmp_path)
    mpi.record(2, "lmp", "-var", "fill", 13, "-log", "none",
               "-in", ROOT / "tests/system/mpi/melt.lmp")
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES))
    notebook = nbformat.read(ROOT / "examples/lammps.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert re.search(r"MPI_\w+ takes most", printed) and "Rank 0 works most" in printed, printed
    sent = len(events(mpi.trace, kind="send"))
    assert 0.9 * sent <= int(re.search(r"(\d+) messages moved", printed)[1]) <= sent
