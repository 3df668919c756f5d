"""Threads that only run side by side are not blamed for each other's waits."""

import errno

import pytest

from sampling import need_perf_events
from scripting import report
from stock_programs import build, line_of, trace

pytestmark = pytest.mark.needs_cores
FAST = "sampling: {hertz: 999}"


@pytest.fixture(scope="module")
def neighbours(tmp_path_factory):
    return build(tmp_path_factory.mktemp("neighbours") / "neighbours", "neighbours.c", "-pthread")


def sampled(folder, adapters, *command, **options):
    need_perf_events()
    return report(trace(folder, adapters, *command, config=FAST, **options).folder)


@pytest.mark.parametrize("way", ["timer", "server"])
def test_a_wait_for_a_timer_or_a_request_is_no_loss(tmp_path, neighbours, way):
    result = sampled(tmp_path, "cpu,pthread", neighbours, way)
    assert not {row["kind"] for row in result["findings"]} & {"slow_stage", "blocked", "waiting"}


def test_threads_that_follow_each_other_share_a_place(tmp_path, neighbours):
    result = sampled(tmp_path, "cpu,pthread", neighbours, "waves")
    efficiency = result["efficiency"]
    workers = [row for row in result["workers"] if row["is_worker"]]
    assert efficiency["workers"] == len(workers) >= 12
    assert efficiency["at_once"] <= 5, "two, and on a busy host some that are slow to exit"
    assert efficiency["mean_useful_ns"] * efficiency["at_once"] == pytest.approx(
        sum(row["working_ns"] for row in workers))


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]])
def test_waits_for_descriptors_are_recorded_if_they_can_wait(tmp_path, flags):
    traced = trace(tmp_path, "pthread", build(tmp_path / "app", "neighbours.c", "-pthread", *flags))
    assert traced.stdout.split() == ["000000", "000000", "111111"]
    calls = ["poll", "poll", "select", "select", "epoll_wait", "epoll_wait"]
    assert [(end["name"], end.get("error", 0)) for end in traced.find("end")] == [
        (call, error) for error in (errno.ETIMEDOUT, 0) for call in calls]


def test_the_place_of_a_cxx_lock_is_in_the_program(tmp_path):
    app = build(tmp_path / "app", "guarded.cpp", "-pthread", compiler="g++")
    lock, = report(trace(tmp_path, "pthread", app).folder)["locks"]
    assert lock["variable"] == "cache_mutex"
    assert lock["site"] == f"update_cache (guarded.cpp:{line_of('guarded.cpp', 'guard')})"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_openmp_runtime_that_spins_is_waiting(tmp_path, compiler):
    app = build(tmp_path / "app", "idle_team.c", "-fopenmp", compiler=compiler)
    result = sampled(tmp_path, "cpu", app, env={"OMP_WAIT_POLICY": "active"})
    idler = next(row for row in result["workers"] if row["tid"] != row["pid"])
    if idler["running_ns"] < 50e6:
        pytest.skip("other work kept the thread off its core")
    assert idler["working_ns"] < 0.4 * idler["running_ns"]
