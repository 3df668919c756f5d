"""Samples and CPU states in exports, held to what `print` shows of the stored trace."""

from collections import Counter

import pytest

from exports import FORMATS, export, folded, record, write
from harness import corering, events
from stored_samples import SAMPLED, only_samples, stacks_of, state_times


def test_folded_holds_spans_or_samples(tmp_path):
    expected = stacks_of(events(SAMPLED, kind="sample"))
    assert folded(SAMPLED, "--samples") == folded(only_samples(tmp_path)) == expected
    assert list(folded(SAMPLED)) == [("solve",)]


def test_pprof_has_lines_and_labels(tmp_path):
    def frame(found):
        return (found["function"], found.get("object", ""), found.get("file", ""),
                found.get("line", 0), found.get("inlined", False))

    tallies, found = export(SAMPLED, "pprof", tmp_path), Counter()
    for stack, values, labels in tallies:
        found[int(labels["rank"]), int(labels["tid"]), stack] += values["samples"]
        assert values["cpu"] == values["samples"] * (10**9 // 499)
        if stack[0].function == "spin":
            assert labels.get("span") == {"multiply": "solve", "tidy": None}[stack[1].function]
    assert found == Counter((event["rank"], event["tid"], tuple(map(frame, event["stack"])))
                            for event in events(SAMPLED, kind="sample"))


def test_pprof_holds_the_spans_of_a_trace_without_samples(tmp_path):
    trace = record(tmp_path, "tour")
    assert {tuple(line.function for line in reversed(stack)): values["spans"]
            for stack, values, _ in export(trace, "pprof", tmp_path)} == folded(trace)
    assert "--trace cpu" in corering("export", trace, "--to", "pprof", "--samples", "-o",
                                     tmp_path / "none", status=1).stderr
    assert not (tmp_path / "none").exists()


def phase_start(name):
    return events(SAMPLED, "--name", name, kind="phase")[0]["time_ns"]


@pytest.mark.parametrize("form", ["folded", "pprof", "perfetto"])
@pytest.mark.parametrize("selection", ["ranks", "window", "phase"])
def test_samples_are_selected(form, selection, tmp_path):
    start = phase_start("c")
    pid = events(SAMPLED, kind="phase")[0]["pid"]
    options, wanted = {
        "ranks": (["--ranks=1"], lambda event: event["rank"] == 1),
        "window": ([f"--from={start}ns", f"--until={start + 50_000_000}ns"],
                   lambda event: 0 <= event["time_ns"] - start <= 50_000_000),
        "phase": (["--phase=c"], lambda event: event["pid"] == pid and event["time_ns"] >= start),
    }[selection]
    expected = list(filter(wanted, events(SAMPLED, kind="sample")))
    assert len(expected) > 3
    if form == "folded":
        assert folded(SAMPLED, "--samples", *options) == stacks_of(expected)
    elif form == "pprof":
        assert sum(values["samples"] for _, values, _ in
                   export(SAMPLED, form, tmp_path, *options)) == len(expected)
    else:
        assert export(SAMPLED, form, tmp_path, *options).stack_samples == [
            (event["time_ns"], [frame["function"] for frame in reversed(event["stack"])])
            for event in expected]


def test_perfetto_has_the_cpu_states(tmp_path):
    found = Counter()
    for span in export(SAMPLED, "perfetto", tmp_path, "--ranks=1").spans:
        found[span.name] += span.end - span.begin
    assert found.pop("solve") and found.pop("d")
    assert +found == state_times(rank=1)


@pytest.mark.parametrize("form", sorted(set(FORMATS) - {"perfetto", "pprof", "otf2"}))
def test_other_formats_say_once_that_they_leave_samples_out(form, tmp_path):
    result = corering("export", SAMPLED, "--to", form, "-o", tmp_path / "out")
    assert result.stderr.count("leaves out the trace's samples") == 1
    assert "exported 12 events to" in result.stdout
    assert write(only_samples(tmp_path), form, tmp_path).exists()


def test_a_format_without_samples_refuses_the_option(tmp_path):
    assert "cannot hold samples" in corering("export", SAMPLED, "--to", "ctf", "--samples", "-o",
                                             tmp_path / "out", status=2).stderr
