"""Released flags and config keys go on working, and each new one joins the frozen lists."""

import json
import re
import shlex
import shutil
from string import Template

from harness import BUILD, COLLECTORD, ROOT, corering, run
from live import Viewer
from readings import HERE, fields_of, frozen

LINES = [line for line in (HERE / "commands.txt").read_text().splitlines() if line[:1] not in "#"]


def test_every_frozen_command_line_works(session):
    shutil.copytree(frozen("format")[0] / "trace", session.folder / "trace")
    shutil.copytree(frozen("format")[0] / "sampled/trace", session.folder / "sampled")
    session.trace = session.folder / "live"
    session.start()
    for file in "config.yaml", "select.tau":
        shutil.copy(HERE / file, session.folder)
    for line in LINES:
        name, *words = shlex.split(Template(line.lstrip("? ")).substitute(SESSION=session.name,
                                                                          LIVE=session.trace))
        if words[0] == "view":
            Viewer(session, *words[2:], trace=words[1], cwd=session.folder).stop()
            continue
        if words[0] == "recover":
            session.kill()
        result = session.run(BUILD / "bin" / name, *words, cwd=session.folder, status=None)
        assert result.returncode in ((0, 1) if line[0] == "?" else (0,)), (line, result.stderr)


def test_every_command_and_flag_is_frozen():
    def flags(text):
        return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text)) - {"-h", "--help", "--version"}

    names = re.findall(r"^  ([a-z]+)  ", corering("--help").stdout, re.M)
    assert "print" in names
    for command in ["collectord", *(f"corering {name}" for name in names)]:
        program, *words = command.split()
        used = [line for line in LINES if line.lstrip("? ").startswith(command)]
        offered = flags(run(BUILD / "bin" / program, *words, "--help").stdout)
        assert used and not offered - flags(" ".join(used)), f"add {command} to commands.txt"


def test_the_fields_of_doctor():
    found = json.loads(corering("doctor", "--json", status=None).stdout)
    assert {".ok:boolean", ".checks[].name:text", ".checks[].status:text",
            ".checks[].finding:text"} <= fields_of(found)
    assert all("advice" in check for check in found["checks"])


def keys_of(config):
    keys, section = set(), ""
    for indent, key, value in re.findall(r"^( *)(\w+):(.*)", config, re.M):
        if not indent and not value:
            section = f"{key}."
        else:
            keys.add((section if indent else "") + key)
    return keys


def test_every_frozen_config_key_takes_effect():
    frozen_lines = (HERE / "config.yaml").read_text().splitlines()[1:]
    shown = run(COLLECTORD, "-c", HERE / "config.yaml", "--check").stdout.splitlines()
    assert [line for line in frozen_lines if line not in shown] == [
        '  exclude: ["malloc*"]', "  selection_file: select.tau"]
    assert '  exclude: ["malloc*", "free*", "*/free*"]' in shown


def test_every_config_key_is_frozen():
    table = (ROOT / "docs/config.md").read_text().split("## Keys")[1].split("##")[0]
    documented = set(re.findall(r"^\| `([\w.]+)`", table, re.M))
    assert keys_of(run(COLLECTORD, "--check").stdout) <= documented
    assert keys_of((HERE / "config.yaml").read_text()) == documented
