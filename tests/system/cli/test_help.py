"""--help, --version, the man pages and completion, held to what the programs really accept."""

import os
import pty
import re
import select
import string
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, COLLECTORD, CORERING, ROOT, corering, need, need_tool, run
from installing import VERSION

COMMANDS = re.findall(r"^  ([a-z]+) ", corering("--help").stdout, re.M)
PROGRAMS = {"collectord": [COLLECTORD]} | {f"corering-{name}": [CORERING, name]
                                           for name in COMMANDS}
# Private to `corering run`.
UNLISTED = {"collectord": {"--for-run", "--job-resumes", "--print-directory"}}
FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")


def accepted_options(page):
    """Each long option begins with the empty name, so getopt lists them all."""
    def complaint(word):
        return run(*PROGRAMS[page], word, status=None, env=dict(os.environ, LC_ALL="C")).stderr

    # A lone option is taken as meant. If it has a value, it is named only when that is missing.
    listing = complaint("--=")
    if "'--" not in listing:
        listing = "".join(complaint(f"--{letter}") for letter in string.ascii_lowercase)
    return set(re.findall(r"'(--[a-z][a-z-]+)'", listing)) - UNLISTED.get(page, set())


def words_of(text):
    return set(re.findall(r"[\w-]+(?:\.\w+)?", text))


def man(*page):
    need_tool("man")
    result = run("man", "--warnings", *page, env=dict(
        os.environ, MANPATH=str(BUILD / "share/man"), MANWIDTH="100", LC_ALL="C.UTF-8"))
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("page", ["corering", *PROGRAMS])
def test_help_and_version(page):
    command = PROGRAMS.get(page, [CORERING])
    for option in "--help", "-h":
        result = run(*command, option)
        assert result.stdout.startswith(f"usage: {page.replace('-', ' ')} ") and not result.stderr
        # argp adds such a line after a text that just fills its last one.
        assert not re.search(r"^ +$", result.stdout, re.M)
    assert run(*command, "--version").stdout == f"{command[0].name} {VERSION}\n"
    assert "usage: " in run(*command, "--no-such-option", status=2).stderr


def test_help_in_other_places(tmp_path):
    wanted = corering("run", "--help").stdout
    assert corering("help", "run").stdout == wanted
    assert corering("run", "-o", "out", "--trace=io", "-cfile", "--help").stdout == wanted
    for number, start in enumerate([["--"], [], ["--trace=malloc"]]):
        assert corering("run", "-o", tmp_path / str(number), *start, "sh", "-c", "echo $0",
                        "--version").stdout == "--version\n"


@pytest.mark.parametrize("page", PROGRAMS)
def test_help_and_the_man_page_have_every_option(page):
    options, text = accepted_options(page), man(page)
    assert options or page == "corering-check"
    assert options <= words_of(run(*PROGRAMS[page], "--help").stdout) & words_of(text)
    assert len(text.split("\nDESCRIPTION\n")[1].split("\nSEE ALSO\n")[0].split()) > 20
    assert not re.search(r"\]\(|\| ---|```|<!--|\.;", text)
    headings = re.findall(r"^   \S.*", text, re.M)
    assert len(headings) == len(set(headings))


def test_the_other_man_pages_have_every_command_key_and_function():
    assert set(PROGRAMS) <= words_of(man("1", "corering"))
    assert not re.search(r":\n\n", man("1", "corering"))
    assert re.search(r"^ +corering print trace --from -10min", man("corering-jobs"), re.M)

    keys, group = set(), ""
    for indent, key, value in re.findall(r"^( *)(?:# )?(\w+):(.*)",
                                         run(COLLECTORD, "--check").stdout, re.M):
        if indent or value:
            keys.add(f"{group}.{key}" if indent else key)
        else:
            group = key
    assert len(keys) > 15 and keys <= words_of(man("5", "corering-config"))

    symbols = run("nm", "-D", BUILD / "lib/libcorering.so").stdout
    exported = set(re.findall(r" T (cr_\w+)(?<!_)@", symbols))
    api = man("3", "corering")
    assert len(exported) > 40 and exported <= set(re.findall(r"(cr_\w+)\(", api))
    assert exported == {path.stem for path in BUILD.glob("share/man/man3/cr_*")}
    assert man("cr_begin") == api


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, folder, with_framework):
        self.terminal, other_end = pty.openpty()
        self.process = subprocess.Popen(
            ["bash", "--norc", "-i"], stdin=other_end, stdout=other_end, stderr=other_end,
            cwd=folder, start_new_session=True, env={
                "PATH": f"{BUILD}/bin:/usr/bin:/bin", "TERM": "dumb", "INPUTRC": "/dev/null",
                "HOME": str(folder), "HISTFILE": "", "XDG_DATA_DIRS": f"{BUILD}/share:/usr/share"})
        os.close(other_end)
        script = FRAMEWORK if with_framework else ROOT / "packaging/completion.bash"
        self.type(f"source '{script}'\n"
                  """bind -x '"\\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='\n""")

    def type(self, keys):
        """Returns the line as it then stands, and clears it."""
        os.write(self.terminal, f"{keys}\x14".encode())
        seen = ""
        while not (line := re.search(r"<<([^%<>]*)>>", seen)):
            assert select.select([self.terminal], [], [], 30)[0], seen
            seen += os.read(self.terminal, 65536).decode()
        return line[1]

    def offers(self, line):
        """Alt-* inserts every completion."""
        return set(self.type(f"{line}\x1b*").split()[len(line.split(" ")) - 1:])

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=[False, True], ids=["sourced", "found by bash-completion"])
def shell(request, tmp_path):
    need(not request.param or FRAMEWORK.exists(), "bash-completion")
    (tmp_path / "my trace").mkdir()
    (tmp_path / "my.yaml").touch()
    made = Shell(tmp_path, request.param)
    yield made
    made.close()


def test_completion_of_commands_paths_and_values(shell, session):
    session.start("rings: {size: 4KiB}")
    for typed, added in [
            ("corering doc", "tor "), ("corering help exp", "ort "), ("corering --v", "ersion "),
            ("corering info my", "\\ trace/"), ("collectord -c my.", "yaml "),
            ("collectord --output my", "\\ trace/"), ("corering print x --format j", "sonl "),
            ("corering print x --format=c", "sv "), ("corering print x --to my", ""),
            ("corering report --by r", "ank "), ("corering report --json my", "\\ trace/"),
            ("corering export --to perf", "etto "), ("corering export --output my.", "yaml "),
            ("corering run --trace omp,pt", "hread "), ("corering run -o my", "\\ trace/"),
            ("corering run -o x -- sha256s", "um "), ("corering run --trace=io sha256s", "um "),
            ("corering run -o x --tr", "ace "), ("corering run -- sha256sum my.", "yaml "),
            ("corering ctl pa", "use "), ("corering ctl enable pa", ""),
            ("corering ctl my", "\\ trace/"), ("corering cut x -o my", "\\ trace/"),
            (f"corering ctl -s {session.name[:-2]}", f"{session.name[-2:]} ")]:
        assert shell.type(f"{typed}\t") == typed + added


@pytest.mark.parametrize("shell", [False], indirect=True)
def test_completion_offers_just_what_is_accepted(shell):
    def listed(*arguments):
        complaint = corering(*arguments, status=2).stderr.splitlines()[0]
        return set(re.split(r", | or | and ", re.search(r"(\w+, )+\w+ (or|and) \w+", complaint)[0]))

    assert shell.offers("corering ") == set(COMMANDS)
    for page in PROGRAMS:
        offered = shell.offers(f"{page.replace('-', ' ')} --") - UNLISTED.get(page, set())
        assert offered == accepted_options(page) | {"--help", "--version"}
    assert shell.offers("corering export --to ") == listed("export", ".", "--to", "?", "-o", "-")
    assert shell.offers("corering run --trace ") == listed("run", "--trace", "?", "true")
    assert shell.offers("corering top --sort ") == listed("top", "--sort", "?")
