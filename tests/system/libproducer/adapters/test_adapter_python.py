"""--trace python, and the package's own spans. TRACED_PYTHON names another interpreter to trace."""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import BUILD, corering, events, need, run
from mpi_jobs import LAUNCHERS, SETTINGS
from stock_programs import STOCK, build, line_of, trace

PYTHON = os.environ.get("TRACED_PYTHON", sys.executable)
SCRIPTS = STOCK / "python"
WITH_PACKAGE = {"PYTHONPATH": str(BUILD / "lib/python3/dist-packages")}


def only(*files):
    """Reading all that the standard library does would take most of a test's time."""
    return f"events: {{include: {json.dumps([f'* ({file}:*)' for file in files])}}}\n"


def calls(traced):
    return Counter(event["name"].split(" (")[0] for event in traced.find("begin"))


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    traced = trace(tmp_path_factory.mktemp("flow"), "python", PYTHON, SCRIPTS / "flow.py")
    assert traced.stdout == run(PYTHON, SCRIPTS / "flow.py").stdout
    return traced


def test_functions_have_their_qualified_name_file_and_line(flow):
    assert flow.count("begin", "Solver.step ") == {
        f"Solver.step (flow.py:{line_of('python/flow.py', 'step')})": 3}
    counted = calls(flow)
    assert counted["Solver.step.<locals>.inner.<locals>.<lambda>"] == 3
    assert counted["Solver.Grid.__getitem__"] == 1000
    assert counted["größe"] == 1
    assert flow.find("begin", "sleep (asyncio/tasks.py:")


def test_generators_coroutines_and_exceptions_are_balanced(flow):
    counted = calls(flow)
    assert (counted["numbers"], counted["ticker"], counted["fail"]) == (4 + 3, 2 * 4, 5)
    assert not flow.truncated


def test_every_thread_is_traced(flow):
    threads = {event["tid"] for event in flow.find("begin", "in_thread")}
    assert len(threads) == 3 and flow.find("begin", "main (flow.py")[0]["tid"] not in threads


def test_new_code_at_an_old_address_has_its_own_name(flow):
    assert flow.count("begin", "made_") == {f"made_{i} (<string>:1)": 1 for i in range(200)}


def test_collections_are_spans(flow):
    first, last = (flow.events.index(flow.find(kind, "collect (")[0]) for kind in ("begin", "end"))
    begin, end = flow.events[first:last][-2:]
    assert (begin["name"], begin["generation"]) == ("python gc", 2)
    assert end["collected"] == int(flow.stdout.split()[-1]) >= 10


def test_waits_of_the_standard_library_are_not_work(flow):
    report = json.loads(corering("report", flow.folder, "--json", "--top", 0).stdout)
    activities = {span["name"].split(" (")[0]: span.get("activity") for span in report["spans"]}
    assert activities["Thread.join"] == activities["EpollSelector.select"] == "waiting"
    assert activities["in_thread"] != "waiting"


def test_workers_of_each_start_method(tmp_path):
    traced = trace(tmp_path, "python", PYTHON, SCRIPTS / "workers.py", config=only("workers.py"))
    pids = [int(word) for word in traced.stdout.split()]
    assert len(pids) == 6
    tasks = traced.find("begin", "task (")
    assert Counter(event["pid"] for event in tasks) == dict.fromkeys(pids, 5)


@pytest.mark.parametrize("options", ["-I job.py", "-S -E job.py", "-m job", "-X dev ./job.py",
                                     "-X tracemalloc job.py"])
def test_options_of_the_interpreter(tmp_path, options):
    (tmp_path / "job.py").write_text("def work(): pass\nwork()\n")
    traced = trace(tmp_path, "python", PYTHON, *options.split(), config=only("job.py"),
                   cwd=tmp_path)
    assert traced.count("begin") == {"<module> (job.py:1)": 1, "work (job.py:1)": 1}


def test_a_virtual_environment_with_a_sitecustomize(tmp_path):
    run(PYTHON, "-m", "venv", "--without-pip", tmp_path / "venv")
    (tmp_path / "sitecustomize.py").write_text("print('customized')\n")
    (packages,) = (tmp_path / "venv/lib").glob("python*/site-packages")
    (packages / "heat").mkdir()
    (packages / "heat/__init__.py").write_text("def work(): pass\n")
    traced = trace(tmp_path, "python", tmp_path / "venv/bin/python", "-c",
                   "import heat; heat.work()", env={"PYTHONPATH": str(tmp_path)},
                   config=only("heat/*"))
    assert traced.stdout == "customized\n"
    assert traced.count("begin", "work") == {"work (heat/__init__.py:1)": 1}


def test_a_profiler_and_a_debugger_work_beside_it(tmp_path):
    traced = trace(tmp_path, "python", PYTHON, SCRIPTS / "other_tools.py",
                   config=only("other_tools.py"))
    assert traced.stdout == "None None\n[7]\nTrue\n"
    assert calls(traced)["probed"] == 7 + 1 + 1 and not traced.truncated


def test_deep_recursion_still_fits(tmp_path):
    traced = trace(tmp_path, "python", PYTHON, SCRIPTS / "recursion.py",
                   config="events: {include: [afterwards]}\n")
    assert traced.stdout == run(PYTHON, SCRIPTS / "recursion.py").stdout
    assert calls(traced) == {"afterwards": 2}


@pytest.mark.parametrize("pool", ["multiprocessing.Pool", "concurrent.futures.ProcessPoolExecutor"])
def test_the_threads_that_tend_a_pool_are_no_workers(tmp_path, pool):
    """The tasks last thrice as long as all that came before, however slow the host is."""
    (tmp_path / "pool.py").write_text(f"""if __name__ == "__main__":
        import concurrent.futures, multiprocessing, os, time
        multiprocessing.set_start_method("fork")
        both = multiprocessing.Barrier(2)
        def task(started):
            both.wait()
            time.sleep(3 * (time.monotonic() - started))
            return os.getpid()
        with {pool}(2) as pool:
            print(*pool.map(task, [{time.monotonic()}] * 2))""")
    folder = tmp_path / "trace"
    pids = corering("run", "-o", folder, "--trace", "python", "--", PYTHON,
                    tmp_path / "pool.py", text=True).stdout.split()
    rows = json.loads(corering("report", folder, "--json").stdout)["workers"]
    assert len(rows) >= 5
    assert {row["tid"] for row in rows if row["is_worker"]} == set(map(int, pids))
    assert all(row["only_sleeps"] != row["is_worker"] for row in rows)


def test_the_selection_file_applies(tmp_path):
    (tmp_path / "select.tau").write_text(
        "BEGIN_INCLUDE_LIST\nSolver.#\nfail\nEND_INCLUDE_LIST\n"
        "BEGIN_EXCLUDE_LIST\nSolver.step.#\nSolver.Grid#\nEND_EXCLUDE_LIST\n")
    traced = trace(tmp_path, "python", PYTHON, SCRIPTS / "flow.py",
                   config=f"events: {{selection_file: {tmp_path}/select.tau}}\n")
    assert calls(traced) == {"Solver.step": 3, "fail": 5}


@pytest.mark.parametrize("sort, pattern, keeps_script, keeps_others", [
    ("INCLUDE", "flow.py", True, False), ("INCLUDE", '"*/fl?w.py"', True, False),
    ("EXCLUDE", "f*.py", False, True)])
def test_its_lists_of_files_apply(tmp_path, sort, pattern, keeps_script, keeps_others):
    (tmp_path / "select.tau").write_text(
        f"BEGIN_FILE_{sort}_LIST\n{pattern}\nEND_FILE_{sort}_LIST\n")
    traced = trace(tmp_path, "python", PYTHON, SCRIPTS / "flow.py",
                   config=f"events: {{selection_file: {tmp_path}/select.tau}}\n")
    in_script = {"(flow.py:" in event["name"] for event in traced.find("begin")}
    assert (True in in_script, False in in_script) == (keeps_script, keeps_others)


def test_an_interpreter_that_is_loaded_later(tmp_path):
    library = Path(run(PYTHON, "-c", "import sysconfig; print(sysconfig.get_config_var('LIBDIR'), "
                       "f'libpython{sysconfig.get_config_var(\"LDVERSION\")}.so.1.0', sep='/')")
                   .stdout.strip())
    if not library.exists():
        pytest.skip(f"this Python has no {library.name}")
    traced = trace(tmp_path, "python", build(tmp_path / "host", "embeds_python.c", "-ldl"), library,
                   config=only("<string>"))
    assert calls(traced)["f"] == 1  # The second interpreter runs, but is not traced.


def test_mpi4py_under_both_adapters(tmp_path):
    need(run(sys.executable, "-c", "import mpi4py", status=None).returncode == 0, "python3-mpi4py")
    (tmp_path / "ring.py").write_text("from mpi4py import MPI\n"
                                      "def total(): return MPI.COMM_WORLD.Barrier()\n"
                                      "total()\n")
    traced = trace(tmp_path, "mpi,python", *LAUNCHERS["openmpi"], "-n", "2", sys.executable,
                   tmp_path / "ring.py",
                   env={**SETTINGS, "OMPI_MCA_orte_tmpdir_base": str(tmp_path)},
                   config="events: {include: [total, MPI_Barrier]}\n")
    for rank in 0, 1:
        assert [(event["kind"], event["name"]) for event in traced.events
                if event.get("rank") == rank and event["kind"] in ("begin", "end")] == [
            ("begin", "total (ring.py:2)"), ("begin", "MPI_Barrier"), ("end", "MPI_Barrier"),
            ("end", "total (ring.py:2)")]


def test_run_says_when_there_was_no_python(tmp_path):
    assert "--trace python recorded nothing" in trace(tmp_path, "python", "true").stderr


OWN_OUTPUT = "3 Its own words. [1, 1] [1]\n"


@pytest.mark.parametrize("adapters", ["", "python"])
def test_spans_marks_and_counters_of_the_package(tmp_path, adapters):
    traced = trace(tmp_path, adapters, PYTHON, SCRIPTS / "own_spans.py", env=WITH_PACKAGE,
                   config="events: {exclude: ['* (<frozen *', '* (re/*', '* (enum.py*']}\n")
    assert traced.stdout == OWN_OUTPUT and not traced.truncated
    own = Counter((event["kind"], event["name"]) for event in traced.events
                  if event["kind"] in ("begin", "interval", "mark") and " " not in event["name"])
    assert own == {("begin", "decorated"): 1, ("begin", "step"): 3, ("begin", "failing"): 1,
                   ("interval", "fetch"): 2, ("interval", "pause"): 2, ("interval", "produce"): 1,
                   ("interval", "stacked"): 1, ("mark", "größe"): 1}
    assert [event["value"] for event in traced.find("counter", "left")] == [3, 2, 1]
    assert [event["value"] for event in traced.find("gauge", "residual")] == [0.25]
    corering("report", traced.folder)


def test_the_package_records_for_a_collector_that_starts_later(session):
    program = session.spawn(PYTHON, "-c", """if True:
        import corering
        @corering.span("step")
        def step():
            corering.mark("inside")
        with corering.span("open since before"):
            step()
            input("ready\\n")
            step()""", env={**session.env, **WITH_PACKAGE}, stdin=PIPE, stdout=PIPE)
    assert program.stdout.readline() == "ready\n"
    session.start()
    program.communicate("\n")
    session.stop()
    assert program.returncode == 0
    assert [(event["kind"], event["name"]) for event in events(session.trace)
            if event.get("name") in ("step", "inside")] == [
        ("begin", "step"), ("mark", "inside"), ("end", "step")]


def test_the_package_does_nothing_without_a_collector(session):
    result = run(PYTHON, SCRIPTS / "own_spans.py", env={**session.env, **WITH_PACKAGE})
    assert (result.stdout, result.stderr) == (OWN_OUTPUT, "")
