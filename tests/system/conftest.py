import warnings

from _pytest.runner import runtestprotocol

from fixtures import session  # noqa: F401

ATTEMPTS = 3


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_cores: expects what a program does when it has its "
                            "cores. Other tests can take them, so a wrong figure is tried again.")


def has_wrong_figure(reports):
    """A command that crashes or fails is never excused."""
    return any(report.failed and report.when == "call"
               and "CompletedProcess" not in report.longreprtext for report in reports)


def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("needs_cores"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempt in range(1, ATTEMPTS + 1):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if attempt == ATTEMPTS or not has_wrong_figure(reports):
            break
        warnings.warn(f"{item.nodeid} had a wrong figure, and was run again")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
