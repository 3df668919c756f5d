"""The report, the exports and the page for a GPU whose times programs/gpu_by_hand.c lays out."""

import gzip
import json

import pytest
from exports import content_of, export, write
from harness import corering, events, program
from live import Viewer
from sampling import need_perf_events
from scripting import COMMUNICATING, PEER, WAITING, Script, report

MS = 1_000_000


def record(folder, *scene, options=()):
    corering("run", "-o", folder / "trace", *options, "--", program("gpu_by_hand"), *scene)
    return folder / "trace"


def findings(found):
    return {finding["kind"]: finding for finding in found["findings"]}


def about(ns):
    """The trace's clock is calibrated against the program's."""
    return pytest.approx(ns, rel=0.005)


def test_a_wait_is_followed_to_the_kernels_of_its_stream(tmp_path):
    trace = record(tmp_path, "bound")
    found = report(trace)
    (gpu,) = found["gpus"]
    assert (gpu["gpu"], gpu["kernels"], gpu["copies"]) == ("GPU 0", 3, 1)
    assert gpu["busy_ns"] == gpu["kernel_ns"] == about(221 * MS)
    assert gpu["busy_share"] == pytest.approx(gpu["busy_ns"] / found["workers"][0]["total_ns"])
    assert gpu["exposed_copy_ns"] == gpu["starved_ns"] == 0
    assert [(row["name"], row["total_ns"]) for row in found["gpu_kernels"]] == [
        ("solve", about(200 * MS)), ("aside", about(50 * MS)), ("reduce", about(20 * MS))]
    assert [(row["call"], row["name"], row["total_ns"]) for row in found["gpu_waits"]] == [
        ("cuStreamSynchronize", "solve", about(200 * MS)),
        ("cuStreamSynchronize", "reduce", about(20 * MS))]
    assert [(row["name"], row["bytes_per_second"]) for row in found["gpu_copies"]] == [
        ("copy host to device", about(10**9))]
    assert len(found["workers"]) == 1
    assert {kind for kind in findings(found) if kind.startswith("gpu")} == {"gpu_wait"}
    assert findings(found)["gpu_wait"]["kernel"] == "solve"
    assert "Waits for the GPU" in corering("report", trace, text=True).stdout

    (solve,) = events(trace, "--name", "solve")
    start = solve["args"]["start"]
    part = report(trace, "--from", f"{start + 60 * MS}ns", "--until", f"{start + 90 * MS}ns")
    assert part["gpus"][0]["busy_share"] == pytest.approx(1, abs=0.001)
    assert part["gpu_waits"] == [], "a wait whose begin is cut off does not name its stream"
    assert [row["bytes_per_second"] for row in part["gpu_copies"]] == [None]


def test_a_rank_that_is_late_for_its_gpu_is_not_blamed_itself(session):
    script = Script()
    early, late = script.ranks(2, Recv=COMMUNICATING, cuCtxSynchronize=WAITING)
    early.begin("Recv", 1, 0, 0, fields=PEER)
    late.span("cuCtxSynchronize", 400, 0, 0, -1, fields="gpu_launch:uint device:int stream:int")
    late.send("Send", 0, 100)
    early.receive("Recv", 1, 100)
    early.end("Recv")
    first = script.play(session)["findings"][0]
    assert (first["kind"], first["rank"]) == ("gpu_wait", 1)
    assert "kept others waiting" in first["text"]


def test_a_starved_gpu_names_the_hosts_span(tmp_path):
    trace = record(tmp_path, "starved")
    found = report(trace)
    launches = [event["time_ns"] for event in events(trace, "--name", "cuLaunch*", kind="begin")]
    ends = sorted(event["args"]["end"] for event in events(trace, kind="interval"))
    finding = findings(found)["gpu_starved"]
    assert finding["lost_ns"] == sum(launches[1:]) - sum(ends[:-1])
    assert finding["span"] == "load batch"
    assert [(row["range"], row["name"], row["count"]) for row in found["gpu_ranges"]] == [
        ("forward", "gemm", 6)]


def test_a_starved_gpu_names_the_hosts_function(tmp_path):
    need_perf_events()
    found = report(record(tmp_path, "starved", options=("--trace", "cpu")))
    assert findings(found)["gpu_starved"]["function"] == "decode_images"


def test_lost_records_are_not_taken_for_rest(tmp_path):
    found = report(record(tmp_path, "starved", "17"))
    assert "gpu_starved" not in findings(found)
    assert any(note.startswith("17 records of GPU work") for note in found["notes"])


def test_small_launches(tmp_path):
    found = report(record(tmp_path, "small"))
    assert found["gpus"][0]["kernels"] == 70_000
    assert found["gpus"][0]["busy_ns"] == pytest.approx(70 * MS, rel=0.02)
    assert findings(found)["gpu_small_launches"]["lost_ns"] == about(420 * MS)
    assert not {"gpu_starved", "gpu_wait"} & set(findings(found))


def test_copies_that_overlap_nothing(tmp_path):
    finding = findings(report(record(tmp_path, "copies")))["gpu_exposed_copies"]
    assert finding["lost_ns"] == about(200 * MS)
    assert "100% of the copying is with pageable memory" in finding["text"]


@pytest.fixture(scope="module")
def bound(tmp_path_factory):
    return record(tmp_path_factory.mktemp("bound"), "bound")


def times_of_work(trace):
    return {event["name"]: (event["args"]["start"], event["args"]["end"])
            for event in events(trace, kind="interval")}


@pytest.mark.parametrize("form", ["perfetto", "chrome", "paraver", "otf2"])
def test_streams_have_named_rows(bound, form, tmp_path):
    export(bound, form, tmp_path)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert all(f"GPU 0 stream {stream}".encode() in written for stream in (7, 8, 9))


def test_arrows_lead_from_each_launch_to_its_work(bound, tmp_path):
    found = json.loads(write(bound, "chrome", tmp_path).read_text())["traceEvents"]
    launches = {event["bind_id"]: event["args"]["gpu_launch"] for event in found
                if event.get("flow_out")}
    assert {event["name"]: launches[event["bind_id"]] for event in found
            if event.get("flow_in")} == {
        "aside": 1, "solve": 2, "reduce": 3, "copy host to device": 4}


def test_stacks_of_a_gpu_stand_apart_from_the_hosts(bound, tmp_path):
    start, end = times_of_work(bound)["solve"]
    assert f"GPU 0 stream_7;solve {end - start}\n" in export(bound, "folded", tmp_path)
    export(bound, "pprof", tmp_path)
    assert b"GPU 0 stream 7" in gzip.decompress((tmp_path / "out.pb.gz").read_bytes())


def test_streams_are_processors_in_projections(bound, tmp_path):
    spans = {span.name: span[1:] for span in content_of(bound, "projections", tmp_path).spans}
    for name, (start, end) in times_of_work(bound).items():
        assert spans[name] == (pytest.approx(start / 1000, abs=1), pytest.approx(end / 1000, abs=1))


def test_streams_are_processors_in_aftermath(bound, tmp_path):
    states = export(bound, "aftermath", tmp_path).records["state"]
    assert set(times_of_work(bound).values()) <= {(state.time, state.end) for state in states}


def test_the_page_has_rows_and_arrows(session):
    session.record(program("gpu_by_hand"), "bound")
    work = times_of_work(session.trace)
    viewer = Viewer(session)
    picture = viewer.picture(0, viewer.wait_until_summarized()["end_ns"])
    labels = [row["label"] for row in picture.legend["rows"]]
    assert {(labels[arrow["to_row"]], arrow["to_ns"]) for arrow in picture.answer["arrows"]} == {
        (f"GPU 0 stream {stream}", work[name][0])
        for name, stream in (("aside", 8), ("solve", 7), ("reduce", 7), ("copy host to device", 9))}
    viewer.stop()
