import pytest

from sampling import need_perf_events


@pytest.fixture(autouse=True, scope="session")
def perf_events():
    need_perf_events()
