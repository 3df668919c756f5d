"""Reads OTF2 and CTF with their own tools."""

import re
from collections import defaultdict, deque

from harness import need, need_tool, run
from readers.content import Content, Message, Sample

try:
    import otf2
except ImportError:
    otf2 = None


def read_otf2(folder):
    """The result also has `collectives` and `rows`."""
    need_tool("otf2-print")
    need(otf2, "python3-otf2")
    anchor = folder / "traces.otf2"
    printed = run("otf2-print", "-Werror", "--show-all", anchor)
    assert not printed.stderr and "INVALID" not in printed.stdout
    with otf2.reader.open(str(anchor)) as trace:
        assert trace.timer_resolution == 10**9
        content = Content()
        content.collectives, content.in_flight = [], defaultdict(lambda: (deque(), deque()))
        counts = dict.fromkeys(trace.definitions.locations, 0)
        content.rows = [(place.group.name, place.name) for place in counts]
        for place, event in trace.events:
            counts[place] += 1
            take_otf2_event(content, place, event)
        assert all(place.number_of_events == count for place, count in counts.items())
    for sends, receives in content.in_flight.values():
        assert len(sends) == len(receives), "a message has one end"
        for send, receive in zip(sends, receives):
            assert send.msg_length == receive.msg_length
            content.messages.append(Message(send.time, receive.time, send.msg_length))
    return content.finish()


def take_otf2_event(content, place, event):
    kind = type(event).__name__
    arguments = {key.name: value for key, value in (event.attributes or {}).items()}
    if kind in ("Enter", "Leave") and event.region.region_role == otf2.RegionRole.ARTIFICIAL:
        if kind == "Enter":
            content.instant(event.region.name, event.time, arguments)
    elif kind == "Enter":
        content.begin(place, event.region.name, event.time, arguments)
    elif kind == "Leave":
        assert content.end(place, event.time, arguments) == event.region.name
    elif kind == "Metric":
        content.samples.append(Sample(event.member.name, event.time, event.value))
    elif kind in ("MpiSend", "MpiRecv"):
        receives = kind == "MpiRecv"
        other = event.communicator.location(event.sender if receives else event.receiver)
        ends = (other, place) if receives else (place, other)
        content.in_flight[ends, event.communicator, event.msg_tag][receives].append(event)
    elif kind == "MpiCollectiveEnd":
        content.collectives.append((place.group.name, event))


CTF_LINE = re.compile(r'\[(\d+)\] (\w+): { name = "((?:[^"\\]|\\.)*)", (.*?origin = .*?) }, {(.*)}')
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "e": "\x1b", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}


def read_ctf(folder):
    """Returns (time, kind, name, context, payload) for each event, and babeltrace2's warnings."""
    need_tool("babeltrace2")
    result = run("babeltrace2", "--clock-cycles", "--no-delta", "--color=never", folder)
    events = []
    for line in result.stdout.split("\n")[:-1]:
        time, kind, name, context, payload = CTF_LINE.fullmatch(line).groups()
        name = re.sub(r"\\(x..|.)", lambda found: chr(int(found[1][1:], 16)) if found[1][1:]
                      else ESCAPES.get(found[1], found[1]), name)
        events.append((int(time), kind, name, context, payload.strip()))
    return events, result.stderr
