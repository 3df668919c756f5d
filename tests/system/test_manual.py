"""The tutorial, typed in from top to bottom, and what the pages of the manual refer to."""

import os
import re
import signal
import subprocess
import sys

import pytest

from building import INCLUDE, LIBRARY
from harness import BUILD, ROOT, TIMEOUT, corering, events, info, need_tool, run, wait_until

PAGE = (ROOT / "docs/tutorial.md").read_text()


def follow(session):
    """Saves the files and types the commands. Returns what each command printed."""
    printed, running = {}, []
    for file, text in re.findall(r"[Ss]ave this as `(\S+)`:\s+```\w+\n(.*?)```", PAGE, re.S):
        (session.folder / file).write_text(text)
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).splitlines():
        if not line.endswith("# until Ctrl-C"):
            printed[line] = session.run("sh", "-c", line, cwd=session.folder).stdout
            continue
        running.append(session.spawn("sh", "-c", f"exec {line}", cwd=session.folder,
                                     stdout=subprocess.PIPE, start_new_session=True))
        if "view" not in line:
            wait_until(lambda: "end " in corering("print", session.folder / "third", "--name",
                                                  "save", status=None).stdout, "the first step")
            continue
        assert running[-1].stdout.readline().startswith("http://127.0.0.1:")
        for process in running:
            os.killpg(process.pid, signal.SIGINT)
            process.wait(TIMEOUT)
    return printed


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ,
                    reason="programs built here would lack the sanitizer's runtime")
def test_the_tutorial(session):
    need_tool("pkg-config")
    folder = session.folder
    (folder / "corering.pc").write_text(f"Name: corering\nDescription: As built\nVersion: 0\n"
                                        f"Cflags: {INCLUDE}\nLibs: {' '.join(LIBRARY)}\n")
    session.env.update(PATH=f"{BUILD}/bin:{os.environ['PATH']}", PKG_CONFIG_PATH=str(folder))
    printed = follow(session)

    assert all(word in printed["corering report first"] for word in ("Findings", "read", "write"))
    assert printed["./steps"] == "10 steps\n"
    assert f"records {info(folder / 'second')['events']:,} events" in PAGE
    assert printed["corering print second --name residual"].count("gauge") == 10
    assert "solve" in printed["corering top third --once"]
    assert "disable term" in printed["corering ctl third status"]
    assert events(folder / "third", "--name", "solve")
    assert printed["corering check third"].startswith("ok")
    assert info(folder / "fourth")["dropped"] > 0 == info(folder / "fifth")["dropped"]
    assert re.search(r"peak fill .* \((9.|100)%\)", printed["corering info fourth"])


def test_ctrl_c_reaches_the_children_of_tests_that_run_in_the_background():
    script = "import fixtures, os; os.execlp('sh', 'sh', '-c', 'kill -INT $$')"
    run(sys.executable, "-c", script, cwd=ROOT / "tests/system", status=-signal.SIGINT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                              for heading in headings], (page.name, file, anchor)


def test_the_tests_that_the_guarantees_name_exist():
    tests = "".join(f"{path.name} {path.read_text()}" for path in ROOT.glob("tests/system/**/*.py"))
    named = re.findall(r"`(test_[\w.]+)`", (ROOT / "tests/guarantees.md").read_text())
    assert named and [name for name in named if name not in tests] == []


def test_the_architecture_names_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    folder_row = re.compile(r"^\| `(\S+/)` \|.*\| (`.*`) \|$", re.M)
    paths = set(re.findall(r"`((?:[a-z][a-z-]+/)+[a-z_-]+\.\w+)`", folder_row.sub("", page)))
    for folder, starts in folder_row.findall(page):
        paths |= {folder + name for name in re.findall(r"`(\S+)`", starts)}
    assert len(paths) > 50 and not [path for path in paths if not (ROOT / path).exists()]
