"""Decodes the two formats of the Perfetto UI. Its own importer is run by importers.py."""

import json
import struct
from collections import defaultdict
from decimal import Decimal

from readers.content import Content, Message, Sample


class Timeline(Content):
    def __init__(self):
        super().__init__()
        self.arrows, self.row_names, self.latest = {}, {}, defaultdict(int)
        self.stack_samples = []

    def take(self, edge, row, time, name, arguments, starts=None, ends=None):
        assert self.latest[row] <= time, "a row goes back in time"
        self.latest[row] = time
        if edge == "B":
            self.begin(row, name, time, arguments)
        elif edge == "E":
            self.end(row, time, arguments)
        else:
            self.instant(name, time, arguments)
        if starts:
            assert starts not in self.arrows, "an arrow starts twice"
            self.arrows[starts] = time
        if ends:
            sent = self.arrows.pop(ends)
            if edge != "B":
                self.messages.append(Message(sent, time, arguments.get("bytes", 0)))


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def argument_of(value):
    """Viewers read numbers as doubles, so a larger integer comes as text."""
    if isinstance(value, str) and value.removeprefix("-").isdecimal() and abs(int(value)) >= 2**53:
        return int(value)
    return float(value) if isinstance(value, Decimal) else value


def read_chrome(path):
    content = Timeline()
    events = json.loads(path.read_text(), parse_float=Decimal, parse_constant=refuse)["traceEvents"]
    for event in events:
        row, time = (event["pid"], event["tid"]), int(event.get("ts", 0) * 1000)
        arguments = {key: argument_of(value) for key, value in event.get("args", {}).items()}
        if event["ph"] == "M":
            content.row_names[event["name"], row] = arguments["name"]
        elif event["ph"] == "C":
            content.samples.append(Sample(event["name"], time, arguments["value"]))
        else:
            content.take(event["ph"], row, time, event.get("name"), arguments,
                         event.get("flow_out") and event["bind_id"],
                         event.get("flow_in") and event["bind_id"])
    assert all(("thread_name", row) in content.row_names for row in content.latest)
    return content.finish()


def varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at


def decode(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        assert tag & 7 <= 2, "unknown wire type"
        value, at = (8, at) if tag & 7 == 1 else varint(data, at)
        if tag & 7:
            assert at + value <= len(data), "a field runs past its message"
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def signed(number):
    return number - 2**64 if number >= 2**63 else number


def double(data):
    return struct.unpack("<d", data)[0]


def read_annotation(annotation, names):
    name = annotation.pop(10)[0].decode() if 10 in annotation else names[annotation.pop(1)[0]]
    (number, (value,)), = annotation.items()
    return name, {2: bool, 3: int, 4: signed, 5: double, 6: bytes.decode, 7: int}[number](value)


def read_perfetto(path):
    content, interned = Timeline(), defaultdict(dict)
    for packet in map(decode, decode(path.read_bytes())[1]):
        assert packet[10] == [1], "no sequence"
        for table, items in decode(b"".join(packet[12])).items():
            for item in map(decode, items):
                assert item[1][0] not in interned[table], "interned twice"
                interned[table][item[1][0]] = item if table in (6, 7, 19) else item[2][0].decode()
        for sample in map(decode, packet[66]):
            frames = [interned[6][number] for number in interned[7][sample[4][0]][2]]
            assert all(interned[19][frame[3][0]][7][0] in interned[17] for frame in frames)
            content.stack_samples.append((packet[8][0], [interned[5][frame[2][0]]
                                                         for frame in frames]))
        for track in map(decode, packet[60]):
            assert all(parent in content.row_names for parent in track[5]), "unknown parent"
            name = track[2] or decode(track[3][0])[6] if not track[4] else decode(track[4][0])[5]
            content.row_names[track[1][0]] = name[0].decode()
        for event in map(decode, packet[11]):
            (time,), (kind,), (row,) = packet[8], event[9], event[11]
            assert row in content.row_names, "unknown track"
            if kind == 4:
                value = double(event[44][0]) if event[44] else signed(event[30][0])
                content.samples.append(Sample(content.row_names[row], time, value))
                continue
            name = interned[2][event[10][0]] if event[10] else b"".join(event[23]).decode()
            arguments = dict(read_annotation(decode(item), interned[3]) for item in event[4])
            content.take(" BEi"[kind], row, time, name, arguments, b"".join(event[47]),
                         b"".join(event[48]))
    return content.finish()
