"""What `corering diff` takes for a change, for noise, and for the same code."""

import json
import os
import random
import statistics

import pytest

from harness import CORERING, corering, run
from scripting import Script, by, length, report

pytestmark = pytest.mark.needs_cores
MS = 1_000_000


def span(name, calls_ms, **more):
    calls = sorted(int(ms * MS) for ms in calls_ms)
    return {"name": name, "count": len(calls), "total_ns": sum(calls), "self_ns": sum(calls),
            "min_ns": calls[0], "p50_ns": calls[len(calls) // 2],
            "p90_ns": calls[len(calls) * 9 // 10],
            "deviation_ns": int(statistics.stdev(calls)) if len(calls) > 1 else 0, **more}


def function(name, samples):
    return {"name": name, "self_ns": samples * 5 * MS, "samples": samples}


def saved(*rows, **more):
    ns = sum(row["self_ns"] for row in rows)
    return {"spans": [row for row in rows if "count" in row],
            "functions": [row for row in rows if "samples" in row],
            "trace": {"selected_ns": ns, "worker_ns": ns}, **more}


@pytest.fixture
def diff(tmp_path):
    def diff(before, after, *options, status=0):
        paths = tmp_path / "before.json", tmp_path / "after.json"
        for path, content in zip(paths, (before, after)):
            path.write_text(json.dumps(content))
        return json.loads(corering("diff", *paths, "--json", *options, status=status).stdout)
    return diff


def found(result):
    return [(row["kind"], row["name"]) for row in result["findings"]]


def test_the_spread_of_a_span_is_that_of_its_calls(session):
    script = Script()
    worker, = script.workers(1)
    calls = [worker.span("solve", ms) for ms in (1, 1, 5, 20, 40)]
    row, = script.play(session)["spans"]
    lengths = [length(call) for call in calls]
    doubt = sum(each.high - each.low for each in lengths)
    truth = statistics.stdev(each.low for each in lengths)
    assert row["deviation_ns"] == pytest.approx(truth, abs=doubt + 0.03 * truth)


def test_a_change_must_exceed_the_spread(diff):
    steady = diff(saved(span("solve", [10] * 40)), saved(span("solve", [12] * 40)))
    assert found(steady) == [("slower", "solve")]
    uneven = diff(saved(span("solve", [2, 18] * 20)), saved(span("solve", [2, 22] * 20)))
    assert uneven["spans"][0]["change_ns"] == steady["spans"][0]["change_ns"]
    assert uneven["spans"][0]["within_noise"] and not uneven["findings"]
    hiccup = diff(saved(span("solve", [10] * 40)), saved(span("solve", [10] * 39 + [200])))
    assert not hiccup["findings"]
    doubled = diff(saved(span("solve", [2, 2, 50, 50])), saved(span("solve", [4, 4, 100, 100])))
    assert found(doubled) == [("slower", "solve")]


def test_calls_drawn_from_one_distribution_do_not_differ(diff):
    chance = random.Random(1)

    def one_run():
        return saved(*(span(f"part {n}", [chance.lognormvariate(0, 1) for _ in range(50)])
                       for n in range(10)))

    assert not [row for _ in range(10) for row in diff(one_run(), one_run())["findings"]]


def test_time_off_the_core_is_no_change(diff):
    def with_preemption(ms):
        return saved(span("solve", [10 + ms] * 40, preempted_ns=40 * ms * MS),
                     span("wait", [ms] * 40, activity="waiting"), efficiency={"workers": 2},
                     workers=[{"preempted_ns": 40 * ms * MS}, {"preempted_ns": 40 * ms * MS}])

    result = diff(with_preemption(0), with_preemption(10), "--fail-if-slower")
    assert not result["findings"] and "second run" in result["notes"][0]


def test_the_workers_of_all_jobs_count(diff):
    solve = span("solve", [10] * 40)
    jobs = [{"efficiency": {"workers": count}} for count in (1, 2)]
    result = diff(saved(solve, efficiency={"workers": 3}), saved(solve, efficiency=None, jobs=jobs))
    assert (result["before"]["workers"], result["after"]["workers"], result["notes"]) == (3, 3, [])


def test_only_a_slowdown_fails(diff):
    quick, slow = saved(span("solve", [10] * 40)), saved(span("solve", [20] * 40))
    assert diff(quick, slow)["slowdown"]
    diff(quick, slow, "--fail-if-slower", status=1)
    faster, = diff(slow, quick, "--fail-if-slower")["findings"]
    assert (faster["kind"], faster["lost_ns"]) == ("faster", -400 * MS)
    assert "400 ms less" in faster["text"] and "10 ms, down from 20 ms" in faster["text"]
    renamed = diff(quick, saved(span("relax", [10] * 40)), "--fail-if-slower")
    assert sorted(found(renamed)) == [("faster", "solve"), ("slower", "relax")]
    sleepy = {**quick, "trace": slow["trace"]}
    assert "as a whole" in diff(quick, sleepy, "--fail-if-slower", status=1)["findings"][0]["text"]


@pytest.mark.parametrize("old, new", [
    (["omp loop f (a.c:8)", "omp loop f (a.c:9)"], ["omp loop f (a.c:9)", "omp loop f (a.c:10)"]),
    (["omp loop a.c:8", "omp loop a.c:9"], ["omp loop a.c:9", "omp loop a.c:10"]),
    (["f (old+0xa0)", "f (old+0x100)"], ["f (new+0x1f0)", "f (new+0x200)"]),
    (["omp task app+0x10", "omp task app+0x20"], ["omp task app+0x30", "omp task app+0x40"]),
])
def test_places_in_one_function_keep_their_order(diff, old, new):
    result = diff(saved(span(old[0], [10] * 9), span(old[1], [40] * 9)),
                  saved(span(new[0], [10] * 9), span(new[1], [20] * 9)))
    assert found(result) == [("faster", new[1])] and len(result["spans"]) == 2


def test_other_ways_to_name_the_same_code(diff):
    split = diff(saved(span("omp loop f (a.c:8)", [20] * 9)),
                 saved(span("omp loop f (a.c:8)", [10] * 9), span("omp loop f (a.c:12)", [10] * 9)))
    assert list(by("name", split["spans"])) == ["omp loop f"] and not split["findings"]
    old = ["f.constprop.0", "g(int) [clone .isra.0]", "main._omp_fn.0", "helper (a.c:3)"]
    new = ["f.part.0.isra.0", "g(int)", "main._omp_fn.1", "helper (a.c:4)"]
    rebuilt = diff(*(saved(*(function(name, 100) for name in names)) for names in (old, new)))
    assert len(rebuilt["functions"]) == 4 and not rebuilt["findings"]
    ports = diff(saved(span("ask (db:80)", [10] * 9)), saved(span("ask (db:81)", [10] * 9)))
    assert len(ports["spans"]) == 2


def test_a_region_that_has_moved_and_is_called_less(tmp_path):
    reports = []
    for blank_lines, calls in (0, 40), (3, 1):
        (tmp_path / "app.c").write_text("\n" * blank_lines + f"""#include <unistd.h>
            int main(void) {{
                for (int i = 0; i < {calls}; i++)
            #pragma omp parallel num_threads(2)
                    usleep(1000);
            }}""")
        run("gcc", "-g", "-fopenmp", "app.c", "-o", "app", cwd=tmp_path)
        run(CORERING, "run", "-o", f"trace-{calls}", "--trace", "omp", "--", "./app", cwd=tmp_path,
            env={**os.environ, "OMP_WAIT_POLICY": "passive"})
        reports.append(report(tmp_path / f"trace-{calls}"))
    old, new = ({row["name"] for row in each["spans"] if "parallel" in row["name"]}
                for each in reports)
    result = json.loads(corering("diff", "trace-40", "trace-1", "--json", cwd=tmp_path).stdout)
    row, = (row for row in result["spans"] if "parallel" in row["name"])
    assert old != new == {row["name"]} and (row["before_count"], row["after_count"]) == (80, 2)
