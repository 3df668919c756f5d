"""A strict checker of OpenStream's binary traces, version 15."""

import struct
from collections import defaultdict
from types import SimpleNamespace

from readers.content import Content, Message, Sample

PREFIX = ("QIIQQ", "time cpu worker function frame ")
LAYOUTS = {
    0: ("state", "QI", "end state"),
    1: ("transfer", "IIQQQ", "kind other bytes produced what"),
    2: ("task", "IQ", "kind what"),
    3: ("sample", "Qq", "id value"),
    5: ("frame", "QiI", "what node bytes"),
    6: ("cpu", "i", "node"),
}


class Aftermath:
    def __init__(self, path):
        self.data, self.offset = path.read_bytes(), 0
        header = self.take("4sIBBHBB", "magic version day month year hour minute")
        assert (header.magic, header.version) == (b"OSTV", 15), "wrong magic or version"
        assert 1 <= header.day <= 31 and 1 <= header.month <= 12, "bad date"
        assert header.hour < 24 and header.minute < 60, "bad date"
        self.counters, self.records = {}, defaultdict(list)
        self.cpus, self.latest, self.running = set(), defaultdict(int), {}
        while self.offset < len(self.data):
            self.read_record(self.take("I", "type").type)
        assert not self.running, "an execution never ends"
        assert all(record.other in self.cpus for record in self.records["transfer"]), "no such CPU"
        names = path.with_name(path.name + ".names")
        lines = names.read_text().split("\n")[:-1] if names.exists() else []
        self.functions = {int(line.split()[0], 16): line.split(" ", 1)[1] for line in lines}

    def take(self, layout, names):
        start, self.offset = self.offset, self.offset + struct.calcsize("<" + layout)
        assert self.offset <= len(self.data), "the file stops inside a record"
        values = struct.unpack_from("<" + layout, self.data, start)
        return SimpleNamespace(**dict(zip(names.split(), values)))

    def read_record(self, number):
        if number == 4:
            counter = self.take("QI", "id length")
            name = self.take(f"{counter.length}s", "text").text
            assert name and b"\0" not in name, "an empty or terminated name"
            assert counter.id not in self.counters, "a counter is named twice"
            self.counters[counter.id] = name.decode()
        elif number == 7:
            self.records["mark"].append(self.take("Qi", "time kind"))
            assert self.records["mark"][-1].kind in (0, 1), "unknown global mark"
        else:
            assert number in LAYOUTS, f"unknown record {number}"
            what, layout, names = LAYOUTS[number]
            record = self.take(PREFIX[0] + layout, PREFIX[1] + names)
            self.check(what, record)
            self.records[what].append(record)

    def check(self, what, record):
        assert (record.cpu in self.cpus) == (what != "cpu"), "a CPU is placed once, and first"
        self.cpus.add(record.cpu)
        if what in ("state", "task", "sample"):
            assert self.latest[what, record.cpu] <= record.time, f"{what} out of order"
            self.latest[what, record.cpu] = getattr(record, "end", record.time)
        if what == "state":
            assert record.time < record.end and record.state <= 8, "bad state"
        elif what == "sample":
            assert record.id in self.counters, "a sample before its counter's name"
        elif what == "transfer":
            assert record.kind <= 4, "unknown transfer"
        elif what == "task":
            assert record.kind <= 3, "unknown task event"
            if record.kind == 1:
                assert record.cpu not in self.running, "executions nest"
                self.running[record.cpu] = record.what
            elif record.kind == 2:
                assert self.running.pop(record.cpu, None) == record.what, "another frame ends"

    def content(self):
        content = Content()
        for record in self.records["task"]:
            if record.kind == 1:
                content.begin(record.cpu, self.functions[record.function], record.time)
            elif record.kind == 2:
                content.end(record.cpu, record.time)
        content.samples = [Sample(self.counters[record.id], record.time, record.value)
                           for record in self.records["sample"]]
        content.messages = [Message(record.produced, record.time, record.bytes)
                            for record in self.records["transfer"]
                            if record.kind == 3 and not record.what]
        return content.finish()
