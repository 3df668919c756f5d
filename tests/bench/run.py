"""Runs measure(table) of each bench_NAME.py, or of those named on the command line."""

import importlib
import sys
import tempfile
from pathlib import Path

from common import BUILD, Table


def main():
    found = sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as scratch:
        table = Table(Path(scratch))
        print(f"{'figure':<60}{'median':>9} {'':<12}{'spread':<16}target")
        for name in sys.argv[1:] or found:
            print(f"\n[{name}]", flush=True)
            importlib.import_module(f"bench_{name}").measure(table)
    print(f"\n{table.missed} targets missed")


main()
