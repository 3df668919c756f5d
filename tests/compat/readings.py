"""What the readers say about a stored trace, and what it means to still say the same."""

import csv
import hashlib
import io
import json
import shutil
from pathlib import Path

import pytest

from core import files_of
from harness import corering, events
from live import Viewer

HERE = Path(__file__).resolve().parent
# A later version may reword these, or judge otherwise: only their fields and types are frozen.
OPINIONS = {"findings", "notes", "outliers", "label", "notice", "instance", "directory"}
ESTIMATES = {"p50_ns", "p90_ns", "p99_ns"}
MEASURED = {"system_time_us", "major_page_faults", "minor_page_faults",
            "involuntary_context_switches", "max_resident_bytes"}


def frozen(kind):
    """The folders api-N or format-N, oldest first."""
    return sorted(HERE.glob(f"{kind}-*"), key=lambda path: int(path.name.split("-")[1]))


def output(*words):
    return corering(*words).stdout


def without_bulk(text):
    """Events named "bulk..." are too many to store, so a digest stands for them."""
    lines = text.splitlines()
    bulk = [line for line in lines if " bulk" in line]
    digest = hashlib.sha256("\n".join(bulk).encode()).hexdigest()
    return "".join(line + "\n" for line in lines if " bulk" not in line) + \
        f"and {len(bulk)} lines of bulk, SHA-256 {digest}\n"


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


def served(trace, session):
    viewer = Viewer(session, trace=shutil.copytree(trace, session.folder / "served"))
    viewer.wait_until_summarized()
    return viewer


def answers(viewer):
    """Each route's fields. Their values belong to the page, which comes from the same server."""
    whole = {"from": 0, "to": viewer.ask("status")["end_ns"]}
    found = viewer.ask("find", text="solve", after=-1)
    span = {"lane": found["found"]["lane"], "name": found["found"]["name"],
            "from": found["found"]["begin_ns"], "to": found["found"]["end_ns"]}
    queries = {"status": {}, "legend": {"since": 0}, "detail": span, "report": whole,
               "timeline": {**whole, "width": 64, "rows": "0,1,2,3,4,5,6,7"},
               "find": {"text": "solve", "before": whole["to"]}}
    assert "<html" in viewer.get("/")
    return {f"/api/{route} {field}": True for route, query in queries.items()
            for field in sorted(fields_of(viewer.ask(route, query)))
            if route != "report" or field.count(".") == 1}


# For each file in expected/, how to get it from a trace and a session.
READINGS = {
    "check.txt": lambda trace, _: output("check", trace),
    "info.json": lambda trace, _: json.loads(output("info", trace, "--json")),
    "print.txt": lambda trace, _: without_bulk(output("print", trace, "--all")),
    "print-window.txt": lambda trace, _: without_bulk(output(
        "print", trace, "--all", "--from", time_of(trace, "after the restart"),
        "--to", time_of(trace, "after the rotation"))),
    "print-kept.txt": lambda trace, session: without_bulk(output(
        "print", without_first_files(trace, session.folder), "--all")),
    "print.json": lambda trace, _: [
        json.loads(line) for line in output("print", trace, "--all", "--format", "jsonl")
        .splitlines() if '"bulk' not in line],
    "print-csv.json": lambda trace, _: list(csv.DictReader(io.StringIO(
        output("print", trace, "--format", "csv", "--name", "[acmnt]*")))),
    "report.json": lambda trace, _: report(trace, "--tree", "--by", "thread", "--by-phase"),
    "report-ranks.json": lambda trace, _: report(trace, "--by", "rank", "--ranks", "0-1"),
    "report-profile.json": lambda trace, _: report(trace, "--profile", "--measured"),
    "diff.json": lambda trace, session: json.loads(output(
        "diff", without_first_files(trace, session.folder), trace, "--json")),
    "metrics.json": lambda trace, session: served(trace, session).metrics(),
    "routes.json": lambda trace, session: answers(served(trace, session)),
}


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
    if key in OPINIONS:
        assert not fields_of(expected, path) - fields_of(found, path)
    elif isinstance(expected, dict):
        assert not expected.keys() - found.keys(), path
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
