"""On a shared file system, each call but a write may go to a server that all hosts share."""

import os
import re
import signal
from collections import Counter

from core import chunks_of, files_of
from harness import TIMEOUT, need_tool, program

DATA_CALLS = {"pwrite64", "pwritev", "sync_file_range", "fadvise64"}


def test_no_call_for_each_chunk_reaches_a_metadata_server(session):
    need_tool("strace")
    log = session.folder / "calls"
    session.start("rings: {size: 4KiB, wait_timeout: 60s}",
                  wrapper=["strace", "-fqqy", "-ttt", "-e", "trace=%file,%desc", "-o", log])
    session.run(program("stress"), 1, 100000)
    os.kill(int(re.search(r"collector +running, pid (\d+)", session.ctl("status").stdout)[1]),
            signal.SIGTERM)
    assert session.collector.wait(TIMEOUT) == 0

    calls = [re.match(r"\d+ +([\d.]+) (\w+)\(", line) for line in log.read_text().splitlines()
             if str(session.trace) in line]
    calls = [(float(call[1]), call[2]) for call in calls if call and call[2] not in DATA_CALLS]
    chunks = sum(1 for file in files_of(session.trace) for _ in chunks_of(file.read_bytes()))
    # Besides the start and the end, a few calls watch the folder and the disk twice a second.
    allowed = 100 + 20 * (calls[-1][0] - calls[0][0])
    assert chunks > 500 and len(calls) < allowed, Counter(name for _, name in calls)
