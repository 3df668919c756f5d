"""The config as people type it, through `collectord --check`."""

import os
import re
import textwrap

import pytest

from harness import COLLECTORD, ROOT, run

CLEAN = """\
session: job
rings:
  size: 64MiB
  per_core:
    - {cores: "0,2-3", size: 32MiB}
output:
  flush_interval: 300ms
events:
  exclude: ["malloc*"]
  start_paused: true
counters:
  sets: [[PAPI_TOT_CYC, PAPI_TOT_INS], ["perf::PAGE-FAULTS"]]
"""


@pytest.fixture
def check(tmp_path):
    def check(content, status=0, **options):
        path = tmp_path / "config.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run(COLLECTORD, "-c", path, "--check", status=status, **options)
    return check


@pytest.mark.parametrize("variant", [
    CLEAN.replace("64MiB", "64M"),
    CLEAN.replace("64MiB", "64 MB"),
    CLEAN.replace("64MiB", "67108864"),
    CLEAN.replace("64MiB", "'64mib'  # per core"),
    CLEAN.replace("300ms", "0.3s"),
    CLEAN.replace("true", "Yes"),
    CLEAN.replace("rings", "RINGS").replace("size", "Size"),
    CLEAN.replace("0,2-3", "0, 2 - 3"),
    CLEAN.replace(": ", ":\t"),
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    CLEAN.rstrip(),
    "\ufeff" + CLEAN,
    CLEAN.encode("utf-16"),
    "---\n" + CLEAN + "...\n",
    CLEAN + "---\n",
    CLEAN + "  spans:\n",
], ids=lambda _: "")
def test_spellings_give_the_same_settings(check, variant):
    result = check(variant)
    assert (result.stdout, result.stderr) == (check(CLEAN).stdout, "")
    assert "size: 64MiB" in result.stdout and "flush_interval: 300ms" in result.stdout


@pytest.mark.parametrize("text", ["", "\ufeff", "# nothing\n", "---\n", "{}", "rings:\noutput: ~\n",
                                  "events: {include: '', exclude: null}", "counters: {sets: }"])
def test_an_empty_file_gives_the_defaults(check, text):
    assert check(text).stdout == run(COLLECTORD, "--check").stdout != ""


def test_the_printed_config_loads_to_itself(check):
    printed = check(CLEAN).stdout
    assert check(printed).stdout == printed


def test_a_ring_size_is_rounded_up_with_a_notice(check):
    result = check("rings: {size: 3MiB, per_core: [{cores: 1, size: 100000}]}")
    assert "size: 4MiB" in result.stdout and "size: 128KiB" in result.stdout
    assert "rings.size: 3MiB is rounded up to 4 MiB" in result.stderr
    assert "rings.per_core[0].size: 100000 is rounded up to 128 KiB" in result.stderr


@pytest.mark.parametrize("text, line, message", [
    ("rings:\n  size: 1M\n\n\n  sise: 2M", 5, "rings.sise: unknown key; expected size, per_core"),
    ("ring:\n  size: 1M", 1, "ring: unknown key; expected session, rings"),
    ("rings.size: 1M", 1, "dotted key"),
    ("rings:\n  size:1M", 2, "a colon and a space"),
    ("rings:\n  size: 1M\n  SIZE: 2M", 3, "rings.size: the key appears twice"),
    ("rings:\n  size: -1", 2, 'rings.size: "-1": it cannot be negative; expected a size'),
    ("rings:\n  size: 8", 2, "expected 4 KiB to 4 GiB"),
    ("rings:\n  size: 5G", 2, "expected 4 KiB to 4 GiB"),
    ("rings:\n  size: 1e6", 2, "expected a size"),
    ("rings:\n  size:", 2, "rings.size: it has no value"),
    ("rings:\n\tsize: 1M", 2, "indent with spaces, not tabs"),
    ("rings:\n\u00a0\u00a0size: 1M", 2, "no-break space"),
    ("session:\u00a0job", 1, "no-break space"),
    ("```yaml\nsession: job\n```", 1, "remove the ``` lines"),
    ("rings:\n  on_full: 1", 2, "expected wait or drop"),
    ("output:\n  compression_threads: 12", 2, "expected auto, or 0 to 3"),
    ("collector:\n  threads: 0", 2, "expected auto, or 1 to 64"),
    ("collector:\n  threads: 2.5", 2, "expected auto, or 1 to 64"),
    ("rings:\n  clock: tsc", 2, "expected auto or monotonic"),
    ("rings:\n  wait_timeout: 2", 2, "needs a unit"),
    ("rings:\n  per_core:\n  - {cores: 0,2-3, size: 1M}", 3, "put a list of cores in quotes"),
    ("rings:\n  per_core:\n  - {cores: 1}", 3, "expected both cores and size"),
    ("rings:\n  per_core:\n  - {cores: 0-3, size: 1M}\n  - {cores: 3, size: 2M}", 4, "core 3 too"),
    ("output:\n  flush_interval: 0", 2, "expected 1 ms to 1 d"),
    ("output:\n  directory: ~", 2, "it has no value"),
    ("output:\n  directory: $SCRATCH/t", 2, "only a leading ~/ is expanded"),
    ('output:\n  directory: "a\\0b"', 2, "zero byte"),
    ("output:\n  directory: \u201ca\u201d", 2, "curly quotes"),
    (b"\noutput:\n  directory: caf\xe9\n", 3, "save the file as UTF-8"),
    ("output:\n  rotate_size: 2G\n  keep_size: 1G", 3, "at least output.rotate_size"),
    ("output:\n  keep_size: 20", 2, "at least 16 KiB"),
    ("output:\n  keep_free: 120%", 2, "to 99%"),
    ("output:\n  keep_free: 2,5%", 2, "to 99%"),
    ("output:\n  keep_free: lots", 2, "output.keep_free"),
    ("events:\n  start_paused: flase", 2, '"flase": expected false or true'),
    ("events:\n  start_paused: n", 2, "expected false or true"),
    ("events:\n  exclude: malloc*", 2, "expected a list"),
    ("events:\n  exclude: [*_get]", 2, "in quotes"),
    ("events:\n  exclude: [*]", 2, "in quotes"),
    ("events:\n  ranks: 30-20", 2, "runs backwards"),
    ("events:\n  ranks: [0, 1]", 2, '"0,2-3"'),
    ("events:\n  cores: 4096", 2, "cores from 0 to 4095"),
    (r'session: "a\e\x7f\x9bz"', 1, '"a????z"'),
    ("triggers:\n  spans: solve", 2, "longer_than: 2s}]"),
    ("triggers:\n  spans:\n  - ~", 3, "triggers.spans[0]: it has no value"),
    ("counters:\n  sets: [A, B]", 2, "a list of lists"),
    ("counters:\n  sets: [[A B]]", 2, "separate counters with commas"),
    ("counters:\n  sets: [[A, A]]", 2, "A is twice"),
    ("counters:\n  sets: [[A, B, C, D, E, F, G, H, I]]", 2, "limit of 8 counters"),
    ("counters:\n  sets: [" + "[A], " * 17 + "]", 2, "limit of 16 sets"),
    ("counters:\n  sets: [[" + "A" * 96 + "]]", 2, "limit of 95 bytes"),
    ("session: a/b", 1, "expected 1 to 100 letters"),
    ('session: "\\e[2J"', 1, '"?[2J"'),
    ("session: a\n---\nsession: b", 3, "second YAML document"),
    ("events:\n  include: &a [x]\n  exclude: *a", 3, "aliases"),
    ("events:\n  include: " + "[" * 500000, 2, "expected one value"),
    ("events:\n  include: [" + "a-long-name," * 11000 + "]", 2, "limit of 128 KiB"),
    ("rings:\n  per_core: [" + "{}," * 300 + "]", 2, "limit of 256 entries"),
], ids=lambda value: str(value)[:30])
def test_mistakes_are_refused_with_file_line_and_cause(check, text, line, message):
    result = check(text, status=2)
    assert f"config.yaml:{line}: " in result.stderr and message in result.stderr
    assert result.stdout == ""


def test_unreadable_and_oversized_files(check, tmp_path):
    assert "limit of 1 MiB" in check("#" * (2**20 + 1), status=2).stderr
    check("#" * 2**20)
    for path, cause in [(tmp_path / "none", "No such file"), (tmp_path, "Is a directory")]:
        assert cause in run(COLLECTORD, "-c", path, "--check", status=2).stderr


def test_a_tilde_is_the_home_folder(check):
    result = check("output: {directory: ~/traces}", env=dict(os.environ, HOME="/home/me"))
    assert "directory: /home/me/traces\n" in result.stdout


SELECTION = """\
# keep the solver, but not its small accessors
BEGIN_INCLUDE_LIST
"#solver_#"
END_INCLUDE_LIST
BEGIN_EXCLUDE_LIST
"#solver_get_#"
END_EXCLUDE_LIST
BEGIN_FILE_EXCLUDE_LIST
test_*.c
END_FILE_EXCLUDE_LIST
BEGIN_INSTRUMENT_SECTION
loops routine="#"
END_INSTRUMENT_SECTION
"""


@pytest.mark.parametrize("text", [SELECTION, "\ufeff" + SELECTION.replace("\n", " \r\n")], ids=repr)
def test_a_tau_file_beside_the_config(check, tmp_path, text):
    (tmp_path / "select.tau").write_bytes(text.encode())
    result = check("events: {selection_file: select.tau, exclude: [mine]}", cwd="/")
    assert 'include: ["*solver_*"]' in result.stdout
    assert 'exclude: ["mine", "*solver_get_*"]' in result.stdout
    assert "select.tau:9: ignoring FILE_EXCLUDE_LIST" in result.stderr
    assert "select.tau:12: ignoring INSTRUMENT_SECTION" in result.stderr


@pytest.mark.parametrize("content, message", [
    (b'BEGIN_EXCLUDE_LIST\n"#open\n', "select.tau:2: the quote is not closed"),
    (b"BEGIN_EXCLUDE_LIST\nBEGIN_INCLUDE_LIST\n", "select.tau:2: expected END_EXCLUDE_LIST"),
    (b"END_EXCLUDE_LIST\n", "has no BEGIN_EXCLUDE_LIST"),
    (b"begin_exclude_list\nmain\n", "in capitals"),
    (SELECTION.encode("utf-16"), "save it as UTF-8"),
], ids=lambda _: "")
def test_a_wrong_tau_file_is_refused(check, tmp_path, content, message):
    (tmp_path / "select.tau").write_bytes(content)
    assert message in check("events: {selection_file: select.tau}", status=2).stderr


def test_the_manual_has_every_key_and_a_valid_example(check):
    manual = (ROOT / "docs/config.md").read_text()
    check(textwrap.dedent(re.search(r"```yaml\n(.*?)```", manual, re.S)[1]))
    for section in ["rings", "output", "events", "counters"]:
        refusal = check(f"{section}: {{x: 1}}", status=2).stderr.split("expected ")[1]
        keys = set(re.split(", | or ", refusal.strip()))
        assert keys == set(re.findall(rf"^\| `{section}\.(\w+)`", manual, re.M))


@pytest.mark.parametrize("text, session", [("", "outer"), ("session: default", "default")])
def test_the_files_session_wins_over_the_environments(check, text, session):
    result = check(text, env={"CORERING_SESSION": "outer"})
    assert result.stdout.startswith(f"session: {session}\n")
