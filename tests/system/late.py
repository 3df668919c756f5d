"""Programs that start before their collector, for the tests and the soak."""

import subprocess

from harness import TIMEOUT, events, program

PLAIN_NAMES = {"round", "labelled", "record_round", "ready", "whole life", "last millisecond",
               "timed"}


class Early:
    """tests/system/programs/early.c, once it has made its names."""

    def __init__(self, session, threads=3, *mode, wrapper=(), **options):
        self.process = session.spawn(*wrapper, program("early"), threads, *mode,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def round(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ready\n"

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT) == 0

    def counters_in(self, trace):
        return [event for event in events(trace, kind="counter") if event["pid"] == self.pid]


def assert_rightly_named(found):
    """Returns how many events there were to check."""
    counters = [event for event in found if event["kind"] == "counter"]
    assert all(event["name"] == f"n{event['value']}" for event in counters)
    others = [event for event in found if event["kind"] in ("begin", "end", "mark", "state")]
    assert {event["name"] for event in others} <= PLAIN_NAMES
    return len(counters) + len(others)
