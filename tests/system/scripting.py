"""Writes scripts for programs/scripted.c, and holds reports to the times that it measured."""

import json
import re
from dataclasses import dataclass
from urllib.parse import quote

from harness import corering, program

WORKING, IDLE, WAITING, RUNTIME, COMMUNICATING, IO = range(1, 7)
CREATE, READY, RUN, SUSPEND, RESUME, FINISH, DESTROY = range(7)
PEER = "peer:int tag:int channel:uint"
LOCK = "holder:int lock:address"
JOIN = "joins:int"
REGION = "region:uint members:uint"
BARRIER = "barrier:uint"
COLLECTIVE = "channel:uint sequence:uint members:uint root:int sent:uint received:uint"

# The trace's clock is calibrated against the program's.
CLOCK_ERROR, CLOCK_STEP_NS = 0.002, 50_000


@dataclass
class Bounds:
    """A time that lies between two readings of the clock. It equals any number between them."""

    low: float = 0
    high: float = 0

    def __add__(self, other):
        return Bounds(self.low + other.low, self.high + other.high)

    def __sub__(self, other):
        return Bounds(self.low - other.high, self.high - other.low)

    def __eq__(self, ns):
        slack = CLOCK_STEP_NS + CLOCK_ERROR * abs(self.high)
        return self.low - slack <= ns <= self.high + slack


def total(times):
    return sum(times, Bounds())


class Actor:
    """A thread. Each call adds a line, and returns the Bounds of when it will have been played."""

    def __init__(self, script, process, thread):
        self.script, self.process, self.thread = script, process, thread
        self.tid = f"@{thread}"

    def __getattr__(self, call):
        def add(*words, fields=""):
            text, *numbers = words if words and isinstance(words[0], (str, bytes)) else ("", *words)
            texts = [quote(part) or "%" for part in (text, fields)]
            self.script.lines.append(" ".join(map(str, [self.process, self.thread, call, *texts,
                                                        *numbers])))
            self.script.moments.append(Bounds())
            return self.script.moments[-1]
        return add

    def delay(self, ms):
        self.sleep(int(ms * 1000))

    def span(self, name, ms, *numbers, fields=""):
        """Returns its begin and its end."""
        begin = self.begin(name, *numbers, fields=fields)
        self.delay(ms)
        return begin, self.end(name)


class Script:
    def __init__(self):
        self.lines, self.moments = [], []

    def ranks(self, count, **activities):
        actors = [Actor(self, process, 0) for process in range(count)]
        for actor in actors:
            actor.rank(actor.process)
        return self.classified(actors, activities)

    def workers(self, count, **activities):
        actors = [Actor(self, 0, thread + 1) for thread in range(count)]
        for number, actor in enumerate(actors):
            actor.worker(number)
        return self.classified(actors, activities)

    @staticmethod
    def classified(actors, activities):
        for name, activity in activities.items():
            actors[0].classify(name, activity)
        return actors

    def run(self, session):
        result = session.run(program("scripted"), input="\n".join(self.lines) + "\n")
        assert not result.stderr
        for moment, line in zip(self.moments, result.stdout.splitlines(), strict=True):
            moment.low, moment.high = map(int, line.split())

    def play(self, session, *options, config=""):
        """Traces the script, and returns the report."""
        session.start(config)
        self.run(session)
        session.stop()
        return report(session.trace, *options)


def length(span):
    return span[1] - span[0]


def report(trace, *options, **how):
    result = json.loads(corering("report", trace, "--json", *options, **how).stdout)
    for sentence in sum(result["unknown"].values(),
                        result["notes"] + [row["text"] for row in result.get("findings", [])]):
        assert " " in sentence, "this kind has no sentence in analysis/wording.c"
        assert not re.search(r"\{[a-z_]+\}", sentence), "the analysis did not give this figure"
    return result


def by(key, rows):
    found = {row[key]["label"] if isinstance(row[key], dict) else row[key]: row for row in rows}
    assert len(found) == len(rows)
    return found


def finding(result, kind):
    """The largest of its kind."""
    return next(found for found in result["findings"] if found["kind"] == kind)
