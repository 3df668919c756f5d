"""What an export holds, and what it should hold according to `corering print`."""

from collections import Counter, defaultdict, deque, namedtuple

Span = namedtuple("Span", "name begin end")
Sample = namedtuple("Sample", "name time value")
Message = namedtuple("Message", "sent received bytes")
Instant = namedtuple("Instant", "name time")


class Content:
    def __init__(self):
        self.spans, self.samples, self.messages, self.instants = [], [], [], []
        self.arguments = {}  # By (name, time of the begin or instant).
        self.stacks = defaultdict(list)

    def begin(self, row, name, time, arguments=()):
        self.stacks[row].append((name, time))
        self.arguments.setdefault((name, time), {}).update(arguments)

    def end(self, row, time, arguments=()):
        assert self.stacks[row], f"an end without a begin on {row} at {time}"
        name, begin = self.stacks[row].pop()
        assert begin <= time, f"{name} ends before it begins"
        self.arguments[name, begin].update(arguments)
        self.spans.append(Span(name, begin, time))
        return name

    def instant(self, name, time, arguments=()):
        self.instants.append(Instant(name, time))
        self.arguments.setdefault((name, time), {}).update(arguments)

    def finish(self):
        assert not any(self.stacks.values()), "a span never ends"
        return self

    def arguments_of(self, name):
        """In order of time."""
        return [found for key, found in sorted(self.arguments.items()) if key[0] == name]


def same(found, expected):
    """Compares two lists in any order."""
    assert expected, "there is nothing to compare"
    found, expected = Counter(found), Counter(expected)
    assert not (found - expected) and not (expected - found), (found - expected, expected - found)


class Source(Content):
    """Replays printed events. A task's spans are cut where it leaves a thread."""

    def __init__(self, events):
        super().__init__()
        self.events = events
        self.intervals, self.tasks, self.folded = [], [], Counter()
        self.parked, self.in_flight, self.since = {}, defaultdict(deque), {}
        self.bases = defaultdict(list)
        for event in events:
            self.take(event, (event["host"], event["pid"], event["tid"]), event["time_ns"])

    def take(self, event, row, time):
        kind, name, stack = event["kind"], event["name"], self.stacks[row]
        if stack:
            self.folded[tuple(name for name, _ in stack)] += time - self.since[row]
        self.since[row] = time
        if kind == "begin":
            self.begin(row, name, time)
        elif kind == "end":
            self.end(row, time)
        elif kind in ("track_run", "track_resume"):
            self.bases[row].append(len(stack))
            for inner in self.parked.pop((event["pid"], field(event, "track")), [name]):
                self.begin(row, inner, time)
        elif kind in ("track_suspend", "track_finish"):
            left = [self.end(row, time) for _ in stack[self.bases[row].pop():]]
            self.tasks.append(self.spans[-1])
            if kind == "track_suspend":
                self.parked[event["pid"], field(event, "track")] = left[::-1]
        elif kind == "mark":
            self.instant(name, time)
        elif kind in ("counter", "gauge"):
            self.samples.append(Sample(name, field(event, "at", time), event["value"]))
        elif kind == "interval":
            self.intervals.append(Span(name, field(event, "start"), field(event, "end")))
        elif kind in ("send", "multicast", "receive", "flow_out", "flow_in"):
            self.match(event, time)

    def match(self, event, time):
        sends = event["kind"] in ("send", "multicast", "flow_out")
        if field(event, "id"):
            key = ("flow" in event["kind"], field(event, "channel", 0), field(event, "id"))
        else:
            ends = (event["rank"], field(event, "peer"))
            key = (ends if sends else ends[::-1], field(event, "channel"), field(event, "tag"))
        if event["kind"] == "multicast":
            key += (field(event, "peer"),)
        elif not sends and self.in_flight.get(key + (event.get("worker"),)):
            key += (event["worker"],)
        if sends:
            self.in_flight[key].append((time, field(event, "bytes", 0)))
        elif self.in_flight[key]:
            sent, size = self.in_flight[key].popleft()
            self.messages.append(Message(sent, time, size))


def field(event, name, *default):
    return event.get("args", {}).get(name, *default)
