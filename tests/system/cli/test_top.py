"""corering top, as plain text and in a real terminal."""

import re
import time

import pytest
from harness import CORERING, TIMEOUT, corering, info, need_tool, wait_until
from live import MARKUP, Puppet, Terminal
from mpi_jobs import Mpi

IDLE = 2
BOTH_RECEIVE = """
    #include <mpi.h>
    int main(void) {
        int rank, number;
        MPI_Init(0, 0);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        return MPI_Recv(&number, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
"""


def once(session, *options, showing=""):
    def shown():
        text = corering("top", session.trace, "--once", *options).stdout
        return showing in text and text
    return wait_until(shown, repr(showing))


def row_of(text, puppet):
    return next(line for line in text.split("\n") if re.match(rf"[ \d]*\b{puppet.pid} ", line))


def terminal(session, *arguments, **options):
    need_tool("tmux")
    options.setdefault("env", {key: value for key, value in session.env.items()
                               if key != "NO_COLOR"})
    return Terminal(session.folder, CORERING, "top", *arguments, **options)


def test_says_who_waits_for_whom_and_who_is_in_trouble(session):
    session.start()
    ranks = [Puppet(session, rank) for rank in range(6)]
    ranks[0].block("MPI_Recv", 1)
    ranks[1].block("MPI_Recv", 0)
    ranks[2].block("MPI_Send", 0)
    ranks[3].collective("MPI_Barrier", 0)
    ranks[4].state("napping", IDLE)
    ranks[5].begin("main")

    def stuck():
        ranks[5].repeat("step", 1)
        text = once(session)
        return text.count("STUCK?") >= 2 and text

    text = wait_until(stuck, "the verdicts")
    assert "DEADLOCK? rank 0 waits for rank 1, which waits for rank 0" in text
    assert re.search(r" 0% +MPI_Recv .* s +rank 1 +DEADLOCK\?$", row_of(text, ranks[0]))
    assert re.search(r"MPI_Send .* rank 0 +STUCK\?$", row_of(text, ranks[2]))
    assert "ranks 0, 1, 2, 4 and 1 more" in row_of(text, ranks[3])
    assert re.search(r"napping +[\d.]+ m?s$", row_of(text, ranks[4]))
    assert re.search(r"100% +main +[\d.]+ m?s$", row_of(text, ranks[5]))


def test_two_real_ranks_deadlocked_in_a_receive(session):
    mpi = Mpi("openmpi", session.folder)
    mpi.run("mpicc.openmpi", "-x", "c", "-", "-o", "deadlock", input=BOTH_RECEIVE)
    job = session.spawn(*mpi.launcher, "-n", 2, *mpi.traced("./deadlock"), env=mpi.env,
                        cwd=session.folder)
    try:
        wait_until(lambda: corering("top", mpi.trace, status=None).returncode == 0, "the trace")
        with terminal(session, mpi.trace, columns=80, lines=24) as top:
            text = top.wait_for("DEADLOCK? rank 0 waits for rank 1, which waits for rank 0")
    finally:
        job.terminate()
        job.wait(TIMEOUT)
    assert re.findall(r"^ +(\d) .* MPI_Recv .* rank (\d) +DEADLOCK\?$", text, re.M) == [
        ("0", "1"), ("1", "0")]
    wait_until(lambda: info(mpi.trace)["complete"], "the collector to stop")
    assert once(session).count("(ended in MPI_Recv)") == 2


def test_a_holder_that_is_not_known_is_shown_as_unknown(session):
    session.start()
    waiter = Puppet(session)
    waiter.lock("acquire", 0)
    assert "unknown (lock)" in row_of(once(session, showing="acquire"), waiter)


def test_joins_a_dense_trace_near_its_end_and_knows_what_is_open(session):
    session.start()
    waiter, busy, straggler = Puppet(session), Puppet(session), Puppet(session)
    straggler.span("long ago", 0)
    waiter.begin("outer")
    waiter.lock("acquire", busy.pid)
    time.sleep(0.5)
    busy.repeat("tiny", 2_500_000)
    busy.mark("over")
    busy.begin("afterwards")
    text = once(session, showing="afterwards")
    assert re.search(r"100% +-$", row_of(text, straggler))
    row = row_of(text, waiter)
    assert f"thread {busy.pid} (lock)" in row
    number, unit = re.search(r"acquire +([\d.]+) (m?s)", row).groups()
    assert float(number) * {"s": 1, "ms": 1e-3}[unit] >= 0.5


def test_a_finished_trace_shows_its_last_seconds(session):
    session.start()
    first, second = Puppet(session), Puppet(session)
    first.begin("outer")
    first.span("slow", 0.2)
    first.end("outer")
    for value in (1, 2, 3):
        first.gauge("residual", value)
    second.gauge("residual", 5)
    second.begin("fatal " + MARKUP + "\udcff")
    second.process.kill()
    first.exit()
    session.stop()

    text = once(session)
    assert text.startswith("finished")
    assert "events 9," in text and "dropped 0" in text
    assert "(ended)" in row_of(text, first) and "(ended in fatal <img" in row_of(text, second)
    assert "\x1b" not in text and "\udcff" not in text
    hottest = [line.split()[-1] for line in text.split("HOTTEST")[1].split("\n\n")[0].split("\n")]
    assert hottest.index("slow") < hottest.index("outer")
    assert re.search(r"^residual +4 +\S+ +2, 3 to 5$", text, re.M)
    assert "slow" not in once(session, "--filter", "RESID", showing="residual")


def test_keys_in_a_terminal(session):
    session.start()
    first, second = Puppet(session, 0), Puppet(session, 1)
    second.begin("outermost")
    with terminal(session) as top:
        top.wait_for("outermost")
        second.begin("apple")
        first.begin("zebra 日本語")
        text = top.wait_for("zebra 日本語")
        assert "\x1b[46m" in top.text("-e")

        top.press("s", "s", "s")
        text = top.wait_for("sort: span")
        assert text.index("apple") < text.index("zebra")
        top.press("r")
        text = top.wait_for("reversed")
        assert text.index("zebra") < text.index("apple")

        top.press("Down", "Enter")
        stack = top.wait_for("Stack of").split("INNERMOST FIRST")[1]
        assert re.findall("apple|outermost|zebra", stack) == ["apple", "outermost"]
        top.press("Enter", "/", "ZEBX", "BSpace", "Enter")
        text = top.wait_for("/ filter: ZEB")
        assert "zebra" in text and "apple" not in text
        top.press("Escape")
        top.wait_for("apple")

        top.press("?")
        top.wait_for("Keys of corering top")
        top.press("?")
        for columns, lines in ((3, 2), (60, 12)):
            top.tmux("resize-window", "-x", columns, "-y", lines)
        wait_until(lambda: top.text().split("\n")[11].startswith("? help"), "the resize")

        session.stop()
        top.wait_for("finished")
        session.start()
        top.wait_for("live at")
        top.press("q")
        top.wait_for("exit status 0")


def test_no_color_and_a_list_longer_than_the_screen(session):
    session.start()
    for rank in range(12):
        Puppet(session, rank).begin(f"work{rank}.")
    once(session, showing="work11.")
    stale_size = dict(session.env, NO_COLOR="1", LINES="50", COLUMNS="200")
    with terminal(session, session.trace, env=stale_size, lines=14) as top:
        top.wait_for(" of 12")
        assert not re.search(r"\x1b\[[\d;]*[34][0-8]m", top.text("-e"))
        top.press("End")
        top.wait_for("-12 of 12")


@pytest.mark.parametrize("arguments, status, message", [
    (["/nonexistent"], 1, "/nonexistent"),
    (["--sort", "size", "."], 2, "expected rank, time, busy or span"),
    (["a", "b"], 2, "one trace folder"),
])
def test_refusals(arguments, status, message):
    assert message in corering("top", *arguments, status=status).stderr


def test_the_disk_figure_leaves_out_deleted_files(session):
    session.start("output: {keep_size: 64KiB, flush_interval: 10ms}")
    puppet = Puppet(session)

    def rotated_often():
        puppet.repeat("filler", 5000)
        return int(min(session.trace.glob("*/*.crt")).stem) > 12

    with terminal(session, session.trace) as top:
        top.wait_for("disk")
        wait_until(rotated_often, "files to be deleted")
        puppet.exit()
        session.stop()
        shown = re.search(r"disk ([\d.]+) KiB", top.wait_for("finished"))
    on_disk = sum(file.stat().st_size for file in session.trace.glob("*/*.crt"))
    assert float(shown[1]) == pytest.approx(on_disk / 1024, rel=0.01)
