"""The portable archive, in the hands of an ordinary user of Debian 11. Run by .ci/portable.step."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import BUILD, run
from installing import VERSION
from mpi_jobs import LAUNCHERS, SETTINGS, match
from stock_programs import STOCK

OLD_ROOT = Path(os.environ["OLD_ROOT"])
COMPILER = Path(os.environ["PORTABLE_TOOLS"]) / "compiler"
TARGET = f"{platform.machine()}-conda-linux-gnu"
NAME = f"corering-{VERSION}-linux-{platform.machine()}"
HOME = OLD_ROOT / "home/user"
PREFIX = f"/home/user/my tööls/{NAME}"
NOBODY = 65534


class Host:
    """The root with its own glibc, 2.31, or with RHEL 8's in its place."""

    def __init__(self, glibc):
        self.mounts = ["mount --bind . .", 'cd "$PWD"', "mount -t proc proc proc",
                       "mount --rbind /dev dev", "mount --rbind /sys sys"]
        for library in (COMPILER / TARGET / "sysroot/lib64").glob("*-2.28.so"):
            own = f"lib/{platform.machine()}-linux-gnu/{library.name.replace('2.28', '2.31')}"
            # Debian 11's programs need the newer libm.
            if glibc == "2.28" and (OLD_ROOT / own).exists() and "libm-" not in own:
                self.mounts.append(f"mount --bind {library} {own}")
        assert self.sh("getconf GNU_LIBC_VERSION").stdout == f"glibc {glibc}\n"

    def sh(self, script, **options):
        settings = {"HOME": "/home/user", "PATH": f"{PREFIX}/bin:/usr/bin:/bin", **SETTINGS}
        return run("unshare", "--mount", "sh", "-ec", "; ".join([*self.mounts, 'exec "$@"']), "sh",
                   "chroot", f"--userspec={NOBODY}:{NOBODY}", ".", "env", "-i", "-C", "/home/user",
                   *(f"{key}={value}" for key, value in settings.items()), "sh", "-ec", script,
                   cwd=OLD_ROOT, **options)

    def record(self, options, command, launcher=""):
        return self.sh(f"rm -rf trace; {launcher} corering run -o trace {options} -- {command}")

    def events(self):
        lines = self.sh("corering print trace --format jsonl").stdout.splitlines()
        return [event | event.get("args", {}) for event in map(json.loads, lines)]

    def count(self, kind, name):
        return sum(event["kind"] == kind and event["name"].startswith(name)
                   for event in self.events())


def compile_for_it(output, source, *flags):
    run(COMPILER / f"bin/{TARGET}-gcc", "-D_GNU_SOURCE", "-O1", "-g", source, *flags, "-pthread",
        "-o", HOME / output)


@pytest.fixture(scope="module", autouse=True)
def unpacked():
    HOME.mkdir()
    os.chown(HOME, NOBODY, NOBODY)
    shutil.copy(BUILD / f"{NAME}.tar.gz", HOME)
    (OLD_ROOT / "etc/hosts").write_text(f"127.0.0.1 localhost {platform.node()}\n")
    Host("2.31").sh(f"mkdir 'my tööls'; tar -xf {NAME}.tar.gz -C 'my tööls'; seq 3000000 >numbers")
    yield
    shutil.rmtree(HOME)


@pytest.fixture(params=["2.28", "2.31"])
def host(request):
    return Host(request.param)


def test_doctor_finds_everything(host):
    checks = json.loads(host.sh("corering doctor --json").stdout)["checks"]
    assert {"tracing", "features", "adapters"} <= {
        check["name"] for check in checks if check["status"] == "ok"}, checks


def test_a_stock_program_from_recording_to_exports(host):
    host.record("--trace cpu,pthread,io", "pigz -p 3 -k -f numbers")
    host.sh("zcat numbers.gz | cmp - numbers")
    written = [event for event in host.events()
               if event["kind"] == "end" and event["name"] == "write"]
    assert sum(event["bytes"] for event in written) == (HOME / "numbers.gz").stat().st_size
    report = json.loads(host.sh("corering report trace --json").stdout)
    assert any("libz.so" in function["object"] for function in report["functions"][:3])
    for form in "otf2", "perfetto":
        host.sh(f"rm -rf out; corering export trace --to {form} -o out; test -s out")


def test_no_bundled_library_enters_the_program(host):
    def libraries(maps):
        return set(re.findall(r"/([^/\n]*\.so[.\d]*)$", maps, re.M))

    traced = host.record("--trace mpi,omp,pthread,io,functions,malloc,python,kokkos",
                         "cat /proc/self/maps")
    added = libraries(traced.stdout) - libraries(host.sh("cat /proc/self/maps").stdout)
    assert "libcorering.so.1" in added
    assert all(re.match("libcorering|lib(dl|pthread)-", name) for name in added), added


@pytest.mark.parametrize("adapters", ["auto", "io,functions,malloc,python"])
def test_the_program_reads_its_environment(host, adapters):
    assert host.record(f"--trace {adapters}", "date -d @0 +%H", "TZ=UTC-7").stdout == "07\n"


def test_threads_get_an_rseq_area_although_glibc_registers_none(host):
    host.record("--trace io", "cat /etc/hosts")
    stream, = json.loads(host.sh("corering info trace --json").stdout)["streams"]
    assert stream["recorded_through"] == "rseq"


def test_openmp_regions_in_a_plugin_and_its_constructor(host):
    compile_for_it("plugin.so", STOCK / "plugin.c", "-fopenmp", "-shared", "-fPIC", "-DAT_LOAD")
    compile_for_it("host", STOCK / "host.c", "-ldl")
    assert host.record("--trace omp", "./host local ./plugin.so run 0").stdout == "6\n"
    assert host.count("begin", "omp parallel work (plugin.c:") == 6


def test_a_users_program_with_counters_that_keep_its_loader_error(host):
    (HOME / "app.c").write_text("""
        #include <corering.h>
        #include <dlfcn.h>
        #include <string.h>
        int main(void)
        {
            dlopen("/no/such/library", RTLD_NOW);
            for (int i = 0; i < 10; i++) { CR_SCOPE("step"); }
            return !strstr(dlerror() ?: "", "/no/such/library");
        }""")
    (HOME / "counters.yaml").write_text("counters: {sets: [[perf::PAGE-FAULTS]], spans: [step]}")
    (HOME / "prefix").unlink(missing_ok=True)
    (HOME / "prefix").symlink_to(os.path.relpath(PREFIX, "/home/user"))
    flags = run("pkg-config", "--cflags", "--libs", HOME / "prefix/lib/pkgconfig/corering.pc")
    compile_for_it("app", HOME / "app.c", *flags.stdout.split(), "-ldl", f"-Wl,-rpath,{PREFIX}/lib")
    host.record("-c counters.yaml", "./app")
    assert host.count("counters", "step") == 20


def test_python_reads_a_trace_with_the_bundled_libraries():
    Host("2.31").record("--trace io", "cat /etc/hosts")
    packages = OLD_ROOT / PREFIX[1:] / "lib/python3/dist-packages"
    maps = run(sys.executable, "-Bc", "import corering; corering.open('trace').spans()"
               ".__arrow_c_stream__(); print(open('/proc/self/maps').read())",
               cwd=HOME, env={"PYTHONPATH": str(packages)}).stdout
    assert "bundled/corering-libglib" in maps and "/libglib" not in maps


def test_top_knows_the_hosts_terminals(host):
    host.record("--trace io", "cat /etc/hosts")
    host.sh("(sleep 1; echo q) | TERM=xterm script -qec 'corering top trace' /dev/null")


@pytest.mark.parametrize("family, program", [("openmpi", "NPopenmpi"), ("mpich", "NPmpich2")])
def test_both_families_of_mpi(family, program):
    host = Host("2.31")
    host.record("--trace mpi", f"{program} -u 8 -n 5 -p 0", " ".join(LAUNCHERS[family]) + " -n 2")
    found = host.events()
    assert len(match(found)) > 100 and not [event for event in found if event["kind"] == "notice"]
    assert len(json.loads(host.sh("corering report trace --json").stdout)["workers"]) == 2
