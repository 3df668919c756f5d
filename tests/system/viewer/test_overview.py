"""The heat map and the CPU states of the page, against the report and the printed events."""

import base64
import shutil

import pytest

from harness import BUILD, events, run, wait_until
from live import Puppet, Viewer
from mpi_jobs import Mpi
from scripting import report
from stored_samples import SAMPLED, only_samples

PARTS = (["working"], ["runtime"], ["idle", "waiting", "communicating", "io"], ["preempted_work"],
         ["unknown"])
FOR_EVER = 10 ** 15


def heat(viewer, start=0, end=FOR_EVER, route="overview", **more):
    def read():
        answer = viewer.ask(route, {"from": start, "columns": 64, "lines": 100, **more}, to=end)
        return not answer.get("is_reading") and answer
    return wait_until(read, "the heat map")


def accounts(trace, *options):
    return {row["label"]: [sum(row[f"{name}_ns"] for name in names) for names in PARTS]
            for row in report(trace, *options)["workers"]}


def shares(line, column):
    return [byte / 250 for byte in base64.b64decode(line["shares"])[5 * column:5 * column + 5]]


def assert_agrees(answer, expected):
    assert {line["label"]: line["ns"] for line in answer["lines"]} == {
        label: pytest.approx(parts, rel=1e-5, abs=100) for label, parts in expected.items()}


@pytest.fixture(params=["spans and samples", "samples"])
def sampled(request, session):
    if request.param == "samples":
        return only_samples(session.folder)
    return shutil.copytree(SAMPLED, session.folder / "copy")


def test_the_heat_of_a_sampled_job_is_its_account(session, sampled):
    viewer = Viewer(session, trace=sampled)
    whole = heat(viewer, with_helpers=1)
    assert_agrees(whole, accounts(sampled))
    assert all(whole["all"]["ns"][part] > 0 for part in (0, 2, 3))
    assert {line["label"] for line in heat(viewer)["lines"]} == {
        row["label"] for row in report(sampled)["workers"] if row["is_worker"]}

    start, end = whole["to_ns"] // 2, whole["to_ns"] * 3 // 4
    assert_agrees(heat(viewer, start, end + 1, "closeup", with_helpers=1),
                  accounts(sampled, "--from", f"{start}ns", "--to", f"{end}ns"))
    viewer.stop()


def test_the_timeline_has_each_cpu_state(session, sampled):
    viewer = Viewer(session, trace=sampled)
    end = viewer.wait_until_summarized()["end_ns"]
    states = [event for event in events(sampled, "--all") if event["kind"] == "cpu_state"]
    ranked = next(event["tid"] for event in reversed(states) if event.get("rank") == 1)
    own = [event for event in states if event["tid"] == ranked]
    stays = [(a["name"], a["time_ns"], b["time_ns"]) for a, b in zip(own, own[1:])]
    legend = viewer.picture(0, end).legend
    row, = [row["id"] for row in legend["rows"] if row.get("tid") == ranked]

    for detail, state in enumerate(["running", "pre-empted", "blocked"], 1):
        _, start, stop = max((stay for stay in stays if stay[0] == state),
                             key=lambda stay: stay[2] - stay[1])
        band, = [band["id"] for band in legend["bands"]
                 if (band["row"], band["kind"], band["detail"]) == (row, "cpu", detail)]
        middle = (start + stop) // 2
        found = viewer.ask("detail", {"from": middle}, to=middle + 1, band=band)["found"]
        assert (found["begin_ns"], found["end_ns"]) == (start, stop)
        assert legend["names"][found["name"]]["text"] == f"CPU: {state}"
    # A reader that starts in the middle may meet a thread in the other stream first.
    assert len(viewer.ask("legend", since=0)["rows"]) == len(legend["rows"])
    assert "found" not in viewer.ask("find", text="CPU: ", after=-1)
    viewer.stop()


def test_one_slow_rank_is_not_averaged_away(session):
    trace = session.folder / "cluster"
    run(BUILD / "tests/cluster/cluster", trace, "halo", 2, 300, 4, 1, 217)
    viewer = Viewer(session, trace=trace)
    answer = heat(viewer, lines=10)
    assert [line["rows"] for line in answer["lines"]] == [30] * 10
    assert answer["lines"][7]["label"] == "rank 217"
    assert [row["label"] for row in answer["standouts"]] == ["rank 217"]

    column = answer["standouts"][0]["oddest_column"]
    start = answer["from_ns"] + column * answer["column_ns"]
    cell = accounts(trace, "--from", f"{start}ns", "--to", f"{start + answer['column_ns']}ns")
    for line in answer["lines"]:
        assert shares(line, column) == pytest.approx(
            [ns / answer["column_ns"] for ns in cell[line["label"]]], abs=0.005)
    assert shares(answer["lines"][7], column)[0] > 0.9 > 0.1 > shares(answer["all"], column)[0]

    assert heat(viewer, lines=10, by_process=1)["all"] == answer["all"]
    near = heat(viewer, first_row=210, rows=10)["lines"]
    assert [line["rank"] for line in near] == list(range(210, 220))
    marked = "{host}/{pid}/{tid}".format(**near[0])
    assert heat(viewer, lines=10, marked=marked)["lines"][7]["label"] == "rank 210"
    viewer.stop()


def test_polls_are_waiting_where_they_happened(session):
    mpi = Mpi("openmpi", session.folder)
    mpi.record(2, mpi.program("polling"), "spins", adapters="mpi")
    viewer = Viewer(session, trace=mpi.trace)
    answer = heat(viewer, columns=512, with_helpers=1)
    assert_agrees(answer, accounts(mpi.trace))

    runs = [event["args"] for event in events(mpi.trace)
            if event["kind"] == "interval" and event["rank"] == 0 and "waited_ns" in event["args"]]
    first, last = ((pick(row[edge] for row in runs) - answer["from_ns"]) // answer["column_ns"]
                   for pick, edge in ((min, "start"), (max, "end")))
    poller, = [line for line in answer["lines"] if line["label"] == "rank 0"]
    waited = sum(shares(poller, column)[2] for column in range(first, last + 1))
    assert waited * answer["column_ns"] > 0.98 * sum(row["waited_ns"] for row in runs) > 0
    viewer.stop()


def test_a_running_job_is_followed_and_a_new_one_replaces_it(session):
    session.start()
    puppet = Puppet(session)
    puppet.span("first", 0.01)
    viewer = Viewer(session)
    early = wait_until(lambda: (answer := heat(viewer))["rows"] and answer, "a row")
    wait_until(lambda: heat(viewer)["finest_ns"] > early["finest_ns"], "wider columns")
    puppet.exit()
    session.stop()
    viewer.wait_until_summarized()
    assert_agrees(heat(viewer), accounts(session.trace))

    shutil.rmtree(session.trace)
    session.start()
    successor = Puppet(session)
    successor.span("anew", 0.01)
    wait_until(lambda: [line["pid"] for line in heat(viewer)["lines"]] == [successor.pid],
               "only the new job")
    viewer.stop()
