"""Builds the programs in stock/ as their users would, and traces them with `corering run`."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import CORERING, assert_balanced, events, info, need_tool, run

STOCK = Path(__file__).parent / "stock"
ALL_BUT_MPI = "omp,pthread,io,functions,malloc"


def build(output, source, *flags, compiler="gcc"):
    need_tool(compiler)
    run(compiler, "-D_GNU_SOURCE", "-O1", "-g", STOCK / source, *flags, "-o", output)
    return output


def line_of(source, label):
    lines = (STOCK / source).read_text().split("\n")
    return next(i for i, line in enumerate(lines, 1) if f"line: {label} " in line)


@dataclass
class Traced:
    stdout: str
    stderr: str
    events: list
    folder: Path

    def find(self, kind, prefix=""):
        return [event for event in self.events
                if event["kind"] == kind and event["name"].startswith(prefix)]

    def count(self, kind, prefix=""):
        return Counter(event["name"] for event in self.find(kind, prefix))

    @property
    def truncated(self):
        return [event["name"] for event in self.events if event.get("truncated")]


def trace(folder, adapters, *command, config="", corering=CORERING, env=None, **options):
    """Small rings, since setting up large ones is most of what a short run costs."""
    output = folder / f"trace-{len(list(folder.glob('trace-*')))}"
    (folder / "config.yaml").write_text("rings: {size: 1MiB, wait_timeout: 60s}\n" + config)
    result = run(corering, "run", "-c", folder / "config.yaml", "-o", output,
                 *(["--trace", adapters] if adapters else []), "--", *command,
                 env={**os.environ, "OMP_WAIT_POLICY": "passive", **(env or {})}, **options)
    found = events(output)
    assert_balanced(found)
    assert info(output)["dropped"] == 0
    return Traced(result.stdout, result.stderr,
                  [{**event, **event.get("args", {})} for event in found], output)
