"""Runs measure(table) of each bench_NAME.py, or of those named on the command line."""

import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

from common import BUILD
from table import Table


def run_part(table, name):
    """A part that fails leaves the others their figures."""
    began = time.monotonic()
    print(f"measuring {name}", flush=True)
    table.begin(name)
    try:
        importlib.import_module(f"bench_{name}").measure(table)
    except Exception:
        traceback.print_exc()
        table.lines.append("FAILED here")
        return False
    print(f"  {time.monotonic() - began:.0f} s", flush=True)
    return True


def main():
    found = sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as scratch:
        table = Table(Path(scratch))
        try:
            return 0 if all([run_part(table, name) for name in sys.argv[1:] or found]) else 1
        finally:
            print(f"\n{table}")


sys.exit(main())
