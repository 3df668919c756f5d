"""The nvtx adapter on NVIDIA's headers. The cuda adapter on a double of CUPTI, on the real CUPTI
without a device, and on a device if there is one."""

import json
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, ROOT, assert_balanced, corering, events, info, run, wait_until

BUILT = BUILD / "tests/system/gpu"
CUDA_HOME = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
HAS_GPU = Path("/dev/nvidiactl").exists()
MS = 1_000_000


def adapter(name):
    return BUILD / f"lib/corering/libcorering-{name}.so"


# Debian has none of NVIDIA's packages. .ci/gpu.step gets them, and allows no skip but the device's.
needs_nvtx = pytest.mark.skipif(not adapter("nvtx").exists(), reason="needs NVTX's headers")
needs_cupti = pytest.mark.skipif(not adapter("cuda").exists(), reason="needs CUPTI's headers")


class Traced:
    def __init__(self, folder, adapters, *command, **variables):
        self.trace = folder / "trace"
        self.result = corering("run", "-o", self.trace, "--trace", adapters, "--", *command,
                               text=True, env=dict(os.environ, **variables))
        self.events = events(self.trace)
        self.work = self.of("interval")
        assert_balanced(self.events)

    def of(self, *kinds):
        return [event for event in self.events if event["kind"] in kinds]

    def report(self):
        return json.loads(corering("report", self.trace, "--json").stdout)


def launched(folder, scene, **variables):
    traced = Traced(folder, "cuda,nvtx", BUILT / "launcher", scene, **variables)
    assert traced.result.stdout.endswith("done\n")
    return traced


def names(found):
    return Counter(event["name"] for event in found)


def length(work):
    return work["args"]["end"] - work["args"]["start"]


@needs_nvtx
@pytest.mark.parametrize("adapters", ["nvtx", "auto"])
def test_every_form_of_nvtx(tmp_path, adapters):
    traced = Traced(tmp_path, adapters, BUILT / "annotated")
    ours = [event for event in traced.of("mark") if "range_category" in event["args"]]
    assert traced.result.stdout == "1 0 1 0 1 0 0\n"
    assert [(mark["name"], mark["args"].get("payload")) for mark in ours] == [
        ("plain", None), ("wide é世😀", None), ("(unnamed)", None), ("u64", 1 << 40), ("i64", -5),
        ("double", 0.25), ("u32", 4_000_000_000), ("i32", -7), ("float", 1.5),
        ("lib:registered", None), ("lib:registered wide", None), ("still in outer", None)]
    assert ours[3]["args"]["range_category"] == 3

    edges = [(event["kind"], event["name"]) for event in traced.of("begin", "end")
             if not event["name"].startswith("pthread")]
    assert edges == [
        ("begin", "outer"), ("begin", "inner"), ("begin", "lib:across"), ("end", "lib:across"),
        ("end", "inner"), ("begin", "lib:across"), ("end", "lib:across"),
        *[("begin", "deep")] * 255, *[("end", "deep")] * 255, ("end", "outer")]
    first, second = traced.work
    threads = {thread["tid"]: thread["name"] for thread in info(traced.trace)["thread_list"]}
    assert [(work["name"], threads[work["tid"]]) for work in traced.work] == [
        ("lib:first", "driver"), ("handed over", "helper")]
    assert (first["args"]["start"] <= second["args"]["start"] <= first["args"]["end"]
            <= second["args"]["end"])


@needs_nvtx
def test_numbered_messages_leave_room_for_other_names(tmp_path):
    traced = Traced(tmp_path, "nvtx", BUILT / "annotated", "5000")
    assert [mark["name"] for mark in traced.of("mark")] == [
        *(f"step {i} of 5000" for i in range(4096)), *["step # of #"] * 904, "step 0 of 5000",
        "last"]
    assert "recorded as #" in traced.of("notice")[0]["text"]


@needs_nvtx
def test_nvtx_gives_way_to_another_tool(tmp_path):
    traced = Traced(tmp_path, "nvtx", BUILT / "annotated", NVTX_INJECTION64_PATH="/other/tool.so")
    assert "gives way to another profiler" in traced.result.stderr
    assert not traced.of("mark")


@needs_nvtx
def test_the_nvtx_package_for_python(tmp_path):
    python = os.environ.get("NVTX_PYTHON") or pytest.skip("needs NVTX_PYTHON, a Python with nvtx")
    traced = Traced(tmp_path, "nvtx", python, "-c", """if True:
        import multiprocessing, nvtx
        @nvtx.annotate(domain="app")
        def step():
            nvtx.mark("seen", payload=7)
        with nvtx.annotate("epoch é", payload=0.5):
            step()
        nvtx.end_range(nvtx.start_range("loose"))
        worker = multiprocessing.get_context("fork").Process(target=step)
        worker.start()
        worker.join()""")
    found = [(event["name"], event["args"].get("payload")) for event in traced.of("begin", "mark")]
    assert found == [("epoch é", 0.5), *[("app:step", None), ("seen", 7)] * 2]
    assert names(traced.work) == {"loose": 1}


@needs_cupti
def test_records_become_intervals(tmp_path):
    traced = launched(tmp_path, "tour")
    calls = {event["args"]["gpu_launch"]: event for event in traced.of("begin")
             if event["args"].get("gpu_launch")}
    work = sorted(traced.work, key=lambda event: event["args"]["start"])
    assert [(calls[event["args"]["gpu_launch"]]["name"], event["name"], event["args"]["stream"],
             event["args"].get("bytes"), round(length(event) / MS)) for event in work] == [
        ("cuMemcpyHtoDAsync", "copy host to device", 8, 8_000_000, 2),
        ("cuLaunchKernel", "axpy<float>(float*, int)", 7, None, 30),
        ("cuGraphLaunch", "first_node", 7, None, 1), ("cuGraphLaunch", "second_node", 7, None, 1),
        ("cuMemsetD8Async", "memset on device", 7, 64, 1),
        ("cuMemcpyPeerAsync", "copy between devices", 8, 128, 1),
        ("cuMemcpyDtoH", "copy device to host", 8, 4_000_000, 2)]
    assert all(event["args"]["device"] == 1 for event in work)
    assert [work[1]["args"][f"{what}_{axis}"] for what in ("grid", "block") for axis in "xyz"] == [
        11, 12, 13, 21, 22, 23]
    assert (work[0]["args"]["pageable"], work[6]["args"]["pageable"]) == (1, 0)
    assert (work[1]["args"]["graph"], work[2]["args"]["graph"]) == (0, 5)
    assert work[4]["args"]["fill"] == 9
    assert [(event["name"], event["args"]["device"], event["args"]["stream"])
            for event in traced.of("begin") if "stream" in event["args"]] == [
        ("cuStreamSynchronize", 1, 7), ("cuMemcpyDtoH", 1, -1)]

    report = traced.report()
    assert [(row["range"], row["name"]) for row in report["gpu_ranges"]] == [
        ("forward", work[1]["name"])]
    (worker,) = report["workers"]
    assert not report["states"]
    assert sum(row["share"] for row in report["scheduler"]) == pytest.approx(
        worker["runtime_ns"] / worker["total_ns"])
    corering("export", traced.trace, "--to", "chrome", "-o", tmp_path / "out.json")
    assert (tmp_path / "out.json").read_text().count('"flow_in"') == len(calls) == 6


@needs_cupti
def test_no_work_begins_before_its_launch(tmp_path):
    traced = launched(tmp_path, "odd_times")
    (call,), (early,) = traced.of("begin"), traced.work
    assert call["time_ns"] <= early["args"]["start"]
    assert length(early) == pytest.approx(MS, rel=0.01)
    assert [event["value"] for event in traced.of("counter")] == [1]


@needs_cupti
def test_what_cupti_drops_is_counted(tmp_path):
    trace = tmp_path / "trace"
    corering("run", "-o", trace, "--trace", "cuda", "--", BUILT / "launcher", "flood")
    lost = events(trace, "--name", "gpu_records_lost")[-1]["value"]
    report = json.loads(corering("report", trace, "--json").stdout)
    assert 0 < lost == 200_000 - report["gpus"][0]["kernels"]
    assert any(note.startswith(f"{lost} records") for note in report["notes"])


@needs_cupti
def test_a_gpu_that_never_rests_is_seen_live_and_after_a_kill(session):
    session.start()
    program = session.spawn(BUILT / "launcher", "never_rest", env=dict(
        session.env, LD_PRELOAD=str(adapter("cuda")), CUDA_INJECTION64_PATH=str(adapter("cuda"))))
    wait_until(lambda: len(events(session.trace, "--name", "endless", status=None)) >= 8, "kernels")
    program.send_signal(signal.SIGKILL)
    program.wait()
    session.stop()
    kernels = [event["args"]["gpu_launch"] for event in events(session.trace, "--name", "endless")]
    assert sorted(kernels) == list(range(1, len(kernels) + 1))
    # A buffer of the full size would have held its first kernel back for some 250 launches.
    assert len(events(session.trace, "--name", "cuLaunchKernel", kind="begin")) < 200


@needs_cupti
def test_finished_work_is_seen_while_launches_are_far_ahead(session):
    session.start()
    program = session.spawn(BUILT / "launcher", "far_ahead", env=dict(
        session.env, LD_PRELOAD=str(adapter("cuda")), CUDA_INJECTION64_PATH=str(adapter("cuda"))))
    wait_until(lambda: len(events(session.trace, "--name", "queued", status=None)) >= 600, "work")
    program.kill()
    program.wait()
    session.stop()
    assert len(events(session.trace, "--name", "queued")) == 600


@needs_cupti
def test_a_name_too_long_to_demangle(tmp_path):
    (kernel,) = launched(tmp_path, "long_name").work
    assert kernel["name"].startswith("_Z1fiii")


@needs_cupti
def test_forked_and_spawned_workers(tmp_path):
    traced = launched(tmp_path, "workers")
    assert names(traced.work) == {"forked": 3, "parent": 3, "plain": 3}
    assert len({row["gpu"] for row in traced.report()["gpus"]}) == 3


@needs_cupti
@pytest.mark.parametrize("scene, variables, words", [
    ("plain", {"DOUBLE_IS_HELD": "1"}, "another profiler holds CUPTI"),
    ("profiler_first", {}, "another profiler holds CUPTI"),
    ("plain", {"DOUBLE_VERSION": "140000"}, "this CUPTI has version 140000"),
])
def test_the_program_runs_on_untraced(tmp_path, scene, variables, words):
    traced = launched(tmp_path, scene, **variables)
    assert words in traced.result.stderr and words in traced.of("notice")[0]["text"]
    assert not traced.work


@needs_cupti
def test_the_programs_own_profiler_takes_over(tmp_path):
    traced = launched(tmp_path, "profiler_later")
    assert "own profiler: 0\non the default clock: 1\n" in traced.result.stdout
    assert "has taken CUPTI" in traced.result.stderr
    assert names(traced.work) == {"plain": 3}


@needs_cupti
def test_a_profiler_that_begins_with_its_clock(tmp_path):
    traced = launched(tmp_path, "own_clock")
    assert "own clock: 1\n" in traced.result.stdout
    assert names(traced.work) == {"plain": 3}


@needs_cupti
def test_a_profiler_whose_cupti_is_in_a_library_of_another_name(tmp_path):
    shutil.copy(BUILT / "libcupti.so.13", tmp_path / "libframework.so")
    (tmp_path / "own.c").write_text("int cuptiSubscribe(void *, void *, void *);\n"
                                    "int own(void) { void *h; return cuptiSubscribe(&h, 0, 0); }")
    run("cc", "-shared", "-fPIC", tmp_path / "own.c", tmp_path / "libframework.so", "-o",
        tmp_path / "libown.so")
    code = ("import ctypes, sys; ctypes.CDLL(sys.argv[1] + '/libframework.so'); "
            "print(ctypes.CDLL(sys.argv[1] + '/libown.so').own())")
    assert Traced(tmp_path, "cuda", "/usr/bin/python3", "-c", code, tmp_path).result.stdout == "0\n"


@needs_cupti
def test_a_flush_that_hangs_does_not_keep_the_program(tmp_path):
    assert "took too long" in launched(tmp_path, "stuck").of("notice")[0]["text"]


@needs_cupti
def test_auto_leaves_cuda_out(tmp_path):
    assert not Traced(tmp_path, "auto", BUILT / "launcher", "plain").work


@needs_cupti
@pytest.mark.skipif(HAS_GPU, reason="needs a host without a GPU")
def test_the_real_cupti_without_a_gpu(tmp_path):
    start = ("import ctypes, os; "
             "ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection(); print('on')")
    traced = Traced(tmp_path, "cuda", "/usr/bin/python3", "-c", start)
    if "libcupti.so was not found" in traced.result.stderr:
        pytest.skip("needs libcupti")
    assert traced.result.stdout == "on\n"
    assert "there is no GPU, or its driver is older" in traced.result.stderr
    assert "this host has no NVIDIA GPU" in traced.result.stderr


@needs_cupti
@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
def test_a_program_of_known_contents_on_a_gpu(tmp_path):
    nvcc = shutil.which("nvcc", path=CUDA_HOME / "bin") or pytest.skip("needs nvcc")
    run(nvcc, "-arch=native", ROOT / "tests/system/gpu/known.cu", "-ldl", "-o", tmp_path / "known")
    traced = Traced(tmp_path, "cuda,nvtx", tmp_path / "known")
    spin = "spin(unsigned long long)"
    assert names(traced.work) == {spin: 11, "node()": 6, "memset on device": 1,
                                  "copy host to device": 1, "copy device to host": 1}
    calls = {event["args"].get("gpu_launch"): event["time_ns"] for event in traced.of("begin")}
    assert all(calls[work["args"]["gpu_launch"]] <= work["args"]["start"] for work in traced.work)

    report = traced.report()
    (timed,) = report["gpu_ranges"]
    assert (timed["range"], timed["name"], timed["count"]) == ("timed", spin, 10)
    assert timed["total_ns"] == pytest.approx(float(traced.result.stdout), rel=0.02)
    assert (report["gpu_waits"][0]["call"], report["gpu_waits"][0]["name"]) == (
        "cuStreamSynchronize", spin)
