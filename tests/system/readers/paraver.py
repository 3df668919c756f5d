"""A strict checker of Paraver's .prv, .pcf and .row files."""

import gzip
import re
from collections import defaultdict, namedtuple

from readers.content import Content, Message, Sample

State = namedtuple("State", "thread begin end state")
Event = namedtuple("Event", "thread time type value")
Line = namedtuple("Line", "sender receiver sent asked received bytes tag")

HEADER = re.compile(r"#Paraver \(\d\d/\d\d/\d{4} at \d\d:\d\d\):(\d+)_ns:(\d+)\(([\d,]+)\):1:"
                    r"(\d+)\(([\d:,]+)\)(?:,(\d+))?")
SECTIONS = {"DEFAULT_OPTIONS", "DEFAULT_SEMANTIC", "STATES", "STATES_COLOR", "EVENT_TYPE",
            "GRADIENT_COLOR", "GRADIENT_NAMES"}
CALL_TYPES = [*range(50000001, 50000006), 60000019, 60000023]


def lines_of(path):
    text = (gzip.open if path.suffix == ".gz" else open)(path, "rb").read().decode()
    assert text.endswith("\n"), f"{path.name} stops inside a line"
    assert not re.search(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", text), f"control bytes in {path.name}"
    return text.split("\n")[:-1]


class Paraver:
    def __init__(self, prv):
        base = prv.name[:prv.name.rindex(".prv")]
        lines = lines_of(prv)
        count = self.read_header(lines[0])
        self.communicators = dict(self.read_communicator(line) for line in lines[1:1 + count])
        assert len(self.communicators) == count, "communicators are missing or repeated"
        self.states, self.events, self.lines = [], [], []
        self.read_records(lines[1 + count:])
        self.state_labels, self.types, self.precisions = {}, {}, {}
        self.values = defaultdict(dict)
        self.read_labels(lines_of(prv.with_name(base + ".pcf")))
        self.read_rows(lines_of(prv.with_name(base + ".row")))
        assert {state.state for state in self.states} <= set(self.state_labels), "unnamed state"

    def read_header(self, line):
        header = HEADER.fullmatch(line)
        assert header, "malformed header"
        self.end = int(header[1])
        counts = [int(count) for count in header[3].split(",")]
        assert len(counts) == int(header[2]), "wrong node count"
        self.node_of_cpu = [node for node, count in enumerate(counts, 1) for _ in range(count)]
        self.node_count = len(counts)
        self.tasks = [tuple(map(int, task.split(":"))) for task in header[5].split(",")]
        assert len(self.tasks) == int(header[4]), "wrong task count"
        assert all(threads >= 1 and 1 <= node <= len(counts) for threads, node in self.tasks)
        assert sum(threads for threads, _ in self.tasks) < 65535, "too many threads"
        return int(header[6] or 0)

    def read_communicator(self, line):
        assert re.fullmatch(r"c:1(:\d+){3,}", line), "malformed communicator"
        number, count, *members = map(int, line.split(":")[2:])
        assert count == len(set(members)) == len(members), "wrong member count"
        assert all(1 <= task <= len(self.tasks) for task in members), "no such task"
        return number, members

    def thread_at(self, cpu, application, task, thread):
        assert application == 1 and 1 <= task <= len(self.tasks), "no such task"
        threads, node = self.tasks[task - 1]
        assert 1 <= thread <= threads, "no such thread"
        assert 0 <= cpu <= len(self.node_of_cpu), "no such CPU"
        assert cpu == 0 or self.node_of_cpu[cpu - 1] == node, "the CPU is on another node"
        return task, thread

    def read_records(self, lines):
        latest, state_ends = 0, defaultdict(int)
        for line in lines:
            assert re.fullmatch(r"[123](:-?\d+){7,}", line), f"malformed record {line}"
            kind, *numbers = map(int, line.split(":"))
            assert all(-2**63 <= number < 2**63 for number in numbers), "number too large"
            thread, time, rest = self.thread_at(*numbers[:4]), numbers[4], numbers[5:]
            assert latest <= time <= self.end < 2**53, f"out of order: {line}"
            latest = time
            if kind == 1:
                assert len(rest) == 2 and time <= rest[0] <= self.end, f"bad state: {line}"
                assert state_ends[thread] <= time, f"states overlap: {line}"
                state_ends[thread] = rest[0]
                self.states.append(State(thread, time, *rest))
            elif kind == 2:
                assert len(rest) % 2 == 0, f"a type without a value: {line}"
                assert all(0 < number < 2**31 for number in rest[::2]), f"bad type: {line}"
                self.events += [Event(thread, time, *pair) for pair in zip(rest[::2], rest[1::2])]
            else:
                assert len(rest) == 9, f"bad message: {line}"
                assert all(0 <= rest[i] <= self.end for i in (0, 5, 6)), f"bad time: {line}"
                self.lines.append(Line(thread, self.thread_at(*rest[1:5]), time, *rest[5:]))

    def read_labels(self, lines):
        section = None
        for line in lines:
            if not line.strip() or line.startswith("#"):
                continue
            if line.strip() in SECTIONS:
                section, block = line.strip(), []
            elif section == "EVENT_TYPE" and line == "VALUES":
                section = "VALUES"
            elif section in ("EVENT_TYPE", "VALUES") and line.startswith("PRECISION "):
                self.precisions.update(dict.fromkeys(block, int(line.split()[1])))
            else:
                self.read_label(section, block if section else None, line)

    def read_label(self, section, block, line):
        forms = {"EVENT_TYPE": r"\d+\s+(\d+)\s+(\S.*)", "VALUES": r"(-?\d+)\s+(\S.*)",
                 "STATES": r"(\d+)\s+(\S.*)", "STATES_COLOR": r"(\d+)\s+({\d+,\d+,\d+})"}
        assert section, f"outside any section: {line}"
        found = re.fullmatch(forms.get(section, r"\w+\s+\S.*"), line)
        assert found, f"malformed label {line}"
        if section == "EVENT_TYPE":
            assert int(found[1]) not in self.types, f"repeated type: {line}"
            self.types[int(found[1])] = found[2]
            block.append(int(found[1]))
        elif section == "VALUES":
            for number in block:
                assert int(found[1]) not in self.values[number], f"repeated value: {line}"
                self.values[number][int(found[1])] = found[2]
        elif section == "STATES":
            self.state_labels[int(found[1])] = found[2]

    def read_rows(self, lines):
        sizes = {"CPU": len(self.node_of_cpu), "NODE": self.node_count, "TASK": len(self.tasks),
                 "THREAD": sum(threads for threads, _ in self.tasks), "APPL": 1}
        self.rows = {}
        for block in "\n".join(lines).strip("\n").split("\n\n"):
            first, *labels = block.split("\n")
            found = re.fullmatch(r"LEVEL (\w+) SIZE (\d+)", first)
            assert found and int(found[2]) == len(labels) == sizes[found[1]], f"bad block {first}"
            self.rows[found[1]] = labels

    def content(self):
        """For corering's own files, in which every type has a label."""
        content = Content()
        for thread, time, number, value in self.events:
            what, _, name = self.types[number].partition(" ")
            if number in CALL_TYPES and value:
                content.begin((thread, number), self.values[number][value], time)
            elif number in CALL_TYPES:
                content.end((thread, number), time)
            elif what == "mark":
                content.instant(self.values[number][value], time)
            elif what in ("counter", "gauge"):
                scale = 10**self.precisions.get(number, 0)
                content.samples.append(Sample(name, time, value / scale if scale > 1 else value))
        content.messages = [Message(line.sent, line.received, line.bytes) for line in self.lines]
        return content.finish()

    def labelled(self, label):
        """The values of a type, in order of time, as labels where they have one."""
        return [self.values[event.type].get(event.value, event.value) for event in self.events
                if self.types.get(event.type) == label]
