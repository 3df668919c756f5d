"""The main job, outside the checkout, from each way of installing. Run by .ci/install.step."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, ROOT, need, run
from installing import NOBODY, VERSION, cmake_build, files_below, make

JOBS = f"-j{len(os.sched_getaffinity(0))}"
OPTIONAL_PACKAGES = {"ompi-c", "mpich", "papi", "otf2", "libdw"}
OPTIONAL_HEADERS = ["mpi.h", "papi.h", "otf2/otf2.h", "omp-tools.h", "elfutils/libdw.h",
                    "libiberty/demangle.h"]
PROGRAM = """#include <corering.h>
#include <pthread.h>
static void *work(void *unused)
{
    for (int i = 0; i < 100; i++) {
        CR_SCOPE("step");
        CR_COUNTER("i", i);
    }
    return unused;
}
int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    return pthread_join(thread, 0);
}
"""


class User:
    """An ordinary user, with a home folder and no more in the environment than a login gives."""

    def __init__(self, home):
        self.home = home
        self.env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}

    def sh(self, script, **options):
        return run("bash", "-ec", script, cwd=self.home, env=self.env, timeout=900, **NOBODY,
                   **options)

    def use_prefix(self, prefix):
        self.env |= {"PATH": f"{prefix}/bin:/usr/bin:/bin",
                     "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}

    def doctor(self):
        return {check["name"]: check
                for check in json.loads(self.sh("corering doctor --json").stdout)["checks"]}

    def trace(self, program, adapters):
        self.sh(f"rm -rf trace; corering run -o trace --trace {adapters} -- {program}")
        self.sh("corering check trace")
        return [json.loads(line)
                for line in self.sh("corering print trace --format jsonl").stdout.splitlines()]

    def do_the_main_job(self, prefix):
        assert self.sh("command -v corering").stdout == f"{prefix}/bin/corering\n"
        cmake_build(self.home, PROGRAM, cwd=self.home, env=self.env, **NOBODY)
        self.sh('eval "cc app.c -o app $(pkg-config --cflags --libs corering)"')
        for program in "./app", "cmake/app":
            loaded = re.search(r"libcorering.so.1 => (.*) \(", self.sh(f"ldd {program}").stdout)[1]
            assert Path(loaded).samefile(f"{prefix}/lib/libcorering.so.1")
            found = self.trace(program, "pthread")
            counts = Counter((event["kind"], event["name"]) for event in found)
            assert counts["begin", "step"] == counts["end", "step"] == 100
            assert counts["begin", "pthread_join"] == 1
            assert [event["value"] for event in found if event["name"] == "i"] == list(range(100))
        spans = json.loads(self.sh("corering report trace --json").stdout)["spans"]
        assert {span["name"]: span["count"] for span in spans}["step"] == 100
        assert self.doctor()["tracing"]["status"] == "ok"

    def names_functions(self):
        self.sh('eval "cc -finstrument-functions app.c -o calls $(pkg-config --cflags --libs '
                'corering)"')
        return "work" in {event["name"] for event in self.trace("./calls", "functions")}

    def has_every_feature(self):
        checks = self.doctor()
        assert checks["features"]["status"] == "ok" and "mpi" in checks["adapters"]["finding"]
        assert "without PAPI" not in checks["counters"]["finding"]
        self.sh("corering export trace --to otf2 -o exported; otf2-print exported/*.otf2")
        return self.names_functions()


@pytest.fixture
def user():
    """Not under pytest's folder, which only its owner can enter."""
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY.get("user", -1), NOBODY.get("group", -1))
        yield User(Path(home))


def test_the_debian_package(user):
    need(os.geteuid() == 0, "root, to install a package")
    assert run("dpkg-query", "-L", "corering", status=None).returncode, "remove corering first"
    make("deb", timeout=600)
    [package] = BUILD.glob(f"corering_{VERSION}_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "liburing2 (>= " in depends
    assert not any(word in depends for word in ["mpi", "papi", "omp", "corering"])
    contents = run("dpkg-deb", "--contents", package).stdout.splitlines()
    assert all(" root/root " in line for line in contents)
    paths = [line.split()[5][1:] for line in contents if line[0] != "d"]
    assert {"/usr/lib/systemd/system/collectord@.service", "/usr/share/man/man1/corering.1.gz",
            "/usr/share/bash-completion/completions/corering"} <= set(paths)
    try:
        run("apt-get", "-o", "DPkg::Lock::Timeout=100", "install", "-y", "--no-install-recommends",
            package, stdin=subprocess.DEVNULL)
        assert "libcorering.so.1" in run("/sbin/ldconfig", "-p").stdout
        assert user.sh("pkg-config --libs corering").stdout.split() == ["-lcorering"]
        user.do_the_main_job("/usr")
        assert user.has_every_feature()
    finally:
        run("dpkg", "--purge", "corering")
    assert not any(map(os.path.lexists, paths))


def test_a_clone_installed_into_a_home_prefix(user):
    # The checkout itself may be closed to this user.
    run("git", "clone", "-q", "--bare", "--no-local", ROOT, user.home / "corering.git")
    run("chown", "-R", f"--reference={user.home}", user.home)
    user.sh(f"git clone -q file://$HOME/corering.git; make -C corering {JOBS} install "
            "PREFIX=~/.local")
    assert user.sh("git -C corering status --porcelain").stdout == ""
    assert "Use sudo" in user.sh("make -C corering install PREFIX=/usr", status=2).stderr

    user.sh("mv corering moved")
    user.use_prefix(user.home / ".local")
    user.do_the_main_job(user.home / ".local")
    assert user.has_every_feature()
    assert user.sh("man -w corering-run").stdout.startswith(str(user.home))
    user.sh("make -C moved uninstall PREFIX=~/.local")
    assert files_below(user.home / ".local") == set()


def hide_optional_libraries(folder):
    """Returns variables with which pkg-config finds none, and each of their headers is an error."""
    for header in OPTIONAL_HEADERS:
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_text("#error this library is not installed\n")
    for known in run("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":"):
        for file in Path(known).glob("*.pc"):
            if file.stem not in OPTIONAL_PACKAGES and not (folder / file.name).is_symlink():
                (folder / file.name).symlink_to(file)
    return shlex.join([f"PKG_CONFIG_LIBDIR={folder}", f"CPATH={folder}"])


def test_the_tarball_without_and_then_with_the_optional_libraries(user):
    make("dist")
    name, prefix = f"corering-{VERSION}", user.home / "my tools"
    tarball = (BUILD / f"{name}.tar.gz").read_bytes()
    (user.home / "source.tar.gz").write_bytes(tarball)
    hidden = hide_optional_libraries(user.home / "hidden")
    install = f"make -s -C 'my source'/{name} {JOBS} install CFLAGS=-O0 PREFIX='{prefix}'"
    user.sh("mkdir 'my source'; tar -C 'my source' -xf source.tar.gz")

    # The header for OMPT is looked for at fixed paths, which cannot be hidden from a user.
    result = user.sh(f"{hidden} {install} WITHOUT=ompt")
    assert result.stderr == ""
    for feature in "mpi", "papi", "otf2", "ompt", "symbols":
        assert f"notice: building without {feature}: " in result.stdout
    user.use_prefix(prefix)
    user.do_the_main_job(prefix)
    for command in "run --trace mpi -o other true", "counters", "export trace --to otf2 -o other":
        assert "built without" in user.sh(f"corering {command}", status=1).stderr
    user.sh("corering export trace --to perfetto -o trace.pftrace")
    assert "libpapi-dev" in user.doctor()["features"]["finding"]
    assert "built without PAPI" in user.sh(
        "echo 'counters: {sets: [[PAPI_TOT_CYC]], spans: [step]}' >counters.yaml; "
        "corering run -c counters.yaml -o counted ./app").stderr
    assert not user.names_functions()
    user.sh("echo 'int main(void) { _Pragma(\"omp parallel\") {} }' | "
            "gcc -fopenmp -xc - -o parallel")
    assert any("omp parallel" in event["name"] for event in user.trace("./parallel", "omp"))

    assert "notice" not in user.sh(install).stdout
    assert user.has_every_feature()
    user.sh(f"make -C 'my source'/{name} dist")
    assert (user.home / "my source" / name / f"build/{name}.tar.gz").read_bytes() == tarball
