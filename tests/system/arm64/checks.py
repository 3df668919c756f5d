"""Checks the traces that `init` recorded on an arm64 kernel, with this machine's readers."""

import os
from pathlib import Path

import pytest

from core import Stress, assert_exactly_once, verify
from harness import assert_balanced, events, info

OUT = Path(os.environ["GUEST_OUTPUT"])


@pytest.fixture(params=["auto", "monotonic"])
def recorded(request):
    def folder_of(name):
        folder = OUT / f"{name}-{request.param}"
        stream, = info(folder / "trace")["streams"]
        assert stream["clock"] == ("cntvct" if request.param == "auto" else "monotonic")
        way = stream["recorded_through"]
        # An event that signals restart many times in a row takes a spare ring.
        assert way == ("spare rings" if name == "spare" else "rseq") or (name, way) == (
            "signals", "rseq and spare rings")
        return folder

    return folder_of


class Killed(Stress):
    def __init__(self, file):
        self.file = file


def test_every_event_once_and_in_order(recorded):
    assert_exactly_once(recorded("stress") / "trace", 8 * 16000)


def test_our_own_area_gives_way_to_the_programs(recorded):
    found = events(recorded("own") / "trace", kind="counter")
    assert [event["value"] for event in found] == list(range(3000))


def test_without_rseq(recorded):
    assert_exactly_once(recorded("spare") / "trace", 8 * 4000)


def test_moved_and_killed_threads_lose_nothing(recorded):
    folder = recorded("killed")
    tallies = verify(folder / "trace")
    for number in (1, 2, 3):
        killed = Killed(folder / f"progress{number}")
        assert killed.total() > 0
        killed.assert_nothing_lost(tallies)


def test_signal_handlers(recorded):
    folder = recorded("signals")
    found = events(folder / "trace")
    for name, count in zip(["main", "handled"], (folder / "output").read_text().split()):
        values = [event["value"] for event in found if event["name"] == name]
        assert values == list(range(int(count)))
    assert_balanced(found)


def test_events_go_to_the_ring_of_their_core(recorded):
    found = events(recorded("migrates") / "trace")
    assert [(event["args"]["i"], event["cpu"]) for event in found] == [
        (i, (i + 1) % 2) for i in range(300)]


def test_the_child_of_a_vfork_records_nothing():
    found = events(OUT / "vforks-monotonic/trace", kind="begin")
    sizes = [event["args"]["bytes"] for event in found if event["name"] == "malloc"]
    assert [size for size in sizes if size <= 4] == [1, 3, 4]
