"""What the readers say about a stored trace, and what it means to still say the same."""

import csv
import hashlib
import io
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from core import files_of
from harness import corering, events
from live import Viewer

HERE = Path(__file__).resolve().parent
# A later version may reword these, or judge otherwise: only their fields and types are frozen.
OPINIONS = {"findings", "notes", "label"}
BULK_KEYS = ("time_ns", "host", "pid", "tid", "cpu", "kind", "name", "value", "rank")
ESTIMATES = {"p50_ns", "p90_ns", "p99_ns"}
MEASURED = {"system_time_us", "major_page_faults", "minor_page_faults",
            "involuntary_context_switches", "max_resident_bytes"}


def frozen(kind):
    """The folders api-N, read-N or format-N, oldest first."""
    return sorted(HERE.glob(f"{kind}-*"), key=lambda path: int(path.name.split("-")[1]))


def output(*words):
    return corering(*words).stdout


def printed(trace, *filters):
    """Events named "bulk..." are too many to store, so a digest stands for them."""
    found = events(trace, "--all", *filters)
    bulk = [[event.get(key) for key in BULK_KEYS] for event in found
            if event["name"].startswith("bulk")]
    return [event for event in found if not event["name"].startswith("bulk")] + [
        {"bulk": len(bulk), "sha256": hashlib.sha256(json.dumps(bulk).encode()).hexdigest()}]


def time_of(trace, mark):
    return f"{events(trace, '--name', mark)[0]['time_ns']}ns"


def without_first_files(trace, folder):
    """As keep_size leaves it."""
    copy = shutil.copytree(trace, folder / "kept", dirs_exist_ok=True)
    for host in {file.parent for file in files_of(copy)}:
        min(host.glob("*.crt")).unlink()
    return copy


def report(trace, *options):
    return json.loads(output("report", trace, "--json", *options))


def jobs(trace):
    return json.loads(corering("jobs", trace, "--json", env=dict(os.environ, TZ="UTC0")).stdout)


def digest(trace):
    """The count of each kind of event, and a checksum of what every event must go on saying."""
    found = events(trace, "--all")
    told = [[event.get(key) for key in (*BULK_KEYS, "args", "track", "stack")] for event in found]
    return {"kinds": Counter(event["kind"] for event in found),
            "sha256": hashlib.sha256(json.dumps(told).encode()).hexdigest()}


def metrics(trace, session):
    viewer = Viewer(session, trace=shutil.copytree(trace, session.folder / "served"))
    viewer.wait_until_summarized()
    return viewer.metrics()


# For each file in expected/, how to get it from a trace and a session.
READINGS = {
    "info.json": lambda trace, _: json.loads(output("info", trace, "--json")),
    "print.json": lambda trace, _: printed(trace),
    "print-window.json": lambda trace, _: printed(
        trace, "--from", time_of(trace, "after the restart"),
        "--to", time_of(trace, "after the rotation")),
    "print-kept.json": lambda trace, session: printed(without_first_files(trace, session.folder)),
    "print-csv.json": lambda trace, _: list(csv.DictReader(io.StringIO(
        output("print", trace, "--format", "csv", "--name", "[acmnt]*")))),
    "report.json": lambda trace, _: report(trace, "--tree", "--by", "thread", "--by-phase"),
    "report-ranks.json": lambda trace, _: report(trace, "--by", "rank", "--ranks", "0-1"),
    "report-profile.json": lambda trace, _: report(trace, "--profile", "--measured"),
    "diff.json": lambda trace, session: json.loads(output(
        "diff", without_first_files(trace, session.folder), trace, "--json")),
    "metrics.json": metrics,
}
# The same for the files in jobs/, from that folder.
JOB_READINGS = {
    "jobs.json": lambda stored: jobs(stored / "trace"),
    "digest.json": lambda stored: digest(stored / "trace"),
    "cut.json": lambda stored: events(stored / "cut", "--all"),
}
# Of these, the manual gives the key and at most these fields of a row.
SHOWN_FIELDS = {
    **dict.fromkeys(
        "by_thread by_rank intervals span_counters workers efficiency states phases scheduler "
        "regions locks late_senders late_receivers collectives matrix flows tasks steals pushes "
        "data_reads outliers before after thread_list".split(), ()),
    "tree": ("depth", "name"), "counters": ("name", "total"), "streams": ("recorded_through",),
}


def as_shown(reading):
    """The part of a reading that the manual shows. Only that is frozen."""
    def keep(value, fields):
        if isinstance(value, list):
            return [keep(row, fields) for row in value] if fields else None
        return {field: value[field] for field in fields} or None

    if not isinstance(reading, dict):
        return reading
    return {key: keep(value, SHOWN_FIELDS[key]) if key in SHOWN_FIELDS else value
            for key, value in reading.items()}


def as_text(reading):
    """One row to a line."""
    if isinstance(reading, list) and reading:
        return "[\n" + ",\n".join(map(json.dumps, reading)) + "\n]"
    if isinstance(reading, dict):
        return "{\n" + ",\n".join(
            f"{json.dumps(key)}: {as_text(value) if isinstance(value, list) else json.dumps(value)}"
            for key, value in reading.items()) + "\n}"
    return json.dumps(reading)


def fields_of(value, path=""):
    """Every path to a value, with that value's type."""
    if isinstance(value, dict):
        return {field for key in value for field in fields_of(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}[]"} | {field for item in value for field in fields_of(item, f"{path}[]")}
    kind = {str: "text", bool: "boolean", int: "number", float: "number"}.get(type(value))
    return {f"{path}:{kind}"} if kind else set()


def assert_holds(found, expected, path="", key=None):
    """All of `expected` is in `found`, whose objects may have gained keys."""
    if key in SHOWN_FIELDS and expected is None:
        assert isinstance(found, (list, dict)), path
    elif key in OPINIONS:
        assert not fields_of(expected, path) - fields_of(found, path)
    elif isinstance(expected, dict):
        assert not expected.keys() - found.keys(), path
        if "efficiency" in expected and len(found.get("jobs", [])) > 1:
            found = {**found, "efficiency": found["jobs"][0]["efficiency"]}  # Each has its own.
        for key in expected:
            assert_holds(found[key], expected[key], f"{path}.{key}", key)
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for index, (one, other) in enumerate(zip(found, expected)):
            assert_holds(one, other, f"{path}[{index}]")
    elif isinstance(expected, float) or key in ESTIMATES:
        assert found == pytest.approx(expected, rel=0.02 if key in ESTIMATES else 1e-12,
                                      nan_ok=True), path
    else:
        assert (found, type(found)) == (expected, type(expected)), path


def story(found):
    """Events without what differs from run to run, one to a line."""
    def shown(event, key, value):
        is_time = key in ("start", "end", "at", "produced") and value is not None
        if is_time or event["kind"] in ("flow_out", "flow_in") or event["name"] in MEASURED:
            return "*"
        if isinstance(value, str) and len(value) > 1000:
            return f"{len(value)} bytes, from {value[:3]} to {value[-4:]}"
        return json.dumps(value)

    lines = []
    for event in found:
        own = {key: event[key] for key in ("value", "text", "labels", "worker", "truncated")
               if key in event and (event["kind"], key) != ("notice", "text")}
        fields = [f"{key}={shown(event, key, value)}"
                  for key, value in [*event.get("args", {}).items(), *own.items()]]
        name = event["name"] if len(event["name"]) < 1000 else shown(event, "name", event["name"])
        track = [f"on track {event['track']}"] if "track" in event else []
        lines.append(" ".join(filter(None, [event["kind"], name, *fields, *track])))
    return lines
