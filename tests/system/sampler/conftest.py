import pytest

from harness import BUILD, run


@pytest.fixture(autouse=True, scope="session")
def perf_events():
    sampler = BUILD / "lib/corering/corering-sampler"
    if not sampler.exists():
        pytest.skip("this build has no sampler")
    if obstacle := run(sampler, "--check", status=None).stderr:
        pytest.skip(obstacle)
