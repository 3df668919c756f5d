"""The server's flame graphs, held to the folded export and to the report."""

import json
import shutil

import pytest
from exports import folded, record
from harness import corering, events, need, program
from live import Puppet, Viewer
from scripting import report
from stored_samples import SAMPLED

WHOLE = {"from": 0, "to": 10**12}


def stacks(flame, side=0):
    """The self time of each stack."""
    path, found = [], {}
    for depth, name, *times in flame["frames"]:
        path[depth - 1:] = [flame["names"][name]["text"]]
        found[tuple(path)] = times[2 * side + 1]
    return {stack: ns for stack, ns in found.items() if ns}


def times_by_name(flame):
    return {name["text"]: tuple(name["times"]) for name in flame["names"]}


def test_both_sides_of_a_comparison_are_the_folded_samples(session):
    viewer = Viewer(session, trace=shutil.copytree(SAMPLED, session.trace))
    flame = viewer.ask("flame", WHOLE, ranks=1, base_from=10**8, base_to=5 * 10**8, base_ranks=0)
    assert stacks(flame) == folded(SAMPLED, "--samples", "--ranks", 1) != {}
    assert stacks(flame, 1) == folded(SAMPLED, "--samples", "--ranks", 0, "--from", "100ms",
                                      "--until", "499999999ns") != {}

    assert [side["ranks"] for side in flame["sides"]] == [1, 1]

    flame, functions = viewer.ask("flame", WHOLE), report(SAMPLED)["functions"]
    assert times_by_name(flame) == {row["name"]: (row["total_ns"], row["self_ns"])
                                    for row in functions}
    assert flame["sides"][0]["threads"] == len(
        {event["tid"] for event in events(SAMPLED, kind="sample")})
    spin, = (name for name in flame["names"] if name["text"] == "spin")
    assert spin["line"] == "{file}:{line}".format(**functions[0]["lines"][0])
    assert "ranks: " in viewer.get("/api/flame?from=0&to=9&ranks=x", 400)
    assert "band must be" in viewer.get("/api/inside?from=0&to=9&band=99999", 400)


def test_a_trace_without_events_has_no_band_to_look_into(session):
    corering("run", "-o", session.trace, "--", "true", env=session.env)
    assert "no bands" in Viewer(session).get("/api/inside?from=0&to=9&band=0", 400)


def test_spans_of_tasks_that_move_are_the_folded_spans(session):
    trace = record(session.folder, "tour")
    assert stacks(Viewer(session).ask("flame", WHOLE, of="spans")) == folded(trace)


def test_a_gpu_has_frames_of_its_own(session):
    corering("run", "-o", session.trace, "--", program("gpu_by_hand"), "bound")
    found = stacks(Viewer(session).ask("flame", WHOLE, of="spans"))
    assert {tuple(name.replace("stream ", "stream_") for name in stack): ns
            for stack, ns in found.items()} == folded(session.trace)
    assert ("GPU 0 stream 7", "solve") in found


def test_the_smallest_frames_are_left_out_and_still_counted(session):
    session.start()
    puppet = Puppet(session)
    puppet.begin("outer")
    puppet.begin("outer")
    puppet.many("small", 21000)
    puppet.span("large", 0.05)
    puppet.end("outer")
    puppet.end("outer")
    puppet.exit()
    session.stop()
    flame = Viewer(session).ask("flame", WHOLE, of="spans")
    kept, every = stacks(flame), folded(session.trace)
    assert (len(flame["frames"]), flame["frames_left_out"]) == (20000, len(every) - 20000)
    assert kept.items() <= every.items()
    assert min(ns for stack, ns in kept.items() if len(stack) == 3) >= max(
        every[stack] for stack in every.keys() - kept)
    outer, = (row for row in report(session.trace)["spans"] if row["name"] == "outer")
    assert times_by_name(flame)["outer"] == (outer["total_ns"], outer["self_ns"])


def inside_each(viewer, trace, name):
    """What the server has measured in each outermost span of that name, with its begin and end."""
    viewer.wait_until_summarized()
    legend = viewer.ask("legend", since=0)
    begins = {}
    for event in events(trace, "--name", name):
        thread = event["pid"], event["tid"]
        if event["kind"] == "begin":
            begins[thread] = event
        elif event["kind"] == "end":
            band, = (band["id"] for band in legend["bands"]
                     if (band["kind"], band["detail"]) == ("span", 0)
                     and tuple(map(legend["rows"][band["row"]].get, ("pid", "tid"))) == thread)
            yield begins[thread], event, viewer.ask(
                "inside", {"from": begins[thread]["time_ns"]}, to=event["time_ns"] + 1, band=band)


def test_a_span_has_the_samples_of_its_own_thread(session):
    viewer = Viewer(session, trace=shutil.copytree(SAMPLED, session.trace))
    samples = events(SAMPLED, kind="sample")
    count = 0
    for begin, end, inside in inside_each(viewer, SAMPLED, "solve"):
        own = [event for event in samples if begin["time_ns"] <= event["time_ns"] <= end["time_ns"]
               and (event["pid"], event["tid"]) == (end["pid"], end["tid"])]
        assert inside["samples"]["times"][0] == sum(event["args"]["period_ns"] for event in own)
        count += inside["samples"]["sides"][0]["samples"]
    assert count == report(SAMPLED, "--inside", "solve")["samples"]["count"] > 0


@pytest.mark.parametrize("spans", ["out*", "*"])
def test_a_span_has_the_rise_of_its_counters(session, spans):
    need(program("counted").exists(), "PAPI")
    config = {"counters": {"sets": [["sde:::Test::n"]], "spans": [spans]}}
    session.record(program("counted"), "spans", config=json.dumps(config))
    assert [inside for _, _, inside in inside_each(Viewer(session), session.trace, "outer")] == [
        {"counters": {"sde:::Test::n": str(rise)}} for rise in (101, 102, 103)]
