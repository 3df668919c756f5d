"""PAPI counters, with the real library: its sde component, perf's software events, and hardware."""

import json
import os
from collections import defaultdict

import pytest

from harness import corering, need, program
from scripting import report
from stock_programs import build, trace

N, TWICE, FAULTS = "sde:::Test::n", "sde:::Test::twice", "perf::PAGE-FAULTS"


@pytest.fixture
def count(session):
    need(program("counted").exists(), "PAPI")

    def count(*scenario, sets, spans=("*",), rotate_interval=0, **options):
        config = {"counters": {"sets": sets, "spans": spans, "rotate_interval": rotate_interval}}
        return session.record(program("counted"), *scenario, config=json.dumps(config), **options)
    return count


def machine_counts(*counters):
    """Skips only for what the kernel lacks or forbids."""
    result = corering("counters", *counters, status=None)
    if "does not permit" in result.stdout or ("cannot count it" in result.stdout
                                              and FAULTS not in counters):
        pytest.skip(result.stdout + result.stderr)
    assert result.returncode == 0, result.stdout + result.stderr


def readings(found):
    return [event | event["args"] for event in found if event["kind"] == "counters"]


def spans_of_the_program(found):
    return sum(event["kind"] == "begin" and event["name"] != "PAPI start" for event in found)


def differences(found, counter):
    """For each thread, what the counter gained in each of its spans, which do not nest."""
    values = defaultdict(list)
    for event in readings(found):
        values[event["tid"]].append(event[counter])
    return sorted([end - begin for begin, end in zip(each[::2], each[1::2])]
                  for each in values.values())


def assert_one_warning(session, found, *phrases):
    notices = [event["text"] for event in found if event["kind"] == "notice"]
    assert len(notices) == 1 and all(phrase in notices[0] for phrase in phrases), notices
    assert session.result.stderr == f"corering: {notices[0]}\n"


def test_readings_lie_inside_the_chosen_spans(count, session):
    found = count("spans", sets=[[N, TWICE]], spans=["out*"])
    assert [(event["kind"], event["name"]) for event in found[:6]] == [
        ("begin", "outer"), ("counters", "outer"), ("begin", "inner"), ("end", "inner"),
        ("counters", "outer"), ("end", "outer")]
    assert differences(found, N) == [[101, 102, 103]]
    assert differences(found, TWICE) == [[202, 204, 206]]
    assert [event["reset"] for event in readings(found)] == [1, 0, 0, 0, 0, 0]
    assert session.result.stderr == ""


def test_each_thread_counts_its_own_page_faults(count):
    machine_counts(FAULTS)
    found = count("faults", sets=[[FAULTS, "perf::TASK-CLOCK"]], spans=["touch"])
    for (faults,), pages in zip(differences(found, FAULTS), [1000, 2000, 3000], strict=True):
        assert pages <= faults <= pages + 20
    assert all(ns > 0 for ns, in differences(found, "perf::TASK-CLOCK"))


@pytest.mark.parametrize("counter", [FAULTS, N, "NO_SUCH_COUNTER"])
def test_papi_starts_on_the_smallest_stack(count, counter):
    machine_counts(FAULTS)
    found = count("small_stack", sets=[[counter]])
    assert len(readings(found)) == (0 if counter == "NO_SUCH_COUNTER" else 2)


def test_hardware_presets(count):
    machine_counts("PAPI_TOT_INS", "PAPI_TOT_CYC")
    found = count("faults", sets=[["PAPI_TOT_INS", "PAPI_TOT_CYC"]], spans=["touch"])
    for counter in ["PAPI_TOT_INS", "PAPI_TOT_CYC"]:
        assert [gain >= 1000 for gain, in differences(found, counter)] == [True] * 3


def test_context_switches_do_not_read_as_zero(count, session):
    counter = "perf::CONTEXT-SWITCHES"
    machine_counts(FAULTS)
    found = count("naps", sets=[[counter]])
    if corering("counters", counter, status=None).returncode == 0:
        assert sum(differences(found, counter)[0]) >= 6
    else:
        assert not readings(found)
        assert_one_warning(session, found, counter, "perf_event_paranoid")


def test_requests_resets_and_sets(count, session):
    found = count("requests", sets=[[N], [TWICE]], spans=[])
    assert [(event["name"], event["set"], event["reset"], event.get(N), event.get(TWICE))
            for event in readings(found)] == [
        ("a", 0, 1, 0, None), ("b", 0, 0, 5, None),
        ("counters", 0, 1, 0, None), ("c", 0, 0, 7, None),
        ("counters", 1, 1, None, 0), ("d", 1, 0, None, 18),
        ("e", 1, 1, None, 2)]
    assert_one_warning(session, found, "no such set")


def test_sets_rotate_between_spans(count):
    found = readings(count("naps", sets=[[N], [TWICE]], rotate_interval="1ms"))
    assert [event["set"] for event in found] == [0, 0, 1, 1] * 6
    assert [event["reset"] for event in found] == [1, 0] * 12
    assert [event.get(N, event.get(TWICE)) for event in found] == [0, 1, 0, 2] * 6


def test_starting_a_set_is_in_no_chosen_span(count):
    found = count("naps", sets=[[N], [TWICE]], rotate_interval="1ms")
    start = [("begin", "PAPI start"), ("end", "PAPI start")]
    nap = [("begin", "nap"), ("counters", "nap"), ("counters", "nap"), ("end", "nap")]
    assert [(event["kind"], event["name"]) for event in found] == nap + (start + nap) * 11


def test_starting_inside_another_span_is_not_charged_to_it(count):
    found = count("spans", sets=[[N]], spans=["inner"])
    assert [(event["kind"], event["name"]) for event in found[:4]] == [
        ("begin", "outer"), ("begin", "PAPI start"), ("end", "PAPI start"), ("begin", "inner")]


@pytest.mark.parametrize("adapters", [None, "io"])
def test_a_jump_out_of_a_reading_leaves_counters_and_cancellation_on(tmp_path, adapters):
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    traced = trace(tmp_path, adapters, program("counted"), "jumps",
                   config=f"counters: {{sets: [['{FAULTS}']]}}")
    assert traced.find("counters", "after")
    assert bool(traced.find("begin", "write")) == bool(adapters)


def test_a_thread_that_ends_frees_nothing_of_papis_in_the_programs_name(tmp_path):
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    frees = [trace(tmp_path, "malloc", program("counted"), "faults",
                   config=f"counters: {{sets: [['{FAULTS}']], spans: [{span}]}}"
                   ).count("begin")["free"] for span in ("touch", "other")]
    assert frees[0] == frees[1]


def test_a_set_that_ran_in_half_of_the_calls_says_so(count, session):
    count("naps", sets=[[N], [TWICE]], rotate_interval="1ms")
    assert {row["counter"]: (row["total"], row["measured_calls"], row["per_call"])
            for row in report(session.trace)["span_counters"]} == {N: (6, 6, 1), TWICE: (12, 6, 2)}


def test_software_counters_keep_their_type(count, session):
    energy, heat, level = "sde:::Test::energy", "sde:::Test::heat", "sde:::Test::level"
    found = count("spans", sets=[[energy, heat, level]], spans=["outer"])
    assert differences(found, energy) == [[25.25, 25.5, 25.75]]
    assert differences(found, heat) == [[50.5, 51, 51.5]]
    assert differences(found, level) == [[-101, -102, -103]]
    assert {row["counter"]: row["total"] for row in report(session.trace)["span_counters"]} == {
        energy: 76.5, heat: 153}


def test_adapters_do_not_record_papis_own_calls(tmp_path):
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    traced = trace(tmp_path, "io,pthread", program("counted"), "naps",
                   config=f"counters: {{sets: [['{FAULTS}']], spans: ['*']}}")
    assert traced.count("counters")["nap"] == 24 and not traced.find("begin", "read")


@pytest.mark.parametrize("counter, cause", [("NO_SUCH_COUNTER", "no counter of that name"),
                                            ("sde:::Test::misspelt", "no counter of that name"),
                                            (FAULTS, "another PAPI component")])
def test_an_unavailable_counter_is_left_out_with_one_warning(count, session, counter, cause):
    machine_counts(FAULTS)
    found = count("naps", sets=[[N, counter], [N, counter]], rotate_interval="1ms")
    assert differences(found, N) == [[1] * 12]
    assert not any(counter in event for event in readings(found))
    assert_one_warning(session, found, counter, cause)


def test_a_machine_whose_cpu_papi_does_not_know(count, session):
    machine_counts(FAULTS)
    session.env["LIBPFM_FORCE_PMU"] = "none such"
    found = count("faults", sets=[[FAULTS, "RETIRED_UOPS", "perf::TASK-CLOCK", "minor-faults:u"]],
                  spans=["touch"])
    for counter in FAULTS, "minor-faults:u":
        for (faults,), pages in zip(differences(found, counter), [1000, 2000, 3000], strict=True):
            assert pages <= faults <= pages + 20
    assert all(ns > 0 for ns, in differences(found, "perf::TASK-CLOCK"))
    assert_one_warning(session, found, "RETIRED_UOPS", "PAPI's own are off")


@pytest.mark.parametrize("ending", [":period=9", ":u=2", ":u=0", ":", ":uk"])
def test_the_kernels_counters_take_only_modes(ending):
    need(program("counted").exists(), "PAPI")
    assert "only the modes" in corering("counters", FAULTS + ending, status=1,
                                        env=dict(os.environ, LIBPFM_FORCE_PMU="none such")).stdout


@pytest.mark.parametrize("sets, spans, loaded", [([], [], False), ([[N]], ["other"], False),
                                                 ([[N]], ["inner"], True)])
def test_papi_is_loaded_only_for_a_reading(count, session, sets, spans, loaded):
    count("shows_maps", sets=sets, spans=spans)
    assert ("libpapi" in session.result.stdout) == loaded


def test_a_program_that_uses_papi_keeps_it(count, session):
    found = count("has_papi", sets=[[N]])
    assert not readings(found)
    assert_one_warning(session, found, "has loaded PAPI itself")


def test_a_child_neither_reads_nor_stops_its_parents_counters(count, session):
    machine_counts(FAULTS)
    found = count("forks", sets=[[FAULTS]])
    [(before, after)] = differences(found, FAULTS)
    assert 1000 <= before < 1100 and 2000 <= after < 2100
    assert spans_of_the_program(found) == 3
    assert_one_warning(session, found, "forked")


def test_threads_give_their_descriptors_back(count):
    machine_counts(FAULTS)
    assert len(differences(count("crowd", 1024, sets=[[FAULTS]]), FAULTS)) == 200


def test_some_descriptors_stay_with_the_program(count, session):
    machine_counts(FAULTS)
    found = count("crowd", 100, sets=[[FAULTS]])
    assert 0 < len(differences(found, FAULTS)) <= 37
    assert_one_warning(session, found, "descriptors")


def test_exec_passes_no_counter_on(count, session):
    machine_counts(FAULTS)
    assert readings(count("execs", sets=[[FAULTS, "perf::TASK-CLOCK"]]))
    assert "/proc/" in session.result.stdout and "anon_inode" not in session.result.stdout


def test_files_that_take_the_place_of_closed_counters_are_left_alone(count, session):
    machine_counts(FAULTS)
    found = count("closes", sets=[[FAULTS]])
    assert len(readings(found)) == 1
    assert_one_warning(session, found, "closed their descriptors")


def test_a_reading_is_no_cancellation_point(count):
    machine_counts(FAULTS)
    assert len(readings(count("cancels", sets=[[FAULTS]]))) == 2


def test_the_list_has_what_counts_and_nothing_else():
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    working = {line.split()[0] for line in corering("counters").stdout.splitlines()}
    everything = corering("counters", "--all").stdout.splitlines()
    assert FAULTS in working and len(everything) > len(working)
    assert working == {line.split()[0] for line in everything if " unavailable: " not in line}
    assert "no counter of that name" in corering("counters", FAULTS, "NO_SUCH", status=1).stdout
    unknown = corering("counters", env=dict(os.environ, LIBPFM_FORCE_PMU="none such"))
    assert FAULTS in unknown.stdout and "generic counters" in unknown.stderr
    corering("counters", "--nonsense", status=2)


WAITS_IN_ITS_CONSTRUCTOR = """
#include <pthread.h>
static void *early(void *unused) { return unused; }
__attribute__((constructor, no_instrument_function)) static void load(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, early, NULL);
    pthread_join(thread, NULL);
}
int plugin_run(void) { return 1; }
"""


def test_a_thread_that_a_constructor_waits_for_does_not_wait_for_the_loader(tmp_path):
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    (tmp_path / "waits.c").write_text(WAITS_IN_ITS_CONSTRUCTOR)
    plugin = build(tmp_path / "waits.so", tmp_path / "waits.c", "-finstrument-functions",
                   "-shared", "-fPIC")
    traced = trace(tmp_path, "functions", build(tmp_path / "host", "host.c"), "local", plugin,
                   "run", 0, config=f"counters: {{sets: [['{FAULTS}']], spans: ['*']}}")
    assert traced.count("begin")["early"] == 1 and "constructor" in traced.stderr
    assert traced.count("counters") == {"plugin_run": 2}


@pytest.mark.parametrize("adapter, span", [("malloc", "malloc"), ("io", "write")])
def test_papi_does_not_start_inside_the_c_library(tmp_path, adapter, span):
    """bash first allocates and reads in setlocale(), under a lock that PAPI would take too."""
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    traced = trace(tmp_path, adapter, "bash", "-c", "echo done", env={"LC_ALL": "C.UTF-8"},
                   config=f"counters: {{sets: [['{FAULTS}']], spans: ['*']}}")
    assert traced.stdout == "done\n" and traced.find("counters", span)


def test_papi_raises_no_alarm_in_memory_sanitizer(tmp_path):
    need(program("counted").exists(), "PAPI")
    machine_counts(FAULTS)
    (tmp_path / "app.c").write_text("int main(void) { return 0; }")
    built = build(tmp_path / "app", tmp_path / "app.c", "-fsanitize=memory",
                  "-finstrument-functions", compiler="clang")
    traced = trace(tmp_path, "functions", "setarch", "-R", built,
                   config=f"counters: {{sets: [['{FAULTS}']], spans: ['*']}}")
    assert traced.count("counters") == {"main": 2}
