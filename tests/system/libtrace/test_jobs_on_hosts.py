"""The clocks of hosts that have run different MPI jobs, or several."""

from contextlib import ExitStack, closing

from harness import CORERING, Session, info
from mpi_jobs import Mpi, events, match, one_rank_each
from test_hosts import CLOCKS, hosts, streams  # noqa: F401


def test_the_rounds_of_two_jobs_are_not_mistaken_for_each_other(tmp_path, hosts):  # noqa: F811
    mpi = Mpi("openmpi", tmp_path)
    mpi.env.update(OMPI_MCA_btl_vader_backing_directory=str(tmp_path))
    jobs = [("birch", "ash"), ("cedar", "dogwood"), ("birch", "ash")]
    with ExitStack() as stack:
        sessions = {}
        for host in CLOCKS:
            (tmp_path / host).mkdir()
            sessions[host] = stack.enter_context(closing(Session(tmp_path / host)))
            sessions[host].trace = mpi.trace
            sessions[host].start(wrapper=hosts[host])
        for job in jobs:
            mpi.launch(*one_rank_each([
                [*hosts[host], CORERING, "run", "--join", "-s", sessions[host].name,
                 "--trace", "mpi", "--", mpi.program("ring"), 4] for host in job]))
        for session in sessions.values():
            session.stop()

    known = streams(mpi.trace)
    assert {host for host in known if known[host]["alignment"] == "measured"} == set(jobs[0])
    assert known["ash"]["uncertainty_ns"] < 50_000_000
    found = events(mpi.trace)
    for pair in jobs[:2]:  # The clocks of a pair are seconds apart.
        messages = match([event for event in found if event["host"] in pair])
        assert messages and all(got["time_ns"] > send["time_ns"] - 50_000_000
                                for send, got in messages)
    assert info(mpi.trace)["complete"]
