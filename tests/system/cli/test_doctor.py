"""`corering doctor` on hosts that are really in the state that it describes."""

import json
import os
import shutil

import pytest

from harness import (BUILD, COLLECTORD, CORERING, corering, info, need, need_root, need_tool,
                     program, run)

CLOCKS = "/sys/devices/system/clocksource/clocksource0"
COUNTER = "tsc" if os.uname().machine == "x86_64" else "arch_sys_counter"
PROBE = BUILD / "lib/corering/probe-counters"


def doctor(*wrapper, status=0, command=CORERING, **variables):
    """Returns each check as "STATUS: FINDING: ADVICE"."""
    result = json.loads(run(*wrapper, command, "doctor", "--json", status=status,
                            env=os.environ | variables).stdout)
    assert result["ok"] == (status == 0)
    assert all((check["advice"] is None) == (check["status"] == "ok") for check in result["checks"])
    return {check["name"]: "{status}: {finding}: {advice}".format(**check)
            for check in result["checks"]}


def says(line, status, *phrases):
    return line.startswith(f"{status}: ") and all(phrase in line for phrase in phrases)


def after_mounting(script):
    need_root("mount in a namespace of its own")
    return "unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"


def failing(call, error):
    need_tool("strace")
    return "strace", "-fqq", "-o/dev/null", f"-etrace={call}", f"-einject={call}:error={error}"


def with_file(path, text, tmp_path):
    (tmp_path / "content").write_text(text)
    if not os.path.exists(path):
        pytest.skip(f"this kernel has no {path}")
    return after_mounting(f"mount --bind '{tmp_path}/content' {path}")


def test_it_agrees_with_a_real_trace_and_leaves_nothing_behind(session, tmp_path):
    (tmp_path / "tmp").mkdir()
    checks = doctor(TMPDIR=str(tmp_path / "tmp"))
    assert list((tmp_path / "tmp").iterdir()) == []
    session.record(BUILD / "examples/heat", config="events: {include: [none]}")
    [stream] = info(session.trace)["streams"]
    assert says(checks["clock"], "ok") == (stream["clock"] in ("tsc", "cntvct"))
    assert says(checks["io_uring"], "ok") == (stream["writer"] == "io_uring")
    assert says(checks["rseq"], "ok") == (stream["recorded_through"] == "rseq")
    assert says(checks["counters"], "ok") == (
        corering("counters", "PAPI_TOT_CYC", status=None).returncode == 0)
    assert says(checks["tracing"], "ok") and says(checks["adapters"], "ok", "omp, pthread")
    lines = [line.split() for line in corering("doctor").stdout.splitlines() if line[0] != " "]
    assert [line[:2] for line in lines] == [[text.split(":")[0], name]
                                            for name, text in checks.items()]


@pytest.mark.parametrize("files, phrases", [
    (f"echo hpet >current_clocksource; echo hpet {COUNTER} >available_clocksource",
     ["is hpet", f"echo {COUNTER} >"]),
    ("echo hpet | tee current_clocksource >available_clocksource", ["is hpet", "dmesg"]),
    ("true", ["unknown", "Mount /sys"])])
def test_a_clock_that_the_kernel_does_not_trust(files, phrases):
    checks = doctor(*after_mounting(f"mount -t tmpfs -o size=64k clocks {CLOCKS}; "
                                    f"(cd {CLOCKS}; {files})"))
    assert says(checks["clock"], "warning", *phrases) and says(checks["tracing"], "ok")


def test_without_rseq():
    checks = doctor(GLIBC_TUNABLES="glibc.pthread.rseq=0")
    assert says(checks["rseq"], "ok", "corering does") and says(checks["tracing"], "ok")
    checks = doctor(GLIBC_TUNABLES="glibc.pthread.rseq=0", CORERING_OWN_RSEQ="0")
    assert says(checks["rseq"], "warning", "CORERING_OWN_RSEQ") and says(checks["tracing"], "ok")
    assert says(doctor(*failing("rseq", "EPERM"))["rseq"], "warning", "seccomp")


@pytest.mark.parametrize("call", ["setup", "enter"])
def test_io_uring_under_a_filter(call):
    checks = doctor(program("refuse_call"), f"io_uring_{call}", "EPERM")
    assert says(checks["io_uring"], "warning", "pwrite") and says(checks["tracing"], "ok")


@pytest.mark.parametrize("error, advice", [("ENOSYS", "Linux 5.6"), ("ENOMEM", "ulimit -l")])
def test_io_uring_that_the_kernel_refuses(error, advice):
    assert says(doctor(*failing("io_uring_setup", error))["io_uring"], "warning", advice)


@pytest.mark.parametrize("setting, advice", [("0", "seccomp"), ("2", "io_uring_disabled=0")])
def test_io_uring_that_is_forbidden(tmp_path, setting, advice):
    checks = doctor(*with_file("/proc/sys/kernel/io_uring_disabled", setting, tmp_path),
                    program("refuse_call"), "io_uring_setup", "EPERM")
    assert says(checks["io_uring"], "warning", advice)


@pytest.mark.parametrize("options, shm, tracing, phrase", [
    ("size=2g", "ok", "ok", "2 GiB free"), ("size=16m", "warning", "ok", "--shm-size"),
    ("size=64k", "failed", "failed", "64 KiB free"),
    ("size=1m,ro", "failed", "failed", "Read-only")])
def test_dev_shm(options, shm, tracing, phrase):
    checks = doctor(*after_mounting(f"mount -t tmpfs -o {options} small /dev/shm"),
                    status=int(tracing == "failed"))
    assert says(checks["shm"], shm, phrase) and says(checks["tracing"], tracing)


@pytest.mark.parametrize("error, paranoid, advice", [
    ("EACCES", "3", "perf_event_paranoid=2"), ("EPERM", "2", "seccomp"), ("ENOENT", "2", "PMU")])
def test_counters_that_the_kernel_refuses(tmp_path, error, paranoid, advice):
    need(PROBE.exists(), "PAPI")
    checks = doctor(*with_file("/proc/sys/kernel/perf_event_paranoid", paranoid, tmp_path),
                    *failing("perf_event_open", error))
    assert says(checks["counters"], "warning", "neither", advice)


def test_a_cpu_that_papi_does_not_know():
    need(PROBE.exists(), "PAPI")
    said = doctor(LIBPFM_FORCE_PMU="none such")["counters"]
    if "neither" in said:
        pytest.skip("the kernel permits no counters")
    assert "PAPI does not know this CPU" in said


def test_a_papi_that_cannot_be_loaded(tmp_path):
    need(PROBE.exists(), "PAPI")
    version = run("pkg-config", "--modversion", "papi").stdout.split(".")
    (tmp_path / f"libpapi.so.{version[0]}.{version[1]}").touch()
    assert says(doctor(LD_LIBRARY_PATH=str(tmp_path))["counters"], "warning", "libpapi.so",
                "Install that version")


def test_an_incomplete_installation(tmp_path):
    (tmp_path / "bin").mkdir()
    copy = shutil.copy(CORERING, tmp_path / "bin")
    shutil.copy(COLLECTORD, tmp_path / "bin")
    checks = doctor(command=copy, status=1)
    assert says(checks["adapters"], "warning", "none")
    assert says(checks["tracing"], "failed", "libcorering-io.so")

    (tmp_path / "lib").symlink_to(BUILD / "lib")
    (tmp_path / "bin/collectord").unlink()
    assert says(doctor(command=copy, status=1)["tracing"], "failed", "bin/collectord")


def test_no_temporary_folder(tmp_path):
    assert says(doctor(TMPDIR=str(tmp_path / "absent"))["tracing"], "warning", "TMPDIR")
