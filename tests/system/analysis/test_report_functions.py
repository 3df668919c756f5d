"""The report on samples and switches, against planted CPU time and the kernel's counts."""

import json
import os
import re
from types import SimpleNamespace

import pytest

from harness import BUILD, CORERING, ROOT, corering, program, run
from sampling import need_perf_events
from scripting import by, finding, report
from stock_programs import build, line_of

pytestmark = pytest.mark.needs_cores
MS = 1e6
WITHOUT_PERF = program("refuse_call"), "perf_event_open", "EPERM"
SOURCE = "hot_functions.c"


def about(ms):
    """Sampling at 999 Hz is right to within a few samples, and a busy host steals a few more."""
    return pytest.approx(ms * MS, rel=0.15, abs=6 * MS)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    need_perf_events()
    folder = tmp_path_factory.mktemp("functions")
    app = build(folder / "app", SOURCE, "-fopenmp", "-pthread", f"-I{ROOT}/libproducer/include",
                f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lcorering")

    def record(*words, trace="cpu", switches="true", wrapper=()):
        (folder / "config.yaml").write_text(
            f"rings: {{size: 64KiB}}\nsampling: {{hertz: 999, switches: {switches}}}")
        output = folder / f"trace-{len(list(folder.glob('trace-*')))}"
        result = run(*wrapper, CORERING, "run", "-c", folder / "config.yaml", "-o", output,
                     "--trace", trace, "--", app, *words,
                     env={**os.environ, "OMP_WAIT_POLICY": "passive"})
        truth = {int(tid): (int(running), int(waiting))
                 for _, tid, running, waiting in map(str.split, result.stdout.splitlines())}
        return SimpleNamespace(trace=output, truth=truth, said=result.stderr, report=report(output))
    return record


@pytest.fixture
def spans(record):
    return record("spans", 120)


def own_functions(result):
    return by("name", [row for row in result["functions"] if row["object"].endswith("/app")])


def workers_of(result):
    return [row for row in result["workers"] if not row["only_sleeps"] and not row["only_joins"]]


def test_functions_have_their_planted_time(spans):
    functions = own_functions(spans.report)
    assert functions["heavy"]["self_ns"] == about(120)
    assert functions["light"]["self_ns"] == about(100)
    assert functions["both"]["total_ns"] == about(160)
    assert functions["recurse"]["total_ns"] == about(60), "recursion counts once"
    counted = sum(row["samples"] for row in spans.report["functions"])
    assert counted == spans.report["samples"]["count"]
    assert "heavy" in corering("report", spans.trace).stdout.split("Functions, by self time")[1]


def test_spinning_in_a_wait_is_not_the_hot_spot(spans):
    spin = spans.report["functions"][0]
    assert (spin["name"], spin["overhead_ns"]) == ("spin", spin["self_ns"])
    assert finding(spans.report, "hot_spot")["name"] == "heavy"
    assert '"heavy"' in spans.report["findings"][0]["text"]


def test_sleep_is_not_work(spans):
    main, = workers_of(spans.report)
    assert len(spans.report["workers"]) == 2
    assert main["working_ns"] == about(220)
    parts = ("working", "preempted_work", "idle", "waiting", "runtime", "communicating", "io")
    assert sum(main[part + "_ns"] for part in parts) == main["total_ns"]
    states = ("running", "preempted", "blocked", "cpu_unknown")
    for row in main, *spans.report["spans"]:
        assert sum(row[state + "_ns"] for state in states) == row["total_ns"], row
    named = by("name", spans.report["spans"])
    assert named["nap"]["blocked_ns"] > 99 * MS and named["nap"]["running_ns"] < 10 * MS
    assert named["first"]["running_ns"] == about(160)
    assert finding(spans.report, "blocked")["name"] == "nap"


def test_inside_a_span(spans):
    functions = own_functions(report(spans.trace, "--inside", "sec*"))
    assert functions["light"]["self_ns"] == about(60) and "heavy" not in functions
    nowhere = report(spans.trace, "--inside", "third")
    assert not nowhere["functions"] and "third" in " ".join(nowhere["notes"])


def test_callers_and_callees(spans):
    callers = by("name", report(spans.trace, "--function", "light")["function"]["callers"])
    assert {name: row["total_ns"] for name, row in callers.items()} == {
        "both": about(40), "recurse": about(60)}
    recurse = report(spans.trace, "--function", "recur")["function"]
    callees = by("name", recurse["callees"])
    assert callees["recurse"]["total_ns"] == recurse["total_ns"]
    assert callees["light"]["total_ns"] == about(60)
    assert "Callers of light" in corering("report", spans.trace, "--function", "light").stdout
    assert report(spans.trace, "--function", "absent")["function"] is None


def test_every_analysis_at_once(spans):
    result = report(spans.trace, "--tree", "--by-phase", "--by", "thread")
    assert result["tree"] and result["functions"] == spans.report["functions"]


def test_windows_add_up(spans):
    whole, = workers_of(spans.report)
    middle = (spans.report["trace"]["from_ns"] + spans.report["trace"]["to_ns"]) // 2
    halves = [report(spans.trace, "--until", f"{middle}ns"),
              report(spans.trace, "--from", f"{middle + 1}ns")]
    assert sum(half["samples"]["count"] for half in halves) == spans.report["samples"]["count"]
    rows = [by("tid", half["workers"])[whole["tid"]] for half in halves]
    assert sum(row["running_ns"] for row in rows) == pytest.approx(whole["running_ns"], abs=2)
    assert rows[1]["cpu_unknown_ns"] == 0


def test_inlined_function_and_its_line(record):
    recorded = record("inlined")
    burn = recorded.report["functions"][0]
    assert (burn["name"], burn["inlined"]) == ("burn", True)
    assert burn["lines"][0]["line"] == line_of(SOURCE, "burning")
    assert '"burn" (inlined into "holds_inlined")' in finding(recorded.report, "hot_spot")["text"]
    assert report(recorded.trace, "--profile")["functions"] == recorded.report["functions"]


def test_two_threads_on_one_core(record):
    rivals = record("rivals")
    rows = by("tid", workers_of(rivals.report))
    assert rows.keys() == rivals.truth.keys()
    for tid, counts in rivals.truth.items():
        assert (rows[tid]["running_ns"], rows[tid]["preempted_ns"]) == pytest.approx(
            counts, rel=0.1, abs=20 * MS)
    assert rivals.report["findings"][0]["kind"] == "preempted"
    assert rivals.report["efficiency"]["parallel_efficiency"] < 0.55
    assert by("name", rivals.report["spans"])["race"]["preempted_ns"] > 200 * MS

    tid = min(rows)
    alone = report(rivals.trace, "--threads", tid)
    groups = {group["worker"]["tid"]: group["functions"]
              for group in report(rivals.trace, "--by", "thread")["by_thread"]}
    for functions in alone["functions"], groups[tid]:
        assert (functions[0]["name"], functions[0]["self_ns"]) == ("heavy", about(150))
    rank, = report(rivals.trace, "--by", "rank")["by_rank"]
    assert rank["functions"][0]["self_ns"] == about(300)


@pytest.mark.parametrize("view", ["switches", "proc"])
def test_threads_behind_one_mutex_are_not_efficient(record, view):
    if view == "proc":
        turns = record("turns", trace="auto", wrapper=WITHOUT_PERF)
        assert not turns.report["functions"]
    else:
        turns = record("turns")
        assert finding(turns.report, "blocked")["lost_ns"] > 400 * MS
    assert by("tid", workers_of(turns.report)).keys() == turns.truth.keys()
    assert turns.report["efficiency"]["parallel_efficiency"] < 0.3


def test_totals_alone_tell_sleep_from_work(record):
    polled = record("spans", 60, trace="auto", wrapper=WITHOUT_PERF)
    main, = workers_of(polled.report)
    assert main["blocked_ns"] > 90 * MS
    assert main["working_ns"] <= main["running_ns"] <= polled.truth[main["tid"]][0] + 10 * MS
    assert by("name", polled.report["spans"])["nap"]["blocked_ns"] is None


def test_what_the_straggler_ran(record):
    straggling = record("straggler", trace="cpu,omp")
    imbalance = finding(straggling.report, "imbalance")
    assert imbalance["function"] == "extra", "light() ran longer, but outside the region"
    waited_ms = 1000 * float(re.search(r"waited (\S+)", straggling.said)[1])
    assert imbalance["lost_ns"] == about(waited_ms)


def compare(before, after):
    return json.loads(corering("diff", before, after, "--json").stdout)


def test_diff_names_the_slower_function(record, spans, tmp_path):
    saved = tmp_path / "before.json"
    saved.write_text(json.dumps(record("spans", 20).report))
    changes = compare(saved, spans.trace)
    # The kernel's time really differs between runs on a virtual machine.
    slower = [row for row in changes["findings"] if "function" in row and row["name"] != "[kernel]"]
    assert [(row["name"], row["lost_ns"]) for row in slower] == [("heavy", about(100))]
    assert by("name", changes["functions"])["light"]["within_noise"]
    assert "Faster functions" in corering("diff", spans.trace, saved).stdout


def test_diff_ignores_noise_and_moved_offsets(tmp_path):
    def saved(name, **samples):
        functions = [{"name": function.replace("_", "+"), "self_ns": count * 5_000_000,
                      "samples": count} for function, count in samples.items()]
        work = sum(row["self_ns"] for row in functions)
        (tmp_path / name).write_text(json.dumps({
            "spans": [], "functions": functions,
            "trace": {"selected_ns": work, "worker_ns": work, "outside_spans_ns": work}}))
        return tmp_path / name

    before = saved("before", f=100, app_0x10=100)
    assert not compare(before, saved("chance", f=125, g=3, app_0x20=100))["findings"]
    assert compare(before, saved("real", f=200, app_0x20=100))["findings"][0]["name"] == "f"
    (tmp_path / "bad").write_text(before.read_text().replace('"f"', "7"))
    assert "not the output" in corering("diff", before, tmp_path / "bad", status=1).stderr
