"""The installed units, and what collectord tells a service manager."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys

import pytest

from harness import BUILD, COLLECTORD, events, info, need_tool, program, run
from installing import make

UNITS = {"user": "collectord.service", "system": "collectord@.service"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("a prefix")
    make("install", f"PREFIX={prefix}")
    return prefix


def unit_path(prefix, manager):
    return prefix / "lib/systemd" / manager / UNITS[manager]


def settings(unit, key):
    return re.findall(rf"^{key}=(.*)", unit.read_text(), re.M)


def analyze(prefix, *arguments):
    need_tool("systemd-analyze")
    return run("systemd-analyze", *arguments, env=dict(os.environ, XDG_RUNTIME_DIR=str(prefix)))


@pytest.mark.parametrize("manager", UNITS)
def test_systemd_accepts_the_unit_and_finds_it_safe(prefix, manager):
    unit = unit_path(prefix, manager)
    assert UNITS[manager].split(".")[0] not in analyze(
        prefix, f"--{manager}", "verify", "--recursive-errors=no", unit).stderr
    analyze(prefix, f"--{manager}", "security", "--offline=true", "--threshold=30", unit)
    for hides_the_rings in ["RemoveIPC", "DynamicUser", "TemporaryFileSystem", "RootDirectory"]:
        assert not settings(unit, hides_the_rings)


@pytest.mark.parametrize("manager", UNITS)
def test_the_units_commands_make_and_keep_a_config(prefix, tmp_path, manager):
    def execute(key, **options):
        line = settings(unit_path(prefix, manager), key)[0].lstrip("-+")
        return run(*shlex.split(line.replace("%E", str(tmp_path)).replace("%i", "config")),
                   **options)

    (tmp_path / "corering").mkdir()
    execute("ExecStartPre")
    assert "keep_size: 20GiB" in execute("ExecReload").stdout
    (tmp_path / "corering/config.yaml").write_text("sesion: mine")
    execute("ExecStartPre", status=None)
    for key in ["ExecReload", "ExecStart"]:
        assert "sesion: unknown key" in execute(key, status=2).stderr


def test_the_example_config_shows_the_real_defaults(prefix, tmp_path):
    example = prefix / "share/corering/config.yaml"
    spelt_out = tmp_path / "spelt-out.yaml"
    spelt_out.write_text(re.sub(r"^( *)# (\w+: )", r"\1\2", example.read_text(), flags=re.M))
    assert spelt_out.read_text() != example.read_text()
    assert (run(COLLECTORD, "--check", "-c", spelt_out).stdout ==
            run(COLLECTORD, "--check", "-c", example).stdout)


def test_the_system_call_filter_allows_what_collectord_uses(prefix, session, tmp_path):
    def expand(name):
        return set().union(*map(expand, groups[name])) if name.startswith("@") else {name}

    need_tool("strace")
    listing = re.sub(r"#.*", "", analyze(prefix, "syscall-filter").stdout)
    blocks = re.findall(r"^@.*(?:\n .*)*", listing, re.M)
    groups = {name: members for name, *members in map(str.split, blocks)}
    allow, deny, allow_too = settings(unit_path(prefix, "system"), "SystemCallFilter")
    allowed = expand(allow) - expand(deny.lstrip("~")) | set(allow_too.split())

    session.start("output: {rotate_size: 4KiB, keep_size: 16KiB}\nsampling: {enabled: true}",
                  wrapper=["strace", "-D", "-f", "-o", tmp_path / "calls"],
                  env=dict(session.env, ASAN_OPTIONS="detect_leaks=0"))
    session.run(BUILD / "examples/message_driven", 2, 30)
    session.run(program("sampled"), "alpha=100")
    session.ctl("rotate")
    session.stop()
    used = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "calls").read_text(), re.M))
    assert "io_uring_setup" in used and used <= allowed
    assert {"io_uring_enter", "io_uring_register", "perf_event_open"} <= allowed


def test_tracing_works_from_inside_the_user_units_namespaces(session):
    sandbox = ["unshare", "--map-current-user", "--mount", "--net", "--uts"]
    if run(*sandbox, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    session.start(wrapper=sandbox)
    session.run(BUILD / "examples/work_stealing", 2, 3)
    session.stop()
    assert len(events(session.trace, kind="track_finish")) == 10


class Manager:
    """The receiving end of sd_notify()."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.settimeout(60)

    def expect(self, wanted):
        """Reads up to the next message that says more than that the service is alive."""
        for _ in range(600):
            lines = self.socket.recv(4096).decode().split("\n")
            if wanted in lines:
                return
            assert not {"READY=1", "RELOADING=1", "STOPPING=1"} & set(lines), wanted
        pytest.fail(f"no {wanted}")


@pytest.fixture
def manager(session, tmp_path):
    manager = Manager(tmp_path / "n")
    session.start(env=dict(session.env, NOTIFY_SOCKET=str(tmp_path / "n"), WATCHDOG_USEC="200000"))
    with manager.socket:
        yield manager


def test_ready_watchdog_and_stopping(session, manager):
    manager.expect("READY=1")
    for _ in range(3):
        manager.expect("WATCHDOG=1")
    session.collector.terminate()
    manager.expect("STOPPING=1")
    manager.socket.close()
    assert session.collector.wait(60) == 0 and info(session.trace)["complete"]


MARKS_ON_REQUEST = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.cr_intern.restype = ctypes.c_void_p
for line in sys.stdin:
    for word in line.split():
        library.cr_mark(ctypes.c_void_p(library.cr_intern(word.encode())))
    print(flush=True)
"""


def test_a_reload_changes_the_filters_of_a_running_program(session, manager):
    def mark(words):
        print(words, file=program.stdin, flush=True)
        assert program.stdout.readline()

    def reload(config):
        session.config(config)
        session.collector.send_signal(signal.SIGHUP)
        manager.expect("RELOADING=1")
        manager.expect("READY=1")

    manager.expect("READY=1")
    program = session.spawn(sys.executable, "-c", MARKS_ON_REQUEST, BUILD / "lib/libcorering.so",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    mark("a1 b1")
    reload("events: {exclude: ['a*']}")
    mark("a1 a2 b2")
    reload("events: {exclud: ['b*']}")
    mark("a3 b3")
    reload("")
    mark("a1")
    manager.socket.close()
    assert "events.exclud: unknown key" in session.stop()
    assert [event["name"] for event in events(session.trace, kind="mark")] == [
        "a1", "b1", "b2", "b3", "a1"]
