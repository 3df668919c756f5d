"""Writes scripts for ring_drain.c to start from: ring_seeds.py FOLDER SEED"""

import random
import sys
from pathlib import Path

RECORD, DEFINE_KIND, DRAIN, BAD_RECORD, SCRIBBLE = 0x00, 0xe0, 0xe8, 0xfa, 0xfc
MARK = bytes([RECORD, 0, 0])


def steps_below(limit: int, generator: random.Random, size: int) -> bytes:
    return bytes(byte for byte in generator.randbytes(size) if byte < limit)


def main() -> None:
    folder, generator = Path(sys.argv[1]), random.Random(int(sys.argv[2]))
    scripts = [steps_below(BAD_RECORD, generator, 200 * size) for size in range(1, 11)]
    # Records alone, with small chunks: more than one chunk holds.
    scripts += [b"\1" + steps_below(DEFINE_KIND, generator, 1000 * size) for size in range(1, 4)]
    # The first damage ends a script, so each of these has one fault: a bit of a record's tag...
    scripts += [b"\0" + MARK + bytes([BAD_RECORD, 0, 0, 1, bit]) + MARK for bit in range(3, 64, 4)]
    # ...or ones over the start of a part of the segment.
    scripts += [b"\0" + MARK + bytes([SCRIBBLE, place, 0, 0, 7, *[0xff] * 8, DRAIN]) + MARK
                for place in range(14)]
    for number, script in enumerate(scripts):
        (folder / str(number)).write_bytes(script)


main()
