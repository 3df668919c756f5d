"""What info, print, top and view make of a sampler's stream, with a collector's or alone."""

import csv
import io
import re
import shutil

import pytest

from core import files_of
from harness import corering, events, info
from live import Viewer
from stored_samples import SAMPLED, only_samples

SAMPLES, LOST = 137, 23  # As the sampler said when it ended.


@pytest.fixture(params=["both streams", "only samples"])
def trace(request, tmp_path):
    if request.param == "only samples":
        return only_samples(tmp_path)
    return shutil.copytree(SAMPLED, tmp_path / "both")


def test_info_counts_everything_once(trace):
    found = info(trace)
    assert (found["samples"], found["lost_samples"], found["hosts"]) == (SAMPLES, LOST, 1)
    assert found["events"] == (12 if (trace / "cedar").exists() else 0)
    assert found["sampler_bytes"] == sum(file.stat().st_size for file in trace.glob("*.cpu/*"))
    assert sum(thread["samples"] for thread in found["thread_list"]) == SAMPLES
    solvers = [thread for thread in found["thread_list"] if thread["command"] == "solver"]
    assert len(solvers) == 4 + 2 and (found["processes"], found["threads"]) == (9, 13)
    assert "aligned" not in corering("info", trace).stdout
    assert f"{SAMPLES} samples, {LOST} lost" in corering("check", trace).stdout
    assert "align" not in corering("report", trace).stdout


def test_deleted_states_are_no_deleted_events(tmp_path):
    trace = only_samples(tmp_path)
    files_of(trace)[0].unlink()
    assert "with 0 events" in corering("check", trace).stdout
    assert all(event["name"] != "[unknown]" for event in events(trace, kind="sample"))


def test_deleted_samples_are_no_missing_host(tmp_path):
    trace = shutil.copytree(SAMPLED, tmp_path / "trace")
    (trace / "cedar.cpu/00000001.crt").unlink()
    shown = " ".join(corering("report", trace).stdout.split())
    assert "the samples or the events of a host have been deleted" in shown
    assert "hosts are missing" not in shown and "starts at 0 ns" not in shown


def test_print_finds_samples_by_function(trace):
    assert events(trace, "--name", "sp?n") == [
        event for event in events(trace) if event["name"] == "spin"] != []
    stack = "spin <- multiply <- main <- __libc_start_call_main <- __libc_start_main <- _start"
    assert f"sample  {stack} period_ns=2004008\n" in corering("print", trace).stdout
    rows = csv.DictReader(io.StringIO(corering("print", trace, "--format", "csv").stdout))
    assert ("spin", stack, "period_ns=2004008") in [(row["name"], row["text"], row["args"])
                                                    for row in rows]


def test_top_shows_functions_and_shares(trace):
    shown = corering("top", trace, "--once").stdout
    assert "1 host:" in shown and f"samples {SAMPLES}   lost {LOST}" in shown
    shares = re.findall(r"^ +1 +\d+ +solver +\d+% +(\d+)% +(\d+)% +(\d+)% +\d+% spin", shown, re.M)
    assert len(shares) == 2 and all(99 <= sum(map(int, row)) <= 101 for row in shares)
    assert int(shares[0][2]) > 0, "the main thread sleeps"
    assert "unshare" not in corering("top", trace, "--once", "--filter", "spin").stdout


def test_the_page_and_the_metrics(trace, session):
    viewer = Viewer(session, trace=trace)
    status = viewer.wait_until_summarized()
    assert status["samples"] == SAMPLES and status["end_ns"] > 1e9
    assert status["notice"] == ""
    assert "cpu" in {band["kind"] for band in viewer.picture(0, status["end_ns"]).legend["bands"]}
    assert viewer.ask("report", {"from": 0}, to=status["end_ns"])["workers"]
    metrics = {name.removeprefix("corering_").removesuffix('{host="cedar"}'): value
               for name, value in viewer.metrics().items()}
    assert [metrics[name] for name in ("samples_total", "lost_samples_total", "events_total",
                                       "sampler_bytes")] == [
        SAMPLES, LOST, info(trace)["events"], info(trace)["sampler_bytes"]]
