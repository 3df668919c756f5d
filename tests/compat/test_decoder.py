"""docs/format.md is complete: a decoder that was written from it reads what corering reads."""

import shutil

import pytest

from core import files_of
from decoder import decode
from harness import BUILD, events, need, program
from readings import frozen
from stock_programs import build, trace


def assert_decodes(folder):
    """Also compares the order of the keys."""
    decoded = decode(folder)
    for ours, printed in zip(decoded, events(folder, "--all"), strict=True):
        assert list(ours.items()) == list(printed.items())
    return decoded


def test_the_stored_trace():
    assert len(assert_decodes(frozen("format")[0] / "trace")) > 75000


def test_the_stored_trace_of_jobs():
    assert len(assert_decodes(frozen("format")[0] / "jobs/trace")) > 10000


def test_streams_that_start_at_a_snapshot(tmp_path):
    copy = shutil.copytree(frozen("format")[0] / "trace", tmp_path / "trace")
    for file in files_of(copy):
        if file.name == "00000001.crt":
            file.unlink()
    assert any(event.get("clipped") for event in assert_decodes(copy))


@pytest.mark.parametrize("deleted", ["nothing", "cedar/*", "*/00000001.crt", "*.cpu/00000002.crt"])
def test_the_stored_trace_with_samples(deleted, tmp_path):
    copy = shutil.copytree(frozen("format")[0] / "sampled/trace", tmp_path / "trace")
    for file in copy.glob(deleted):
        file.unlink()
    assert {"sample", "cpu_state"} <= {event["kind"] for event in assert_decodes(copy)}


def test_functions_openmp_and_intervals(tmp_path):
    need(list(BUILD.glob("lib/**/*omp*.so")), "a build with the OpenMP adapter")
    built = build(tmp_path / "openmp", "openmp.c", "-fopenmp", "-finstrument-functions",
                  compiler="clang")
    folder = trace(tmp_path, "omp,functions", "sh", "-c",
                   f"{built} regions && {built} graph && {program('latecomer')} 10").folder
    found = {(event["kind"], event["name"].split()[0]) for event in assert_decodes(folder)
             if event["name"]}
    assert {("begin", "main"), ("begin", "omp"), ("interval", "across")} <= found


def test_functions_of_one_name_in_two_streams(tmp_path):
    both = tmp_path / "both"
    for name, level in ("first", "-O1"), ("second", "-O0"):
        built = build(tmp_path / name, "threads.c", level, "-finstrument-functions", "-pthread")
        folder = trace(tmp_path, "functions", built, "names").folder
        shutil.copytree(files_of(folder)[0].parent, both / name)
    assert {"main", "main (second)"} <= {event["name"] for event in assert_decodes(both)}
