"""The traces of the two example runtimes agree with the runtimes' own tallies."""

from collections import Counter, defaultdict

import pytest

from harness import BUILD, assert_balanced, info


def trace_example(session, name, *arguments):
    """Returns the events, the overall tally, and each worker's tally with its own events."""
    found = session.record(BUILD / "examples" / name, *arguments)
    overall, *workers = [{key: float(value) for key, value in
                          (word.split("=") for word in line.split())}
                         for line in session.result.stdout.splitlines()]
    for worker in workers:
        worker["events"] = [event for event in found if event["worker"] == worker["worker"]]
        worker["kinds"] = Counter(event["kind"] for event in worker["events"])
    assert info(session.trace)["dropped"] == 0
    assert not any(event.get("truncated") for event in found)
    assert_balanced(found)
    return found, overall, workers


def of_kind(found, *kinds):
    return [event | event.get("args", {}) for event in found if event["kind"] in kinds]


def steps_by_track(found):
    steps = defaultdict(dict)
    for position, event in enumerate(found):
        if event["kind"].startswith("track_"):
            steps[event["args"]["track"]][position] = event["kind"].removeprefix("track_")
    return steps


@pytest.mark.parametrize("worker_count", [1, 5])
def test_work_stealing(session, worker_count):
    found, overall, workers = trace_example(session, "work_stealing", worker_count, 10)
    assert overall["tasks"] == 220 and len(workers) == worker_count

    for worker in workers:
        kinds = worker["kinds"]
        last = {event["name"]: event["value"] for event in of_kind(worker["events"], "counter")}
        spans = Counter(event["name"] for event in of_kind(worker["events"], "begin"))
        assert kinds["track_run"] == kinds["data_write"] == worker["executed"]
        assert spans["Assigner"] == spans["Work"] == spans["AppResponder"] == worker["executed"]
        assert last.get("num_texec", 0) == worker["executed"]
        assert kinds["steal"] == last.get("wq_steals", 0) == worker["steals"]
        assert kinds["push"] == last.get("wq_pushes", 0) == worker["pushes"]
        assert kinds["data_read"] == worker["reads"]
        assert of_kind(worker["events"], "state")[-1]["name"] in ("seeking", "verify")
    assert any(worker["pushes"] for worker in workers) == (worker_count > 1)

    steps = steps_by_track(found)
    assert len(steps) == overall["tasks"]
    for track in steps.values():
        assert list(track.values()) == ["create", "ready", "run", "finish", "destroy"]
    assert len(of_kind(found, "depend")) == overall["dependences"]
    for edge in of_kind(found, "depend"):
        finish, ready = list(steps[edge["before"]])[3], list(steps[edge["after"]])[1]
        assert finish < ready

    written = {}
    for event in of_kind(found, "data_write", "data_read"):
        if event["kind"] == "data_write":
            written[event["address"]] = event
        else:
            assert written[event["address"]]["bytes"] == event["bytes"]


def test_message_driven(session):
    found, overall, workers = trace_example(session, "message_driven", 3, 30)

    for worker in workers:
        kinds = worker["kinds"]
        assert kinds["send"] == worker["sent"] > 0
        assert kinds["multicast"] == worker["multicast"]
        assert kinds["receive"] == worker["received"]
        assert kinds["track_suspend"] == worker["suspends"]

    under_way = {}
    for event in of_kind(found, "send", "multicast", "receive"):
        worker = event["worker"]
        if event["kind"] == "receive":
            assert under_way.pop((event["id"], event["peer"], worker)) == event["name"]
        else:
            under_way[event["id"], worker, event["peer"]] = event["name"]
    assert not under_way

    began_on, moved, ended = {}, 0, 0
    for event in found:
        if event["name"] == "step" and event["kind"] == "begin":
            began_on[event["track"]] = event["tid"]
        elif event["name"] == "step":
            moved += began_on.pop(event["track"]) != event["tid"]
            ended += 1
    assert ended == overall["strips"] * overall["steps"]
    assert moved == sum(worker["arrivals"] for worker in workers) > 0
