"""Random programs, held to a plain model that works from the printed events, for any selection."""

import math
import random
from collections import Counter, defaultdict

import pytest

from harness import events
from scripting import (FINISH, IDLE, RESUME, RUN, RUNTIME, SUSPEND, WAITING, Actor, Script, by,
                       report)

ACTIVITIES = {"wait": WAITING, "spin": RUNTIME, "nap": IDLE}
KEYS = {"wait": "waiting_ns", "spin": "runtime_ns", "nap": "idle_ns"}
NAMES = ["a", "b", "c", *ACTIVITIES]


def random_script(seed):
    """Two ranks of three threads, with recursion, and tasks that nest, suspend and move."""
    chance, script = random.Random(seed), Script()
    script.ranks(2, **ACTIVITIES)
    actors = [Actor(script, process, thread) for process in range(2) for thread in range(3)]
    stacks, parked = defaultdict(list), defaultdict(list)

    def close_top(actor):
        name, track = stacks[actor].pop()
        actor.step(name, track, FINISH) if track else actor.end(name)

    for step in range(1, 900):
        actor, draw = chance.choice(actors), chance.random()
        stack = stacks[actor]
        tasks = [at for at, (_, track) in enumerate(stack) if track]
        if draw < 0.32:
            stack.append((chance.choice(NAMES), 0))
            actor.begin(stack[-1][0])
        elif draw < 0.40:
            stack.append(("task", step))
            actor.step("task", step, RUN)
        elif draw < 0.48 and tasks:
            actor.step(*stack[tasks[-1]], SUSPEND)
            parked[actor.process].append(stack[tasks[-1]:])
            del stack[tasks[-1]:]
        elif draw < 0.54 and parked[actor.process]:
            frames = parked[actor.process].pop(0)
            actor.step(*frames[0], RESUME)
            stack += frames
        elif draw < 0.56:
            actor.phase(chance.choice(["in", "into", "out"]))
        elif draw < 0.58:
            actor.measure(chance.randrange(2))
        elif stack:
            close_top(actor)
    for actor in actors:
        while stacks[actor]:
            close_top(actor)
    return script


class Model:
    """Walks the events, and gives each moment between two of them to all that is on a stack."""

    def __init__(self, found, selects):
        self.self_ns, self.total_ns, self.activity_ns = Counter(), Counter(), Counter()
        self.stacks, self.parked, self.phases = defaultdict(list), {}, {}
        self.measuring, self.interval, self.now = set(), 0, 0
        for event in found:
            for (pid, tid), stack in self.stacks.items():
                self.spend(tid, stack, selects(self, pid, self.now, event["time_ns"]))
            self.now = event["time_ns"]
            self.take(event, self.stacks[event["pid"], event["tid"]])

    def spend(self, tid, stack, ns):
        if stack and ns > 0:
            self.self_ns[stack[-1]] += ns
            self.total_ns.update(dict.fromkeys(stack, ns))
            inner = next((name for name in reversed(stack) if name in (*KEYS, "task")), None)
            if inner in KEYS:
                self.activity_ns[tid, KEYS[inner]] += ns

    def take(self, event, stack):
        kind, pid = event["kind"].removeprefix("track_"), event["pid"]
        if event.get("truncated") or event.get("clipped"):
            return
        if kind in ("begin", "run"):
            stack.append(event["name"])
        elif kind in ("end", "finish"):
            stack.pop()
        elif kind == "suspend":
            base = len(stack) - 1 - stack[::-1].index("task")
            self.parked[pid, event["track"]] = stack[base:]
            del stack[base:]
        elif kind == "resume":
            stack += self.parked.pop((pid, event["track"]))
        elif kind == "phase":
            self.phases[pid] = event["name"]
        elif kind == "measure_start":
            self.interval += not self.measuring
            self.measuring.add(pid)
        elif kind == "measure_stop":
            self.measuring.discard(pid)


def selections(found, rank_1):
    start, stop = (found[len(found) * part // 4]["time_ns"] + 1 for part in (1, 3))

    def window(begin, end):
        return min(end, stop) - max(begin, start)

    def in_phase(model, pid):
        return model.phases.get(pid) in ("in", "into")

    times = "--from", f"{start}ns", "--to", f"{stop}ns"
    return [
        ((), lambda model, pid, begin, end: end - begin),
        (times, lambda model, pid, begin, end: window(begin, end)),
        (("--ranks", "1"), lambda model, pid, begin, end: (end - begin) * (pid == rank_1)),
        (("--phase", "in*"), lambda model, pid, begin, end: (end - begin) * in_phase(model, pid)),
        (("--measured",), lambda model, pid, begin, end: (end - begin) * bool(model.measuring)),
        (("--measured=2-3",), lambda model, pid, begin, end:
            (end - begin) * (bool(model.measuring) and model.interval in (2, 3))),
        ((*times, "--phase", "in", "--phase", "into"), lambda model, pid, begin, end:
            window(begin, end) * in_phase(model, pid)),
        ((*times, "--measured", "--ranks", "1"), lambda model, pid, begin, end:
            window(begin, end) * (bool(model.measuring) and pid == rank_1)),
    ]


def nonzero(rows, key):
    return {row["name"]: row[key] for row in rows if row[key]}


@pytest.mark.parametrize("seed", range(3))
def test_times_equal_the_model(session, seed):
    whole = random_script(seed).play(session)
    rank_1 = next(row["pid"] for row in whole["workers"] if row["rank"] == 1)
    found = events(session.trace)
    for options, selects in selections(found, rank_1):
        model = Model(found, selects)
        result = report(session.trace, "--tree", "--by", "rank", *options)
        assert nonzero(result["spans"], "self_ns") == model.self_ns, options
        assert nonzero(result["spans"], "total_ns") == model.total_ns, options
        assert {(row["tid"], key): row[key] for row in result["workers"] for key in KEYS.values()
                if row[key]} == model.activity_ns, options
        for rows in result["tree"], [row for rank in result["by_rank"] for row in rank["spans"]]:
            for key in "self_ns", "count":
                sums = sum((Counter({row["name"]: row[key]}) for row in rows), Counter())
                assert sums == nonzero(result["spans"], key), options
        for jobs in 1, 3, 40:
            alone = report(session.trace, "--profile", "--jobs", jobs, *options)
            assert by("name", alone["spans"]) == by("name", result["spans"]), (jobs, options)
            assert alone["trace"]["events"] == result["trace"]["events"], (jobs, options)


def test_percentiles_are_within_one_percent(session):
    chance, script = random.Random(1), Script()
    a, b = script.workers(2)
    for _ in range(400):
        chance.choice([a, b]).span(chance.choice("xy"), 10 ** chance.uniform(-3, 0.3))
    a.span("once", 1)
    result = script.play(session, "--by", "thread")

    durations, begins, counts = defaultdict(list), {}, Counter()
    for event in events(session.trace):
        if event["kind"] == "end":
            durations[event["name"]].append(event["time_ns"] - begins[event["tid"]])
            counts[event["tid"], event["name"]] += 1
        begins[event["tid"]] = event["time_ns"]
    assert by("name", result["spans"]).keys() == durations.keys()
    for row in result["spans"]:
        exact = sorted(durations[row["name"]])
        assert (row["count"], row["min_ns"], row["max_ns"]) == (len(exact), exact[0], exact[-1])
        for percent in 50, 90, 99:
            assert row[f"p{percent}_ns"] == pytest.approx(
                exact[math.ceil(len(exact) * percent / 100) - 1], rel=0.01)
    assert {(group["worker"]["tid"], row["name"]): row["count"]
            for group in result["by_thread"] for row in group["spans"]} == counts


def test_call_tree(session):
    script = Script()
    worker, = script.workers(1)
    worker.begin("main")
    for outer in "setup", "solve", "solve":
        worker.begin(outer)
        worker.span("copy", 100 if outer == "solve" else 0)
        worker.end(outer)
    worker.end("main")
    result = script.play(session, "--tree")
    assert [(row["depth"], row["name"], row["count"]) for row in result["tree"]] == [
        (0, "main", 1), (1, "solve", 2), (2, "copy", 2), (1, "setup", 1), (2, "copy", 1)]
    assert result["tree"][0]["total_ns"] == by("name", result["spans"])["main"]["total_ns"]
