"""Code gets its names from another process, and they are never those of other code."""

import json
import os
import platform
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, COLLECTORD, ROOT, corering, events, info, run, wait_until
from stock_programs import build, line_of, trace

INSTRUMENT = "-finstrument-functions"
LIBRARY = INSTRUMENT, "-shared", "-fPIC"
BUILD_IDS = pytest.mark.parametrize("build_id", ["-Wl,--build-id", "-Wl,--build-id=none"])
PRELOAD = {"LD_PRELOAD": str(BUILD / "lib/corering/libcorering-functions.so")}


def namesakes(output, *flags):
    first = build(output.with_suffix(".o"), "namesakes.c", INSTRUMENT, "-DPART=1", "-c", *flags)
    return build(output, "namesakes.c", INSTRUMENT, "-DPART=2", first, *flags)


def helper(which):
    return f"helper (namesakes.c:{line_of('namesakes.c', which + ' helper') + 1})"


def calls(folder, *filters):
    return Counter(event["name"] for event in events(folder, *filters, kind="begin"))


def offset_of(program, symbol):
    return next(int(line.split()[0], 16) for line in run("nm", program).stdout.split("\n")
                if line.endswith(" " + symbol))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return namesakes(tmp_path_factory.mktemp("namesakes") / "app")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build(tmp_path_factory.mktemp("host") / "host", "host.c")


ONE_ROUND = {"main": 1, "first_part": 1, "second_part": 1, helper("first"): 1, helper("second"): 2,
             "shared": 3}


def test_static_namesakes_are_told_apart_and_copies_are_not(app, tmp_path):
    assert trace(tmp_path, "functions", app).count("begin") == ONE_ROUND


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the clones of x86-64")
@pytest.mark.parametrize("compiler, name, flags", [
    ("gcc", "twice", []), ("g++", "twice(int)", ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"])])
def test_a_function_with_clones_has_its_name(compiler, name, flags, tmp_path):
    (tmp_path / "clones.c").write_text(
        '__attribute__((target_clones("avx2", "default"))) int twice(int n) { return 2 * n; }\n'
        "int main(int count, char **words) { return twice(count) - 2; }")
    app = build(tmp_path / "app", tmp_path / "clones.c", INSTRUMENT, *flags, compiler=compiler)
    assert trace(tmp_path, "functions", app).count("begin") == {"main": 1, name: 1}


def test_plugins_that_export_one_name_do_not_share_a_row(host, tmp_path):
    """The loader gives the second the first one's address for its own."""
    (tmp_path / "run.c").write_text("int plugin_run(void) { return VALUE; }")
    first, second = (build(tmp_path / f"lib{value}.so", tmp_path / "run.c", *LIBRARY,
                           f"-DVALUE={value}") for value in (1, 2))
    traced = trace(tmp_path, "functions", host, "global", first, "run", 0, "global", second,
                   *["run", 1, "run", 0] * 2)
    assert traced.stdout.split() == list("12121") and not traced.truncated
    assert traced.count("begin") == {"plugin_run": 3, "plugin_run (lib2.so)": 2}


def test_namesakes_without_debug_information_go_by_offset(tmp_path):
    program = namesakes(tmp_path / "app", "-g0")
    counts = trace(tmp_path, "functions", program).count("begin", "helper")
    assert sorted(counts.values()) == [1, 2]
    assert f"helper (app+{offset_of(program, 'helper'):#x})" in counts


@pytest.mark.parametrize("pattern, left", [("helper", 0), (helper("second"), 1)])
def test_a_pattern_matches_with_and_without_the_place(app, tmp_path, pattern, left):
    traced = trace(tmp_path, "functions", app, config=f'events: {{exclude: ["{pattern}"]}}')
    assert sum(traced.count("begin", "helper").values()) == left
    assert traced.count("begin")["shared"] == 3 and info(traced.folder)["unmatched_ends"] == 0


@pytest.mark.parametrize("pattern, count", [("__solver_MOD_relax", 0), ("*_MOD_rel*", 0),
                                            ("solver::relax", 0), ("__other_MOD_relax", 1)])
def test_a_pattern_may_spell_a_fortran_procedure_as_its_symbol(tmp_path, pattern, count):
    app = build(tmp_path / "app", ROOT / "tests/sampler/languages.f90", "-finstrument-functions",
                "-J", tmp_path, compiler="gfortran")
    traced = trace(tmp_path, "functions", app, config=f"events: {{exclude: ['{pattern}']}}")
    assert traced.count("begin")["solver::relax"] == count


def test_a_selection_file_leaves_no_early_record_behind(session):
    program = build(session.folder / "busy", "busy_functions.c", INSTRUMENT)
    (session.folder / "select.tau").write_text("BEGIN_INCLUDE_LIST\nrare\nEND_INCLUDE_LIST\n")
    found = session.record(program, env={**session.env, **PRELOAD},
                           config="{rings: {size: 4KiB}, events: {selection_file: select.tau}}")
    assert [(event["kind"], event["name"]) for event in found if event["name"]] == [
        ("begin", "rare"), ("end", "rare")] * 3
    assert (info(session.trace)["events"], info(session.trace)["dropped"]) == (6, 0)


def test_a_running_job_has_names_and_obeys_ctl(app, session):
    session.start('events: {exclude: [shared]}')
    job = session.spawn(app, "wait", env={**session.env, **PRELOAD}, stdin=subprocess.PIPE)
    wait_until(lambda: calls(session.trace)[helper("second")] == 2, "the first round")
    session.ctl("enable", "shared")
    session.ctl("disable", "helper")
    job.communicate("x")
    session.stop()
    assert calls(session.trace) == {**ONE_ROUND, "first_part": 2, "second_part": 2}


@pytest.mark.parametrize("linking", [(), ("-Wl,-z,now",), ("-fno-plt",)])
def test_long_names_destructors_and_ifunc_resolvers(host, tmp_path, linking):
    plugin = build(tmp_path / "plugin.so", "awkward_code.cpp", *LIBRARY, *linking, compiler="g++")
    for loaded_first in {}, {"LD_PRELOAD": str(plugin)}:
        traced = trace(tmp_path, "functions", host, "local", plugin, "run", 0, env=loaded_first)
        assert traced.stdout == "42\n" and traced.count("begin")["plain"] == 1
        assert traced.count("begin")["choose"] >= (not loaded_first)
        long_names = traced.count("begin", "Middle<")
        assert sorted(long_names.values()) == [1, 2]
        assert all(name.endswith(">::run()") for name in long_names)
        assert list(traced.count("begin", "Shape::~Shape()").values()) == [1, 1]


@BUILD_IDS
def test_a_replaced_library_never_lends_its_names(session, build_id):
    plugin, other = (build(session.folder / f"{name}.so", "plugin.c", *LIBRARY, build_id,
                           f"-DWORK={name}") for name in ("loaded", "stranger"))
    offset = offset_of(plugin, "loaded")
    script = f"import ctypes, os; p = ctypes.CDLL('{plugin}'); os.rename('{other}', '{plugin}'); " \
             "p.plugin_run()"
    found = session.record("/usr/bin/python3", "-c", script, env={**session.env, **PRELOAD})
    assert [event["name"] for event in found if event["kind"] == "begin"][1] == \
        f"loaded.so+{offset:#x}"
    assert "has been replaced" in str(info(session.trace)["notices"])


@BUILD_IDS
def test_a_library_that_is_rebuilt_between_two_loads(host, tmp_path, build_id):
    for name in "first", "other":
        build(tmp_path / f"{name}.so", "plugin.c", *LIBRARY, build_id, f"-DWORK={name}")
    script = ("import ctypes, _ctypes, os\n"
              "for name in 'first.so', 'other.so':\n"
              "    os.rename(name, 'p.so'); p = ctypes.CDLL('./p.so'); p.plugin_run()\n"
              "    _ctypes.dlclose(p._handle); os.unlink('p.so')")
    traced = trace(tmp_path, "functions", "/usr/bin/python3", "-c", script, cwd=tmp_path)
    assert traced.count("begin") == {"plugin_run": 2, "first": 1, "other": 1}


def test_namesakes_in_programs_on_different_hosts(app, tmp_path):
    """Each host has met the two programs in another order."""
    other = namesakes(tmp_path / "other", "-O0")
    copy = shutil.copy(app, tmp_path / "copy")
    (tmp_path / "both").mkdir()
    for number, script in enumerate([f"{app}; {other}", f"{other}; {copy}; {copy}"]):
        stream, = trace(tmp_path, "functions", "sh", "-c", script).folder.glob("[!.]*")
        stream.rename(tmp_path / "both" / f"host{number}")
    for options in [], ["--profile", "--jobs", 4]:
        report = corering("report", tmp_path / "both", "--json", *options).stdout
        spans = json.loads(report)["spans"]
        assert sorted(row["count"] for row in spans if row["name"].startswith("main")) == [2, 3]


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_names_survive_the_death_of_the_collector_and_of_its_helper(app, session):
    program = shutil.copy(app, session.folder / "app")
    session.start()
    job = session.spawn(program, "wait", env={**session.env, **PRELOAD}, stdin=subprocess.PIPE)
    wait_until(lambda: calls(session.trace)["shared"] == 3, "the first round")
    os.kill(*children_of(session.collector.pid), signal.SIGKILL)
    session.run(build(session.folder / "later", "allocations.c", INSTRUMENT),
                env={**session.env, **PRELOAD})
    session.ctl("flush")
    os.unlink(program)
    session.kill()
    job.communicate("x")
    corering("recover", "-s", session.name)
    assert calls(session.trace) == {**{name: 2 * count for name, count in ONE_ROUND.items()},
                                    "main": 1, "main (later)": 1}


def test_files_stay_open_after_a_program_too_short_to_be_seen(app, session):
    session.start()
    session.run(app, env={**session.env, **PRELOAD})
    session.ctl("flush")
    helpers = children_of(session.collector.pid)
    time.sleep(0.7)  # Several rounds of the collector's housekeeping.
    assert helpers and children_of(session.collector.pid) == helpers


def test_a_program_does_not_wait_long_for_a_dead_collector(app, session):
    session.start()
    session.kill()
    session.run(app, env={**session.env, **PRELOAD})
    corering("recover", "-s", session.name)
    assert calls(session.trace) == ONE_ROUND


def test_damaged_sections_cost_names_and_nothing_else(app, session):
    """The loader reads none of what is changed here."""
    image, chance = app.read_bytes(), random.Random(1)
    unloaded = image.index(b"GCC: (")
    session.start()
    for number in range(20):
        damaged = bytearray(image)
        for _ in range(200):
            damaged[chance.randrange(unloaded, len(image))] = chance.randrange(256)
        program = session.folder / f"damaged{number}"
        program.write_bytes(damaged)
        program.chmod(0o755)
        session.run(program, env={**session.env, **PRELOAD})
    session.stop()
    assert sum(calls(session.trace).values()) == 20 * sum(ONE_ROUND.values())


@pytest.mark.parametrize("stand_in, cause",
                         [(None, "cannot run"), ("/bin/false", "cannot be read")])
def test_without_a_working_helper_code_goes_by_offset(app, tmp_path, stand_in, cause):
    for folder in "bin", "lib":
        shutil.copytree(COLLECTORD.parents[1] / folder, tmp_path / folder, symlinks=True,
                        ignore=shutil.ignore_patterns("corering-symbols"))
    if stand_in:
        shutil.copy(stand_in, tmp_path / "lib/corering/corering-symbols")
    traced = trace(tmp_path, "functions", app, corering=tmp_path / "bin/corering")
    assert traced.count("begin")[f"app+{offset_of(app, 'main'):#x}"] == 1
    assert traced.stderr.count(cause) == 1


def test_counters_are_read_from_the_first_call_on(app, tmp_path):
    if corering("counters", "perf::PAGE-FAULTS", status=None).returncode:
        pytest.skip("PAPI cannot count perf::PAGE-FAULTS on this CPU")
    traced = trace(tmp_path, "functions", app,
                   config="counters: {sets: [[perf::PAGE-FAULTS]], spans: [main, helper]}")
    assert traced.count("counters") == {"main": 2, helper("first"): 2, helper("second"): 4}
