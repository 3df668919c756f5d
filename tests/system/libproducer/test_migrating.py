"""Runs each row of docs/migrating.md as it is written there.

A row's code is compiled, its YAML is the config, and its command is run. EVENTS holds what the
trace must then contain, and CHECKS the rows that need more than that.
"""

import json
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass

import pytest

from building import build
from harness import BUILD, CORERING, ROOT, corering, events, info, run, wait_until


@dataclass
class Row:
    number: int
    title: str
    code: str = ""
    config: str = ""
    flags: str = ""
    command: str = ""


def read_rows():
    rows = []
    for line in (ROOT / "docs/migrating.md").read_text().splitlines():
        if not (cells := re.fullmatch(r"\| (.*) \| (`.*`) \|", line)):
            assert not line.startswith("|") or line.endswith(("| corering |", "| --- |")), line
            continue
        rows.append(Row(len(rows), cells[1].replace("`", "")))
        for piece in re.findall("`(.*?)`", cells[2]):
            part = ("command" if piece.startswith("corering ") else
                    "flags" if piece.startswith("-D") else
                    "code" if piece.endswith(";") else "config")
            setattr(rows[-1], part, piece)
    return rows


ROWS = read_rows()
PROGRAM = """
#include <corering.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    cr_name name = cr_intern("n");
    cr_track task = 7, consumer = 8;
    cr_time start = cr_now(), end = start + 5000;
    unsigned id = 17, bytes = 4096;
    int worker = 3, cpu = 1, node = 2, value = -42;
    const void *address = (const void *)0x1000;
    switch (atoi(argv[argc - 1])) { %s }
}
"""


def compile_rows(folder, rows, flags=""):
    cases = "".join(f"case {row.number}: {{ {row.code} }} break;\n" for row in rows)
    return build(folder, "gcc", "rows.c", PROGRAM % cases, "-Wno-unused-variable", *flags.split())


@pytest.fixture(scope="module")
def rows_program(tmp_path_factory):
    return compile_rows(tmp_path_factory.mktemp("rows"), [row for row in ROWS if not row.flags])


def span(name, fields=""):
    return f"begin:{name} {fields}; end:{name}"


# Events are KIND:NAME, then FIELD=VALUE or a bare FIELD that must be there. + stands for a blank.
CLOCK = "perf::TASK-CLOCK"
EVENTS = {
    "trace_state_change": "state:seeking",
    "trace_state_restore": "state:taskexec; state:tcreate; state:taskexec",
    "trace_tcreate": "track_create:n track=7",
    "When a task became ready": "track_ready:n track=7",
    "trace_task_exec_start": "track_run:n; mark:in+the+task track=7 cpu; track_finish:n track=7",
    "A frame is destroyed": "track_destroy:n track=7",
    "A task feeds another": "depend:n before=7 after=8",
    "trace_steal": "steal:n track=7 worker=3 bytes=4096",
    "trace_push": "push:n track=7 worker=3 bytes=4096",
    "The other worker's CPU": "mark:on+its+own+events worker=3 cpu",
    "trace_data_read": "data_read:n address=0x1000 bytes=4096 producer_cpu=1 produced",
    "Data write": "data_write:n address=0x1000 bytes=4096",
    "Placement of a frame": "placement:n address=0x1000 bytes=4096 node=2",
    "trace_counter": "counter:#17 value=-42",
    "A counter at a given time": "counter:n value=-42 at",
    "Measurement interval": "measure_start:measurement; measure_stop:measurement",
    "Runtime counters": "counter:wq_steals value=-42",
    "System counters": "counter:system_time_us; counter:major_page_faults; "
                       "counter:minor_page_faults; counter:involuntary_context_switches; "
                       "counter:max_resident_bytes",
    "PAPI counters per worker": f"counters:n {CLOCK}",

    "CP_LOGEVENT with CP_EVENTTYPE_BEGIN": span("taskexecute"),
    "CP_LOGEVENT with CP_EVENTTYPE_ONEOFF": "mark:poolreuse",
    "Ids from generated code": span("site+in+main"),
    "Stall on a variable": span("n"),
    "A flag per event": "mark:kept",
    "Building without COREPROF": "",

    "Extrae_event": "mark:event type=1000 value=-42",
    "Extrae_nevent": "mark:event value=-42 parameter=4096",
    "Labels for values": "mark:solver value=2",
    "Extrae_user_function": span("assemble"),
    "OpenMP event": span("region", "region=17 members=4"),
    "MPI event": "send:n peer=3 bytes=4096 tag=5 channel=2 id=17",
    "GPU event": "interval:kernel track=7 start end bytes=4096 grid=128 block=256",
    "Extrae_counters": f"counters:n set=0 {CLOCK}",
    "Extrae_eventandcounters": f"mark:n; counters:n {CLOCK}",
    "Extrae_next_hwc_set": "counters:counters set=1 perf::PAGE-FAULTS",
    "Counters were just reset": "counters:counters reset=1",
    "Extrae_shutdown": "pause:; resume:; mark:kept",

    "An entry method": "receive:n peer=3 id=17; " + span("Cell::step", "object=3"),
    "Switching one entry method off": "mark:Cell::step",
    "Creating and sending": "send:n peer=3 bytes=4096 id=17",
    "Multicast": "multicast:n peer=1 id=17; multicast:n peer=4 id=17",
    "traceBeginIdle": "state:idle; state:",
    "Application work": "state:work; state:tuning",
    "Packing and unpacking": span("pack") + "; " + span("unpack"),
    "traceSuspend": "track_run:n; track_suspend:n; track_ready:n; track_resume:n; track_finish:n",
    "traceRegisterUserEvent": "mark:checkpoint",
    "traceBeginUserBracketEvent": span("n"),
    "traceUserBracketEvent": "interval:n start end",
    "traceUserBracketEventNestedID": "interval:bracket start end nesting=2",
    "updateStat": "gauge:n value=0.5",
    "updateStatPair": "gauge:n value=0.5 at",
    "traceUserSuppliedData": "counter:user_supplied value=-42",
    "traceUserSuppliedNote": "note:note text=load+is+uneven",
    "traceUserSuppliedBracketedNote": "interval:note start end text=load+is+uneven",
    "traceMemoryUsage": "counter:memory_in_use value=4096",
    "The end of a phase": "phase:next+phase",
    "An object is created": "mark:new+Cell object=3",
    "traceChangeLastTimestamp": "mark:n; correction:n at",
    "traceEnd": "pause:; resume:; mark:kept",
    "+selective FILE": "mark:kept",

    "Work_start": span("Work", "vp=3 task=7"),
    "AppResponderInvocation_start": "mark:NextAssigner_start vp=3 task=7",
    "Counts that the caller": "mark:NextAssigner_start cycles=900 instructions=700 cache_misses=5",
    "Counts that the tracer": f"begin:Work; counters:Work {CLOCK}; counters:Work {CLOCK}; end:Work",
}
CHECKS = {}


def key_of(row):
    [key] = [key for key in [*EVENTS, *CHECKS] if re.match(re.escape(key) + r"(\W|$)", row.title)]
    return key


def checks(*keys):
    return lambda function: CHECKS.update(dict.fromkeys(keys, function))


def assert_events(found, expected):
    found = [event | event.get("args", {}) for event in found]
    expected = [text.split() for text in expected.split("; ") if text]
    assert [f"{event['kind']}:{event['name']}" for event in found] == [
        words[0].replace("+", " ") for words in expected]
    for event, words in zip(found, expected):
        for field, _, value in (word.partition("=") for word in words[1:]):
            assert event[field] is not None
            assert not value or str(event[field]) == value.replace("+", " "), event
        if "start" in event:
            assert abs(event["end"] - event["start"] - 5000) < 100


def command_of(row, session, *more):
    places = {"DIR": session.trace, "PATH": session.folder / "out", "corering": CORERING}
    words = shlex.split(row.command.removesuffix("COMMAND"))
    return [places.get(word, word) for word in words] + [*more]


def run_on_example(row, session, example):
    session.record(BUILD / "examples" / example, 3, 4)
    return run(*command_of(row, session)).stdout


def exported(session):
    paths = [*session.folder.glob("out*"), *session.folder.glob("out/*")]
    return b"".join(path.read_bytes() for path in paths if path.is_file())


@checks("A trace for Aftermath", "A trace for Paraver", "Its lines of text")
def exports_of_the_task_runtime(row, session, _):
    run_on_example(row, session, "work_stealing")
    wanted = {"aftermath": b"wq_length", "paraver": b"#Paraver", "vms": b"Work_start"}
    assert wanted[row.command.split()[4]] in exported(session)


@checks("Logs and a symbol file")
def export_of_the_message_runtime(row, session, _):
    run_on_example(row, session, "message_driven")
    assert b"ENTRY CHARE" in exported(session)


@checks("A full log and a summary", "Live queries")
def summaries(row, session, _):
    assert "diffuse" in run_on_example(row, session, "message_driven")


@checks("+outlier")
def outliers(row, session, _):
    run_on_example(row, session, "message_driven")
    assert b"\nPROCESSORS 2\n" in exported(session)


@checks("traceClearEps")
def measured_part(row, session, program):
    session.record(program, row.number)
    spans = json.loads(run(*command_of(row, session, "--json")).stdout)["spans"]
    assert [span["name"] for span in spans] == ["solve"]


@checks("Timed allocation")
def allocations(row, session, _):
    run(*command_of(row, session, BUILD / "examples/work_stealing", 1, 2))
    assert {"calloc", "free"} <= {event["name"] for event in events(session.trace, kind="end")}


@checks("The report of a full buffer")
def overflow(row, session, _):
    session.start(row.config)
    session.collector.send_signal(signal.SIGSTOP)
    session.run(BUILD / "examples/work_stealing")
    session.collector.send_signal(signal.SIGCONT)
    session.stop()
    dropped = info(session.trace)["dropped"]
    assert dropped > 0 and str(dropped) in run(*command_of(row, session)).stdout.replace(",", "")


def mark_once(session, program, **options):
    [row] = [row for row in ROWS if "ONEOFF" in row.title]
    session.run(program, row.number, **options)


@checks("+traceoff")
def start_paused(row, session, program):
    session.start(row.config)
    mark_once(session, program)
    run(*command_of(row, session))
    mark_once(session, program)
    session.stop()
    assert len(events(session.trace, kind="mark")) == 1


@checks("+traceroot")
def trace_root(row, session, _):
    corering("run", "-c", session.config(row.config), "--", BUILD / "examples/work_stealing", 1, 2,
             cwd=session.folder)
    assert info(session.folder / "elsewhere")["events"] > 0


@checks("+traceprocessors")
def some_ranks(row, session, program):
    session.start(row.config)
    for rank in [0, 1, 10, 19, 25, 31]:
        mark_once(session, program, env=dict(session.env, OMPI_COMM_WORLD_RANK=str(rank)))
    session.stop()
    assert [event["rank"] for event in events(session.trace, kind="mark")] == [0, 10, 25]


@checks("traceFlushLog")
def flush(row, session, _):
    code = f'CR_MARK("early"); {row.code} int getchar(void); getchar();'
    session.start("output: {flush_interval: 1h}")
    session.spawn(compile_rows(session.folder, [Row(0, "", code)]), 0, stdin=subprocess.PIPE)
    wait_until(lambda: events(session.trace, kind="mark"), "the flush")


def test_every_expectation_has_its_row():
    assert sorted(map(key_of, ROWS)) == sorted([*EVENTS, *CHECKS])


@pytest.mark.parametrize("row", ROWS, ids=key_of)
def test_row(row, session, rows_program):
    if "counters:" in row.config and corering("counters", CLOCK, status=None).returncode:
        pytest.skip(f"needs {CLOCK} from PAPI")
    program = compile_rows(session.folder, [row], row.flags) if row.flags else rows_program
    if key_of(row) in CHECKS:
        CHECKS[key_of(row)](row, session, program)
        return
    (session.folder / "select.tau").write_text("BEGIN_EXCLUDE_LIST\ngo#\nEND_EXCLUDE_LIST\n")
    assert_events(session.record(program, row.number, config=row.config), EVENTS[key_of(row)])
