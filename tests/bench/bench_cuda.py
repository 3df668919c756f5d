"""What --trace cuda adds to a launch, against a minimal client of CUPTI. It needs a GPU."""

import os
import shutil
from pathlib import Path

from common import CORERING, info, is_installed, timed

TESTS = Path(__file__).resolve().parents[1]
CUDA_HOME = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
ROUNDS = 9


def build(folder):
    """Returns the program, and the minimal client."""
    nvcc, cupti = CUDA_HOME / "bin/nvcc", next(CUDA_HOME.glob("**/libcupti.so")).parent
    timed(nvcc, "-O2", "-arch=native", TESTS / "system/gpu/known.cu", "-ldl",
          "-o", folder / "known")
    timed(nvcc, "-O2", "-shared", "-Xcompiler=-fPIC", "-cudart=none",
          f"-I{next(CUDA_HOME.glob('**/cupti.h')).parent}", TESTS / "bench/gpu/minimal_client.c",
          f"-L{cupti}", "-lcupti", f"-Xlinker=-rpath,{cupti}", "-o", folder / "minimal.so")
    return folder / "known", folder / "minimal.so"


def traced_ns(folder, program, launches, kernel_ns):
    trace = folder / "cuda-trace"
    output = timed(CORERING, "run", "-o", trace, "--trace", "cuda", "--", program, launches,
                   kernel_ns).output
    assert info(trace)["events"] >= 3 * launches, "launches or kernels are missing"
    shutil.rmtree(trace)
    return float(output)


def launch_ratio(folder, program, client, launches=100_000):
    bare = float(timed(program, launches, 0).output)
    minimal, records = timed(program, launches, 0,
                             env=dict(os.environ, CUDA_INJECTION64_PATH=str(client))).output.split()
    assert int(records) == launches + 1, "the minimal client lost kernels"
    return (traced_ns(folder, program, launches, 0) - bare) / (float(minimal) - bare)


def slowdown(folder, program, launches=10_000, kernel_ns=100_000):
    bare = float(timed(program, launches, kernel_ns).output)
    return 100 * (traced_ns(folder, program, launches, kernel_ns) / bare - 1)


def measure(table):
    if not Path("/dev/nvidiactl").exists():
        print("not measured: needs an NVIDIA GPU")
        return
    if not is_installed(CUDA_HOME / "bin/nvcc"):
        return
    program, client = build(table.scratch)
    table.add("Added to a kernel launch",
              [launch_ratio(table.scratch, program, client) for _ in range(ROUNDS)],
              "x a minimal client", at_most=1.2)
    table.add("Slowdown with kernels of 100 us",
              [slowdown(table.scratch, program) for _ in range(ROUNDS)], "%", at_most=3)
